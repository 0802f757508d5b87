package tuning_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func decode[T any](t *testing.T, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// edit is one write of a plan.
type edit func(*kube.State)

// cluster is a settled cluster after the steps, each of which is applied alone.
func cluster(t testing.TB, release string, steps ...edit) *kube.State {
	t.Helper()
	state := fixture.Cluster(fixture.Options{Release: cmp.Or(release, "4.20.0")})
	kube.Tuneds.Put(state, tuning.DefaultTuned(releases.Of(state)))
	for _, step := range steps {
		state, _ = predict(state, step)
	}
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	return state
}

func predict(before *kube.State, edits ...edit) (*kube.State, tuning.Result) {
	after := with(before, edits...)
	return after, tuning.Predict(before, after.Mutable())
}

// with writes to a copy of the state, and lets no operator act.
func with(state *kube.State, edits ...edit) *kube.State {
	state = state.Clone()
	all(edits...)(state)
	return state
}

func all(edits ...edit) edit {
	return func(state *kube.State) {
		for _, e := range edits {
			e(state)
		}
	}
}

func arguments(line string) string {
	return "[main]\ninclude=openshift-node\n[bootloader]\ncmdline_own=" + line + "\n"
}

const (
	sysctl      = "[sysctl]\nvm.swappiness=10\n"
	partitioned = "[main]\ninclude=openshift-node,cpu-partitioning\n[variables]\nisolated_cores=4-15\n"
)

// tune writes a Tuned with one profile of its own name, for a role. No role recommends it to nobody.
func tune(name, role, text string, changes ...func(*kube.Tuned)) edit {
	return func(state *kube.State) {
		t := &kube.Tuned{Spec: kube.TunedSpec{Profile: []kube.TunedText{{Name: name, Data: text}}}}
		t.Name, t.Namespace = name, kube.TuningNamespace
		if role != "" {
			t.Spec.Recommend = []kube.TunedRecommend{{Profile: name, Priority: new(uint64(20)), MachineConfigLabels: map[string]string{kube.RoleLabel: role}}}
		}
		for _, change := range changes {
			change(t)
		}
		kube.Tuneds.Put(state, t)
	}
}

func deferred(mode string) func(*kube.Tuned) {
	return func(t *kube.Tuned) { t.Annotations = map[string]string{tuning.DeferredAnnotation: mode} }
}

func untune(name string) edit {
	return func(state *kube.State) { state.Delete(kube.Tuneds.Ref(kube.TuningNamespace, name)) }
}

func management(value string) edit {
	return func(state *kube.State) {
		t := tuning.DefaultTuned(releases.Of(state))
		t.Spec.ManagementState = value
		kube.Tuneds.Put(state, t)
	}
}

// nodes changes each node whose name starts with the prefix.
func nodes(prefix string, change func(*corev1.Node)) edit {
	return func(state *kube.State) {
		for _, node := range kube.Nodes.List(state) {
			if strings.HasPrefix(node.Name, prefix) {
				node = node.DeepCopy()
				change(node)
				kube.Nodes.Put(state, node)
			}
		}
	}
}

func reports(prefix, line string) edit {
	return nodes(prefix, func(node *corev1.Node) { node.Annotations[kube.BootCmdlineAnnotation] = line })
}

func cpus(prefix, count string) edit {
	return nodes(prefix, func(node *corev1.Node) { node.Status.Capacity[corev1.ResourceCPU] = resource.MustParse(count) })
}

// pool creates a custom pool if need be, and adds nodes to it.
func pool(name string, members ...string) edit {
	return func(state *kube.State) {
		if kube.Pools.Get(state, name) == nil {
			kube.Pools.Put(state, fixture.Pool(name))
		}
		for _, member := range members {
			nodes(member, func(node *corev1.Node) { node.Labels[kube.NodeRolePrefix+name] = "" })(state)
		}
	}
}

func leave(name, member string) edit {
	return nodes(member, func(node *corev1.Node) { delete(node.Labels, kube.NodeRolePrefix+name) })
}

// holds writes a pool's MachineConfig as the operator would.
func holds(pool, line string) edit {
	return func(state *kube.State) {
		if mc := tuning.NewOperator(state).Config(pool, map[string]string{kube.RoleLabel: pool}, line); mc != nil {
			kube.MachineConfigs.Put(state, mc)
		}
	}
}

const absent = "(no MachineConfig)"

func lineOf(state *kube.State, pool string) string {
	mc := kube.MachineConfigs.Get(state, tuning.ConfigName(pool))
	if mc == nil {
		return absent
	}
	return strings.Join(mc.Spec.KernelArguments, " ")
}

// performanceProfile writes the profile fast for the workers.
func performanceProfile(changes ...func(*kube.PerformanceProfile)) edit {
	return func(state *kube.State) {
		profile := &kube.PerformanceProfile{Spec: kube.PerformanceSpec{
			NodeSelector: map[string]string{kube.NodeRolePrefix + "worker": ""},
			CPU:          kube.PerformanceCPU{Reserved: "0-3", Isolated: "4-15"},
		}}
		profile.Name, profile.Annotations = "fast", map[string]string{}
		for _, change := range changes {
			change(profile)
		}
		kube.PerformanceProfiles.Put(state, profile)
	}
}
