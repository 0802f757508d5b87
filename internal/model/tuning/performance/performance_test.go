package performance_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// profile lays a piece of a spec over a valid one.
func profile(t *testing.T, spec string) *kube.PerformanceProfile {
	t.Helper()
	p := &kube.PerformanceProfile{}
	p.Name, p.Spec.CPU = "fast", kube.PerformanceCPU{Reserved: "0-3", Isolated: "4-15"}
	if err := yaml.UnmarshalStrict([]byte(spec), &p.Spec); err != nil {
		t.Fatal(err)
	}
	if p.Spec.NodeSelector == nil {
		p.Spec.NodeSelector = map[string]string{kube.NodeRolePrefix + "worker": ""}
	}
	return p
}

func TestTheWebhookRefusesEachMistakeByItsField(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	other := profile(t, `nodeSelector: {node-role.kubernetes.io/master: ""}`)
	other.Name = "other"
	kube.PerformanceProfiles.Put(state, other)
	for spec, want := range map[string]string{
		`{}`:                           "",
		`cpu: {reserved: ""}`:          "spec.cpu.reserved: must hold",
		`cpu: {isolated: 4-x}`:         "spec.cpu.isolated: not a CPU list",
		`cpu: {isolated: 4-999999999}`: "more than 8192",
		`cpu: {offlined: 14-15}`:       "isolated and offlined CPUs overlap in 14-15",
		`nodeSelector: {node-role.kubernetes.io/master: ""}`:                  "other has the same one",
		`nodeSelector: {a/b: "", c/d: ""}`:                                    "exactly one label",
		`nodeSelector: {plain: ""}`:                                           "domain/role",
		`machineConfigLabel: {a: b, c: d}`:                                    "spec.machineConfigLabel",
		`kernelPageSize: 64k`:                                                 "on amd64 it must be 4k",
		`hugepages: {defaultHugepagesSize: 512M}`:                             "one of 2M, 1G",
		`hugepages: {pages: [{size: 1G}, {size: 1G}]}`:                        "listed twice",
		`hugepages: {pages: [{size: 1G}, {size: 1G, node: 0}]}`:               "",
		`numa: {topologyPolicy: strict}`:                                      "spec.numa.topologyPolicy",
		`net: {devices: [{deviceID: "0x1"}]}`:                                 "needs a vendorID",
		`net: {devices: [{vendorID: "8086"}]}`:                                "hexadecimal",
		`workloadHints: {mixedCpus: true}`:                                    "needs spec.cpu.shared",
		`hardwareTuning: {isolatedCpuFreq: 1}`:                                "needs both",
		`{realTimeKernel: {enabled: true}, workloadHints: {realTime: false}}`: "spec.workloadHints.realTime",
	} {
		got := strings.Join(performance.Validate(profile(t, spec), state, releases.Rules{PageSizes: true}), "; ")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}

	node := kube.Nodes.Get(state, "worker-2").DeepCopy()
	node.Status.NodeInfo.Architecture = "arm64"
	kube.Nodes.Put(state, node)
	got := strings.Join(performance.Validate(profile(t, `kernelPageSize: 4k`), state, releases.Rules{}), "; ")
	if !strings.Contains(got, "worker-2 has the architecture arm64") || !strings.Contains(got, "no such field") {
		t.Errorf("mixed nodes on an old release: %q", got)
	}
}

func TestWhatDoesNotChangeKeepsItsLiveBytes(t *testing.T) {
	const runtimes, script = "/etc/crio/crio.conf.d/99-runtimes.conf", "/usr/local/bin/cpuset-configure.sh"
	products := func(spec string) *performance.Products {
		p, err := performance.Make(profile(t, spec), performance.Options{Pools: kube.Pools.List(fixture.Cluster(fixture.Options{}))})
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	previous := products(`{}`)
	live := fixture.Config("50-performance-fast", "worker", fixture.File(script, "live"), fixture.File(runtimes, "live"))
	for spec, wantExact := range map[string]bool{`cpu: {reserved: 0-1}`: false, `realTimeKernel: {enabled: true}`: true} {
		mc, exact := products(spec).MachineConfig(live, previous)
		config, err := ignition.Parse(mc.Spec.Config.Raw, ignition.Newest)
		if err != nil {
			t.Fatal(err)
		}
		isLive := func(path string) bool {
			return *ignition.Find(config, path).Contents.Source == ignition.DataURL([]byte("live"))
		}
		if exact != wantExact || !isLive(script) || isLive(runtimes) != wantExact || len(config.Storage.Files) != 2 {
			t.Errorf("%s: exact is %t, with the config %s", spec, exact, mc.Spec.Config.Raw)
		}
	}
}
