package tuning_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// recordedCluster is the input of the operator's recorded answers.
type recordedCluster struct {
	Name    string
	Tuneds  []*kube.Tuned
	Nodes   []*corev1.Node
	Pods    []*corev1.Pod
	Pools   []*mcfgv1.MachineConfigPool
	Configs []*mcfgv1.MachineConfig `json:"machine_configs"`
}

func putAll[T any](state *kube.State, kind kube.Kind[T], objects []*T) {
	for _, o := range objects {
		kind.Put(state, o)
	}
	state.SetAccess(kind.KindInfo, kube.Listed)
}

func (c recordedCluster) state() *kube.State {
	state := kube.NewState()
	putAll(state, kube.Tuneds, c.Tuneds)
	putAll(state, kube.Nodes, c.Nodes)
	putAll(state, kube.Pods, c.Pods)
	putAll(state, kube.Pools, c.Pools)
	putAll(state, kube.MachineConfigs, c.Configs)
	version := &configv1.ClusterVersion{}
	version.Name, version.Status.Desired.Version = "version", "4.20.0"
	kube.ClusterVersions.Put(state, version)
	return state
}

func TestNodesGetTheProfilesRecordedFromTheOperator(t *testing.T) {
	type answer struct {
		Profile, Deferred, Error string
		Labels                   map[string]string `json:"machine_config_labels"`
	}
	file := decode[struct {
		Cases []struct {
			recordedCluster
			Expect map[string]answer
		}
	}](t, recorded.Path(t, "recommend.json"))
	for _, c := range file.Cases {
		operator := tuning.NewOperator(c.state())
		for _, node := range c.Nodes {
			want := c.Expect[node.Name]
			choice, chosen := operator.Choose(node)
			if equal(t, c.Name+": chosen", chosen, want.Error == ""); chosen {
				equal(t, c.Name+": "+node.Name, answer{choice.Profile, cmp.Or(string(choice.Deferred), "never"), "", choice.Labels}, want)
			}
		}
	}
	equal(t, "any cases", len(file.Cases) > 0, true)
}

func TestTheAssumedDefaultTunedIsTheRecordedOne(t *testing.T) {
	want := decode[kube.Tuned](t, recorded.Path(t, "crds", "default-tuned.json"))
	got := tuning.DefaultTuned(releases.Of(recordedCluster{}.state()))
	equal(t, "recommend", got.Spec.Recommend, want.Spec.Recommend)
	_, include, _ := strings.Cut(got.Spec.Profile[0].Data, "include=")
	equal(t, "include", strings.HasSuffix(want.Spec.Profile[0].Data, "include="+include), true)
}

func TestMachineConfigsAreWrittenAsRecordedFromTheOperator(t *testing.T) {
	type config struct {
		Labels    map[string]string
		Arguments []string `json:"kernel_arguments"`
	}
	type answer struct {
		Writes   []string
		Configs  map[string]config `json:"machine_configs"`
		Conflict bool
	}
	file := decode[struct {
		Cases []struct {
			recordedCluster
			Expect answer
		}
	}](t, recorded.Path(t, "nto-machineconfig.json"))
	for _, c := range file.Cases {
		state := c.state()
		operator := tuning.NewOperator(state)
		sync := operator.Sync(func(*corev1.Node, string) bool { return true })
		got := answer{Configs: map[string]config{}, Conflict: len(sync.Conflicts) > 0}
		for _, mc := range operator.Orphans() {
			got.Writes = append(got.Writes, "delete "+mc.Name)
			state.Delete(kube.MachineConfigs.Ref("", mc.Name))
		}
		for _, mc := range sync.Write {
			got.Writes = append(got.Writes, map[bool]string{true: "create ", false: "update "}[kube.MachineConfigs.Get(state, mc.Name) == nil]+mc.Name)
			kube.MachineConfigs.Put(state, mc)
		}
		for _, mc := range kube.MachineConfigs.List(state) {
			got.Configs[mc.Name] = config{mc.Labels, mc.Spec.KernelArguments}
		}
		equal(t, c.Name, got, c.Expect)
	}
	equal(t, "any cases", len(file.Cases) > 0, true)
}

type performanceBase struct {
	MachineConfig struct{ Files, Units []string } `json:"machine_config"`
	Kubelet       struct {
		Fields map[string]any `json:"fields_set"`
	} `json:"kubelet_config"`
	Tuned     struct{ Profiles []string }
	Arguments map[string][]string `json:"kernel_arguments"`
}

type namesChanged struct{ Added, Removed, Changed []string }

type performanceCase struct {
	Hardware     string
	Partitioning configv1.CPUPartitioningMode `json:"cpu_partitioning"`
	Expect       struct {
		Refused       []string
		TunedRefused  string   `json:"tuned_refused"`
		Objects       []string `json:"objects_changed"`
		PoolChanges   bool     `json:"pool_config_changes"`
		MachineConfig struct {
			Files, Units namesChanged
			KernelType   struct{ After string } `json:"kernel_type"`
		} `json:"machine_config"`
		Kubelet   map[string]struct{ After any } `json:"kubelet_config"`
		Arguments struct{ After []string }       `json:"kernel_arguments"`
	}
	Others map[string]struct {
		After       []string
		PoolChanges bool `json:"pool_config_changes"`
	} `json:"other_hardware"`
	Rebooted struct {
		Refused   string   `json:"tuned_refused"`
		Again     bool     `json:"kernel_arguments_change_again"`
		Arguments []string `json:"kernel_arguments"`
	} `json:"after_reboot"`
}

func writeProfile(t *testing.T, path string) edit {
	profile := decode[*kube.PerformanceProfile](t, path)
	return func(state *kube.State) { kube.PerformanceProfiles.Put(state, profile) }
}

var bases = map[string]*kube.State{}

// onBase returns a cluster whose workers have run the base profile on the hardware.
func onBase(t *testing.T, hardware string, partitioning configv1.CPUPartitioningMode) *kube.State {
	key := hardware + string(partitioning)
	if bases[key] != nil {
		return bases[key]
	}
	line := strings.Join(decode[performanceBase](t, recorded.Path(t, "performance", "base.json")).Arguments[hardware], " ")
	state := cluster(t, "", func(state *kube.State) {
		infrastructure := &configv1.Infrastructure{Status: configv1.InfrastructureStatus{CPUPartitioning: partitioning}}
		infrastructure.Name = "cluster"
		kube.Infrastructures.Put(state, infrastructure)
		if hardware == "arm64" {
			nodes("worker", func(node *corev1.Node) { node.Status.NodeInfo.Architecture = hardware })(state)
		}
	}, writeProfile(t, recorded.Path(t, "performance", "base.yaml")))
	bases[key] = with(state, reports("worker", line), holds("worker", line))
	return bases[key]
}

func textsOf(t *testing.T, state *kube.State) (files, units map[string]string) {
	config, err := ignition.Parse(kube.MachineConfigs.Get(state, "50-performance-low-latency").Spec.Config.Raw, ignition.Newest)
	if err != nil {
		t.Fatal(err)
	}
	files, units = map[string]string{}, map[string]string{}
	for _, file := range config.Storage.Files {
		files[file.Path] = *file.Contents.Source
	}
	for _, unit := range config.Systemd.Units {
		units[unit.Name] = *unit.Contents
	}
	return files, units
}

func changesBetween(before, after map[string]string) (changes namesChanged) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[name]; !had {
			changes.Added = append(changes.Added, name)
		} else if old != after[name] {
			changes.Changed = append(changes.Changed, name)
		}
	}
	changes.Removed = slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(name string) bool { return after[name] != "" })
	return changes
}

func kubeletFields(t *testing.T, state *kube.State) (fields map[string]any) {
	if err := json.Unmarshal(kube.KubeletConfigs.Get(state, "performance-low-latency").Spec.KubeletConfig.Raw, &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func flattened(fields map[string]any) map[string]any {
	flat := map[string]any{}
	for name, value := range fields {
		nested, isMap := value.(map[string]any)
		if !isMap {
			flat[name] = value
		}
		for key, value := range nested {
			flat[name+"."+key] = value
		}
	}
	return flat
}

func TestAPerformanceProfileHasTheRecordedProducts(t *testing.T) {
	base := decode[performanceBase](t, recorded.Path(t, "performance", "base.json"))
	for hardware := range base.Arguments {
		_, outcome := predict(onBase(t, hardware, ""))
		equal(t, "doubts on "+hardware, outcome.Doubts, nil)
	}
	state := onBase(t, "intel", "")
	files, units := textsOf(t, state)
	equal(t, "files", slices.Sorted(maps.Keys(files)), base.MachineConfig.Files)
	equal(t, "units", slices.Sorted(maps.Keys(units)), base.MachineConfig.Units)
	equal(t, "kubelet", kubeletFields(t, state), base.Kubelet.Fields)
	var names []string
	for _, text := range kube.Tuneds.GetIn(state, kube.TuningNamespace, base.Tuned.Profiles[0]).Spec.Profile {
		names = append(names, text.Name)
	}
	equal(t, "profiles", names, base.Tuned.Profiles)
}

func poolChanges(before, after *kube.State) bool {
	machineConfig, kubeletConfig, _ := performance.Refs("low-latency")
	settings := func(state *kube.State) string {
		if kc := kube.KubeletConfigs.Get(state, kubeletConfig.Name); kc != nil {
			return string(kc.Spec.KubeletConfig.Raw)
		}
		return ""
	}
	return before.Get(machineConfig) != after.Get(machineConfig) || settings(before) != settings(after) ||
		lineOf(before, "worker") != lineOf(after, "worker")
}

func TestPerformanceProfileEditsDoWhatWasRecorded(t *testing.T) {
	files := fixture.Glob(t, recorded.Path(t, "performance", "*", "case.json"))
	machineConfig, kubeletConfig, tuned := performance.Refs("low-latency")
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			c, change := decode[performanceCase](t, file), writeProfile(t, filepath.Join(filepath.Dir(file), "change.yaml"))
			before := onBase(t, c.Hardware, c.Partitioning)
			after, outcome := predict(before, change)
			equal(t, "refused", len(outcome.Refusals) > 0, c.Expect.Refused != nil || c.Expect.TunedRefused != "")
			equal(t, "the pool changes", poolChanges(before, after), c.Expect.PoolChanges)
			equal(t, "unknown", outcome.Unknown, nil)

			bare := with(before, func(state *kube.State) {
				state.Delete(machineConfig)
				state.Delete(kubeletConfig)
				state.Delete(tuned)
			})
			bareAfter, _ := predict(bare, change)
			equal(t, "the pool changes, in a dump without the products", poolChanges(bare, bareAfter), c.Expect.PoolChanges)
			if c.Expect.Refused != nil || c.Expect.TunedRefused != "" {
				return
			}

			equal(t, "the Tuned changes", before.Get(tuned) != after.Get(tuned), slices.Contains(c.Expect.Objects, "Tuned"))
			equal(t, "arguments", strings.Fields(lineOf(after, "worker")), c.Expect.Arguments.After)
			oldFiles, oldUnits := textsOf(t, before)
			newFiles, newUnits := textsOf(t, after)
			equal(t, "files", changesBetween(oldFiles, newFiles), c.Expect.MachineConfig.Files)
			equal(t, "units", changesBetween(oldUnits, newUnits), c.Expect.MachineConfig.Units)
			equal(t, "kernel type", kube.MachineConfigs.Get(after, machineConfig.Name).Spec.KernelType, c.Expect.MachineConfig.KernelType.After)
			kubelet := flattened(kubeletFields(t, before))
			for name, field := range c.Expect.Kubelet {
				if kubelet[name] = field.After; field.After == nil {
					delete(kubelet, name)
				}
			}
			equal(t, "kubelet", flattened(kubeletFields(t, after)), kubelet)

			if equal(t, "a second reboot", len(outcome.SecondReboots) > 0, c.Rebooted.Again || c.Rebooted.Refused != ""); c.Rebooted.Again && !t.Failed() {
				equal(t, "arguments after the reboot", outcome.SecondReboots[0].Then, c.Rebooted.Arguments)
			}
			for hardware, want := range c.Others {
				before := onBase(t, hardware, c.Partitioning)
				after, _ := predict(before, change)
				equal(t, "arguments on "+hardware, strings.Fields(lineOf(after, "worker")), want.After)
				equal(t, "the pool changes on "+hardware, poolChanges(before, after), want.PoolChanges)
			}
		})
	}
}
