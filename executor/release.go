package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/outcome"
	"github.com/poolform/poolform/internal/suggest"
	"github.com/poolform/poolform/plan"
)

// codeHoldChanged is the finding for a held pool that would roll out something else than was verified.
const codeHoldChanged = "hold-changed"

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
		if len(r.journal.Unverified()) > 0 && r.journal.Operation != journal.RollingBack {
			return "", errors.New("an apply was interrupted before its writes were verified: run it again, or `poolform rollback`")
		}
		return r.release(ctx, request, pools)
	})
}

// chosen returns the pools to release.
func (r *run) chosen(asked []string) ([]string, error) {
	var paused, known []string
	if r.journal != nil {
		paused = sortedKeys(r.journal.Pools)
	}
	for _, pool := range kube.Pools.List(r.base) {
		known = append(known, pool.Name)
	}
	for _, name := range asked {
		switch {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("there is no pool %q.%s", name, suggest.Question(name, known))
		case len(paused) > 0 && !slices.Contains(paused, name):
			return nil, fmt.Errorf("pool %s is not held; these are: %s", name, listed(paused))
		}
	}
	if len(asked) == 0 || len(paused) == 0 {
		return paused, nil
	}
	for _, name := range paused {
		if !r.journal.Pools[name].Held && !slices.Contains(asked, name) {
			return nil, fmt.Errorf("an interrupted apply has left pool %s paused too: release without --pool, or run that apply again", name)
		}
	}
	return merged(asked, nil), nil
}

func (r *run) release(ctx context.Context, request ReleaseRequest, chosen []string) (Outcome, error) {
	j := r.journal
	if err := r.read(ctx); err != nil {
		return "", err
	}
	planned, pools := r.base, r.surviving(chosen)
	p, err := r.planRelease(ctx, pools, merged(j.Allow, request.Allow))
	if err != nil {
		return "", err
	}
	if r.result.Plan = p; p.Stopped() {
		return "", ErrFindings
	}
	if ended, err := ask(request.Confirm, p); ended != "" || err != nil {
		return ended, err
	}

	r.enter(StageJournal, "Noting the release in the journal")
	r.noteNodes(planned)
	if !r.resumed {
		r.noteUnsettled(planned)
	}
	steps := stepsOf(planned)
	for _, name := range pools {
		pool := j.Pools[name]
		pool.Approved = approvalOf(planned, kube.Pools.Get(planned, name), steps)
		j.Pools[name] = pool
	}
	for i := range j.Applies {
		j.Applies[i].Verified = true // what is left of a rollback that could not end is now wanted
	}
	j.Operation, j.Unfinished, r.begun = journal.Releasing, true, true
	if err := r.save(ctx); err != nil {
		return "", err
	}
	if err := r.pause(ctx, chosen, nil); err != nil {
		return "", err
	}
	r.earlier = planned
	r.enter(StageVerify, "Checking that the pools still render what was approved")
	state, err := r.settle(ctx, expectation{
		pools: pools,
		untouched: func(state *kube.State, name string) bool {
			at := slices.IndexFunc(p.Pools, func(pool plan.Pool) bool { return pool.Name == name })
			return sameSources(planned, state, name) && (p.Pools[at].Certainty == plan.Exact || stuck(planned, name))
		},
		differences: func(state *kube.State) ([]string, error) {
			var lines []string
			for _, name := range pools {
				if was, is := renderedOf(planned, name), renderedOf(state, name); was != nil && is != nil && was.Name != is.Name {
					lines = append(append(lines, fmt.Sprintf("pool %s has moved from %s to %s", name, was.Name, is.Name)), beyond(nil, r.configDiffs(was, is))...)
				}
			}
			return append(lines, nodeDifferences(outcome.Of(p).Nodes, stepsOf(state), pools, true)...), nil
		},
	})
	if err != nil {
		return "", err
	}
	r.aim(state, pools)
	roll := slices.DeleteFunc(pools, func(name string) bool {
		return j.Pools[name].StayPaused || !pauseOf(kube.Pools.Get(state, name)).ours()
	})
	if err := r.rollOut(ctx, roll, p.NodeTime); err != nil {
		return "", err
	}
	r.unhold(chosen)
	return Done, r.conclude(ctx)
}

// planRelease says what lifting the pools' pauses does to their nodes.
func (r *run) planRelease(ctx context.Context, pools, allow []string) (*plan.Plan, error) {
	state := r.base.Clone()
	for _, name := range pools {
		if pool := kube.Pools.Get(state, name).DeepCopy(); pauseOf(pool).ours() {
			if setPause(pool, PausedByApply); r.journal.Pools[name].StayPaused {
				setPause(pool, PausedByOther)
			}
			kube.Pools.Put(state, pool)
		}
	}
	p, err := r.plan(ctx, &plan.Desired{Sensitive: r.journal.Sensitive, Guard: plan.Guard{Allow: allow}}, state)
	if err != nil {
		return nil, err
	}
	members := nodesByPool(state)
	for i := range p.Pools {
		pool := &p.Pools[i]
		if !slices.Contains(pools, pool.Name) {
			continue
		}
		if waiting := due(kube.Pools.Get(state, pool.Name), members[pool.Name]); len(waiting) > 0 {
			running := kube.MachineConfigs.Get(state, waiting[0].Annotations[kube.CurrentConfigAnnotation])
			pool.Diffs = r.configDiffs(running, renderedOf(state, pool.Name))
		}
		if changes := r.holdChanges(pool.Name); len(changes) > 0 {
			finding := plan.Finding{
				Code: codeHoldChanged, Severity: plan.Error, Pools: []string{pool.Name},
				Summary: fmt.Sprintf("Pool %s would roll out more than was verified for it", pool.Name),
				Detail:  r.mask.Text(strings.Join(changes, "\n")),
				Fix:     "Undo that change, or review this plan and accept it with --allow " + codeHoldChanged + ".",
			}
			if slices.Contains(allow, codeHoldChanged) {
				finding.Severity, finding.Allowed = plan.Warning, true
			}
			p.Findings = slices.Insert(p.Findings, 0, finding)
		}
	}
	return p, nil
}

func (r *run) holdChanged(name string) bool { return len(r.holdChanges(name)) > 0 }

// holdChanges says what has happened to a pool since it was verified. What the
// operator rotates by itself counts only if it costs a node more.
func (r *run) holdChanges(name string) []string {
	approved, pool := r.journal.Pools[name].Approved, kube.Pools.Get(r.base, name)
	if pool == nil {
		return nil
	}
	if r.journal.Operation == journal.RollingBack {
		return []string{"A rollback was begun there and did not end, so nothing that the pool renders now was verified."}
	}
	if approved == nil {
		return nil
	}
	steps := stepsOf(r.base)
	now := approvalOf(r.base, pool, steps)
	var lines []string
	if changed := sources(now.Sources).changedSince(approved.Sources); len(changed) > 0 {
		lines = append(lines, "Someone else has changed MachineConfig "+listed(changed)+".")
	}
	return append(lines, nodeDifferences(approved.Nodes, steps, []string{name}, false)...)
}
