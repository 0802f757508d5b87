package executor

import (
	"context"
	"errors"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

var (
	masters                = []string{"master-0", "master-1", "master-2"}
	forWorkers, forMasters = file("worker", "w", "1"), file("master", "m", "1")
)

func (w *world) heldIDs() []string {
	w.Helper()
	if journal := w.status().Journal; journal != nil {
		return lists.Map(journal.Applies, func(apply JournalEntry) string { return apply.ID })
	}
	return nil
}

func (w *world) undo(request RollbackRequest) Result {
	w.Helper()
	return w.ended(Done)(w.executor(Options{}).Rollback(w.Context(), request))
}

func inPools(pools ...string) RollbackRequest { return RollbackRequest{Pools: pools} }

func byID(ids ...string) RollbackRequest { return RollbackRequest{IDs: ids} }

func TestDroppingTheMastersHoldLeavesTheReleasedWorkersAlone(t *testing.T) {
	w := plain(t)
	w.hold(forWorkers, forMasters)
	w.release("worker")
	held := w.status().Journal.Applies[0]
	w.equal("what still waits", []any{held.Held, held.Cost}, []any{true, []PoolCost{{"master", map[plan.NodeAction]int{plan.Reboot: 3}}}})
	w.equal("reboots announced", w.undo(inPools("master")).Plan.Count(plan.Reboot), 0)
	w.rebooted(workers...)
	w.matches(forWorkers)
}

func TestRollingBackOnePoolLeavesTheOtherHeld(t *testing.T) {
	w := plain(t)
	w.hold(forWorkers, forMasters)
	result := w.undo(inPools("worker"))
	w.equal("held, and reboots announced", []any{result.Held, result.Plan.Count(plan.Reboot)}, []any{[]string{"master"}, 0})
	w.equal("pauses", w.pauses(), map[string]PauseKind{"master": PausedByHold})
	w.equal("changes still held", w.status().Journal.Applies[0].Changes, []string{"create MachineConfig/99-master-m"})
	w.release()
	w.rebooted(masters...)
	w.matches(forMasters)
}

func TestRollingBackAPoolThatIsHeldAgainKeepsWhatWasReleasedThere(t *testing.T) {
	w := plain(t)
	w.hold(forWorkers, forMasters)
	w.release("worker")
	w.hold(forWorkers, forMasters, file("worker", "later", "1"))
	w.undo(inPools("worker"))
	w.undo(inPools("master"))
	w.rebooted(workers...)
	w.matches(forWorkers)
}

func TestAnyOneOfThreeHeldChangesCanBeDropped(t *testing.T) {
	for dropped, rest := range [][]string{threeChanges[1:], {threeChanges[0], threeChanges[2]}, threeChanges[:2]} {
		for _, then := range []string{"release", "rollback"} {
			w := plain(t)
			before := renders(w.settled())
			for i := range threeChanges {
				w.hold(threeChanges[:i+1]...)
			}
			ids := w.heldIDs()
			w.equal("held", w.undo(byID(ids[dropped])).Held, []string{"worker"})
			w.equal("ids", w.heldIDs(), lists.Filter(ids, func(id string) bool { return id != ids[dropped] }))
			if w.rebooted(); then == "rollback" {
				w.equal("findings", len(w.undo(RollbackRequest{}).Plan.Findings), 0)
				w.rebooted()
				w.equal("renders", renders(w.tidy()), before)
				continue
			}
			w.release()
			w.rebooted(workers...)
			w.matches(rest...)
		}
	}
}

func TestDroppingTheLastHeldChangeOfAPoolUnpausesIt(t *testing.T) {
	w := plain(t)
	w.hold(forMasters)
	w.hold(forMasters, pool("infra", "worker-3"), file("infra", "i", "1"))
	w.undo(byID(w.heldIDs()[1]))
	w.equal("pauses", w.pauses(), map[string]PauseKind{"master": PausedByHold})
	w.hold(forMasters, pool("infra", "worker-3"), file("infra", "i", "1"), forWorkers)
	w.undo(inPools("infra", "worker"))
	w.undo(byID(w.heldIDs()...))
	w.rebooted()
	w.matches()
}

func TestAPartThatCannotBeUndoneAloneIsRefusedWithTheCommandThatWorks(t *testing.T) {
	w := plain(t)
	w.apply(pool("infra", "worker-3"))
	w.hold(pool("infra", "worker-3"), forWorkers)
	w.hold(pool("infra", "worker-3"), file("worker", "w", "2"))
	ids := w.heldIDs()
	for want, request := range map[string]RollbackRequest{
		"`poolform rollback " + ids[0] + " " + ids[1] + "`": byID(ids[0]),
		"`poolform rollback --pool infra --pool worker`":    inPools("worker"),
		`Did you mean "` + ids[1] + `"?`:                    byID(ids[1][:7]),
		`Did you mean "worker"?`:                            inPools("wroker"),
		"use --pool worker":                                 byID("worker"),
		"no such change is held in pool master":             inPools("master"),
	} {
		_, err := w.executor(Options{}).Rollback(t.Context(), request)
		w.refused(err, want)
	}
	w.equal("ids", w.heldIDs(), ids)
	w.undo(byID(ids[1]))
	w.release()
	w.rebooted(workers...)
	w.matches(pool("infra", "worker-3"), forWorkers)
}

func TestDroppingAChangeDoesNotAcceptWhatSomeoneElseHasChanged(t *testing.T) {
	w := plain(t)
	w.hold(threeChanges[:1]...)
	w.hold(threeChanges[:2]...)
	w.create(stranger)
	w.settled()
	w.undo(byID(w.heldIDs()[0]))
	result, err := w.executor(Options{}).Release(t.Context(), ReleaseRequest{})
	if !errors.Is(err, ErrFindings) {
		t.Fatalf("got %v, want the error hold-changed", err)
	}
	w.equal("what has changed", w.finding(result.Plan, "hold-changed").Detail, "Someone else has changed MachineConfig 99-worker-stranger.")
}

func TestWhatStaysHeldKeepsTheDisruptionPolicyThatItNeeds(t *testing.T) {
	w := plain(t)
	w.apply(file("worker", "a", "1"), policy("a"))
	w.hold()
	w.hold(forMasters)
	w.undo(inPools("master"))
	w.release()
	w.rebooted()
	w.matches()
}

func TestRollingBackAPoolWhoseReleaseWasStoppedTakesItsNodesBack(t *testing.T) {
	w := plain(t)
	w.hold(forWorkers, forMasters)
	_, err := w.executor(Options{GateCommand: "false"}).Release(t.Context(), ReleaseRequest{Pools: []string{"worker"}})
	w.stopped(err, "gate command failed")
	w.equal("reboots announced", w.undo(inPools("worker")).Plan.Count(plan.Reboot), 1)
	w.equal("reboots there and back", w.reboots(), times(2, "worker-0"))
	w.equal("pauses", w.pauses(), map[string]PauseKind{"master": PausedByHold})
}

func TestAPartialRollbackThatWasCutOffAfterAnyWriteIsFinishedByTheSameCommand(t *testing.T) {
	w := load(t, fixture.Cluster(fixture.Options{Masters: 3, Workers: 1}), sandbox.Behaviour{})
	w.hold(forMasters, file("worker", "a", "1"))
	w.hold(forMasters, file("worker", "a", "1"), forWorkers)
	start, request := w.snapshot(), byID(w.heldIDs()[0])
	everyWrite(t, 12, func(t *testing.T, writes int) bool {
		w := load(t, start, sandbox.Behaviour{})
		cut := w.cutOff(writes, func(ctx context.Context, e *Executor) (Result, error) { return e.Rollback(ctx, request) })
		if len(w.heldIDs()) == 2 {
			w.undo(request)
		}
		w.rebooted()
		w.equal("pauses", w.pauses(), map[string]PauseKind{"worker": PausedByHold})
		w.release()
		w.rebooted("worker-0")
		w.matches(forWorkers)
		return cut
	})
}

func TestAnInterruptedApplyCanBeUndoneAloneAndBlocksTheUndoingOfOthers(t *testing.T) {
	w := plain(t)
	w.hold(forWorkers)
	ctx, interrupt := context.WithCancel(t.Context())
	_, err := w.executor(Options{OnEvent: on("Created MachineConfig/99-master-m", interrupt)}).Apply(ctx, Request{Desired: w.config(forWorkers, forMasters, file("worker", "x", "1"))})
	w.stopped(err, "interrupted")
	ids, applies := w.heldIDs(), w.status().Journal.Applies
	w.equal("which is held", []bool{applies[0].Held, applies[1].Held}, []bool{true, false})
	_, err = w.executor(Options{}).Rollback(t.Context(), byID(ids[0]))
	w.refused(err, "`poolform rollback "+ids[1]+"`")
	w.undo(byID(ids[1]))
	w.equal("pauses", w.pauses(), map[string]PauseKind{"worker": PausedByHold})
	w.release()
	w.rebooted(workers...)
	w.matches(forWorkers)
}

func TestAnInterruptedRollbackOfAPartNamesItsOwnCommandAndSurvivesARelease(t *testing.T) {
	w := plain(t)
	w.hold(forWorkers, forMasters)
	ctx, interrupt := context.WithCancel(t.Context())
	_, err := w.executor(Options{OnEvent: on("Deleted MachineConfig/99-master-m", interrupt)}).Rollback(ctx, inPools("master"))
	w.stopped(err, "`poolform rollback --pool master` again")
	w.equal("arguments", w.status().Journal.Arguments, []string{"--pool", "master"})
	_, err = w.executor(Options{}).Rollback(t.Context(), inPools("worker"))
	w.refused(err, "Run `poolform rollback --pool master` first")
	w.release("worker")
	w.undo(inPools("master"))
	w.rebooted(workers...)
	w.matches(forWorkers)
}

func TestUndoingAChangeByItsIDAlsoTakesBackItsReleasedPool(t *testing.T) {
	w := plain(t)
	w.hold(forWorkers, forMasters)
	w.hold(forWorkers, forMasters, file("master", "stays", "1"))
	w.release("worker")
	w.equal("reboots announced", w.undo(byID(w.heldIDs()[0])).Plan.Count(plan.Reboot), 4)
	w.equal("reboots there and back", w.reboots(), times(2, workers...))
	w.equal("pauses", w.pauses(), map[string]PauseKind{"master": PausedByHold})
	w.undo(RollbackRequest{})
	w.matches()
}

func TestATargetedApplyFollowsNothingThatOtherBlocksSay(t *testing.T) {
	w := plain(t)
	paused := "pool \"worker\" {\n paused = true\n}"
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.targeted("machine_config.w", paused, forWorkers, forMasters)}))
	w.rebooted(workers...)
	w.matches(forWorkers)

	// A held removal of a pool is still carried out at the release.
	w.apply(forWorkers, pool("infra", "worker-3"))
	w.hold(forWorkers)
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.targeted("machine_config.m", forWorkers, forMasters)}))
	w.release()
	if kube.Pools.Get(w.tidy(), "infra") != nil {
		t.Error("the pool is still there")
	}
}
