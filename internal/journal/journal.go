// Package journal keeps, in the cluster, what it takes to finish or undo an apply.
//
// Start at [Open]. A [Journal] is compressed and cut into Secrets, since it
// holds what MachineConfigs hold. One ConfigMap, the head, names those Secrets
// and holds a [Summary] that anyone may read. Saving writes new Secrets and then
// switches the head, so a stop at any moment leaves the old journal or the new.
package journal

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/poolform/poolform/internal/outcome"
	"github.com/poolform/poolform/plan"
)

// Version is that of the stored format. A release reads every earlier version and refuses later ones.
const Version = 1

// Operation is a command that keeps a journal.
type Operation string

// The operations.
const (
	Applying    Operation = "apply"
	Releasing   Operation = "release"
	RollingBack Operation = "rollback"
)

// Journal is the work that is held or unfinished.
type Journal struct {
	// Operation is the last one that began. Unfinished is set until it ends well.
	Operation  Operation `json:"operation"`
	Unfinished bool      `json:"unfinished,omitempty"`
	// Applies are oldest first.
	Applies []Apply `json:"applies,omitempty"`
	// Pools are those that the work keeps paused, by name.
	Pools map[string]Pool `json:"pools,omitempty"`
	// Nodes says how each node was before the work began, by name.
	Nodes map[string]Node `json:"nodes,omitempty"`
	// Unsettled says what each operator was already behind with before the work began.
	Unsettled map[string]string `json:"unsettled,omitempty"`
	// Sensitive and Allow carry the configuration's over to release and rollback, which do not read it.
	Sensitive []string `json:"sensitive,omitempty"`
	Allow     []string `json:"allow,omitempty"`
}

// Apply is one run's writes.
type Apply struct {
	Configuration string    `json:"configuration,omitempty"`
	By            string    `json:"by"`
	Started       time.Time `json:"started"`
	// Saved is the fingerprint of the saved plan that it applies, if any.
	Saved string `json:"saved,omitempty"`
	// Writes may or may not have happened until Verified is set.
	Writes   []Write `json:"writes,omitempty"`
	Verified bool    `json:"verified,omitempty"`
	// Later waits until no node needs what it removes. It includes what earlier
	// applies left for later, so only the last apply's counts.
	Later []Write `json:"later,omitempty"`
	// Before says how the pools that it could affect were, by name.
	Before map[string]PoolBefore `json:"before,omitempty"`
}

// Write is one object before and after, without what servers and controllers keep in it.
type Write struct {
	Ref      outcome.Ref     `json:"ref"`
	Before   json.RawMessage `json:"before,omitempty"` // nil to create
	After    json.RawMessage `json:"after,omitempty"`  // nil to delete
	Shared   bool            `json:"shared,omitempty"`
	Recreate bool            `json:"recreate,omitempty"`
	// Configuration is set in Apply.Later, to the one that asked for the write.
	Configuration string `json:"configuration,omitempty"`
}

// Object names what is written.
func (w Write) Object() plan.Ref { return plan.Ref(w.Ref) }

// Action says what the write does.
func (w Write) Action() plan.ChangeAction {
	switch {
	case w.Before == nil:
		return plan.Create
	case w.After == nil:
		return plan.Delete
	}
	return plan.Update
}

func (w Write) String() string { return string(w.Action()) + " " + w.Object().String() }

// PoolBefore is how a pool was before an apply.
type PoolBefore struct {
	Rendered string `json:"rendered,omitempty"`
	// Pause is empty, "apply", "hold" or "other".
	Pause string `json:"pause,omitempty"`
	// PausedByInput is set when the apply's input pauses the pool, so that undoing it may unpause.
	PausedByInput bool `json:"paused_by_input,omitempty"`
}

// Pool is a pool that the work keeps paused.
type Pool struct {
	Held bool `json:"held,omitempty"`
	// StayPaused is set when the input asks for a paused pool: in the end only poolform's mark goes.
	StayPaused bool `json:"stay_paused,omitempty"`
	// Approved is set once a hold is verified.
	Approved *Approval `json:"approved,omitempty"`
}

// Approval is what a held pool was verified to roll out.
type Approval struct {
	Rendered string            `json:"rendered"`
	Sources  map[string]string `json:"sources"` // digests, by name
	Nodes    []outcome.Node    `json:"nodes,omitempty"`
}

// Node is what a node had. The gates ask of it no more than that.
type Node struct {
	Config  string `json:"config,omitempty"`
	Address bool   `json:"address,omitempty"`
	Etcd    bool   `json:"etcd,omitempty"`
	Pods    int64  `json:"pods,omitempty"`
}

// Later returns the writes that wait for the rollout.
func (j *Journal) Later() []Write {
	if len(j.Applies) == 0 {
		return nil
	}
	return j.Applies[len(j.Applies)-1].Later
}

// Unverified returns the last applies, whose writes may be incomplete.
func (j *Journal) Unverified() []Apply {
	first := len(j.Applies)
	for first > 0 && !j.Applies[first-1].Verified {
		first--
	}
	return j.Applies[first:]
}

// Summary is what may be said of a journal without showing any contents.
type Summary struct {
	Operation  Operation      `json:"operation"`
	Unfinished bool           `json:"unfinished,omitempty"`
	Applies    []ApplySummary `json:"applies,omitempty"`
}

// ApplySummary is the Summary of one Apply.
type ApplySummary struct {
	Configuration string    `json:"configuration,omitempty"`
	By            string    `json:"by"`
	Started       time.Time `json:"started"`
	Changes       []string  `json:"changes,omitempty"`
	Pools         []string  `json:"pools,omitempty"`
}

func (j *Journal) summary() Summary {
	// The head must fit in one ConfigMap, however many nodes get a label.
	const mostChanges = 200
	summary := Summary{Operation: j.Operation, Unfinished: j.Unfinished}
	for _, apply := range j.Applies {
		entry := ApplySummary{Configuration: apply.Configuration, By: apply.By, Started: apply.Started, Pools: slices.Sorted(maps.Keys(apply.Before))}
		for _, write := range apply.Writes[:min(len(apply.Writes), mostChanges)] {
			entry.Changes = append(entry.Changes, write.String())
		}
		if len(apply.Writes) > mostChanges {
			entry.Changes = append(entry.Changes, "and more")
		}
		summary.Applies = append(summary.Applies, entry)
	}
	return summary
}
