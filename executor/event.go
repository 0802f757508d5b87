package executor

import (
	"time"

	"github.com/poolform/poolform/plan"
)

// Event is one piece of progress. Its text is safe to show.
type Event struct {
	Time  time.Time
	Kind  EventKind
	Stage Stage
	// Cluster is Options.Cluster.
	Cluster string
	// Message is a whole log line, for every kind.
	Message string
	// Pool is set when the event is about one pool.
	Pool string
	// Object is set for EventWrite.
	Object plan.Ref
	// Node is set for EventNode.
	Node *NodeProgress
	// Remaining estimates the rest of the rollout. It is set for EventNode and EventWave.
	Remaining time.Duration
}

// EventKind is what an Event tells.
type EventKind string

// The kinds of events.
const (
	EventStage   EventKind = "stage"   // a stage begins
	EventWaiting EventKind = "waiting" // what the run waits for now; it replaces the last such event
	EventWrite   EventKind = "write"   // an object was written or deleted
	EventWave    EventKind = "wave"    // a wave begins
	EventNode    EventKind = "node"    // a node's phase changed; each node that will move gets one before the first wave
	EventNotice  EventKind = "notice"
	EventWarning EventKind = "warning"
)

// Stage is a step of the protocol.
type Stage string

// The stages, in order. StageUndo takes the place of StageWrite in a rollback,
// and follows StageVerify after a surprise.
const (
	StageLock    Stage = "lock"
	StageDryRun  Stage = "dry-run"
	StageJournal Stage = "journal"
	StagePause   Stage = "pause"
	StageWrite   Stage = "write"
	StageVerify  Stage = "verify"
	StageRelease Stage = "release"
	StageCleanUp Stage = "clean-up"
	StageUndo    Stage = "undo"
)

// NodeProgress is one row of a table of nodes.
type NodeProgress struct {
	Name   string
	Pool   string
	Action plan.NodeAction
	Phase  Phase
	// Wave counts from 1 within the pool, up to Waves. It is a forecast while the node waits.
	Wave  int
	Waves int
	// Started is when the operator picked the node, and is zero before that.
	Started time.Time
	// Since is when the phase began.
	Since time.Time
	// Estimate is how long the node's update is expected to take in all.
	Estimate time.Duration
}

// Phase is where a node is in its update.
type Phase string

// The phases of a node.
const (
	PhaseWaiting   Phase = "waiting"
	PhaseDraining  Phase = "draining"
	PhaseUpdating  Phase = "updating"
	PhaseRebooting Phase = "rebooting"
	PhaseChecking  Phase = "checking" // updated, but not yet through the gates
	PhaseDone      Phase = "done"
	PhaseFailed    Phase = "failed"
)
