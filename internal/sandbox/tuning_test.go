package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

var tunedRef = kube.Tuneds.Ref(kube.TuningNamespace, "own")

func tunedFor(t *testing.T, role, line string) *kube.Object {
	return parse(t, fmt.Sprintf(`{"apiVersion":"tuned.openshift.io/v1","kind":"Tuned","metadata":{"name":"own","namespace":%q},"spec":{
		"profile":[{"name":"own","data":%q}],"recommend":[{"profile":"own","priority":20,"machineConfigLabels":{%q:%q}}]}}`,
		kube.TuningNamespace, "[bootloader]\ncmdline="+line, kube.RoleLabel, role))
}

func (a admin) retune(line string) {
	a.t.Helper()
	a.patch(tunedRef, `{"spec":{"profile":[{"name":"own","data":%q}]}}`, "[bootloader]\ncmdline="+line)
}

func tunedLine(state *kube.State, pool string) string {
	if mc := kube.MachineConfigs.Get(state, tuning.ConfigName(pool)); mc != nil {
		return strings.Join(mc.Spec.KernelArguments, " ")
	}
	return "none"
}

// withTunedPool is a cluster whose worker-0 and worker-1 run the pool rt with the argument x.
func withTunedPool(t *testing.T, release string) *kube.State {
	t.Helper()
	before := fixture.Cluster(fixture.Options{Release: release, Masters: 3, Workers: 3})
	state := before.Clone()
	state.Put(newPool("rt", false))
	state.Put(tunedFor(t, "rt", "x"))
	for _, name := range []string{"worker-0", "worker-1"} {
		node := kube.Nodes.Get(state, name).DeepCopy()
		node.Labels[kube.NodeRolePrefix+"rt"] = ""
		kube.Nodes.Put(state, node)
	}
	tuning.Predict(before, state.Mutable())
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	return state
}

func TestATuningProfileRebootsItsPoolOnce(t *testing.T) {
	a := load(t, twoWorkers())
	a.create(tunedFor(t, "worker", "audit=0 a=${f:exec:nproc}"))
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 1})
	want(t, "a made-up value", strings.HasPrefix(tunedLine(a.settle(), "worker"), "audit=0 a=made-up-"), true)
	want(t, "applied", tuning.Applied(tuning.ProfileOf(a.settle(), "worker-0"), "own"), true)
}

func TestAnEditLeavesTheProfilesStatusAsItWas(t *testing.T) {
	for _, release := range []string{"4.20.0", "4.22.0"} {
		a := load(t, withTunedPool(t, release))
		earlier, thaw := a.settle(), a.Freeze(sandbox.TuneD)
		a.retune("y")
		want(t, "applied before the reload", tuning.Applied(tuning.ProfileOf(a.settle(), "worker-0"), "own"), true)
		want(t, "settled before the reload", tuning.Settled(earlier, a.settle()).Done, false)
		thaw()
		want(t, "arguments", tunedLine(a.settle(), "rt"), "y")
		want(t, "observedGeneration", tuning.ProfileOf(a.settle(), "worker-0").Status.ObservedGeneration, 1)
		want(t, "settled", tuning.Settled(earlier, a.settle()), kube.Progress{Done: true})
	}
}

func TestAJoiningNodeRebootsAlone(t *testing.T) {
	a := load(t, withTunedPool(t, ""))
	thaw := a.Freeze(sandbox.TuneD)
	a.role("worker-2", "rt", true)
	want(t, "arguments while it is silent", tunedLine(a.settle(), "rt"), "x")
	thaw()
	a.wantReboots(reboots{"worker-2": 1})
}

func TestWithTheFlipAJoiningNodeRebootsTheOthers(t *testing.T) {
	a := load(t, withTunedPool(t, ""), sandbox.TuningFlip)
	thaw := a.Freeze(sandbox.TuneD)
	a.role("worker-2", "rt", true)
	want(t, "arguments while it is silent", tunedLine(a.settle(), "rt"), "")
	thaw()
	want(t, "arguments once it reports", tunedLine(a.settle(), "rt"), "x")
	got, err := a.Reboots(t.Context())
	a.must(err)
	want(t, "reboots of the nodes that nobody touched", [2]int{got["worker-0"], got["worker-1"]}, [2]int{2, 2})
}

func TestAPauseUntilTuningHasSettledHidesTheFlip(t *testing.T) {
	a := load(t, withTunedPool(t, ""), sandbox.TuningFlip)
	a.pause("rt", true)
	earlier := a.settle()
	a.role("worker-2", "rt", true)
	a.await("tuning has settled", func(state *kube.State) bool {
		return mco.Membership(state)["worker-2"].Pool == "rt" && tuning.Settled(earlier, state) == kube.Progress{Done: true}
	})
	a.pause("rt", false)
	a.wantReboots(reboots{"worker-2": 1})
}

func TestAnEmptyInfraPoolStripsTheWorkersArguments(t *testing.T) {
	a := load(t, twoWorkers())
	a.create(tunedFor(t, "worker", "x"))
	a.settle()
	a.create(newPool("infra", false))
	want(t, "arguments", tunedLine(a.settle(), "worker"), "none")
	a.wantReboots(reboots{"worker-0": 2, "worker-1": 2})
}

func TestADeferredEditLandsOnceEveryNodeHasRebooted(t *testing.T) {
	a := load(t, withTunedPool(t, ""))
	a.patch(tunedRef, `{"metadata":{"annotations":{%q:"update"}}}`, tuning.DeferredAnnotation)
	a.retune("y")
	a.wantReboots(reboots{})
	want(t, "reason", tuning.ProfileOf(a.settle(), "worker-0").Status.Conditions[0].Reason, tuning.ReasonDeferred)
	a.create(file("50-rt", "rt"))
	want(t, "arguments", tunedLine(a.settle(), "rt"), "y")
	a.wantReboots(reboots{"worker-0": 2, "worker-1": 2})
}

func TestArgumentsWhoseTunedTheSnapshotLacksStay(t *testing.T) {
	state := withTunedPool(t, "")
	state.Delete(tunedRef)
	a := load(t, state)
	a.role("worker-2", "rt", true)
	a.wantReboots(reboots{"worker-2": 1})
}

func TestAPerformanceProfilesProductsComeAndGo(t *testing.T) {
	for _, release := range []string{"4.20.0", "4.22.0"} {
		a := load(t, fixture.Cluster(fixture.Options{Release: release, Masters: 3, Workers: 2}))
		a.pause("worker", true)
		earlier := a.settle()
		profile := a.create(parse(t, `{"apiVersion":"performance.openshift.io/v2","kind":"PerformanceProfile","metadata":{"name":"fast"},
			"spec":{"nodeSelector":{"node-role.kubernetes.io/worker":""},"cpu":{"reserved":"0-3","isolated":"4-15"}}}`))
		state := a.await("tuning has settled", func(state *kube.State) bool {
			return state.Get(profile.Ref()) != nil && tuning.Settled(earlier, state).Done
		})
		want(t, "the KubeletConfig", kube.KubeletConfigs.Get(state, "performance-fast") != nil, true)
		want(t, "the MachineConfig", kube.MachineConfigs.Get(state, "50-performance-fast") != nil, true)
		want(t, "made-up hardware", strings.HasSuffix(tunedLine(state, "worker"), "intel_pstate=active"), true)
		a.delete(profile.Ref())
		want(t, "the render", a.target("worker"), kube.Pools.Get(earlier, "worker").Spec.Configuration.Name)
	}
}
