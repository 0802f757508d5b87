package executor

import (
	"crypto/rand"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/plan"
)

var threeChanges = []string{file("worker", "a", "1"), maxPods("worker", 500), file("worker", "b", "1")}

func (w *world) status() Status {
	return must(w.executor(Options{}).Status(w.Context(), must(must(cluster.FromConfig(w.sb.Config())).Read(w.Context()))))
}

func TestThreeHeldChangesCostFourRebootsAgainstTwelve(t *testing.T) {
	w := plain(t)
	for i := range threeChanges {
		w.apply(threeChanges[:i+1]...)
	}
	w.equal("reboots when each rolls out alone", w.reboots(), times(3, workers...))

	w = plain(t)
	w.hold(threeChanges[:1]...)
	w.hold(threeChanges[:2]...)
	// A routine apply joins the hold.
	joined := w.ended(Held)(w.executor(Options{Identity: "pipeline"}).Apply(t.Context(), Request{Desired: w.config(threeChanges...)}))
	w.equal("held", joined.Held, []string{"worker"})
	w.rebooted()
	status := w.status()
	if status.Lock != nil || status.Journal.Interrupted || len(status.Journal.Applies) != 3 || status.Pauses[0].Kind != PausedByHold {
		t.Fatalf("status is %+v with journal %+v", status, status.Journal)
	}
	last := status.Journal.Applies[2]
	w.equal("the last apply", []string{last.By, last.Configuration, last.Changes[0]}, []string{"pipeline", "test", "create MachineConfig/99-worker-b"})

	w.equal("reboots that release announced", w.release().Plan.Count(plan.Reboot), 4)
	w.rebooted(workers...)
	w.matches(threeChanges...)
	w.equal("status", w.status(), Status{})
}

func TestReleasingOnePoolLeavesTheOtherHeldAndRollbackSaysWhatGoingBackCosts(t *testing.T) {
	w := plain(t)
	before := renders(w.settled())
	w.hold(file("worker", "w", "1"), file("master", "m", "1"))
	_, err := w.executor(Options{}).Release(t.Context(), ReleaseRequest{Pools: []string{"wroker"}})
	w.refused(err, `no pool "wroker"`, `"worker"?`)

	released := w.release("worker")
	w.equal("held", released.Held, []string{"master"})
	w.equal("reboots that release announced", released.Plan.Count(plan.Reboot), 4)
	w.equal("what master-0 waits for", released.Plan.Nodes[0].HeldBack, plan.Reboot)
	w.rebooted(workers...)
	w.equal("pauses", w.pauses(), map[string]PauseKind{"master": PausedByHold})

	w.ended(Declined)(w.executor(Options{}).Rollback(t.Context(), RollbackRequest{Confirm: func(p *plan.Plan) (bool, error) {
		w.equal("reboots and changes shown", []int{p.Count(plan.Reboot), len(p.Changes)}, []int{4, 2})
		return false, nil
	}}))
	w.rebooted(workers...)
	w.rollback()
	w.equal("reboots there and back", w.reboots(), times(2, workers...))
	w.equal("renders", renders(w.tidy()), before)
}

func TestRollbackOfAHoldKeepsAnApplyThatWasFinishedMeanwhile(t *testing.T) {
	w := plain(t)
	w.hold(file("master", "m", "1"))
	w.apply(file("master", "m", "1"), file("worker", "w", "1"))
	w.rollback()
	w.rebooted(workers...)
	w.matches(file("worker", "w", "1"))
}

func TestAHeldRemovalKeepsItsPolicyAndItsPoolUntilTheRelease(t *testing.T) {
	w := plain(t)
	w.apply(file("worker", "a", "1"), policy("a"), pool("rt", "worker-3"))
	w.hold()
	state := w.settled()
	if kube.Pools.Get(state, "rt") == nil || len(kube.MachineConfigurations.Get(state, "cluster").Spec.NodeDisruptionPolicy.Files) != 1 {
		t.Error("the pool or the policy went while nodes still need it")
	}
	w.release()
	w.rebooted()
	w.matches()
}

func TestADeletedKubeletConfigComesBackWithItsSuffix(t *testing.T) {
	config := func(name, pods string) string {
		return "---\napiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\nmetadata: {name: " + name + "}\nspec:\n" +
			"  machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: \"\"}}\n  kubeletConfig: {maxPods: " + pods + "}\n"
	}
	w := plain(t)
	e := w.executor(Options{})
	w.ended(Done)(e.Apply(t.Context(), Request{Desired: w.manifests(config("first", "300"))}))
	w.ended(Done)(e.Apply(t.Context(), Request{Desired: w.manifests(config("second", "400"))}))
	before := renders(w.settled())
	w.ended(Held)(e.Apply(t.Context(), Request{Desired: w.manifests(string(stranger.JSON), "KubeletConfig/first"), Hold: true}))
	w.rollback()
	state := w.tidy()
	w.equal("renders", renders(state), before)
	if kube.KubeletConfigs.Get(state, "first") == nil {
		t.Error("it has not come back")
	}
}

func TestNoWaveStartsAfterTheWindowAndTheNextReleaseCarriesOn(t *testing.T) {
	w := plain(t)
	w.hold(file("worker", "a", "1"))
	var ahead atomic.Bool
	e := w.executor(w.lockstep(Options{Until: time.Now().Add(time.Hour), OnEvent: on("Pool worker, wave 2", func() { ahead.Store(true) })}))
	e.options.now = func() time.Time {
		if ahead.Load() {
			return time.Now().Add(2 * time.Hour)
		}
		return time.Now()
	}
	_, err := e.Release(t.Context(), ReleaseRequest{})
	if stopped := w.stopped(err, "`poolform release` again in the next window"); !errors.Is(err, ErrWindowClosed) || len(stopped.Waiting) != 2 {
		t.Errorf("got %v", err)
	}
	w.thaw()
	w.rebooted("worker-0", "worker-1")

	w.equal("held", w.ended(NothingToDo)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})).Held, []string{"worker"})
	w.rebooted("worker-0", "worker-1")
	w.release()
	w.rebooted(workers...)
	w.tidy()
}

func TestReleaseRefusesAHoldThatAStrangerHasAddedTo(t *testing.T) {
	w := plain(t)
	w.hold(file("worker", "a", "1"))
	w.create(stranger)
	w.settled()
	result, err := w.executor(Options{}).Release(t.Context(), ReleaseRequest{})
	if !errors.Is(err, ErrFindings) || result.Plan.Findings[0].Code != "hold-changed" {
		t.Fatalf("got %v", err)
	}
	w.says(result.Plan.Findings[0].Detail, "99-worker-stranger")
	w.rebooted()
	w.ended(Done)(w.executor(Options{}).Release(t.Context(), ReleaseRequest{Allow: []string{"hold-changed"}}))
	w.rebooted(workers...)
}

func TestAHoldThatSomeoneLiftedByHandIsTidiedUp(t *testing.T) {
	w := plain(t)
	w.hold(file("worker", "a", "1"))
	w.pauseWorkers(false)
	w.settled()
	w.apply(file("worker", "a", "1"))
	w.rebooted(workers...)
	w.tidy()
}

func TestAJournalLargerThanOneSecretRollsBack(t *testing.T) {
	w := plain(t)
	// For a pool that does not exist, so that they are not also rendered.
	var configs, names string
	for _, name := range []string{"a", "b", "c", "d"} {
		noise := make([]byte, 0, 200<<10)
		for len(noise) < cap(noise)-100 {
			noise = append(noise, rand.Text()...)
		}
		configs += "---\napiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\nmetadata: {name: big-" + name + ", labels: {machineconfiguration.openshift.io/role: none}}\n" +
			"spec: {config: {ignition: {version: 3.2.0}, storage: {files: [{path: /etc/big, contents: {source: \"data:," + string(noise) + "\"}}]}}}\n"
		names += " big-" + name
	}
	desired := w.manifests(configs + "---\n" + string(stranger.JSON))
	w.ended(Held)(w.executor(Options{}).Apply(t.Context(), Request{Desired: desired, Hold: true}))
	if parts := must(w.client.List(t.Context(), kubeclient.Selection{Kind: kube.Secrets.KindInfo, Namespace: namespace, MetadataOnly: true})); len(parts.Objects) < 2 {
		t.Fatalf("the journal of%s fits in %d Secret", names, len(parts.Objects))
	}
	w.rollback()
	if kube.MachineConfigs.Get(w.tidy(), "big-c") != nil {
		t.Error("big-c is still there")
	}
	w.rebooted()
}
