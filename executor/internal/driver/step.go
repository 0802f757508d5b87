package driver

import "github.com/poolform/poolform/internal/journal"

// Step is the one thing to do next. It is one of the types below.
type Step interface{ isStep() }

type (
	// Pause pauses pools, with the marks that the journal has for them.
	Pause struct{ Pools []string }
	// Write makes the command's writes. Call [Written] after it.
	Write struct{}
	// Verify waits for the operators and checks their renders. Call [Verified] or [Reinstate] after it.
	Verify struct{}
	// ConfirmRender checks that a pool whose MachineConfigs were touched still renders what was approved. Call [RenderConfirmed] after it.
	ConfirmRender struct{ Pool string }
	// InstallPolicy installs the admission policy for pools, and waits until it is in force.
	InstallPolicy struct{ Pools []string }
	// RemovePolicy deletes the admission policy.
	RemovePolicy struct{}
	// Label sets kube.ReleasedLabel on nodes, or removes it if Value is empty.
	Label struct {
		Nodes []string
		Value string
	}
	// Open unpauses a pool for a wave, provided that it still renders what was approved.
	Open struct{ Pool string }
	// RunGate starts the user's gate command. Call [Run.GateStarted], and later [Run.GateEnded].
	RunGate struct {
		Pool  string
		Nodes []string
	}
	// CleanUp makes the writes that waited for the rollout. Call [CleanedUp] after it.
	CleanUp struct{}
	// Unpause ends poolform's pause on a pool for good. Call [Unpaused] after it.
	Unpause struct{ Pool string }
	// Wait lasts until the cluster changes or a moment has passed. Call [Run.Waited] after it.
	Wait struct{ For []Awaited }
	// Stop ends the run early. Call [Run.WindDown] and go on asking, to leave the cluster safe.
	Stop struct{ Cause error }
	// Finish means that nothing is left to do. Call [Finished] unless the run is winding down.
	Finish struct{}
)

// Record changes the journal. Call [Run.Record] and save the journal, and then stop if Failure is set.
type Record struct {
	Pool  string
	Entry journal.Pool
	// Nodes replace the journal's entries, and Gone are taken out of it.
	Nodes map[string]journal.Node
	Gone  []string
	// Notes are for the user.
	Notes   []Note
	Failure error
	// restart is set when the pool's timers start again.
	restart bool
}

// Note tells of nodes that did something that the plan did not foresee.
type Note struct {
	Kind  NoteKind
	Nodes []string
}

// NoteKind is what a Note tells.
type NoteKind int

// The kinds of notes.
const (
	Ungated     NoteKind = iota // they were sent to a config before the gates let them go
	Joined                      // they are new, and need the update
	LeftPool                    // they are in another pool now, or in none
	LeftCluster                 // they were deleted while they waited or after they had passed
)

func (Pause) isStep()         {}
func (Write) isStep()         {}
func (Verify) isStep()        {}
func (ConfirmRender) isStep() {}
func (InstallPolicy) isStep() {}
func (RemovePolicy) isStep()  {}
func (Label) isStep()         {}
func (Open) isStep()          {}
func (RunGate) isStep()       {}
func (CleanUp) isStep()       {}
func (Unpause) isStep()       {}
func (Wait) isStep()          {}
func (Stop) isStep()          {}
func (Finish) isStep()        {}
func (Record) isStep()        {}
