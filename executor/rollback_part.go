package executor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// rollbackCommand spells the command that undoes a part, or everything if that is nil.
func rollbackCommand(part *journal.Part) string {
	if part == nil {
		return "poolform rollback"
	}
	return "poolform rollback " + strings.Join(part.Arguments(), " ")
}

// checkPartNames refuses an id or a pool that does not exist.
func (r *run) checkPartNames(request RollbackRequest) error {
	ids := lists.Map(r.journal.Applies, journal.Apply.ID)
	pools := union(kube.Names(kube.Pools.List(r.watch.base)), lists.Keys(journal.PoolsBefore(r.journal.Applies)))
	for _, id := range request.IDs {
		switch {
		case slices.Contains(ids, id):
		case slices.Contains(pools, id):
			return fmt.Errorf("no change has the id %q. To undo what is held in that pool, use --pool %s", id, id)
		case len(ids) == 0:
			return fmt.Errorf("no change has the id %q, because nothing is held or unfinished. An apply that has finished cannot be rolled back", id)
		default:
			return fmt.Errorf("no held change has the id %q.%s", id, cmp.Or(words.DidYouMean(id, ids), " `poolform status` lists them: "+words.List(ids)))
		}
	}
	for _, name := range request.Pools {
		if !slices.Contains(pools, name) {
			return fmt.Errorf("there is no pool %q.%s", name, words.DidYouMean(name, pools))
		}
	}
	return nil
}

// choosePart picks the writes that a request asks to undo. It returns nil if that is all of them.
func choosePart(j *journal.Journal, request RollbackRequest, state *kube.State) (*journal.Part, error) {
	part := &journal.Part{IDs: union(request.IDs, nil), Pools: union(request.Pools, nil), Objects: map[string][]planfile.Ref{}}
	switch begun := j.Part(); {
	case len(part.IDs)+len(part.Pools) == 0:
		return nil, nil
	case begun != nil && slices.Equal(begun.Arguments(), part.Arguments()):
		// The cluster no longer shows which pools the writes reached.
		part.Objects = begun.Objects
		part.Freed = lists.Filter(j.PoolNames(), func(name string) bool {
			return !begun.Holds(name) && j.Pools[name].Operation == journal.RollingBack && j.Pools[name].State != journal.Held
		})
		return part, nil
	case j.Undo != nil:
		return nil, fmt.Errorf("an earlier rollback is unfinished, so nothing was written. Run `%s` first", rollbackCommand(begun))
	}
	for _, apply := range j.Applies {
		if len(part.IDs) > 0 && !slices.Contains(part.IDs, apply.ID()) {
			continue
		}
		if refs, chosen := writesFor(j, apply, part.Pools, state); chosen {
			part.Objects[apply.ID()] = refs
		}
	}
	if len(part.Objects) == 0 {
		return nil, errors.New("no such change is held in pool " + words.List(part.Pools) + ". `poolform status` lists what is held, and where")
	}
	for _, name := range j.PoolNames() {
		if freed(j, part, name) {
			part.Freed = append(part.Freed, name)
		}
	}
	return part, checkSeparable(j, part)
}

// writesFor returns the objects of an apply that belong to the pools, or all of them if no pool is named. An object that
// belongs to no pool, such as the disruption policy, goes only together with the last one that does.
func writesFor(j *journal.Journal, apply journal.Apply, pools []string, state *kube.State) (refs []planfile.Ref, chosen bool) {
	all := lists.Map(apply.Writes, func(w journal.Write) planfile.Ref { return w.Ref })
	if len(pools) == 0 {
		return all, true
	}
	// In a pool that is held again, what was released earlier stays.
	pools = lists.Filter(pools, func(name string) bool {
		_, reached := apply.Before[name]
		_, paused := j.Pools[name]
		return reached && (!paused || j.Waits(apply, name))
	})
	others := false
	for _, w := range apply.Writes {
		if reach := reachOf(w, apply, state); reach.HasAny(pools...) {
			refs = append(refs, w.Ref)
		} else {
			others = others || reach.Len() > 0
		}
	}
	if others {
		return refs, len(refs) > 0
	}
	return all, len(pools) > 0
}

// freed reports whether a part undoes all that waits in one of the journal's pools.
func freed(j *journal.Journal, part *journal.Part, pool string) bool {
	if len(part.Pools) > 0 && !slices.Contains(part.Pools, pool) {
		return false
	}
	if len(part.IDs) == 0 {
		return true
	}
	undone := false
	for _, apply := range j.Applies {
		_, chosen := part.Objects[apply.ID()]
		if waits := j.Waits(apply, pool); waits && !chosen && len(apply.Writes) > 0 {
			return false
		} else if waits && chosen {
			undone = true
		}
	}
	return undone
}

// checkSeparable refuses a part that cannot be undone without a change that is to stay.
func checkSeparable(j *journal.Journal, part *journal.Part) error {
	undoneBy := map[planfile.Ref]string{}
	for _, apply := range j.Applies {
		for _, w := range apply.Writes {
			switch first, undone := undoneBy[w.Ref]; {
			case part.Has(apply, w):
				undoneBy[w.Ref] = apply.ID()
			case !apply.Verified:
				return fmt.Errorf("the apply %s was interrupted before its writes were verified, so nothing was written. Run it again first, or undo it with `poolform rollback %[1]s`", apply.ID())
			case undone && !bytes.Equal(w.Before, w.After):
				return fmt.Errorf("the change %s cannot be undone alone, because the later change %s wrote %s too. Nothing was written. "+
					"Undo both with `poolform rollback %[1]s %[2]s`, or take the first out of your input and run `poolform apply --hold`", first, apply.ID(), w.Object())
			}
		}
	}
	return nil
}

// returnsOf names, by pool, the rendered config that must return before the pool is unpaused.
func returnsOf(j *journal.Journal, part *journal.Part) map[string]string {
	returns := map[string]string{}
	for _, name := range j.PoolNames() {
		applies := j.Applies
		if part != nil {
			// If the part also takes back something that was released, no earlier config says what the pool gets.
			rewinds := slices.ContainsFunc(part.Of(applies), func(apply journal.Apply) bool { return apply.Before[name].Released })
			if rewinds || !slices.Contains(part.Freed, name) {
				continue
			}
			applies = lists.Filter(applies, func(apply journal.Apply) bool { return j.Waits(apply, name) })
		}
		if config := journal.PoolsBefore(applies)[name].Rendered; config != "" {
			returns[name] = config
		}
	}
	return returns
}

// unverified reports whether a pool may render writes of poolform's that were never approved.
func unverified(pool journal.Pool) bool {
	return pool.State == journal.Pausing || pool.State == journal.Written || pool.State == journal.Undoing
}

// confine settles which pools stay held, and refuses a part that would change a pool that the user did not name.
func (b *rollingBack) confine() error {
	j, part := b.journal, b.part
	for _, name := range j.PoolNames() {
		if !slices.Contains(part.Freed, name) && (unverified(j.Pools[name]) || slices.Contains(b.pools, name)) {
			part.Held, b.pools = append(part.Held, name), union(b.pools, []string{name})
		}
	}
	b.undo.Part = part
	if len(part.Pools) == 0 {
		return nil
	}
	named, others := sets.New(part.Pools...), sets.New[string]()
	for _, pool := range b.plan.Pools {
		if pool.Changed {
			others.Insert(pool.Name)
		}
	}
	for _, node := range b.plan.Nodes {
		if node.Moves() && !named.Has(node.PoolBefore) {
			others.Insert(node.Pool)
		}
	}
	if others = others.Difference(named).Delete(""); others.Len() == 0 {
		return nil
	}
	wider := journal.Part{IDs: part.IDs, Pools: sets.List(named.Union(others))}
	return fmt.Errorf("what is held in pool %s reaches pool %s too, so nothing was written. `%s` shows what undoing it in all of them costs",
		words.List(part.Pools), words.List(sets.List(others)), rollbackCommand(&wider))
}

// keepOthersWork carries over what the changes that stay held have in the journal: the writes that wait for their rollout,
// and what someone else has changed in their pools, which a release must still stop at.
func (b *rollingBack) keepOthersWork() {
	if b.part == nil {
		return
	}
	_, undone := historiesOf(b.applies)
	later := lists.Filter(b.journal.Later(), func(w journal.Write) bool { return undone[w.Object()] == nil })
	// Each apply of a configuration repeats what an earlier one has deferred, so that must outlive the repetition.
	last := slices.IndexFunc(b.journal.Applies, func(apply journal.Apply) bool { return apply.ID() == b.applies[len(b.applies)-1].ID() })
	for _, apply := range slices.Backward(b.journal.Applies[:last]) {
		for _, w := range apply.Later {
			same := func(other journal.Write) bool { return other.Ref == w.Ref }
			if slices.ContainsFunc(apply.Writes, same) && !b.part.Has(apply, w) && undone[w.Object()] != nil && !slices.ContainsFunc(later, same) {
				later = append(later, w)
			}
		}
	}
	b.undo.Later = append(b.undo.Later, later...)
	for _, name := range b.part.Held {
		if entry := b.journal.Pools[name]; !unverified(entry) {
			entry.Unreviewed = unreviewed(b.watch.base, name, entry, &plan.Desired{Guard: plan.Guard{Allow: b.allow}}, &plan.Plan{})
			b.journal.Pools[name] = entry
		}
	}
}
