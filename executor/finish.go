package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// execute saves the work that a command has put into the journal, and runs the driver's steps for it. The given
// pools must stay paused.
func (r *run) execute(ctx context.Context, job job, pools []string) error {
	if err := r.save(ctx); err != nil {
		return err
	}
	r.log.begin(r.journal.Operation, r.watch.state(), pools)
	r.guardPaused(r.watch.state(), pools)
	if r.journal.Stage == journal.StageWrite && len(pools) > 0 {
		r.report.enter(StagePause, "Pausing %s", words.List(pools))
	}
	return r.drive(ctx, job)
}

// verified journals what the pools were found to render, and shows the rollout that follows.
func (r *run) verified(state *kube.State, run *driver.Run, approvals map[string]*journal.Approval, p *plan.Plan) {
	c := r.observer.observe(state)
	driver.Verified(r.journal, c, run, approvals)
	for _, name := range lists.Keys(approvals) {
		entry, pool := r.journal.Pools[name], c.Pools[name]
		if pool != nil && entry.State != journal.Held && (entry.Goal == journal.StayPaused || pool.Pause == driver.PausedByOther) && len(pool.Due()) > 0 {
			r.report.notice(name, "Pool %s stays paused, so the update of %s waits until it is unpaused", name, words.List(driver.Names(pool.Due())))
		}
	}
	r.log.poolsRendered(state, lists.Keys(approvals))
	r.progress.begin(r.journal, state, run.Pools(), p)
}

// end follows execute, whose error it is given.
func (r *run) end(ctx context.Context, job job, err error) error {
	if err == nil {
		err = r.finish(ctx)
	}
	if err != nil {
		return r.stop(ctx, job, err)
	}
	r.noteLeftPaused()
	return nil
}

// finish confirms the effect of a rollout, and leaves in the journal only what is held or is another command's.
func (r *run) finish(ctx context.Context) error {
	if err := r.pauser.sweepMarks(ctx); err != nil {
		return err
	}
	if err := r.awaitRest(ctx); err != nil {
		return err
	}
	unconfirmed, err := r.confirmCapacity(ctx)
	if err != nil {
		return err
	}
	for _, w := range driver.Finished(r.journal) {
		r.report.warn("", "Not done, since nodes of a paused pool still need it: %s. Apply again when they have moved", w)
	}
	return errors.Join(r.save(ctx), unconfirmed)
}

// noteLeftPaused tells of the pools that this run leaves in the journal.
func (r *run) noteLeftPaused() {
	r.held = r.journal.PoolNames()
	for _, name := range r.held {
		switch entry := r.journal.Pools[name]; entry.State {
		case journal.Held:
		case journal.Stopped:
			r.report.warn(name, "Pool %s stays paused, because a gate has failed there. This run does not move it", name)
		default:
			r.report.warn(name, "Pool %s stays paused for an unfinished %s. This run does not move it", name, r.journal.Operation)
		}
	}
}

func (r *run) cleanUp(ctx context.Context, pools []string) ([]journal.Write, error) {
	r.report.enter(StageCleanUp, "Cleaning up")
	return r.writeLater(ctx, pools)
}

// writeLater makes the waiting writes that no node needs to wait for any more, and returns the others.
func (r *run) writeLater(ctx context.Context, pools []string) (left []journal.Write, err error) {
	deletedPool := false
	for _, w := range r.journal.Later() {
		state := r.watch.state()
		if state.Get(w.Object()) == nil {
			continue
		}
		if needed(w, state) {
			left = append(left, w)
			continue
		}
		if _, err := r.writer.write(ctx, []journal.Write{w}); err != nil {
			return nil, err
		}
		deletedPool = deletedPool || w.DeletesPool()
	}
	// Which pools exist decides whose kernel arguments the Node Tuning Operator writes.
	if state := r.watch.state(); deletedPool && state.Len(kube.TunedProfiles.KindInfo) > 0 {
		_, err = r.verifier.settle(ctx, expectation{pools: r.existingPools(state, pools), untouched: func(*kube.State, string) bool { return true }})
	}
	return left, err
}

// needed reports whether a deferred write must go on waiting, because it would delete a config that a node runs or
// cause another update.
func needed(w journal.Write, state *kube.State) bool {
	if w.DeletesPool() {
		return len(dependents(state, w.Ref.Name)) > 0
	}
	change, err := changeOf(w, state.Get(w.Object()))
	if err != nil {
		return true
	}
	replayed, err := changeset.Replay([]plan.Change{change}, state)
	if err != nil {
		return true
	}
	if config := kube.MachineConfigurations.Of(replayed.After.Get(w.Object())); config != nil {
		kube.MachineConfigurations.Put(replayed.After, mco.NewModel(state).Observe(config))
	}
	with, without := stepsOf(state), stepsOf(replayed.After)
	for i := range with {
		if without[i].Exceeds(with[i]) || with[i].Exceeds(without[i]) {
			return true
		}
	}
	return false
}

// awaitRest gives the operator a moment to take its taints off and to forget the
// markers. Nothing depends on it, so it is no failure if that takes longer.
func (r *run) awaitRest(ctx context.Context) error {
	limit := r.options.forOperators()
	limit.Duration = min(limit.Duration, time.Minute)
	_, err := r.watch.wait(ctx, limit, func(state *kube.State) (string, error) {
		c := r.observer.observe(state)
		for _, name := range lists.Keys(r.progress.waves) {
			pool := kube.Pools.Get(state, name)
			if pool == nil || pool.Spec.Paused {
				continue
			}
			at := slices.IndexFunc(c.Pools[name].Nodes, func(node *driver.Node) bool {
				return node.Desired == c.Pools[name].Target() && hasTaint(kube.Nodes.Get(state, node.Name), updateTaint)
			})
			if at >= 0 {
				return fmt.Sprintf("the taint %s to be taken off %s", updateTaint, c.Pools[name].Nodes[at].Name), nil
			}
			if pool.Status.ObservedGeneration < pool.Generation {
				return "the status of pool " + name + " to catch up", nil
			}
		}
		return "", nil
	})
	if errors.As(err, &driver.TimeoutError{}) {
		r.report.warn("", "All nodes are done, but poolform %v", err)
		return nil
	}
	return err
}
