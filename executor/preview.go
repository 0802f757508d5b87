package executor

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// Preview is what a command would show and do, if it were run now. It is filled in as far as it got, also beside an error.
type Preview struct {
	// Plan is the plan that the command would ask about.
	Plan *plan.Plan
	// Work is set if the command has anything to write, to finish or to clean up.
	Work bool
	// Unfinished is set if another run is at work or was stopped. Nodes may then move on before the command is run.
	Unfinished bool
	// Fulfilled is set if all that Request.Approved covers has been done. Apply would refuse that approval.
	Fulfilled bool
	// Pools are those that a release would roll out.
	Pools []string
	// Held lists the pools in which poolform would go on holding back an update after an apply.
	Held []string
	// Watched are the nodes whose health says something about a change, for [Executor.CheckNodes].
	Watched []string
}

// PreviewApply makes the checks that Apply makes before it asks, and fails as it would. It takes no lock. Its only
// write is to pause a pool that a killed run has left open, which cannot wait.
//
// Unlike Apply it accepts an approval whose work is done already, so that one approval serves a rerun on many clusters.
func (e *Executor) PreviewApply(ctx context.Context, request Request) (Preview, error) {
	request, err := request.applicable()
	if err != nil {
		return Preview{}, err
	}
	return e.preview(ctx, func(r *run, preview *Preview) (err error) {
		a := &applying{run: r, request: request}
		if err := a.reread(ctx); err != nil {
			return err
		}
		if err := a.checkCluster(); err != nil {
			return err
		}
		if preview.Unfinished, err = r.peek(ctx, request.Desired); err != nil {
			return err
		}
		if err := a.replan(ctx, nil); err != nil {
			return err
		}
		preview.Work, preview.Held = a.hasWork() || preview.Unfinished, a.heldBack()
		if request.Approved != nil && !a.hasWork() && len(planfile.Excess(planfile.Of(request.Approved), planfile.Of(a.plan))) == 0 {
			a.request.Approved, preview.Fulfilled = nil, true
		}
		r.shown, _, err = a.checkPlan(ctx)
		return err
	})
}

// heldBack lists the pools that poolform keeps paused with an update due, and that this apply does not go on with.
func (a *applying) heldBack() []string {
	pools, resumed := sets.New[string](), a.resumed()
	for _, node := range a.plan.Nodes {
		if _, ours := a.journal.Pools[node.Pool]; ours && node.Update() != plan.Unchanged && !slices.Contains(resumed, node.Pool) {
			pools.Insert(node.Pool)
		}
	}
	return sets.List(pools)
}

// PreviewRelease is to Release what PreviewApply is to Apply. It passes over those of the named pools that are not held.
func (e *Executor) PreviewRelease(ctx context.Context, request ReleaseRequest) (Preview, error) {
	return e.preview(ctx, func(r *run, preview *Preview) (err error) {
		if err := r.read(ctx, nil); err != nil {
			return err
		}
		if preview.Unfinished, err = r.peek(ctx, nil); err != nil {
			return err
		}
		all := len(request.Pools) == 0
		preview.Pools = lists.Filter(r.journal.PoolNames(), func(name string) bool { return all || slices.Contains(request.Pools, name) })
		// A run that was stopped while it cleaned up has no pools left.
		if preview.Work = len(preview.Pools) > 0 || preview.Unfinished && len(r.journal.Pools) == 0; !preview.Work {
			current, err := planner.Plan(&plan.Desired{}, r.watch.base, planner.Options{})
			if err == nil {
				r.shown = withoutHeldBack(current, r.watch.base)
				r.shown.Findings = nil // a release with nothing to do is stopped by none
			}
			return err
		}
		if err := r.checkVerified(); err != nil {
			return err
		}
		_, _, err = r.reviewRelease(ctx, request, preview.Pools)
		return err
	})
}

func (e *Executor) preview(ctx context.Context, look func(*run, *Preview) error) (preview Preview, err error) {
	r := newRun(e, func(error) {}) // only the loss of a lock cancels a run
	defer r.close(ctx)
	if err = look(r, &preview); err != nil {
		err = r.userError(ctx, err)
	}
	if preview.Plan = r.shown; preview.Plan != nil {
		preview.Watched = watchedNodes(r.watch.base)
	}
	return preview, err
}

// peek loads the journal without the lock, as takeAndRecover would find it, and reports whether a run is unfinished.
// It follows a read with the same input.
func (r *run) peek(ctx context.Context, desired *plan.Desired) (unfinished bool, err error) {
	found, err := r.leftovers(ctx)
	if err != nil || !found.any {
		return false, err
	}
	if len(found.exposed) > 0 {
		if err := errors.Join(r.pauseExposed(ctx, found.exposed), r.read(ctx, desired, changeset.Named(desired)...)); err != nil {
			return false, err
		}
	}
	store, err := journal.Open(ctx, r.client, kube.SystemNamespace)
	if err != nil {
		return false, explained(err)
	}
	j, err := store.Load(ctx)
	if err != nil {
		return false, explained(err)
	}
	r.journal = j
	r.report.hide(desired, j, r.watch.base)
	installed, err := r.policy.find(ctx, j.Policy)
	if err != nil {
		return false, err
	}
	var policyPools []string
	if j.Policy = installed != nil; j.Policy {
		policyPools = installed.Pools
	}
	driver.Reconcile(j, r.observer.observe(r.watch.base), policyPools)
	return j.Unfinished() || j.Policy, nil
}
