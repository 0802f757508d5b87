package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/edit"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/internal/outcome"
	"github.com/poolform/poolform/plan"
)

// priorPools says how each pool was before the first of the applies that paused it.
func priorPools(applies []journal.Apply) map[string]journal.PoolBefore {
	pools := map[string]journal.PoolBefore{}
	for _, apply := range applies {
		for name, before := range apply.Before {
			if first, known := pools[name]; known {
				first.PausedByInput = first.PausedByInput || before.PausedByInput
				before = first
			}
			pools[name] = before
		}
	}
	return pools
}

// inverse returns the writes that take the live objects back to before the
// applies, in a safe order. It is the same however many of their writes were
// made, or already undone. With forRollout, disruption policies are widened
// now and narrowed later, as in an apply.
func (r *run) inverse(ctx context.Context, applies []journal.Apply, forRollout bool) (now, later []journal.Write, err error) {
	history := map[plan.Ref][]journal.Write{}
	var refs []plan.Ref
	for _, apply := range applies {
		written := map[plan.Ref]bool{}
		for i, w := range slices.Concat(apply.Writes, apply.Later) {
			ref := w.Object()
			if i >= len(apply.Writes) && !written[ref] {
				continue // it is an earlier apply's, or was never begun
			}
			if history[ref] == nil {
				refs = append(refs, ref)
			}
			history[ref], written[ref] = append(history[ref], w), true
		}
	}
	for _, ref := range refs {
		live, err := r.get(ctx, ref)
		if err != nil {
			return nil, nil, err
		}
		w, err := reversal(ref, live, history[ref])
		if err != nil {
			return nil, nil, err
		}
		switch {
		case w == nil:
			continue
		case deletesPool(*w):
			later = append(later, *w)
		case forRollout && kube.MachineConfigurations.Is(ref) && w.Action() == plan.Update:
			present, _ := edit.Decode(w.Before) // reversal has just encoded both
			prior, _ := edit.Decode(w.After)
			widest := edit.Rebase(nil, prior, present).JSON()
			later = append(later, journal.Write{Ref: w.Ref, Before: widest, After: w.After, Shared: true})
			w.After = widest
		}
		now = append(now, *w)
	}
	slices.SortStableFunc(now, func(a, b journal.Write) int { return cmp.Compare(rank(a), rank(b)) })
	return now, later, nil
}

// rank is the order of writing: policies, pools, configs, node labels, then deletions of configs and of pools.
func rank(w journal.Write) int {
	switch ref := w.Object(); {
	case deletesPool(w):
		return 5
	case w.After == nil:
		return 4
	case kube.MachineConfigurations.Is(ref):
		return 0
	case kube.Pools.Is(ref):
		return 1
	case kube.Nodes.Is(ref):
		return 3
	}
	return 2
}

// reversal returns the one write that undoes an object's history, or nil if none is needed.
func reversal(ref plan.Ref, live *kube.Object, history []journal.Write) (*journal.Write, error) {
	var present edit.Object
	if live != nil && live.Meta.GetDeletionTimestamp() == nil {
		var err error
		if present, err = writable(ref, live.JSON); err != nil {
			return nil, err
		}
	}
	prior, shared := present, true
	for _, w := range slices.Backward(history) {
		before, err1 := edit.Decode(w.Before)
		after, err2 := edit.Decode(w.After)
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		switch {
		case prior == nil && kube.Nodes.Is(ref): // it has left the cluster
		case w.Shared && before != nil && after != nil && prior != nil:
			prior = edit.Rebase(after, before, prior)
		default:
			prior, shared = before, false
		}
	}
	if prior != nil {
		prior, _ = edit.Decode(prior.JSON()) // a copy to edit
		prior.Strip()
	}
	w := &journal.Write{Ref: outcome.Ref(ref), Shared: shared}
	if numbered(ref) && prior != nil && present != nil {
		// What was generated for a pool that is no longer selected stays until the object is deleted.
		selector := []string{"spec", "machineConfigPoolSelector"}
		w.Recreate = !edit.Same(edit.Object{"": prior.Get(selector...)}, edit.Object{"": present.Get(selector...)})
		suffix := []string{"metadata", "annotations", kube.SuffixAnnotation}
		if prior.Get(suffix...) == nil && present.Get(suffix...) != nil {
			prior.Set(present.Get(suffix...), suffix...)
		}
		w.Recreate = w.Recreate || prior.Get(suffix...) != present.Get(suffix...)
	}
	if edit.Same(present, prior) {
		return nil, nil
	}
	w.Before, w.After = present.JSON(), prior.JSON()
	return w, nil
}

// imagine makes a write in a state, as the API server would.
func imagine(state *kube.State, w journal.Write) error {
	ref, raw := w.Object(), w.After
	if live := state.Get(ref); live != nil && raw != nil && !w.Recreate {
		before, err1 := edit.Decode(w.Before)
		after, err2 := edit.Decode(w.After)
		now, err3 := edit.Decode(live.JSON)
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		raw = edit.Rebase(before, after, now).JSON()
	}
	if raw == nil {
		state.Delete(ref)
		return nil
	}
	o, err := kube.Parse(raw)
	if err != nil {
		return err
	}
	if config := kube.MachineConfigurations.Of(o); config != nil {
		o = kube.MachineConfigurations.New(mco.NewModel(state).Observe(config))
	}
	state.Put(o)
	return nil
}

// notReturnedError says that the objects are restored, and the old render is not.
type notReturnedError struct{ cause error }

func (e notReturnedError) Error() string {
	return "the objects are restored, but the old config has not returned: " + e.cause.Error()
}

// awaitReturn waits until each pool has rendered its expected config again, or
// one that all its nodes run. Unpausing before that would reboot a node twice.
func (r *run) awaitReturn(ctx context.Context, pools []string, expected map[string]*mcfgv1.MachineConfig, before *kube.State) (*kube.State, error) {
	back := func(state *kube.State, name string) bool {
		want, now := expected[name], renderedOf(state, name)
		return want != nil && now != nil && (want.Name == now.Name || mco.Digest(want) == mco.Digest(now))
	}
	state, err := r.settle(ctx, expectation{
		pools: pools,
		untouched: func(state *kube.State, name string) bool {
			return back(state, name) && (stuck(before, name) || !r.resumed && sameSources(before, state, name) && !r.rendersOther(state, name))
		},
		differences: func(state *kube.State) ([]string, error) {
			var lines []string
			members := nodesByPool(state)
			for _, name := range pools {
				pool := kube.Pools.Get(state, name)
				if back(state, name) || len(due(pool, members[name])) == 0 {
					continue
				}
				line := fmt.Sprintf("pool %s has rendered %s", name, pool.Spec.Configuration.Name)
				if want := expected[name]; want != nil {
					line += " in place of " + want.Name
				}
				lines = append(append(lines, line), beyond(nil, r.configDiffs(expected[name], renderedOf(state, name)))...)
				for _, stranger := range strangers(before, state, name, r.written()) {
					lines = append(lines, fmt.Sprintf("  someone else has changed %s", stranger))
				}
			}
			return lines, nil
		},
	})
	if unsettled(err) {
		return nil, notReturnedError{err}
	}
	if err == nil {
		r.aim(state, pools)
	}
	return state, err
}

// rendersOther reports whether the journal's writes have reached a pool's own
// configs. One that was created and deleted again leaves the sources as they were, and a render on its way.
func (r *run) rendersOther(state *kube.State, name string) bool {
	for _, apply := range r.journal.Applies {
		if scopeOf(&plan.Plan{}, slices.DeleteFunc(slices.Clone(apply.Writes), deletesPool), state)[name] {
			return true
		}
	}
	return false
}

func (r *run) written() map[plan.Ref]bool {
	refs := map[plan.Ref]bool{}
	for _, apply := range r.journal.Applies {
		for _, w := range apply.Writes {
			refs[w.Object()] = true
		}
	}
	return refs
}

// undo takes back the writes that were not verified, for a cause, and returns the error to report.
func (r *run) undo(ctx context.Context, cause error, planned *kube.State) error {
	failedAt := r.stage
	r.enter(StageUndo, "Undoing the writes: %v", cause)
	if err := r.takeBack(ctx, planned); err != nil {
		return fmt.Errorf("%w\nUndoing the writes then stopped too: %w", cause, err)
	}
	r.telling.Lock()
	defer r.telling.Unlock()
	r.stage = failedAt
	return cause
}

func (r *run) takeBack(ctx context.Context, planned *kube.State) error {
	j := r.journal
	applies := j.Unverified()
	j.Operation = journal.RollingBack
	if err := errors.Join(r.save(ctx), r.sweepMarkers(ctx)); err != nil {
		return err
	}
	writes, later, err := r.inverse(ctx, applies, false)
	if err != nil {
		return err
	}
	r.later, r.earlier = later, r.state()
	if _, err := r.write(ctx, writes); err != nil {
		return err
	}
	prior, expected := priorPools(applies), map[string]*mcfgv1.MachineConfig{}
	for name, before := range prior {
		expected[name] = kube.MachineConfigs.Get(r.mirror.State(), before.Rendered)
	}
	pools := r.surviving(sortedKeys(prior))
	state, err := r.awaitReturn(ctx, pools, expected, planned)
	if err != nil {
		return err
	}
	members := nodesByPool(state)
	for _, name := range pools {
		if strays := slices.DeleteFunc(due(kube.Pools.Get(state, name), members[name]), r.unmoved); len(strays) > 0 && prior[name].Pause == "" {
			return fmt.Errorf("%s had already moved, and going back is another update", listed(namesOf(strays)))
		}
	}
	return r.reinstate(ctx, len(applies))
}

// withdraw ends an apply that has written no object, and returns its cause.
func (r *run) withdraw(ctx context.Context, cause error) error {
	ctx, done := r.lastActs(ctx)
	defer done()
	if err := r.reinstate(ctx, 1); err != nil {
		r.warn("", "The pauses could not be lifted: %v", err)
	}
	return cause
}

// reinstate forgets the last applies, and leaves each of their pools paused as it was before them.
func (r *run) reinstate(ctx context.Context, applies int) error {
	j := r.journal
	kept := len(j.Applies) - applies
	prior := priorPools(j.Applies[kept:])
	var free, paused []string
	for _, name := range sortedKeys(prior) {
		pool, was := j.Pools[name], PauseKind(prior[name].Pause)
		pool.Held, pool.StayPaused = was == PausedByHold, was == PausedByOther || was.ours() && pool.StayPaused
		j.Pools[name] = pool
		if was.ours() {
			paused = append(paused, name)
		} else {
			free = append(free, name)
		}
	}
	if err := r.lift(ctx, free); err != nil {
		return err
	}
	if err := r.pause(ctx, paused, nil); err != nil {
		return err
	}
	j.Applies, j.Operation = j.Applies[:kept], journal.Applying
	j.Unfinished = len(j.Unverified()) > 0 || slices.ContainsFunc(sortedKeys(j.Pools), func(name string) bool { return !j.Pools[name].Held })
	if err := r.save(ctx); err != nil {
		return err
	}
	r.undone = true
	return nil
}
