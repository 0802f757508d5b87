package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/poolform/poolform/executor/internal/admission"
	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/plan"
)

// Status reads the lock, the journal's head and the admission policy, and takes the pauses from
// state. It writes nothing, and needs no right to read Secrets.
func (e *Executor) Status(ctx context.Context, state *kube.State) (Status, error) {
	status := Status{Pauses: Pauses(state)}
	holder, err := lock.Read(ctx, e.live.Client(), namespace)
	if err != nil {
		return status, explained(fmt.Errorf("reading the lock: %w", err))
	}
	if holder != nil {
		status.Lock = &Lock{holder.Identity, holder.Since, holder.Renewed, time.Since(holder.Renewed) > holder.Duration}
	}
	store, err := journal.Open(ctx, e.live.Client(), namespace)
	if err != nil {
		return status, explained(err)
	}
	if summary := store.Summary(); summary != nil {
		status.Journal = &Journal{
			Operation:   string(summary.Operation),
			Arguments:   summary.Part,
			Interrupted: summary.Unfinished && (status.Lock == nil || status.Lock.Expired),
		}
		for _, apply := range summary.Applies {
			status.Journal.Applies = append(status.Journal.Applies, entryOf(apply, summary.Unfinished, store.Progress(), state))
		}
		status.Journal.Pools = poolsOf(store.Progress())
	}
	keeper := policyKeeper{policy: admission.New(e.live.Client(), "")}
	installed, err := keeper.find(ctx, store.Progress().Policy)
	if installed != nil {
		status.Policy = &AdmissionPolicy{kube.GatePolicy, installed.Pools, installed.By, installed.Since, installed.Partial, admission.RemoveCommand}
	}
	return status, err
}

// entryOf describes an apply. It is held if it was verified, and every pool that still waits with it waits for a release.
func entryOf(apply journal.ApplySummary, unfinished bool, progress journal.Progress, state *kube.State) JournalEntry {
	entry := JournalEntry{
		ID: apply.ID(), Configuration: apply.Configuration, By: apply.By, Started: apply.Started, Note: apply.Note,
		Changes: apply.Changes, Pools: apply.Pools, Held: !apply.Unverified,
	}
	for _, name := range apply.Pools {
		pool, paused := progress.Pools[name]
		if !unfinished { // the head of format 1 has no pools, and someone may have lifted a hold
			pool.Hold = pauseOf(kube.Pools.Get(state, name)) == PausedByHold
			paused = pool.Hold
		}
		if !paused || slices.Contains(apply.Released, name) {
			continue
		}
		entry.Waiting, entry.Held = append(entry.Waiting, name), entry.Held && pool.Hold
		if apply.Cost != nil {
			entry.Cost = append(entry.Cost, PoolCost{name, apply.Cost[name]})
		}
	}
	entry.Held = entry.Held && (len(entry.Waiting) > 0 || !unfinished)
	return entry
}

func poolsOf(progress journal.Progress) []JournalPool {
	unchecked := map[string][]string{}
	for _, name := range lists.Keys(progress.Nodes) {
		if node := progress.Nodes[name]; node.Gate.Unchecked() && !node.Left {
			unchecked[node.Pool] = append(unchecked[node.Pool], name)
		}
	}
	var pools []JournalPool
	for _, name := range progress.PoolNames() {
		entry := progress.Pools[name]
		gates := driver.MissingGates(entry, cmp.Or(entry.Operation, journal.Releasing), journal.Gates{})
		pools = append(pools, JournalPool{name, string(entry.State), unchecked[name], gateFlags(gates)})
	}
	return pools
}

// Pauses says who paused each paused pool. It works on a snapshot too.
func Pauses(state *kube.State) []Pause {
	var pauses []Pause
	for _, pool := range kube.Pools.List(state) {
		pause := Pause{Pool: pool.Name, Kind: pauseOf(pool)}
		switch pause.Kind {
		case "":
			continue
		case PausedByOther:
			pause.By, pause.Since = pauseWriter(pool)
		default:
			pause.By = pool.Annotations[pausedByAnnotation]
			pause.Since, _ = time.Parse(time.RFC3339Nano, pool.Annotations[pausedAtAnnotation]) // zero if it cannot be read
		}
		pauses = append(pauses, pause)
	}
	return pauses
}

// Status is what poolform has under way in a cluster.
type Status struct {
	// Lock is nil when no run holds the lock.
	Lock *Lock
	// Journal is nil when nothing is held, running or interrupted.
	Journal *Journal
	Pauses  []Pause
	// Policy is nil when poolform has no admission policy in the cluster.
	Policy *AdmissionPolicy
}

// AdmissionPolicy describes the policy with which a rollout holds nodes back.
type AdmissionPolicy struct {
	Name string
	// Pools, By and Since are zero for a user who may not read the policy.
	Pools []string
	By    string
	Since time.Time
	// Partial is set if someone has deleted the policy or its binding, so that it holds nothing back.
	Partial bool
	// RemoveCommand takes it away.
	RemoveCommand string
}

// JournalPool is a pool that the work has paused.
type JournalPool struct {
	Name string
	// State is pausing, written, verified, held, rolling, stopped, undoing or done.
	State string
	// Unchecked lists the nodes that have moved and have not passed the gates.
	Unchecked []string
	// Gates lists the flags that a command needs to go on with the pool.
	Gates []string
}

// Stopped reports whether a gate has failed in the pool.
func (p JournalPool) Stopped() bool { return p.State == string(journal.Stopped) }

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
	// Arguments are those of a rollback that undoes only a part.
	Arguments []string
	// Interrupted is set when that operation neither finished nor still runs.
	Interrupted bool
	// Applies are oldest first.
	Applies []JournalEntry
	Pools   []JournalPool
}

// JournalEntry is one apply that is held or unfinished.
type JournalEntry struct {
	// ID names it for a rollback.
	ID            string
	Configuration string // empty for plain manifests
	By            string
	Started       time.Time
	Changes       []string // such as "update MachineConfig/99-worker-chrony"
	Note          string
	// Held is set if only a release rolls it out. Otherwise it is unfinished.
	Held bool
	// Pools are those that it paused, and Waiting those of them that have stayed paused since.
	Pools, Waiting []string
	// Cost has an entry for each waiting pool. It is nil for an apply by poolform 0.1.0.
	Cost []PoolCost
}

// PoolCost counts what one change costs a pool's nodes by itself. A release costs each node only its worst action, once.
type PoolCost struct {
	Pool  string
	Nodes map[plan.NodeAction]int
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
