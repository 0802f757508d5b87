package executor

import (
	"time"
)

// Status is what poolform has under way in a cluster.
type Status struct {
	// Lock is nil when no run holds the lock.
	Lock *Lock
	// Journal is nil when nothing is held, running or interrupted.
	Journal *Journal
	Pauses  []Pause
}

// Lock says who holds the cluster's lock.
type Lock struct {
	Holder  string
	Since   time.Time
	Renewed time.Time
	// Expired is set when the holder has stopped renewing it, by this machine's clock.
	Expired bool
}

// Journal describes the work that a rollback would undo.
type Journal struct {
	// Operation is the last one that began: apply, release or rollback.
	Operation string
	// Interrupted is set when that operation neither finished nor still runs.
	Interrupted bool
	// Applies are oldest first.
	Applies []JournalEntry
}

// JournalEntry is one apply that is held or unfinished.
type JournalEntry struct {
	Configuration string // empty for plain manifests
	By            string
	Started       time.Time
	Changes       []string // such as "update MachineConfig/99-worker-chrony"
	Pools         []string
}

// Pause says who paused a pool.
type Pause struct {
	Pool string
	Kind PauseKind
	// By is poolform's Options.Identity, or another's field manager. By and Since are zero if unknown.
	By    string
	Since time.Time
}

// PauseKind is why a pool is paused.
type PauseKind string

// The reasons for a pause.
const (
	PausedByHold  PauseKind = "hold"  // until release or rollback
	PausedByApply PauseKind = "apply" // a run is under way, or was interrupted
	PausedByOther PauseKind = "other" // not poolform's to lift
)
