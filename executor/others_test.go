package executor

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/planner"
)

func TestASurpriseRenderIsUndoneAndMovesNoNode(t *testing.T) {
	w := plain(t, sandbox.SurpriseRender)
	before := renders(w.settled())
	_, err := w.executor(Options{QuietPeriod: 2 * time.Second}).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"), policy("a"), pool("rt", "worker-3"))})
	w.stopped(err, "stopped during verify", "kernel arguments: ", "not in the plan", "node worker-0: planned live (restart a.service)", "The writes were undone")
	w.rebooted()
	w.equal("renders", renders(w.settled()), before)
	w.matches()
}

func TestAPoolWhoseOldConfigDoesNotReturnStaysPaused(t *testing.T) {
	w := plain(t, sandbox.SurpriseRender, sandbox.NoWayBack)
	_, err := w.executor(Options{QuietPeriod: hasty}).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})
	w.stopped(err, "the old config has not returned", "Pools left paused: worker", "Do not unpause by hand")
	w.rebooted()

	w.sb.SetFault(sandbox.NoWayBack, false)
	w.sb.SetFault(sandbox.SurpriseRender, false)
	w.rollback()
	w.rebooted()
	w.matches()
}

func TestASurpriseOnTopOfAHoldUndoesOnlyItself(t *testing.T) {
	w := plain(t)
	w.hold(file("worker", "a", "1"))
	arrives, leaves := on("Writing", func() { w.create(stranger) }), on("Undoing", func() { w.delete(stranger.Ref()) })
	_, err := w.executor(Options{QuietPeriod: 2 * time.Second, OnEvent: func(event Event) { arrives(event); leaves(event) }}).Apply(
		t.Context(), Request{Desired: w.config(file("worker", "a", "1"), file("worker", "b", "1"))})
	w.stopped(err, "someone else has changed MachineConfig/99-worker-stranger", "/etc/stranger.conf", "+ uninvited", "The writes were undone")
	w.equal("pauses", w.pauses(), map[string]PauseKind{"worker": PausedByHold})
	w.release()
	w.rebooted(workers...)
	w.matches(file("worker", "a", "1"))
}

func TestAStrangersConfigBetweenWavesStopsTheRollout(t *testing.T) {
	w := plain(t)
	_, err := w.executor(w.lockstep(Options{OnEvent: on("Pool worker, wave 2", func() { w.create(stranger); w.settled() })})).Apply(
		t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})
	w.stopped(err, "someone else has changed MachineConfig 99-worker-stranger", "Pools left paused: worker")
	w.thaw()
	w.rebooted("worker-0", "worker-1")

	w.delete(stranger.Ref())
	w.settled()
	w.apply(file("worker", "a", "1"))
	w.rebooted(workers...)
}

func TestAPauseThatVanishesIsPutBackAndStopsTheRun(t *testing.T) {
	w := plain(t)
	var thaw func()
	_, err := w.executor(Options{OnEvent: on("Checking what the operators", func() {
		w.settled()
		thaw = w.sb.Freeze(sandbox.NodeController)
		w.pauseWorkers(false)
	})}).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})
	w.stopped(err, "the pause on pool worker vanished", "field manager someone", "Pools left paused: worker")
	thaw()
	w.rebooted()
}

func TestAStrangersPauseOnAnOpenPoolStopsTheRunAndIsLeftToThem(t *testing.T) {
	w := plain(t)
	var (
		frozen  = make(chan func(), 1)
		stopped = make(chan error, 1)
		request = Request{Desired: w.config(file("worker", "a", "1"))}
	)
	// With no node picked for it, the pool stays open for the second wave.
	e := w.executor(w.lockstep(Options{OnEvent: on("Pool worker, wave 1", func() { frozen <- w.sb.Freeze(sandbox.NodeController) })}))
	go func() {
		_, err := e.Apply(t.Context(), request)
		stopped <- err
	}()
	sandboxtest.Await(t, w.sb, "the pool opens for the second wave", func(state *kube.State) bool {
		first := kube.Nodes.Get(state, "worker-0")
		return first.Annotations[sandbox.RebootsAnnotation] == "1" && !kube.Pools.Get(state, kube.WorkerPool).Spec.Paused
	})
	w.pauseWorkers(true)
	w.stopped(<-stopped, "someone else has paused pool worker", "theirs to lift")
	(<-frozen)()
	w.thaw()
	w.rebooted("worker-0")
	w.equal("pauses", w.pauses(), map[string]PauseKind{"worker": PausedByOther})
}

func TestANodeThatJoinsDuringARolloutIsUpdatedLikeItsPeers(t *testing.T) {
	w := plain(t)
	late := kube.Nodes.Get(w.settled(), "worker-3").DeepCopy()
	late.Name, late.UID, late.ResourceVersion, late.ManagedFields = "worker-4", "", "", nil
	e := w.executor(w.lockstep(Options{OnEvent: on("Pool worker, wave 2", func() { w.create(kube.Nodes.New(late)) })}))
	w.ended(Done)(e.Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))}))
	w.says(w.log(), "worker-4 has joined pool worker with an older config")
	w.thaw()
	w.rebooted("worker-0", "worker-1", "worker-2", "worker-3", "worker-4")
	w.tidy()
}

func TestAnEarlierPauseIsKept(t *testing.T) {
	w := plain(t)
	w.pauseWorkers(true)
	w.apply(file("worker", "a", "1"))
	w.rebooted()
	pauses := w.status().Pauses
	w.equal("the pause", []string{pauses[0].Pool, string(pauses[0].Kind), pauses[0].By}, []string{"worker", "other", "someone"})
	w.says(w.log(), "Pool worker stays paused")
}

func TestAPausedInTheInputIsSetAndLiftedThroughTheGates(t *testing.T) {
	paused := func(value string) string { return "pool \"worker\" {\n paused = " + value + "\n}" }
	w := plain(t)
	w.apply(paused("true"), file("worker", "a", "1"))
	w.rebooted()
	w.equal("pauses", w.pauses(), map[string]PauseKind{"worker": PausedByOther})

	blocks := []string{paused("false"), file("worker", "a", "1"), maxPods("worker", 500)}
	w.equal("nodes through the gates", len(w.apply(blocks...).Updated), 4)
	w.rebooted(workers...)
	w.matches(blocks...)
}

func TestASecondApplyWaitsForTheFirst(t *testing.T) {
	w := plain(t)
	first, second := w.config(file("worker", "a", "1")), w.config(file("worker", "a", "2"))
	waits := make(chan struct{})
	later := w.executor(Options{OnEvent: on("the lock, which first has held", func() { close(waits) })})
	var (
		running   sync.WaitGroup
		secondErr error
	)
	w.ended(Done)(w.executor(Options{Identity: "first", OnEvent: on("Writing", func() {
		_, err := w.executor(Options{LockTimeout: 5 * time.Second}).Apply(t.Context(), Request{Desired: second})
		w.refused(err, "--lock-timeout")
		running.Go(func() { _, secondErr = later.Apply(t.Context(), Request{Desired: second}) })
		<-waits
	})}).Apply(t.Context(), Request{Desired: first}))
	running.Wait()
	w.check(secondErr)
	w.equal("reboots of two whole applies", w.reboots(), times(2, workers...))
	w.matches(file("worker", "a", "2"))
}

func TestADeadRunsLockRunsOut(t *testing.T) {
	w := plain(t)
	p := w.proxy(proxy.Options{})
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	e := w.via(p.Config(), Options{Identity: "dead", OnEvent: on("Writing", func() { p.Outage(true); kill() })})
	e.leaseDuration, e.cleanupTimeout = 2*time.Second, time.Millisecond
	_, err := e.Apply(ctx, Request{Desired: w.config(file("worker", "a", "1"))})
	w.stopped(err)
	w.apply(file("worker", "a", "1"))
	w.says(w.log(), "Waiting for the lock, which dead has held")
	w.rebooted(workers...)
}

func TestARunThatLosesTheLockWritesNoMore(t *testing.T) {
	w := plain(t)
	p := w.proxy(proxy.Options{})
	var writes int
	e := w.via(p.Config(), Options{OnEvent: on("Writing", func() {
		w.patch(kube.Leases.Ref(namespace, lock.Name), `{"spec":{"holderIdentity":"another"}}`)
		writes = p.Writes()
		time.Sleep(time.Second) // as if the machine had slept for longer than the lease
	})})
	e.leaseDuration = time.Second
	_, err := e.Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})
	w.stopped(err, "the lock was lost", "Another run has taken over")
	w.equal("writes", p.Writes(), writes)
}

func TestAnApplyThroughAProxyThatSpoilsAFifthOfTheRequestsEndsCorrectly(t *testing.T) {
	start := beforeTheChange(t)
	for seed := range uint64(2) {
		w := load(t, start, sandbox.Behaviour{})
		p := w.proxy(proxy.Options{Throttle: 0.04, Drop: 0.1, Fail: 0.06, RetryAfter: 1, Seed: seed})
		w.ended(Done)(w.via(p.Config(), Options{OnEvent: on("Checking what", p.ExpireWatches)}).Apply(t.Context(), Request{Desired: w.config(blocksAfter...)}))
		if p.Faults() < 10 {
			t.Errorf("only %d requests were spoilt", p.Faults())
		}
		w.rebooted(threeWorkers...)
		w.matches(blocksAfter...)
	}
}

func TestAnOutageLongerThanTheLockIsSatOut(t *testing.T) {
	w := plain(t)
	p := w.proxy(proxy.Options{})
	e := w.via(p.Config(), Options{OnEvent: on("Pool worker, wave 2", func() {
		p.Outage(true)
		time.AfterFunc(4*time.Second, func() { p.Outage(false) })
	})})
	e.leaseDuration = time.Second
	w.ended(Done)(e.Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))}))
	w.says(w.log(), "The API server did not answer")
	w.rebooted(workers...)
	w.tidy()
}

// saved plans against a scrubbed snapshot, and returns the request that the saved file gives.
func (w *world) saved(blocks ...string) Request {
	dir, desired := w.TempDir(), w.config(blocks...)
	w.check(cluster.WriteSnapshot(must(must(cluster.FromConfig(w.sb.Config())).Read(w.Context())), filepath.Join(dir, "snapshot")))
	p := must(planner.Plan(desired, must(cluster.ReadSnapshot(filepath.Join(dir, "snapshot"))), planner.Options{}))
	w.check(planfile.Write(filepath.Join(dir, "plan"), desired, p))
	desired, approved, err := planfile.Read(filepath.Join(dir, "plan"))
	w.check(err)
	return Request{Desired: desired, Approved: approved}
}

func TestASavedPlanOutlivesHeartbeatsAndAnInterruption(t *testing.T) {
	w := plain(t)
	request := w.saved(file("worker", "a", "1"), maxPods("worker", 500))
	w.patchStatus(kube.Nodes.Ref("", "worker-0"), `{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"2030-01-01T00:00:00Z"}]}}`)
	w.patch(kube.Pools.Ref("", "worker"), `{"metadata":{"annotations":{"note":"noise"}}}`)

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := w.executor(Options{OnEvent: on("Pool worker, wave 2", interrupt)}).Apply(ctx, request)
	w.stopped(err, "interrupted")
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), request))
	w.rebooted(workers...)
	w.tidy()
}

func TestASavedPlanIsRefusedForAnotherOutcomeOrCluster(t *testing.T) {
	w := plain(t)
	request := w.saved(file("worker", "a", "1"), policy("a"))
	p := w.proxy(proxy.Options{})
	refused := func(things ...string) {
		t.Helper()
		_, err := w.via(p.Config(), Options{}).Apply(t.Context(), request)
		if w.refused(err, things...); !errors.As(err, new(*StaleError)) {
			t.Errorf("got %v, want a StaleError", err)
		}
	}
	w.pauseWorkers(true)
	w.create(stranger)
	w.settled()
	refused("node worker-0: planned live (restart a.service) in pool worker, now reboot at release", "pool worker: it would render other content")
	request.Approved.Cluster.ID = "another"
	refused("it is for another cluster")
	w.equal("writes", p.Writes(), 0)
}
