package executor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/poolform/poolform/executor/internal/admission"
	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/lock"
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
			Interrupted: summary.Unfinished && (status.Lock == nil || status.Lock.Expired),
		}
		for _, apply := range summary.Applies {
			status.Journal.Applies = append(status.Journal.Applies, JournalEntry(apply))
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
	// Interrupted is set when that operation neither finished nor still runs.
	Interrupted bool
	// Applies are oldest first.
	Applies []JournalEntry
	Pools   []JournalPool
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
