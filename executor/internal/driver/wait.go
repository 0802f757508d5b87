package driver

import (
	"errors"
	"fmt"
	"time"
)

// Awaited is one thing that a Wait is for.
type Awaited struct {
	Pool  string
	Event Event
	// What reads as the object of "waiting for". It is empty for a timer that runs beside another.
	What string
}

// Event is a sort of thing to wait for. Each has a timer of its own in each pool.
type Event int

// The events.
const (
	PauseSeen Event = iota
	EarlierUpdate
	SRIOVDone
	APIServer
	OtherPool
	Health
	Room
	Pick
	Update
	Recovery // of a daemon that says Degraded
	Soak
	Command
)

// Timeout is how long a wait may last, and the flag that sets that.
type Timeout struct {
	Duration time.Duration
	Flag     string
}

// ForNodes is the limit of a wait for nodes.
func (o Options) ForNodes() Timeout { return Timeout{o.NodeTimeout, "--node-timeout"} }

// ForOperators is the limit of a wait for an operator.
func (o Options) ForOperators() Timeout { return Timeout{o.OperatorTimeout, "--operator-timeout"} }

// TimeoutError says what a wait was still waiting for.
type TimeoutError struct {
	Timeout Timeout
	Awaited string
	// Nodes are those that had not finished an update, if that was awaited.
	Nodes []string
}

func (e TimeoutError) Error() string {
	return fmt.Sprintf("timed out after %s (%s) waiting for %s", e.Timeout.Duration, e.Timeout.Flag, e.Awaited)
}

// The causes of a Stop that callers tell apart.
var (
	ErrWindowClosed  = errors.New("the maintenance window has closed")
	ErrPauseVanished = errors.New("someone else unpaused it")
	ErrNodeLost      = errors.New("it may not have come back from its update")
)

// await waits for something, and stops the run once that has taken longer than the limit.
func (m machine) await(pool string, event Event, limit Timeout, what string, nodes ...string) Step {
	if m.waited(pool, event) > limit.Duration {
		return Stop{TimeoutError{limit, what, nodes}}
	}
	return Wait{[]Awaited{{pool, event, what}}}
}

func (m machine) waited(pool string, event Event) time.Duration {
	return m.run.waited[timer{pool, event}]
}

// awaitWatches waits until the watches work again. The caller's outage timeout limits that wait.
func (m machine) awaitWatches(pool string) Step {
	return Wait{[]Awaited{{pool, APIServer, fmt.Sprint("the API server: ", m.cluster.Stale)}}}
}
