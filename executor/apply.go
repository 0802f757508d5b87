package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Apply plans, asks, and makes the cluster match the request. It also finishes what an
// interrupted run of the same input has left. Ending ctx stops it at a safe point.
func (e *Executor) Apply(ctx context.Context, request Request) (Result, error) {
	request, err := request.applicable()
	if err != nil {
		return Result{}, err
	}
	return e.do(ctx, func(ctx context.Context, r *run) (Outcome, error) {
		a := &applying{run: r, request: request}
		if ended, err := a.approve(ctx); ended != "" || err != nil {
			return ended, err
		}
		return a.apply(ctx)
	})
}

// applicable leaves out of a request what apply never writes.
func (r Request) applicable() (Request, error) {
	if r.Desired == nil {
		return r, errors.New("nothing to apply: the request has no Desired")
	}
	if r.Desired.AssumeBase {
		return r, errors.New("an apply cannot assume that its base has been rolled out")
	}
	r.Desired = changeset.Applicable(r.Desired)
	return r, nil
}

// applying is a run of Apply.
type applying struct {
	*run
	request Request
	// plan was made from planned, under the lock by the time that apply is called.
	plan    *plan.Plan
	planned *kube.State
	review  review
	// wrote is set once a write has been begun.
	wrote bool
}

// input returns the part of the request that the plan covers.
func (a *applying) input() *plan.Desired {
	covered := *a.request.Desired
	covered.Objects = lists.Filter(covered.Objects, func(o plan.Object) bool { return a.plan.Targeting.Covers(o.Origin.Address) })
	return &covered
}

// resumed lists the unfinished pools that this apply goes on with.
func (a *applying) resumed() []string {
	return driver.Resumable(a.journal, func(reservedFor []string) bool { return changeset.Continues(a.request.Desired, reservedFor) })
}

func (a *applying) apply(ctx context.Context) (Outcome, error) {
	writes, later, err := writesOf(a.plan, a.planned)
	if err != nil {
		return "", err
	}
	if err := a.writer.readSecrets(ctx, writes); err != nil {
		return "", err
	}
	reached := a.reach(writes)
	if err := a.writer.dryRun(ctx, slices.Concat(writes, later), union(lists.Keys(reached), a.resumed())); err != nil {
		return "", err
	}

	a.report.enter(StageJournal, "Saving what it takes to undo this")
	job := job{Run: a.begin(writes, later, reached)}
	pools := lists.Keys(a.journal.Applies[len(a.journal.Applies)-1].Before)
	job.write = func(ctx context.Context) error { return a.write(ctx, writes) }
	job.verify = func(ctx context.Context) error { return a.verify(ctx, job.Run, pools) }
	err = a.execute(ctx, job, pools)
	switch {
	case err != nil && !a.wrote:
		return "", a.withdraw(ctx, job, err)
	case errors.As(err, &refusedError{}) || a.journal.Stage == journal.StageVerify && unsettled(err):
		return "", a.undoUnverified(ctx, job, err)
	}
	if err := a.end(ctx, job, err); err != nil {
		return "", err
	}
	if slices.ContainsFunc(pools, func(name string) bool { return slices.Contains(a.held, name) }) {
		return Held, nil
	}
	return Done, nil
}

// reach says how the apply affects each pool that its writes could reach.
func (a *applying) reach(writes []journal.Write) map[string]driver.PoolEffect {
	desired, reached := a.input(), map[string]driver.PoolEffect{}
	if desired.Forgets() {
		return reached // it writes only poolform's marks
	}
	scope, moved, inputPauses := scopeOf(a.plan, writes, a.planned), movedPools(a.plan), pausedByInput(desired)
	scope.Insert(a.resumed()...)
	scope.Insert(a.acceptedHolds()...)
	for name := range scope {
		reach := driver.PoolEffect{Moves: moved.Has(name)}
		reach.Paused, reach.Declared = inputPauses[name]
		reach.Unpaused = slices.ContainsFunc(a.plan.Pools, func(pool plan.Pool) bool { return pool.Name == name && !pool.Paused })
		// If this apply rolls the pool out, the plan has shown everything that the pool renders.
		if entry, known := a.journal.Pools[name]; known && (a.request.Hold || !slices.Contains(a.resumed(), name)) {
			reach.Unreviewed = unreviewed(a.planned, name, entry, desired, a.plan)
		}
		reached[name] = reach
	}
	return reached
}

// acceptedHolds lists the held pools that have changed, if the apply is to accept that.
func (a *applying) acceptedHolds() []string {
	if !a.request.Hold || !plan.CodeHoldChanged.AllowedBy(a.request.Desired.Guard.Allow) {
		return nil
	}
	return slices.DeleteFunc(a.journal.PoolNames(), func(name string) bool {
		_, lines := unapproved(a.planned, name, a.journal.Pools[name].Approved)
		return !a.journal.Pools[name].Hold || len(lines) == 0
	})
}

// begin adds the apply to the journal in memory.
func (a *applying) begin(writes, later []journal.Write, reached map[string]driver.PoolEffect) *driver.Run {
	j, desired := a.journal, a.input()
	if !j.Unfinished() {
		j.Behind = operatorsBehind(a.planned)
	}
	entry := journal.Apply{Configuration: desired.Name, By: a.log.run.By, Started: a.log.run.Started, Note: a.note(), Cost: costOf(a.plan), Writes: writes}
	a.log.run.Configuration = desired.Name
	a.log.continues(append(slices.Clone(j.Unverified()), entry))
	if a.request.Approved != nil {
		entry.Saved = planfile.Of(a.request.Approved).Fingerprint()
	}
	// The writes that earlier applies deferred are kept, unless this input covers the same objects.
	spoken := map[plan.Ref]bool{}
	for _, o := range desired.Objects {
		spoken[o.Ref] = o.Form != plan.Keys
	}
	for _, w := range later {
		spoken[w.Object()] = w.DeletesPool()
	}
	for _, w := range writes {
		// The deferred write would put the object's old marks back. Its entries stay claimed, so a later apply removes them.
		spoken[w.Object()] = spoken[w.Object()] || a.plan.Targeting != nil && kube.MachineConfigurations.Is(w.Object())
	}
	if j.Undo == nil || j.Part() != nil {
		entry.Later = slices.DeleteFunc(slices.Clone(j.Later()), func(w journal.Write) bool {
			return !desired.Forgets() && (spoken[w.Object()] || desired.IsWhole() && w.Configuration == desired.Name)
		})
	}
	entry.Later = append(entry.Later, later...)
	j.Sensitive, j.Allow = union(j.Sensitive, desired.Sensitive), union(j.Allow, inheritedAllowances(desired.Guard.Allow))

	driver.DropLostNodes(j, a.review.lost)
	return driver.BeginApply(j, a.observer.observe(a.planned), a.options.forDriver(a.review.usePolicy), driver.Apply{
		Entry: entry, Pools: reached, Resumed: a.resumed(), Hold: a.request.Hold, Input: changeset.InputNames(desired, a.plan.Changes),
	})
}

// refusedError is a write that failed for good, so that the others must be undone.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

func (a *applying) write(ctx context.Context, writes []journal.Write) error {
	a.wrote, a.verifier.earlier = true, a.watch.state()
	if len(writes) > 0 {
		a.report.enter(StageWrite, "Writing %s", words.Count(len(writes), "object"))
	}
	began, err := a.writer.write(ctx, writes)
	if err == nil || interruption(ctx, err) {
		return err
	}
	// An object that this apply never wrote may be someone else's.
	a.journal.Applies[len(a.journal.Applies)-1].Writes = writes[:began]
	return refusedError{err}
}

// interruption reports whether the run was cancelled, lost its server or lost its lock. It must not try to undo its
// writes then.
func interruption(ctx context.Context, err error) bool {
	return ctx.Err() != nil || slices.ContainsFunc([]error{kubeclient.ErrUnavailable, kubeclient.ErrLoginExpired, lock.ErrLost, driver.ErrPauseVanished},
		func(cause error) bool { return errors.Is(err, cause) })
}

func (a *applying) verify(ctx context.Context, run *driver.Run, pools []string) error {
	state, err := a.verifier.verify(ctx, a.plan, a.planned, a.existingPools(a.watch.state(), pools))
	if err != nil {
		return err
	}
	for _, apply := range a.journal.Unverified() {
		if err := a.writer.markNewlyRendered(ctx, apply.Writes); err != nil {
			return err
		}
	}
	approvals := a.verifier.approvals(state, pools)
	for _, name := range pools {
		entry := a.journal.Pools[name]
		keepUnreviewed(entry, approvals[name])
		changed := union(entry.Unreviewed.Sources, entry.Unreviewed.Nodes)
		if entry.Unreviewed.OS {
			changed = append(changed, "the OS image")
		}
		if len(changed) > 0 {
			a.report.warn(name, "Someone else has changed %s in pool %s since it was verified. A release will stop at the error %s",
				words.List(changed), name, plan.CodeHoldChanged)
		}
	}
	a.verified(state, run, approvals, a.plan)
	return nil
}

// withdraw ends an apply that has written no object, and leaves each pool as it was.
func (a *applying) withdraw(ctx context.Context, job job, cause error) error {
	stage := a.report.currentStage()
	last, done := a.cleanupContext(ctx)
	defer done()
	clear(a.watch.guarded)
	driver.Reinstate(a.journal, job.Run, 1, nil)
	err := a.drive(last, job)
	if err == nil {
		err = a.finish(last)
	}
	if err != nil {
		a.report.warn("", "The pauses could not be lifted: %v", err)
		return a.stop(ctx, job, cause)
	}
	return a.undone(ctx, stage, cause)
}

// undoUnverified undoes the writes that were not verified. It unpauses a pool only once its old config has returned.
func (a *applying) undoUnverified(ctx context.Context, job job, cause error) error {
	stage := a.report.currentStage()
	a.report.enter(StageUndo, "Undoing the writes: %v", cause)
	if err := a.undo(ctx, job.Run); err != nil {
		return a.stop(ctx, job, fmt.Errorf("%w\nUndoing the writes then stopped too: %w", cause, err))
	}
	return a.undone(ctx, stage, cause)
}

func (a *applying) undo(ctx context.Context, run *driver.Run) error {
	applies := a.journal.Unverified()
	undo, kept, err := a.undoWrites(ctx, applies, false)
	if err != nil {
		return err
	}
	for _, object := range kept {
		a.report.warn("", "Not undone: %s", object)
	}
	before := journal.PoolsBefore(applies)
	driver.BeginUndo(a.journal, run, undo)
	if err := errors.Join(a.save(ctx), a.verifier.sweepMarkers(ctx)); err != nil {
		return err
	}
	err = a.drive(ctx, job{
		Run: run,
		write: func(ctx context.Context) error {
			a.verifier.earlier = a.watch.state()
			_, err := a.writer.write(ctx, undo.Writes)
			return err
		},
		verify: func(ctx context.Context) error {
			state, expected := a.watch.state(), map[string]*mcfgv1.MachineConfig{}
			for name, was := range before {
				expected[name] = kube.MachineConfigs.Get(state, was.Rendered)
			}
			pools := a.existingPools(state, lists.Keys(before))
			state, err := a.verifier.awaitReturn(ctx, restoreTarget{pools: pools, expected: expected, from: a.planned, markAll: len(applies) > 1})
			if err != nil {
				return err
			}
			members := mco.NodesByPool(state)
			for _, name := range pools {
				if strays := a.moved(due(state, kube.Pools.Get(state, name), members[name])); len(strays) > 0 && before[name].Pause == "" {
					return fmt.Errorf("%s had already moved, and going back is another update", words.List(strays))
				}
			}
			approvals := a.verifier.approvals(state, lists.Keys(before))
			if _, err := a.writeLater(ctx, pools); err != nil {
				return err
			}
			driver.Reinstate(a.journal, run, len(applies), approvals)
			return nil
		},
	})
	if err != nil {
		return err
	}
	return a.finish(ctx)
}
