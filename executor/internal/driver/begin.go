package driver

import (
	"maps"
	"slices"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
)

// Reconcile updates a journal that was just loaded to match the pauses in the
// cluster. It returns the pools whose hold someone else has lifted. The pools
// of an admission policy that is still there count as those of an unfinished rollout.
func Reconcile(j *journal.Journal, c *Cluster, policyPools []string) (lifted []string) {
	for _, name := range j.PoolNames() {
		if pool := c.Pools[name]; j.Pools[name].State == journal.Held && (pool == nil || !pool.pausedByUs()) {
			lifted = append(lifted, name)
			Unpaused(j, name)
		}
	}
	// Someone may have deleted the journal.
	for name, pool := range c.Pools {
		if _, known := j.Pools[name]; known || !pool.pausedByUs() && (!slices.Contains(policyPools, name) || len(pool.Due()) == 0) {
			continue
		}
		entry := journal.Pool{State: journal.Verified, Goal: journal.RollOut, Operation: journal.Applying, Input: pool.ReservedFor, GateFailed: len(pool.ReservedFor) > 0}
		if pool.Pause == kube.PausedByHold {
			entry.State, entry.Hold = journal.Held, true
		}
		j.Pools[name] = entry
	}
	return lifted
}

// Resumable lists the unfinished pools that an apply goes on with. Continues says
// whether its input is one of those that a pool is reserved for.
func Resumable(j *journal.Journal, continues func(reservedFor []string) bool) []string {
	return slices.DeleteFunc(j.PoolNames(), func(name string) bool {
		return j.Pools[name].Hold || !continues(j.Pools[name].ReservedFor())
	})
}

// MissingGates returns the gates that a pool's rollout was begun with, and that a command which is to go on with it lacks.
func MissingGates(entry journal.Pool, operation journal.Operation, has journal.Gates) journal.Gates {
	goingBack := entry.Operation == journal.RollingBack && entry.State != journal.Undoing
	switch {
	case entry.State == journal.Done:
		return journal.Gates{}
	case operation == journal.RollingBack, operation == journal.Releasing && goingBack:
		// A rollback needs none of the apply's gates: it moves only nodes that have moved, and only back.
		return entry.UndoGates.Without(has)
	}
	return entry.Gates.Without(has)
}

// Apply is what an apply adds to the journal.
type Apply struct {
	// Entry has the writes. BeginApply fills in its Before.
	Entry journal.Apply
	// Pools are those that the writes can reach.
	Pools map[string]PoolEffect
	// Resumed are the unfinished pools that it goes on with: see Resumable.
	Resumed []string
	Hold    bool
	Input   []string
}

// PoolEffect says how an apply affects one pool.
type PoolEffect struct {
	// Moves is set if the plan changes the pool's config or moves a node of it.
	Moves bool
	// Declared is set if the input has the pool, and Paused if it says `paused: true`.
	Declared, Paused bool
	// Unpaused is set if the plan leaves the pool unpaused.
	Unpaused bool
	// Unreviewed is what others have changed in it since it was verified for a hold.
	Unreviewed journal.Unreviewed
}

// BeginApply adds an apply to the journal.
func BeginApply(j *journal.Journal, c *Cluster, options Options, apply Apply) *Run {
	run := NewRun(options)
	noteNodes(j, c)
	reached := maps.Clone(apply.Pools)
	for name, entry := range j.Pools {
		if unverified := entry.State == journal.Pausing || entry.State == journal.Written; unverified || slices.Contains(apply.Resumed, name) {
			reached[name] = apply.Pools[name]
		}
	}
	noteReleased(j)
	apply.Entry.Before = map[string]journal.PoolBefore{}
	for name, reach := range reached {
		entry, known := j.Pools[name]
		before := journal.PoolBefore{PausedByInput: reach.Paused}
		if pool := c.Pools[name]; pool != nil {
			if before.Rendered, before.Pause = pool.Rendered, pool.Pause; pool.PausedBySRIOV && !pool.pausedByUs() {
				before.Pause = "" // that pause will end by itself, so there is none to restore
			}
		}
		if known {
			before.Entry = new(entry)
		}
		apply.Entry.Before[name] = before

		if entry.State != journal.Pausing && entry.State != journal.Written {
			entry.Unreviewed = reach.Unreviewed
		}
		entry.State, entry.Hold = journal.Pausing, entry.Hold || apply.Hold
		// If another input's rollout is unfinished, the apply treats it like a hold: it makes its writes, and leaves
		// the pool paused.
		waits := entry.Hold || known && !slices.Contains(apply.Resumed, name)
		switch {
		case reach.Paused:
			entry.Goal = journal.StayPaused
		case known && waits && !reach.Declared:
		case known || waits || reach.Moves:
			entry.Goal = journal.RollOut
		default:
			entry.Goal = journal.Unpause
		}
		if !waits {
			entry.Operation, entry.Input = journal.Applying, merged(entry.Input, apply.Input)
			setGates(j, name, &entry.Gates, options.Gates)
		}
		if entry.Hold || !waits {
			run.drive(name)
		}
		j.Pools[name], run.takeOver[name] = entry, reach.Unpaused
	}
	j.Applies, j.Undo = append(j.Applies, apply.Entry), nil
	j.Operation, j.Stage = journal.Applying, journal.StageWrite
	return run
}

// noteReleased marks the pools that no longer wait with an apply, before they are paused again for something else.
func noteReleased(j *journal.Journal) {
	for _, apply := range j.Applies {
		for name, before := range apply.Before {
			before.Released = !j.Waits(apply, name)
			apply.Before[name] = before
		}
	}
}

// maxInputs keeps the list of a pool's inputs short enough for an annotation.
const maxInputs = 50

func merged(a, b []string) []string {
	all := slices.Clone(a)
	for _, name := range b {
		if len(all) < maxInputs && !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}

// BeginRelease sets out to roll pools out, each to what its approval says.
func BeginRelease(j *journal.Journal, c *Cluster, options Options, pools []string) *Run {
	run := NewRun(options)
	noteNodes(j, c)
	for _, name := range pools {
		entry := j.Pools[name]
		if entry.Goal != journal.StayPaused {
			entry.Goal = journal.RollOut
		}
		if entry.Operation == journal.RollingBack && entry.State != journal.Undoing {
			setGates(j, name, &entry.UndoGates, options.Gates) // it finishes that rollback
		} else {
			entry.Operation = journal.Releasing
			setGates(j, name, &entry.Gates, options.Gates)
		}
		entry.Unreviewed = journal.Unreviewed{}
		j.Pools[name] = entry
		run.drive(name)
	}
	j.Operation, j.Stage = journal.Releasing, journal.StageVerify
	return run
}

// BeginRollback sets out to undo the journal's applies, or undo's part of them. Pools are those that undo's writes
// can reach. A part leaves the journal's other pools as they are.
func BeginRollback(j *journal.Journal, c *Cluster, options Options, undo journal.Undo, pools []string) *Run {
	run, before := NewRun(options), journal.PoolsBefore(undo.Part.Of(j.Applies))
	noteNodes(j, c)
	if noteReleased(j); undo.Part == nil {
		pools = slices.Concat(pools, j.PoolNames())
	}
	for _, name := range pools {
		// A hold's mark stays to the end, so that no routine apply takes over a rollback that was cut off.
		entry := j.Pools[name]
		if undo.Part.Holds(name) {
			entry.State, entry.Hold = journal.Undoing, true
			j.Pools[name] = entry
			run.drive(name)
			continue
		}
		entry.State, entry.Goal, entry.Operation, entry.UndoGates = journal.Undoing, journal.RollOut, journal.RollingBack, options.Gates
		if before[name].Pause == PausedByOther {
			entry.Goal = journal.StayPaused
		}
		if len(entry.Input) == 0 {
			entry.Input = []string{string(journal.RollingBack)} // no input's name, so no apply takes the rollback over
		}
		j.Pools[name], run.takeOver[name] = entry, before[name].PausedByInput && entry.Goal != journal.StayPaused
		run.drive(name)
	}
	j.Undo, j.Operation, j.Stage = &undo, journal.RollingBack, journal.StageWrite
	return run
}

// BeginUndo turns an apply whose writes were not verified into their undoing. It moves no node.
func BeginUndo(j *journal.Journal, run *Run, undo journal.Undo) {
	for name := range journal.PoolsBefore(j.Unverified()) {
		entry := j.Pools[name]
		entry.State = journal.Undoing
		j.Pools[name] = entry
	}
	clear(run.waited)
	j.Undo, j.Operation, j.Stage = &undo, journal.RollingBack, journal.StageWrite
}

// setGates replaces a pool's gates. If one is new, the nodes that have passed go through the gates again.
func setGates(j *journal.Journal, pool string, gates *journal.Gates, now journal.Gates) {
	if now.Without(*gates) != (journal.Gates{}) {
		for name, record := range j.Nodes {
			if record.Pool == pool && record.Gate == journal.Passed {
				record.Gate = journal.Pending
				j.Nodes[name] = record
			}
		}
	}
	*gates = now
}

// noteNodes records each node's address, etcd pod and pod capacity. In an unfinished pool it keeps what an earlier
// run recorded, so that a node that has lost its address since then still fails its gate.
func noteNodes(j *journal.Journal, c *Cluster) {
	for name, record := range j.Nodes {
		_, unfinished := j.Pools[record.Pool]
		if gone := c.recorded(name, record) == nil; gone && !atRisk(record) || !unfinished && record.Pool != "" {
			delete(j.Nodes, name)
		}
	}
	for name, node := range c.Nodes {
		record, known := j.Nodes[name]
		switch {
		case !known || record.Config == "":
			record = node.record()
		case record.UID == "": // format 1 has neither
			record.UID, record.Pool = node.UID, node.Pool
		}
		if record.UID == node.UID {
			record.Address, record.Etcd = record.Address || node.Address, record.Etcd || node.Etcd
		}
		j.Nodes[name] = record
	}
}

// DropLostNodes takes lost nodes out of the journal, so that their pool may go on.
func DropLostNodes(j *journal.Journal, nodes []string) {
	for _, name := range nodes {
		delete(j.Nodes, name)
	}
}
