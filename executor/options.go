package executor

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"time"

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
	// GateCommand is a program and its arguments, run after each wave. The next
	// wave starts only if it exits with 0. It finds the pool, the nodes, the wave
	// and the rendered config in POOLFORM_POOL, POOLFORM_NODES, POOLFORM_WAVE and
	// POOLFORM_RENDERED_CONFIG.
	GateCommand []string

	// NodeTimeout limits each wait for nodes, and the gate command. The default is 1 hour.
	NodeTimeout time.Duration
	// OperatorTimeout limits each wait for an operator. The default is 5 minutes.
	OperatorTimeout time.Duration
	// Quiet is how long a result that could not be predicted must stand still to
	// count as final, and a wrong one to count as wrong. The default is 20 seconds.
	Quiet time.Duration
	// LockTimeout limits the wait for another run's lock. The default is no limit.
	LockTimeout time.Duration
	// Patience is how long the API server may be gone. The default is 30 minutes.
	Patience time.Duration

	// NodeTime is the planner's time for a node that reboots, used in estimates.
	NodeTime time.Duration
	// Identity names who is running, for others to see. The default is user@host.
	Identity string
	// OnEvent is told of progress. Calls never overlap, and must return quickly.
	OnEvent func(Event)
}

func (o Options) withDefaults() Options {
	o.NodeTimeout = cmp.Or(o.NodeTimeout, time.Hour)
	o.OperatorTimeout = cmp.Or(o.OperatorTimeout, 5*time.Minute)
	o.Quiet = cmp.Or(o.Quiet, 20*time.Second)
	o.Patience = cmp.Or(o.Patience, 30*time.Minute)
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

// Confirm shows a plan and says whether to go ahead. It is called only when
// there is something to do and no finding stops it, and once more whenever the
// outcome changes before the lock is taken. A nil Confirm approves.
type Confirm func(*plan.Plan) (bool, error)

// Request says what to apply.
type Request struct {
	Desired *plan.Desired
	// Approved, if set, is a saved plan. A plan for another cluster or with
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
	// Allow lists finding codes whose errors are accepted.
	Allow []string
	// Confirm is shown the objects to restore, and what going back costs the
	// nodes that have already moved.
	Confirm Confirm
}
