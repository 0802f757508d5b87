package tuning_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// profiles changes a copy of each node's Profile, which it creates if need be.
func profiles(prefix string, change func(*kube.TunedProfile, *tuning.Operator, *corev1.Node)) edit {
	return func(state *kube.State) {
		operator := tuning.NewOperator(state)
		for _, node := range kube.Nodes.List(state) {
			profile := kube.TunedProfile{}
			if live := tuning.ProfileOf(state, node.Name); live != nil {
				profile = *live
			}
			if profile.Name, profile.Namespace = node.Name, kube.TuningNamespace; strings.HasPrefix(node.Name, prefix) {
				change(&profile, operator, node)
				kube.TunedProfiles.Put(state, &profile)
			}
		}
	}
}

var send = profiles("", func(profile *kube.TunedProfile, operator *tuning.Operator, node *corev1.Node) {
	if choice, chosen := operator.Choose(node); chosen {
		profile.Spec = kube.TunedProfileSpec{Config: kube.TunedProfileConfig{TunedProfile: choice.Profile}, Profile: operator.Texts()}
	}
})

func says(prefix string, status corev1.ConditionStatus, reason string) edit {
	return profiles(prefix, func(profile *kube.TunedProfile, _ *tuning.Operator, _ *corev1.Node) {
		profile.Status = kube.TunedProfileStatus{
			TunedProfile: profile.Spec.Config.TunedProfile,
			Conditions:   []kube.TunedCondition{{Type: tuning.AppliedCondition, Status: status, Reason: reason}},
		}
	})
}

var applied = says("", corev1.ConditionTrue, "AsExpected")

func render(state *kube.State) {
	if err := fixture.Settle(state); err != nil {
		panic(err)
	}
}

// running is cluster with the Profiles of a live one.
func running(t *testing.T, steps ...edit) *kube.State {
	t.Helper()
	return with(cluster(t, "", append([]edit{reports("", "")}, steps...)...), send, applied)
}

// moment is a step that an operator takes, and what Settled then says: done, guess, or words of what it awaits.
type moment struct {
	step edit
	want string
}

func follow(t *testing.T, earlier *kube.State, moments ...moment) {
	t.Helper()
	state := earlier
	for i, m := range moments {
		state = with(state, m.step)
		wantProgress(t, i, tuning.Settled(earlier, state), m.want)
	}
}

func wantProgress[T any](t *testing.T, at T, progress kube.Progress, want string) {
	t.Helper()
	got := progress.Message
	if progress.Done {
		got = map[bool]string{false: "done", true: "guess"}[progress.Unconfirmed]
	}
	if !strings.Contains(got, want) || progress.Failed {
		t.Errorf("at %v: got %+v, want %q", at, progress, want)
	}
}

func TestASwitchIsSettledOnlyOnceThePoolHasRendered(t *testing.T) {
	follow(t, running(t),
		moment{tune("a", "worker", arguments("x")), "to send"},
		moment{send, "to apply"},
		moment{applied, "worker-0 to report"},
		moment{all(reports("worker", "x"), reports("worker-3", "")), "worker-3 to report"},
		moment{reports("worker-3", "x"), "to write 50-nto-worker"},
		moment{holds("worker", "x"), "to be rendered"},
		moment{render, "done"})
}

func TestAnEditIsAwaitedAlthoughAppliedStaysTrue(t *testing.T) {
	for old, line := range map[string]string{"a": "a b", "a b": "a", "b a": "a b", "x": ""} {
		follow(t, running(t, tune("a", "worker", arguments(old))),
			moment{tune("a", "worker", arguments(line)), "to send"},
			moment{send, "to report"},
			moment{all(reports("worker", line), holds("worker", line)), "to be rendered"},
			moment{render, "done"})
	}
}

func TestAnotherVersionOfTuneDIsAwaitedAndThenGuessed(t *testing.T) {
	drift := func(line string) edit {
		return all(reports("worker", line+" more"), holds("worker", line+" more"), render)
	}
	follow(t, with(running(t, tune("a", "worker", arguments("x"))), drift("x")),
		moment{all(tune("a", "worker", arguments("y")), send), "to report"},
		moment{reports("worker", "y more"), "to write"},
		moment{drift("y"), "guess"})
}

func TestUnknownArgumentsAreAwaitedAsFarAsTheyAreKnown(t *testing.T) {
	seen := func(line string) edit { return all(reports("worker", line), holds("worker", line), render) }
	first := tune("a", "worker", arguments("a=${f:exec:one}"))
	earlier := with(running(t, first), seen("a=1"))
	follow(t, earlier, moment{all(tune("a", "worker", arguments("a=${f:exec:one}")+sysctl), send), "done"})
	follow(t, earlier, moment{all(tune("a", "worker", arguments("a=${f:exec:two}")), send), "guess"}, moment{seen("a=2"), "done"})
	follow(t, earlier, moment{all(tune("a", "worker", arguments("a=${f:exec:one} b")), send), "to report"}, moment{seen("a=1 b"), "done"})
}

func TestPruningIsAwaited(t *testing.T) {
	follow(t, running(t, tune("a", "worker", arguments("x"))),
		moment{all(untune("a"), send, applied), "to delete 50-nto-worker"},
		moment{func(state *kube.State) { state.Delete(kube.MachineConfigs.Ref("", "50-nto-worker")) }, "to be rendered"},
		moment{render, "done"})
}

func TestAPerformanceProfileIsAwaitedProductByProduct(t *testing.T) {
	arm := nodes("worker", func(node *corev1.Node) { node.Status.NodeInfo.Architecture = "arm64" })
	earlier := running(t, arm, performanceProfile(func(p *kube.PerformanceProfile) { p.Spec.AdditionalKernelArgs = []string{"audit=0"} }))
	change := performanceProfile(func(p *kube.PerformanceProfile) { p.Spec.CPU.Reserved = "0-1" })
	final, _ := predict(earlier, change)
	take := func(kind *kube.KindInfo) edit {
		return func(state *kube.State) {
			for _, o := range final.List(kind) {
				if o.Meta.GetName() != "50-nto-worker" {
					state.Put(o)
				}
			}
		}
	}
	products := []*kube.KindInfo{kube.MachineConfigs.KindInfo, kube.KubeletConfigs.KindInfo, kube.Tuneds.KindInfo}
	for last := range products {
		follow(t, earlier,
			moment{all(change, take(products[(last+1)%3]), take(products[(last+2)%3])), "to act on performance profile fast"},
			moment{all(take(products[last]), send), "to report"},
			moment{all(take(kube.Nodes.KindInfo), holds("worker", lineOf(final, "worker")), render), "done"})
	}
	follow(t, earlier, moment{func(state *kube.State) { state.Delete(kube.PerformanceProfiles.Ref("", "fast")) }, "to be deleted"})
}

func TestNothingIsAwaitedThatWillNotCome(t *testing.T) {
	x := tune("a", "worker", arguments("x"))
	down := nodes("worker-3", func(node *corev1.Node) { node.Status.Conditions = nil })
	for name, c := range map[string]struct {
		earlier *kube.State
		change  edit
		want    string
	}{
		"an untouched pool":           {running(t, x), all(), "done"},
		"an untouched node is down":   {with(running(t, x), down), all(), "done"},
		"an empty pool":               {running(t), all(pool("rt"), tune("a", "rt", arguments("x")), send), "done"},
		"shared labels":               {running(t, pool("rt")), all(x, send, applied), "done"},
		"the pool is already at odds": {running(t, cpus("worker-1", "32"), tune("a", "worker", partitioned)), all(), "done"},
		"a deferred edit":             {running(t, x), all(tune("a", "worker", arguments("y"), deferred("update")), send), "done"},
		"a deleted variable":          {running(t, tune("a", "worker", partitioned+"no_balance_cores=4")), all(tune("a", "worker", partitioned), send), "done"},
		"a refused profile":           {running(t, x), all(tune("a", "worker", "junk"), send), "done"},
		"Unmanaged":                   {running(t, management("Unmanaged")), x, "done"},
		"no Profiles":                 {cluster(t, ""), tune("a", "worker", sysctl), "done"},
		"no operator":                 {cluster(t, ""), all(x, func(state *kube.State) { state.SetAccess(kube.Tuneds.KindInfo, kube.NotServed) }), "done"},
		"a node that is down":         {running(t), all(x, send, applied, reports("worker", "x"), reports("worker-3", ""), down), "guess"},
		"a node whose TuneD fails":    {running(t), all(x, send, says("", corev1.ConditionFalse, tuning.ReasonFailed), says("master", corev1.ConditionTrue, "")), "guess"},
	} {
		state := with(c.earlier, c.change)
		wantProgress(t, name, tuning.Settled(c.earlier, state), c.want)
		if progress := tuning.Settled(state, state); !progress.Done {
			t.Errorf("%s: without the earlier state it waits for %s", name, progress.Message)
		}
	}
}

func TestWithoutTheEarlierStateAnEditIsNeverPlainlyDone(t *testing.T) {
	state := with(running(t, tune("a", "worker", arguments("x"))), tune("a", "worker", arguments("y")))
	for i, m := range []moment{
		{all(), "to send"}, {send, "guess"}, {reports("worker-0", "y"), "worker-1 to report"}, {reports("worker", "y"), "to write"},
		{all(holds("worker", "y"), render), "done"},
	} {
		state = with(state, m.step)
		wantProgress(t, i, tuning.Settled(state, state), m.want)
	}
}

func TestProductsThatNeverFittedTheModelAreNotAwaited(t *testing.T) {
	earlier := with(running(t, nodes("worker", func(node *corev1.Node) { node.Status.NodeInfo.Architecture = "arm64" }), performanceProfile()),
		func(state *kube.State) {
			kc := kube.KubeletConfigs.Get(state, "performance-fast").DeepCopy()
			kc.Spec.KubeletConfig.Raw = []byte(`{"cpuManagerPolicy":"none"}`)
			kube.KubeletConfigs.Put(state, kc)
		})
	follow(t, earlier, moment{all(), "guess"})
}
