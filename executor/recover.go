package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/poolform/poolform/internal/edit"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/resolve"
	"github.com/poolform/poolform/plan"
)

// recover squares the journal with the cluster. After an interrupted run it
// shuts the gate again and, if asked, lets the operators catch up with what was
// written, since a plan made before that would not see what is coming.
func (r *run) recover(ctx context.Context, catchUp bool) error {
	j, state := r.journal, r.state()
	for _, name := range sortedKeys(j.Pools) {
		if !j.Unfinished && !pauseOf(kube.Pools.Get(state, name)).ours() {
			r.notice(name, "The hold on pool %s was lifted by someone else", name)
			delete(j.Pools, name)
		}
	}
	r.resumed = j.Unfinished
	for _, name := range markedPools(state) {
		pause := pauseOf(kube.Pools.Get(state, name))
		if _, known := j.Pools[name]; !known { // its journal was deleted
			j.Pools[name] = journal.Pool{Held: pause == PausedByHold}
		}
		r.resumed = r.resumed || pause == PausedByApply
	}
	r.later = j.Later()
	if !r.resumed {
		return nil
	}

	if n := len(j.Applies); n > 0 {
		last := j.Applies[n-1]
		r.notice("", "Found an unfinished %s; the last apply was begun by %s at %s", j.Operation, last.By, last.Started.Format(time.RFC3339))
	} else {
		r.notice("", "Found pools that an unfinished run has left paused")
	}
	r.begun = true
	pools := sortedKeys(j.Pools)
	if err := r.pause(ctx, pools, nil); err != nil {
		return err
	}
	if err := r.sweepMarkers(ctx); err != nil {
		return err
	}
	if err := r.awaitObserved(ctx, pools); err != nil {
		return err
	}
	if catchUp && (len(j.Unverified()) > 0 || j.Operation == journal.RollingBack) {
		if err := r.catchUp(ctx, pools); err != nil {
			return err
		}
	}
	r.begun = false
	return nil
}

func (r *run) catchUp(ctx context.Context, pools []string) error {
	// An object that was deleted only to be made again must come back with its
	// suffix, which no plan can know any more.
	for _, apply := range r.journal.Unverified() {
		for _, w := range apply.Writes {
			if !w.Recreate || r.journal.Operation != journal.Applying {
				continue
			}
			live, err := r.get(ctx, w.Object())
			if err == nil && (live == nil || live.Meta.GetDeletionTimestamp() != nil) {
				_, err = r.write(ctx, []journal.Write{w})
			}
			if err != nil {
				return err
			}
		}
	}
	_, err := r.settle(ctx, expectation{pools: r.surviving(pools)})
	if unsettled(err) { // the plan will say what is wrong, and may be the cure
		r.warn("", "The operators have not caught up with the unfinished run: %v", err)
		return r.sweepMarkers(ctx)
	}
	return err
}

// leftToForget drops from a forget what an interrupted run has already given up.
func (r *run) leftToForget(desired *plan.Desired) *plan.Desired {
	if !r.resumed || len(desired.Forget) == 0 || len(r.journal.Applies) == 0 {
		return desired
	}
	earlier := r.base.Clone()
	for _, apply := range slices.Backward(r.journal.Applies) {
		for _, w := range apply.Writes {
			if live := earlier.Get(w.Object()); live != nil {
				if o, err := live.Kind.Parse(w.Before); err == nil {
					earlier.Put(o)
				}
			}
		}
	}
	owned := func(state *kube.State, entry string) bool {
		_, err := resolve.Changes(&plan.Desired{Name: desired.Name, Forget: []string{entry}}, state)
		return err == nil
	}
	left := *desired
	left.Forget = slices.DeleteFunc(slices.Clone(desired.Forget), func(entry string) bool { return !owned(r.base, entry) && owned(earlier, entry) })
	if len(left.Forget) == 0 {
		return &plan.Desired{}
	}
	return &left
}

// spent reports whether a journal is left although nothing is held any more.
func (r *run) spent() bool { return len(r.journal.Pools) == 0 && r.store.Summary() != nil }

// checkAbandoned refuses to roll out half of another input's change.
func (r *run) checkAbandoned(desired *plan.Desired, p *plan.Plan) error {
	if r.journal == nil || r.journal.Operation == journal.RollingBack {
		return nil
	}
	planned := map[plan.Ref]bool{}
	for _, change := range p.Changes {
		planned[change.Ref] = true
	}
	writesObjects := len(desired.Forget) == 0
	for _, o := range desired.Objects {
		planned[o.Ref] = planned[o.Ref] || writesObjects
	}
	for _, apply := range r.journal.Unverified() {
		if writesObjects && desired.Name != "" && apply.Configuration == desired.Name {
			continue // a configuration's present state is the whole of what it wants
		}
		var missing []string
		for _, w := range apply.Writes {
			if !planned[w.Object()] && !landed(w, r.base) {
				missing = append(missing, w.String())
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("an apply of other input, begun by %s, was interrupted before it could %s: run that apply again, or `poolform rollback`",
				apply.By, listed(missing))
		}
	}
	return nil
}

// landed reports whether a write has been made.
func landed(w journal.Write, state *kube.State) bool {
	live := state.Get(w.Object())
	if live == nil || w.After == nil || w.Before == nil {
		return (live == nil) == (w.After == nil) || deletesPool(w)
	}
	objects := make([]edit.Object, 3)
	for i, raw := range [][]byte{w.Before, w.After, live.JSON} {
		objects[i], _ = edit.Decode(raw) // one that cannot be read compares as not written
	}
	return !slices.ContainsFunc(objects, func(o edit.Object) bool { return o == nil }) &&
		edit.Same(edit.Rebase(objects[0], objects[1], objects[2]), objects[2])
}
