package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// Release rolls out what is held, with one update for each node however many
// applies were stacked. It also finishes a rollout that was interrupted.
func (e *Executor) Release(ctx context.Context, request ReleaseRequest) (Result, error) {
	return e.do(ctx, func(ctx context.Context, r *run) (Outcome, error) {
		ended, err := r.resume(ctx, true)
		if err != nil {
			return "", err
		}
		pools, err := r.chosen(request.Pools)
		if ended != "" || err != nil {
			return ended, err
		}
		if err := r.checkVerified(); err != nil {
			return "", err
		}
		return r.release(ctx, request, pools)
	})
}

func (r *run) checkVerified() error {
	if len(r.journal.Unverified()) > 0 && r.journal.Operation != journal.RollingBack && len(r.journal.Pools) > 0 {
		return errors.New("an apply was interrupted before its writes were verified: run it again, or `poolform rollback`")
	}
	return nil
}

// resume locks a cluster in which work may be held or unfinished, and ends the run if none is.
func (r *run) resume(ctx context.Context, catchUp bool) (Outcome, error) {
	if err := r.read(ctx, nil); err != nil {
		return "", err
	}
	found, err := r.leftovers(ctx)
	if err != nil || !found.any {
		return NothingToDo, err
	}
	if err := r.takeAndRecover(ctx, nil, found, catchUp); err != nil {
		return "", err
	}
	if r.journal.Empty() {
		return NothingToDo, r.save(ctx)
	}
	return "", nil
}

// chosen returns the pools to release.
func (r *run) chosen(asked []string) ([]string, error) {
	paused := r.journal.PoolNames()
	var known []string
	for _, pool := range kube.Pools.List(r.watch.base) {
		known = append(known, pool.Name)
	}
	for _, name := range asked {
		switch {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("there is no pool %q.%s", name, words.DidYouMean(name, known))
		case len(paused) > 0 && !slices.Contains(paused, name):
			return nil, fmt.Errorf("pool %s is not held; these are: %s", name, words.List(paused))
		}
	}
	if len(asked) == 0 || len(paused) == 0 {
		return paused, nil
	}
	return union(asked, nil), nil
}

func (r *run) release(ctx context.Context, request ReleaseRequest, chosen []string) (Outcome, error) {
	if _, err := r.awaitSRIOV(ctx, chosen); err != nil {
		return "", err
	}
	if err := r.read(ctx, nil); err != nil {
		return "", err
	}
	j, planned := r.journal, r.watch.base
	pools := r.existingPools(planned, chosen)
	p, review, err := r.reviewRelease(ctx, request, chosen)
	if err != nil {
		return "", err
	}
	if ended, err := ask(request.Confirm, review.plan); ended != "" || err != nil {
		return ended, err
	}

	r.report.enter(StageJournal, "Noting the release in the journal")
	if !j.Unfinished() {
		j.Behind = operatorsBehind(planned)
	}
	driver.DropLostNodes(j, review.lost)
	job := job{Run: driver.BeginRelease(j, r.observer.observe(planned), r.options.forDriver(review.usePolicy), chosen)}
	job.verify = func(ctx context.Context) error {
		state, err := r.verifier.verifyRelease(ctx, p, planned, pools)
		if err == nil {
			r.verified(state, job.Run, r.verifier.approvals(state, chosen), p)
		}
		return err
	}
	return Done, r.end(ctx, job, r.execute(ctx, job, chosen))
}

// reviewRelease plans a release against the last read. The plan of the review leaves out what stays held.
func (r *run) reviewRelease(ctx context.Context, request ReleaseRequest, chosen []string) (*plan.Plan, review, error) {
	pools, allow := r.existingPools(r.watch.base, chosen), union(inheritedAllowances(r.journal.Allow), request.Allow)
	p, err := r.planRelease(ctx, pools, allow)
	if err != nil {
		return nil, review{}, err
	}
	review, err := r.reviewProposal(ctx, proposal{plan: withoutHeldBack(p, r.watch.base), operation: journal.Releasing, allow: allow, resumes: chosen, pauses: pools})
	r.shown = review.plan
	return p, review, err
}

// inheritedAllowances returns the accepted codes that later runs may inherit. It leaves out those about something
// that has already happened, because accepting one event must not accept the next.
func inheritedAllowances(allow []string) []string {
	return slices.DeleteFunc(slices.Clone(allow), func(code string) bool { return plan.Code(code).AllowedOnce() })
}

// verifyRelease checks that the pools still render what they did when the release was planned.
func (v *verifier) verifyRelease(ctx context.Context, p *plan.Plan, planned *kube.State, pools []string) (*kube.State, error) {
	v.earlier = planned
	v.report.enter(StageVerify, "Checking that the pools still render what was approved")
	return v.settle(ctx, expectation{
		pools: pools,
		untouched: func(state *kube.State, name string) bool {
			at := slices.IndexFunc(p.Pools, func(pool plan.Pool) bool { return pool.Name == name })
			return sameSources(planned, state, name) && (p.Pools[at].Certainty == plan.Exact || stuck(planned, name))
		},
		differences: func(state *kube.State) ([]string, error) {
			var lines []string
			for _, name := range pools {
				if was, is := renderedOf(planned, name), renderedOf(state, name); was != nil && is != nil && was.Name != is.Name {
					lines = append(append(lines, fmt.Sprintf("pool %s has moved from %s to %s", name, was.Name, is.Name)), unplannedDifferences(nil, v.configDiffs(was, is))...)
				}
			}
			return append(lines, nodeDifferences(planfile.Of(p).Nodes, stepsOf(state), pools, true)...), nil
		},
	})
}

// planRelease says what lifting the pools' pauses does to their nodes.
func (r *run) planRelease(ctx context.Context, pools, allow []string) (*plan.Plan, error) {
	state := withPauses(r.watch.base, func(pool *mcfgv1.MachineConfigPool) PauseKind {
		switch {
		case !pauseOf(pool).ours():
			return pauseOf(pool)
		case slices.Contains(pools, pool.Name) && r.journal.Pools[pool.Name].Goal != journal.StayPaused:
			return PausedByApply
		}
		return PausedByHold
	})
	p, err := planner.Plan(&plan.Desired{Sensitive: r.journal.Sensitive, Guard: plan.Guard{Allow: allow}}, state, r.plannerOptions(ctx))
	if err != nil {
		return nil, err
	}
	var findings []plan.Finding
	members := mco.NodesByPool(state)
	for i := range p.Pools {
		pool := &p.Pools[i]
		if !slices.Contains(pools, pool.Name) {
			continue
		}
		waiting, entry := due(state, kube.Pools.Get(state, pool.Name), members[pool.Name]), r.journal.Pools[pool.Name]
		if len(waiting) == 0 {
			continue
		}
		running := kube.MachineConfigs.Get(state, waiting[0].Annotations[kube.CurrentConfigAnnotation])
		pool.Diffs = r.configDiffs(running, renderedOf(state, pool.Name))
		_, changes := unapproved(r.watch.base, pool.Name, entry.Approved)
		if entry.State == journal.Undoing {
			changes = []string{"A rollback was begun there and did not end, so nothing that the pool renders now was verified."}
		}
		if len(changes) > 0 {
			findings = append(findings, plan.Finding{
				Code: plan.CodeHoldChanged, Severity: plan.Error, Pools: []string{pool.Name},
				Summary: fmt.Sprintf("Pool %s would roll out more than was verified for it", pool.Name),
				Detail:  r.report.currentMask().Text(strings.Join(changes, "\n")),
				Fix:     "Undo that change, or review this plan and accept it with --allow hold-changed.",
			})
		}
	}
	return withFindings(p, allow, findings...), nil
}

// withPauses returns a copy of a state in which each pool has the given pause. The planner takes PausedByApply for one that is about to be lifted.
func withPauses(state *kube.State, pause func(*mcfgv1.MachineConfigPool) PauseKind) *kube.State {
	state = state.Clone()
	for _, live := range kube.Pools.List(state) {
		if kind := pause(live); kind != "" {
			pool := live.DeepCopy()
			pool.Spec.Paused = true
			metav1.SetMetaDataAnnotation(&pool.ObjectMeta, kube.PauseAnnotation, string(kind))
			delete(pool.Annotations, kube.PausedForAnnotation)
			kube.Pools.Put(state, pool)
		}
	}
	return state
}
