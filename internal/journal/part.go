package journal

import (
	"maps"
	"slices"

	"github.com/poolform/poolform/internal/planfile"
)

// Part is what a rollback undoes, if that is not everything.
type Part struct {
	// IDs and Pools are what the user asked for.
	IDs   []string `json:"ids,omitempty"`
	Pools []string `json:"pools,omitempty"`
	// Objects lists the objects whose writes are undone, by the ID of their apply.
	Objects map[string][]planfile.Ref `json:"objects"`
	// Freed lists the journal's pools in which nothing else waits, and Held the others that the rollback reaches.
	Freed []string `json:"freed,omitempty"`
	Held  []string `json:"held,omitempty"`
	// Written is set once the objects are restored.
	Written bool `json:"written,omitempty"`
}

// Part returns the part that is being undone, or nil.
func (j *Journal) Part() *Part {
	if j.Undo == nil {
		return nil
	}
	return j.Undo.Part
}

// Arguments spells the part as it is given to `poolform rollback`.
func (p *Part) Arguments() []string {
	arguments := slices.Clone(p.IDs)
	for _, pool := range p.Pools {
		arguments = append(arguments, "--pool", pool)
	}
	return arguments
}

// Holds reports whether a pool stays held. A nil Part, which stands for everything, holds none.
func (p *Part) Holds(pool string) bool { return p != nil && slices.Contains(p.Held, pool) }

// Has reports whether one of an apply's writes is undone.
func (p *Part) Has(apply Apply, w Write) bool {
	return p == nil || slices.Contains(p.Objects[apply.ID()], w.Ref)
}

// Of returns the applies that are undone, with only the writes that are.
func (p *Part) Of(applies []Apply) []Apply {
	if p == nil {
		return applies
	}
	var undone []Apply
	for _, apply := range applies {
		if _, chosen := p.Objects[apply.ID()]; chosen {
			apply.Writes = slices.DeleteFunc(slices.Clone(apply.Writes), func(w Write) bool { return !p.Has(apply, w) })
			undone = append(undone, apply)
		}
	}
	return undone
}

// DropUndone takes a part that has been undone out of the applies. If all of an apply goes, the next one in each pool
// takes over how the pool was before, because that is what a later rollback returns to.
func (j *Journal) DropUndone(p *Part) {
	var kept []Apply
	earlier := map[string]PoolBefore{}
	for _, apply := range j.Applies {
		_, chosen := p.Objects[apply.ID()]
		apply.Writes = slices.DeleteFunc(slices.Clone(apply.Writes), func(w Write) bool { return p.Has(apply, w) })
		apply.Before, apply.Cost = maps.Clone(apply.Before), maps.Clone(apply.Cost)
		gone := chosen && len(apply.Writes) == 0
		for pool, before := range apply.Before {
			first, inherits := earlier[pool]
			switch {
			case slices.Contains(p.Freed, pool) && (chosen || !before.Released), chosen && slices.Contains(p.Pools, pool):
				if !inherits && !before.Released && p.Holds(pool) {
					earlier[pool] = before
				}
				delete(apply.Before, pool)
				delete(apply.Cost, pool)
			case before.Released:
			case gone && !inherits:
				earlier[pool] = before
			case !gone && inherits:
				first.PausedByInput = before.PausedByInput
				apply.Before[pool] = first
				delete(earlier, pool)
			}
		}
		if !gone {
			kept = append(kept, apply)
		}
	}
	j.Applies = kept
}
