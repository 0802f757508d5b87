package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/poolform/poolform/internal/client"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/internal/outcome"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Apply plans, asks, and makes the cluster match the request. It also finishes
// what an interrupted run has left. Ending ctx stops it at a safe point.
func (e *Executor) Apply(ctx context.Context, request Request) (Result, error) {
	if request.Desired == nil {
		return Result{}, errors.New("nothing to apply: the request has no Desired")
	}
	return e.do(ctx, func(ctx context.Context, r *run) (Outcome, error) {
		p, ended, err := r.approve(ctx, request)
		if ended != "" || err != nil {
			return ended, err
		}
		return r.apply(ctx, request, p)
	})
}

// apply carries out an approved plan, which was made from r.base under the lock.
func (r *run) apply(ctx context.Context, request Request, p *plan.Plan) (Outcome, error) {
	planned := r.base
	writes, later, err := writesOf(p, planned)
	if err != nil {
		return "", err
	}
	if err := r.readSecrets(ctx, writes); err != nil {
		return "", err
	}
	scope := scopeOf(p, writes, planned)
	for name := range r.journal.Pools {
		if r.resumed || request.Hold && r.holdChanged(name) {
			scope.add(name)
		}
	}
	pools := scope.sorted()
	if err := r.dryRun(ctx, slices.Concat(writes, later), pools); err != nil {
		return "", err
	}

	r.enter(StageJournal, "Saving what it takes to undo this")
	r.record(request, writes, later, pools)
	r.begun = true
	if err := r.save(ctx); err != nil {
		return "", r.withdraw(ctx, err)
	}
	if err := r.pauseFor(ctx, p, pools, len(writes) > 0); err != nil {
		return "", r.withdraw(ctx, err)
	}

	r.earlier = r.state()
	if len(writes) > 0 {
		r.enter(StageWrite, "Writing %s", words.Count(len(writes), "object"))
	}
	if began, err := r.write(ctx, writes); err != nil {
		if interruption(ctx, err) {
			return "", err
		}
		// What it never wrote may be someone else's.
		r.journal.Applies[len(r.journal.Applies)-1].Writes = writes[:began]
		return "", r.undo(ctx, err, planned)
	}

	pools = r.surviving(pools)
	verified, err := r.verify(ctx, p, planned, pools)
	if unsettled(err) {
		return "", r.undo(ctx, err, planned)
	}
	if err != nil {
		return "", err
	}
	if err := r.recordVerified(ctx, verified, pools); err != nil {
		return "", err
	}
	if err := r.rollOut(ctx, r.toRoll(p, verified, pools), p.NodeTime); err != nil {
		return "", err
	}
	if err := r.conclude(ctx); err != nil {
		return "", err
	}
	if slices.ContainsFunc(pools, func(name string) bool { return r.journal.Pools[name].Held }) {
		return Held, nil
	}
	return Done, nil
}

// interruption reports whether a run can no longer act, or no longer alone, so that it must not try to undo.
func interruption(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, client.ErrUnavailable) || errors.Is(err, lock.ErrLost) || errors.Is(err, errPauseVanished)
}

// record adds the apply to the journal in memory.
func (r *run) record(request Request, writes, later []journal.Write, pools []string) {
	j, desired := r.journal, request.Desired
	if len(j.Unverified()) == 0 && !r.resumed {
		r.noteUnsettled(r.base)
	}
	r.noteNodes(r.base)
	entry := journal.Apply{
		Configuration: desired.Name, By: r.options.Identity, Started: time.Now().UTC(),
		Writes: writes, Before: map[string]journal.PoolBefore{},
	}
	if request.Approved != nil {
		entry.Saved = outcome.Of(request.Approved).Fingerprint()
	}
	// What earlier applies left for later still stands, unless this input speaks of it.
	spoken := map[plan.Ref]bool{}
	for _, o := range desired.Objects {
		spoken[o.Ref] = o.Form != plan.Keys
	}
	for _, w := range later {
		spoken[w.Object()] = deletesPool(w)
	}
	entry.Later = slices.Concat(slices.DeleteFunc(slices.Clone(j.Later()), func(w journal.Write) bool {
		return spoken[w.Object()] || desired.Name != "" && w.Configuration == desired.Name
	}), later)

	inputPauses := pausedByInput(desired)
	for _, name := range pools {
		live := kube.Pools.Get(r.base, name)
		before := journal.PoolBefore{Pause: string(pauseOf(live)), PausedByInput: inputPauses[name]}
		if live != nil {
			before.Rendered = live.Spec.Configuration.Name
		}
		entry.Before[name] = before
		pool := j.Pools[name]
		pool.Held = pool.Held || request.Hold
		if paused, declared := inputPauses[name]; declared || !pool.Held {
			pool.StayPaused = paused
		}
		j.Pools[name] = pool
	}
	j.Applies = append(j.Applies, entry)
	j.Operation, j.Unfinished = journal.Applying, true
	j.Sensitive, j.Allow = merged(j.Sensitive, desired.Sensitive), merged(j.Allow, desired.Guard.Allow)
	r.later = entry.Later
}

func merged(a, b []string) []string {
	all := set{}
	all.add(slices.Concat(a, b)...)
	return all.sorted()
}

// pauseFor pauses the pools of a plan, and waits until it is safe to write.
func (r *run) pauseFor(ctx context.Context, p *plan.Plan, pools []string, writes bool) error {
	if len(pools) == 0 {
		return nil
	}
	r.enter(StagePause, "Pausing %s", listed(pools))
	takeOver := set{}
	for _, pool := range p.Pools {
		takeOver[pool.Name] = !pool.Paused // the input unpauses it, which must wait for the gates
	}
	if err := r.pause(ctx, pools, takeOver); err != nil {
		return err
	}
	if err := r.awaitObserved(ctx, pools); err != nil || !writes {
		return err
	}
	return r.awaitLanded(ctx, pools)
}

// surviving leaves out the pools that are gone or going.
func (r *run) surviving(pools []string) []string {
	state := r.mirror.State()
	return slices.DeleteFunc(slices.Clone(pools), func(name string) bool {
		return kube.Pools.Get(state, name) == nil ||
			slices.ContainsFunc(r.later, func(w journal.Write) bool { return deletesPool(w) && w.Ref.Name == name })
	})
}

// recordVerified journals that all is written, and what the pools may roll out.
func (r *run) recordVerified(ctx context.Context, state *kube.State, pools []string) error {
	j := r.journal
	before, members, steps := priorPools(j.Unverified()), nodesByPool(state), stepsOf(state)
	for name, pool := range j.Pools {
		if _, paused := before[name]; paused && !slices.Contains(pools, name) {
			pool.Held = false // it is being deleted
			j.Pools[name] = pool
		}
	}
	for _, name := range pools {
		pool, live := j.Pools[name], kube.Pools.Get(state, name)
		// A pool that was paused only in case is not worth holding.
		pool.Held = pool.Held && pauseOf(live).ours() && (before[name].Pause == string(PausedByHold) ||
			before[name].Rendered != live.Spec.Configuration.Name || len(due(live, members[name])) > 0)
		pool.Approved = approvalOf(state, live, steps)
		j.Pools[name] = pool
	}
	for i := range j.Applies {
		j.Applies[i].Verified = true
	}
	if len(pools) == 0 {
		return nil // the end is one write away
	}
	return r.save(ctx)
}

// toRoll lists the pools whose nodes this apply sends through the gates.
func (r *run) toRoll(p *plan.Plan, state *kube.State, pools []string) []string {
	moving := set{}
	for _, node := range p.Nodes {
		if moves(node) {
			moving.add(node.Pool)
		}
	}
	members := nodesByPool(state)
	return slices.DeleteFunc(slices.Clone(pools), func(name string) bool {
		pool, live := r.journal.Pools[name], kube.Pools.Get(state, name)
		if pool.Held {
			return true
		}
		if !pool.StayPaused && pauseOf(live).ours() {
			return !moving[name] && !r.resumed && !slices.ContainsFunc(p.Pools, func(q plan.Pool) bool { return q.Name == name && q.Changed })
		}
		if waiting := due(live, members[name]); len(waiting) > 0 {
			r.notice(name, "Pool %s stays paused, so the update of %s waits until it is unpaused", name, listed(namesOf(waiting)))
		}
		return true
	})
}
