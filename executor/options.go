package executor

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/plan"
)

// Options set the pace and the gates of a run. The zero value is ready to use.
type Options struct {
	// Parallel rolls all pools out together. Otherwise they go one after
	// another, the control plane last.
	Parallel bool
	// Until, if set, is the time after which no wave starts. The pools that
	// remain stay paused, and the same command carries on from there.
	Until time.Time
	// Soak is how long the nodes of a wave must stay healthy before the next starts.
	Soak time.Duration
	// GateCommand is a line for the system's shell, run after each wave. The next
	// wave starts only if it exits with 0. docs/apply.md lists its environment.
	GateCommand string
	// DropGates lets a run go on with a rollout that was begun with a Soak or a GateCommand that it lacks.
	DropGates bool
	// NoAdmissionPolicy leaves only the pause to hold nodes back, so that the gates are best effort.
	NoAdmissionPolicy bool

	// NodeTimeout limits each wait for nodes, and the gate command. The default is 1 hour.
	NodeTimeout time.Duration
	// OperatorTimeout limits each wait for an operator. The default is 5 minutes.
	OperatorTimeout time.Duration
	// QuietPeriod is how long a result that could not be predicted must stand still to
	// count as final, and a wrong one to count as wrong. The default is 20 seconds.
	QuietPeriod time.Duration
	// LockTimeout limits the wait for another run's lock. The default is no limit.
	LockTimeout time.Duration
	// OutageTimeout is how long the API server may be gone. The default is 30 minutes.
	OutageTimeout time.Duration

	// NodeTime is the planner's time for a node that reboots, used in estimates. The default is what the record of runs has measured.
	NodeTime time.Duration
	// Cluster is the cluster's name in a fleet, for events and the gate command.
	Cluster string
	// Identity names who is running, for others to see. The default is user@host.
	Identity string
	// Note says why the run is made. It goes into the journal and the record of runs, which hold no secrets.
	Note string
	// OnEvent is told of progress. Calls never overlap, and must never block: a pool may be open.
	OnEvent func(Event)

	now func() time.Time // the clock that Until goes by
}

func (o Options) withDefaults() Options {
	o.NodeTimeout = cmp.Or(o.NodeTimeout, time.Hour)
	o.OperatorTimeout = cmp.Or(o.OperatorTimeout, 5*time.Minute)
	o.QuietPeriod = cmp.Or(o.QuietPeriod, 20*time.Second)
	o.OutageTimeout = cmp.Or(o.OutageTimeout, 30*time.Minute)
	o.now = time.Now
	if o.Identity == "" {
		name := "unknown"
		if current, err := user.Current(); err == nil {
			name = current.Username
		}
		host, _ := os.Hostname()
		o.Identity = fmt.Sprintf("%s@%s", name, cmp.Or(host, "unknown"))
	}
	return o
}

func (o Options) forDriver(usePolicy bool) driver.Options {
	return driver.Options{
		Gates: journal.Gates{Command: o.GateCommand != "", Soak: o.Soak}, UsePolicy: usePolicy, Parallel: o.Parallel,
		NodeTimeout: o.NodeTimeout, OperatorTimeout: o.OperatorTimeout, QuietPeriod: o.QuietPeriod,
	}
}

func (o Options) forOperators() driver.Timeout { return o.forDriver(false).ForOperators() }

func (o Options) windowClosed() bool { return !o.Until.IsZero() && o.now().After(o.Until) }

// Confirm shows a plan and says whether to go ahead. It is called only when
// there is something to do and no finding stops it, and once more whenever the
// outcome of an apply changes meanwhile. A nil Confirm approves.
type Confirm func(*plan.Plan) (bool, error)

// Request says what to apply.
type Request struct {
	Desired *plan.Desired
	// Approved, if set, is a saved plan or an approval. A plan for another cluster or with
	// another outcome is refused with a [*StaleError].
	Approved *plan.Plan
	Confirm  Confirm
	// Hold writes and verifies, and leaves the pools paused until a release.
	Hold bool
}

// ReleaseRequest says which holds to lift.
type ReleaseRequest struct {
	// Pools names the pools to roll out. Empty means all that are held.
	Pools []string
	// Allow lists finding codes whose errors are accepted.
	Allow   []string
	Confirm Confirm
}

// RollbackRequest asks to undo what is held or was interrupted.
type RollbackRequest struct {
	// IDs names the changes to undo, as Status lists them, and Pools the pools to undo them in. The rest stays
	// held. With neither, everything is undone.
	IDs, Pools []string
	// Allow lists finding codes whose errors are accepted.
	Allow []string
	// Confirm is shown the objects to restore, and what going back costs the
	// nodes that have already moved.
	Confirm Confirm
}
