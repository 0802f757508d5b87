// Package journal keeps, in the cluster, what it takes to finish or undo an apply.
//
// Start at [Open]. A [Journal] has two halves. Its [Progress] has one state for
// each pool and one gate result for each node. It changes often, holds nothing
// secret, and is kept in one ConfigMap, the head. Its [Contents] hold what
// MachineConfigs hold, so they are compressed and cut into Secrets that the head
// names. Saving writes new Secrets and then switches the head, so a stop at any
// moment leaves the old journal or the new one.
package journal

import (
	"maps"
	"slices"
)

// Version is that of the stored format. A release reads every earlier version and refuses later ones.
const Version = 2

// Journal is the work that is held or unfinished.
type Journal struct {
	Progress
	Contents
}

// New returns an empty journal.
func New() *Journal {
	return &Journal{Progress: Progress{Pools: map[string]Pool{}, Nodes: map[string]Node{}}}
}

// Empty reports whether there is nothing to keep.
func (j *Journal) Empty() bool {
	return len(j.Applies)+len(j.Pools) == 0 && j.Stage == AtRest && !j.Policy
}

// Unfinished reports whether a command has begun something other than a hold, and has not ended it.
func (j *Journal) Unfinished() bool {
	return j.Stage != AtRest || len(j.Unverified()) > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Values(j.Pools)), func(pool Pool) bool { return pool.State != Held })
}

// PoolNames lists the pools, sorted.
func (p *Progress) PoolNames() []string { return slices.Sorted(maps.Keys(p.Pools)) }

// Later returns the writes that wait for the rollout.
func (j *Journal) Later() []Write {
	switch {
	case j.Undo != nil:
		return j.Undo.Later
	case len(j.Applies) == 0:
		return nil
	}
	return j.Applies[len(j.Applies)-1].Later
}

// SetLater replaces the writes that wait for the rollout.
func (j *Journal) SetLater(writes []Write) {
	if j.Undo != nil {
		j.Undo.Later = writes
	} else if len(j.Applies) > 0 {
		j.Applies[len(j.Applies)-1].Later = writes
	}
}

// Unverified returns the last applies, whose writes may be incomplete.
func (j *Journal) Unverified() []Apply {
	first := len(j.Applies)
	for first > 0 && !j.Applies[first-1].Verified {
		first--
	}
	return j.Applies[first:]
}

// Waits reports whether a pool has stayed paused since one of the journal's applies reached it.
func (j *Journal) Waits(apply Apply, pool string) bool {
	before, reached := apply.Before[pool]
	_, paused := j.Pools[pool]
	return reached && paused && !before.Released
}
