package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// leftovers is what other runs have in the cluster, as far as it can be seen without the lock.
type leftovers struct {
	any bool
	// exposed has the pools that are rolling out with no admission policy to hold them.
	exposed map[string]journal.Pool
}

func (r *run) leftovers(ctx context.Context) (leftovers, error) {
	holder, err := lock.Read(ctx, r.client, namespace)
	if err != nil {
		return leftovers{}, explained(fmt.Errorf("reading the lock: %w", err))
	}
	store, err := journal.Open(ctx, r.client, namespace)
	if err != nil {
		return leftovers{}, explained(err)
	}
	policy, err := r.policy.find(ctx, store.Progress().Policy)
	found := leftovers{exposed: map[string]journal.Pool{}}
	found.any = holder != nil || store.Summary() != nil || policy != nil || len(pausedPools(r.watch.base, PauseKind.ours)) > 0
	for name, entry := range store.Progress().Pools {
		if entry.State == journal.Rolling && (policy == nil || policy.Partial) {
			found.exposed[name] = entry
		}
	}
	return found, err
}

// pauseExposed pauses the pools that a dead run has left unpaused, without waiting for the lock. If that run is in
// fact alive, it simply unpauses the pool again.
func (r *run) pauseExposed(ctx context.Context, exposed map[string]journal.Pool) error {
	members := mco.NodesByPool(r.watch.base)
	for _, name := range lists.Keys(exposed) {
		wasOpen := false
		_, err := r.pauser.edit(ctx, name, func(pool *mcfgv1.MachineConfigPool) jsonobj.Object {
			if wasOpen = !pool.Spec.Paused && len(due(r.watch.base, pool, members[name])) > 0; !wasOpen {
				return nil
			}
			return r.pauser.marking(jsonobj.Object{}, exposed[name])
		})
		if err != nil {
			return explained(fmt.Errorf("pausing pool %s, which an earlier run has left open: %w", name, err))
		}
		if wasOpen {
			r.report.notice(name, "Paused pool %s, which an earlier run had left open", name)
		}
	}
	return nil
}

// takeAndRecover locks the cluster, updates the journal to match it, and makes safe what an interrupted run has left.
// With catchUp it also lets the operators catch up with that run's writes, since a plan made before that would not see what is coming.
func (r *run) takeAndRecover(ctx context.Context, desired *plan.Desired, found leftovers, catchUp bool) error {
	if err := r.pauseExposed(ctx, found.exposed); err != nil {
		return err
	}
	if err := r.take(ctx); err != nil {
		return err
	}
	j := r.journal
	r.report.hide(desired, j, r.watch.base)
	installed, err := r.policy.find(ctx, j.Policy)
	if err != nil {
		return err
	}
	var policyPools []string
	if j.Policy = installed != nil; j.Policy {
		r.policy.state, policyPools = driver.PolicyPresent, installed.Pools
		r.report.notice("", "Found the admission policy %s of an earlier run. It is removed once its pools are paused", kube.GatePolicy)
	}
	for _, name := range driver.Reconcile(j, r.observer.observe(r.watch.state()), policyPools) {
		r.report.notice(name, "The hold on pool %s was lifted by someone else", name)
	}
	// Format 1 left no marks on rendered configs.
	for _, apply := range j.Applies {
		if err := r.writer.markRendered(ctx, apply.Writes); err != nil {
			return err
		}
	}
	if !j.Unfinished() && !j.Policy {
		return nil
	}
	if n := len(j.Applies); n > 0 {
		r.report.notice("", "Found an unfinished %s; the last apply was begun by %s at %s", j.Operation, j.Applies[n-1].By, j.Applies[n-1].Started.Format(time.RFC3339))
	} else if len(j.Pools) > 0 {
		r.report.notice("", "Found pools that an unfinished run has left paused")
	}
	job := job{Run: driver.NewRun(r.options.forDriver(false))}
	job.WindDown(r.policy.state)
	if err = r.drive(ctx, job); err == nil {
		err = r.verifier.sweepMarkers(ctx)
	}
	if err == nil {
		err = r.finishRecreations(ctx)
	}
	if err == nil && catchUp && (len(j.Unverified()) > 0 || j.Operation == journal.RollingBack) {
		err = r.catchUp(ctx)
	}
	if err != nil {
		return r.stop(ctx, job, err)
	}
	return nil
}

// finishRecreations creates the objects that an interrupted run deleted in order to create them again. Each must get
// its old suffix back, and only the journal still has that.
func (r *run) finishRecreations(ctx context.Context) error {
	var writes []journal.Write
	if j := r.journal; j.Stage == journal.StageWrite && j.Undo != nil {
		writes = j.Undo.Writes
	} else if j.Operation == journal.Applying {
		for _, apply := range j.Unverified() {
			writes = append(writes, apply.Writes...)
		}
	}
	for _, w := range writes {
		if !w.Recreate {
			continue
		}
		live, err := r.get(ctx, w.Object())
		if err == nil && (live == nil || live.Meta.GetDeletionTimestamp() != nil) {
			_, err = r.writer.write(ctx, []journal.Write{w})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) catchUp(ctx context.Context) error {
	state := r.watch.state()
	pools := r.existingPools(state, r.journal.PoolNames())
	r.guardPaused(state, pools)
	_, err := r.verifier.settle(ctx, expectation{pools: pools})
	if unsettled(err) { // the plan will report the problem, and may repair it
		r.report.warn("", "The operators have not caught up with the unfinished run: %v", err)
		return r.verifier.sweepMarkers(ctx)
	}
	return err
}

// guardPaused guards those of the pools that are paused already.
func (r *run) guardPaused(state *kube.State, pools []string) {
	for _, name := range pools {
		_, guarded := r.watch.guarded[name]
		if pool := state.Get(kube.Pools.Ref("", name)); !guarded && pauseOf(kube.Pools.Of(pool)) != "" {
			r.watch.guard(pool)
		}
	}
}

// leftToForget drops from a forget what an interrupted run has already given up.
func leftToForget(desired *plan.Desired, j *journal.Journal, state *kube.State) *plan.Desired {
	if !j.Unfinished() || !desired.Forgets() || len(j.Applies) == 0 {
		return desired
	}
	earlier := state.Clone()
	for _, apply := range slices.Backward(j.Applies) {
		for _, w := range apply.Writes {
			if live := earlier.Get(w.Object()); live != nil {
				if o, err := live.Kind.Parse(w.Before); err == nil {
					earlier.Put(o)
				}
			}
		}
	}
	owned := func(state *kube.State, entry string) bool {
		_, err := changeset.Changes(&plan.Desired{Name: desired.Name, Forget: []string{entry}}, state)
		return err == nil
	}
	left := *desired
	left.Forget = slices.DeleteFunc(slices.Clone(desired.Forget), func(entry string) bool { return !owned(state, entry) && owned(earlier, entry) })
	return &left
}

// checkAbandoned refuses to roll out half of another input's change.
func checkAbandoned(j *journal.Journal, desired *plan.Desired, p *plan.Plan, state *kube.State) error {
	if j.Operation == journal.RollingBack {
		return nil
	}
	planned := map[plan.Ref]bool{}
	for _, change := range p.Changes {
		planned[change.Ref] = true
	}
	for _, o := range desired.Objects {
		planned[o.Ref] = planned[o.Ref] || !desired.Forgets()
	}
	for _, apply := range j.Unverified() {
		if desired.IsWhole() && apply.Configuration == desired.Name {
			continue // a configuration declares everything that it wants, so its plan covers the rest
		}
		var missing []string
		for _, w := range apply.Writes {
			if !planned[w.Object()] && !wasWritten(w, state) && !kube.ClusterVersions.Is(w.Object()) {
				missing = append(missing, w.String())
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("an apply of other input, begun by %s, was interrupted before it could %s: run that apply again, or `poolform rollback`",
				apply.By, words.List(missing))
		}
	}
	return nil
}

// wasWritten reports whether a write has been made.
func wasWritten(w journal.Write, state *kube.State) bool {
	live := state.Get(w.Object())
	if live == nil || w.After == nil || w.Before == nil {
		return (live == nil) == (w.After == nil) || w.DeletesPool()
	}
	objects := make([]jsonobj.Object, 3)
	for i, raw := range [][]byte{w.Before, w.After, live.JSON} {
		objects[i], _ = jsonobj.DecodeObject(raw) // one that cannot be read compares as not written
	}
	return !slices.ContainsFunc(objects, func(o jsonobj.Object) bool { return o == nil }) &&
		jsonobj.Same(jsonobj.Rebase(objects[0], objects[1], objects[2]), objects[2])
}
