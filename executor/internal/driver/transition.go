package driver

import (
	"maps"
	"slices"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
)

// Written notes that a Write has made all of its writes.
func Written(j *journal.Journal) {
	for name, entry := range j.Pools {
		if entry.State == journal.Pausing {
			entry.State = journal.Written
			j.Pools[name] = entry
		}
	}
	if part := j.Part(); part != nil {
		part.Written = true
	}
	j.Stage = journal.StageVerify
}

// Verified notes what the pools were found to render. A pool that is being deleted has a nil approval.
func Verified(j *journal.Journal, c *Cluster, run *Run, approvals map[string]*journal.Approval) {
	before := journal.PoolsBefore(j.Unverified())
	for name, approval := range approvals {
		entry, pool := j.Pools[name], c.Pools[name]
		if entry.Approved, entry.Wave = approval, nil; approval == nil || pool == nil {
			entry.State, entry.Goal, entry.Hold, entry.Approved = journal.Done, journal.Unpause, false, nil
			j.Pools[name] = entry
			continue
		}
		failed := noteMembers(j, pool)
		staysPaused := entry.Goal == journal.StayPaused || pool.Pause == PausedByOther
		holds := entry.Hold && j.Operation == journal.Applying
		switch {
		case j.Operation == journal.RollingBack && j.Part().Holds(name):
			entry.State = journal.Held
		case holds && pool.pausedByUs() && (before[name].Pause == kube.PausedByHold || before[name].Rendered != pool.Rendered || len(pool.Due()) > 0):
			entry.State = journal.Held
		case failed && j.Operation != journal.RollingBack && (staysPaused || holds || !run.drives(name)):
			entry.State = journal.Stopped
			run.leave(name)
		case holds: // a pool that was paused only as a precaution is not worth holding
			entry.State, entry.Hold = journal.Done, false
		case run.drives(name) && (staysPaused || entry.Goal == journal.Unpause):
			entry.State = journal.Done
		default:
			entry.State = journal.Verified
		}
		j.Pools[name] = entry
	}
	if j.Operation != journal.RollingBack {
		for i := range j.Applies {
			j.Applies[i].Verified = true
		}
	}
	j.Stage = journal.StageRollOut
}

// noteMembers records a verified pool's nodes as its own, and reports whether one of them has failed a gate.
func noteMembers(j *journal.Journal, pool *Pool) (failed bool) {
	for _, node := range pool.Nodes {
		record, known := j.Nodes[node.Name]
		if known && record.UID != node.UID && atRisk(record) || node.Current == "" {
			continue
		}
		if !known || record.UID != node.UID || record.Config == "" {
			record = node.record()
		}
		// One that moved while no rollout was following it goes through the gates too.
		if node.Desired != record.Sent && (record.Sent != "" || node.Desired != record.Config && node.Desired == pool.Target()) {
			record.Gate = journal.Pending
		}
		record.Pool, record.Sent, record.Left = pool.Name, node.Desired, false
		j.Nodes[node.Name], failed = record, failed || record.Gate == journal.Failed
	}
	return failed
}

// RenderConfirmed notes that a pool still renders what was approved, from MachineConfigs of that revision.
func RenderConfirmed(j *journal.Journal, pool, revision string) {
	entry := j.Pools[pool]
	approved := *entry.Approved
	approved.Revision, entry.Approved = revision, &approved
	j.Pools[pool] = entry
}

// Reinstate drops the journal's last applies, none of whose writes is in the cluster, and puts their pools back
// as they were before. The run is left to unpause the pools that they had paused, each as its approval, if any, says.
func Reinstate(j *journal.Journal, run *Run, applies int, approvals map[string]*journal.Approval) {
	kept := len(j.Applies) - applies
	run.pools = nil
	for name, before := range journal.PoolsBefore(j.Applies[kept:]) {
		if before.Entry != nil {
			j.Pools[name] = *before.Entry
			continue
		}
		entry := journal.Pool{State: journal.Done, Goal: journal.Unpause, Approved: approvals[name]}
		if before.Pause == PausedByOther {
			entry.Goal = journal.StayPaused
		}
		j.Pools[name] = entry
		run.drive(name)
	}
	clear(run.waited)
	j.Applies, j.Undo, j.Operation, j.Stage = j.Applies[:kept], nil, journal.Applying, journal.StageUnpause
}

// CleanedUp notes that a CleanUp has made all of the waiting writes but those that are left.
func CleanedUp(j *journal.Journal, left []journal.Write) {
	j.SetLater(left)
	j.Stage = journal.StageUnpause
}

// Unpaused takes a pool out of the work.
func Unpaused(j *journal.Journal, pool string) {
	delete(j.Pools, pool)
	for name, record := range j.Nodes {
		if record.Pool == pool {
			record.Sent, record.Gate = "", journal.NotMoved
			j.Nodes[name] = record
		}
	}
}

// Finished leaves in the journal only what is held or belongs to another command.
// It returns the waiting writes that are dropped because nothing is left to make them.
func Finished(j *journal.Journal) (dropped []journal.Write) {
	later, part, undoing := j.Later(), j.Part(), false
	for _, name := range j.PoolNames() {
		entry := j.Pools[name]
		if entry.State != journal.Held && entry.Operation != "" {
			j.Operation = entry.Operation // the command to run again
		}
		// A part stays in the journal while its nodes go back, so that the same command finds it again.
		undoing = undoing || entry.State == journal.Undoing || part != nil && entry.Operation == journal.RollingBack && entry.State != journal.Held
	}
	if part != nil && part.Written && !undoing {
		j.DropUndone(part)
	}
	j.Applies = slices.DeleteFunc(j.Applies, func(apply journal.Apply) bool {
		paused := slices.ContainsFunc(slices.Collect(maps.Keys(apply.Before)), func(name string) bool { _, paused := j.Pools[name]; return paused })
		return !paused && (apply.Verified || j.Undo != nil) && (part == nil || !undoing)
	})
	maps.DeleteFunc(j.Nodes, func(_ string, record journal.Node) bool { _, paused := j.Pools[record.Pool]; return !paused })
	if undoing {
		j.Operation = journal.RollingBack
	} else {
		j.Undo = nil
	}
	j.Stage = journal.AtRest
	if j.Undo == nil && len(j.Applies) == 0 {
		return later
	}
	j.SetLater(later)
	return nil
}
