package journal

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/plan"
)

// Contents are what the work writes. They may be secret.
type Contents struct {
	// Applies are oldest first.
	Applies []Apply `json:"applies,omitempty"`
	// Undo is set while applies are being undone.
	Undo *Undo `json:"undo,omitempty"`
	// Behind has, by operator, the kube.Progress.Key of what it was already behind with before the work began.
	Behind map[string]string `json:"behind,omitempty"`
	// Sensitive and Allow are copied from the configuration, because release and rollback do not read it.
	Sensitive []string `json:"sensitive,omitempty"`
	Allow     []string `json:"allow,omitempty"`
}

// BehindWithAnything is a value of Contents.Behind for an operator that was behind with something unknown.
const BehindWithAnything = "*"

// Undo holds the writes that restore objects.
type Undo struct {
	Writes []Write `json:"writes,omitempty"`
	// Later waits until no node needs what it removes.
	Later []Write `json:"later,omitempty"`
	// Part is set if only some of the journal's writes are undone.
	Part *Part `json:"part,omitempty"`
}

// Apply is one run's writes.
type Apply struct {
	Configuration string    `json:"configuration,omitempty"`
	By            string    `json:"by"`
	Started       time.Time `json:"started"`
	Note          string    `json:"note,omitempty"`
	// Cost is what it costs by itself, by pool, as it was planned. Format 1 has none.
	Cost map[string]Cost `json:"cost,omitzero"`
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

// ID names the apply for `status` and `rollback`.
func (a Apply) ID() string { return ID(a.By, a.Started) }

// ID returns the short name of a run. It is worked out and not stored, so that journals of every format have it.
func ID(by string, started time.Time) string {
	return digest([]byte(by + " " + started.UTC().Format(time.RFC3339Nano)))[:8]
}

// Cost counts the nodes that go through each action.
type Cost map[plan.NodeAction]int

// Write is one object before and after, without what servers and controllers keep in it.
type Write struct {
	Ref      planfile.Ref    `json:"ref"`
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

// DeletesPool reports whether the write removes a MachineConfigPool.
func (w Write) DeletesPool() bool { return w.After == nil && kube.Pools.Is(w.Object()) }

func (w Write) String() string { return string(w.Action()) + " " + w.Object().String() }

// PoolBefore is how a pool was before an apply.
type PoolBefore struct {
	Rendered string `json:"rendered,omitempty"`
	// Pause is empty, "apply", "hold" or "other".
	Pause string `json:"pause,omitempty"`
	// PausedByInput is set when the apply's input pauses the pool, so that undoing it may unpause.
	PausedByInput bool `json:"paused_by_input,omitempty"`
	// Released is set if the pool was unpaused before a later apply paused it again. See [Journal.Waits].
	Released bool `json:"released,omitempty"`
	// Entry is what the journal said of the pool, if anything.
	Entry *Pool `json:"entry,omitempty"`
}

// PoolsBefore says how each pool was before the first of the applies that paused it.
func PoolsBefore(applies []Apply) map[string]PoolBefore {
	pools := map[string]PoolBefore{}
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

// Summary is what may be said of a journal without showing any contents.
type Summary struct {
	Operation  Operation      `json:"operation"`
	Unfinished bool           `json:"unfinished,omitempty"`
	Applies    []ApplySummary `json:"applies,omitempty"`
	// Part has the arguments of a rollback that is undoing only a part.
	Part []string `json:"part,omitempty"`
}

// ApplySummary is the Summary of one Apply.
type ApplySummary struct {
	Configuration string          `json:"configuration,omitempty"`
	By            string          `json:"by"`
	Started       time.Time       `json:"started"`
	Changes       []string        `json:"changes,omitempty"`
	Pools         []string        `json:"pools,omitempty"`
	Note          string          `json:"note,omitempty"`
	Cost          map[string]Cost `json:"cost,omitzero"`
	// Released lists those of Pools that no longer wait with it.
	Released   []string `json:"released,omitempty"`
	Unverified bool     `json:"unverified,omitempty"`
}

// ID is that of the Apply.
func (a ApplySummary) ID() string { return ID(a.By, a.Started) }

func (j *Journal) summary() Summary {
	// The head must fit in one ConfigMap, however many nodes get a label.
	const mostChanges = 200
	summary := Summary{Operation: j.Operation, Unfinished: j.Unfinished()}
	if part := j.Part(); part != nil {
		summary.Part = part.Arguments()
	}
	for _, apply := range j.Applies {
		entry := ApplySummary{
			Configuration: apply.Configuration, By: apply.By, Started: apply.Started, Pools: slices.Sorted(maps.Keys(apply.Before)),
			Note: apply.Note, Cost: apply.Cost, Unverified: !apply.Verified,
		}
		for _, pool := range entry.Pools {
			if !j.Waits(apply, pool) {
				entry.Released = append(entry.Released, pool)
			}
		}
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
