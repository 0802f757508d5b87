package executor

import (
	"errors"
	"slices"
	"strings"

	"github.com/poolform/poolform/executor/internal/admission"
	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Result says what a run did. It is filled in as far as the run got, also beside an error.
type Result struct {
	Outcome Outcome
	// Plan is the last plan that the run made. It is nil if it made none.
	Plan *plan.Plan
	// Updated lists the nodes that went through an update, in order.
	Updated []NodeProgress
	// Held lists the pools that stay paused until a release.
	Held []string
	// Ungated lists the nodes that were found to have moved before the gates let them go.
	Ungated []string
	// Warnings repeats the messages of EventWarning.
	Warnings []string
}

// Outcome is how a run ended. It is empty beside an error.
type Outcome string

// The ways in which a run ends without an error.
const (
	Done        Outcome = "done"
	Held        Outcome = "held"          // written and verified; nodes wait for a release
	NothingToDo Outcome = "nothing-to-do" // nothing was written, and Confirm was not asked
	Declined    Outcome = "declined"      // Confirm said no, and nothing was written
)

// ErrFindings is returned when a finding of severity error stops the plan in
// Result.Plan. Nothing was written.
var ErrFindings = errors.New("the plan has errors, so nothing was written")

// ErrWindowClosed is the cause of a [*StoppedError] when Options.Until has passed.
var ErrWindowClosed = driver.ErrWindowClosed

// StaleError refuses a saved plan. Nothing was written.
type StaleError struct {
	// Differences has a line for each thing that is not as approved.
	Differences []string
}

func (e *StaleError) Error() string {
	return "the saved plan no longer holds, so nothing was written:" + indented(e.Differences) +
		"\nPlan again, and review the new plan."
}

// StoppedError is returned by a run that stopped part way.
type StoppedError struct {
	Stage Stage
	Cause error
	// Undone is set when this run's writes were undone and no node was moved.
	Undone bool
	// Paused lists the pools that poolform leaves paused.
	Paused []string
	// Open lists the pools that could not be paused again, and Unknown those of which it cannot be told.
	Open    []string
	Unknown []string
	// PolicyLeft is set if the admission policy may still be in the cluster. It then holds back the nodes of those pools.
	PolicyLeft bool
	// Updating lists the nodes that are in the middle of an update, which no
	// pause stops, and Waiting those that have not begun theirs.
	Updating []string
	Waiting  []string
	// Advice says what to do next.
	Advice string
}

// Error says why the run stopped, what state the cluster is in and what to do, on several lines.
func (e *StoppedError) Error() string {
	lines := []string{"stopped during " + string(e.Stage) + ": " + e.Cause.Error()}
	if e.Undone {
		lines = append(lines, "The writes were undone. No node drained or rebooted.")
	}
	open := "Pools NOT paused, which go on rolling out"
	if e.PolicyLeft {
		open = "Pools not paused"
	}
	for _, group := range []struct {
		title string
		names []string
	}{
		{"Pools left paused", e.Paused},
		{open, e.Open},
		{"Pools whose pause is unknown", e.Unknown},
		{"Nodes still updating", e.Updating},
		{"Nodes not started", e.Waiting},
	} {
		if len(group.names) > 0 {
			lines = append(lines, group.title+": "+words.List(group.names)+".")
		}
	}
	if e.PolicyLeft {
		lines = append(lines, "The admission policy "+kube.GatePolicy+" is left in place. It holds back the nodes that are not started, and would stall an upgrade. "+
			"The next run removes it, and so does `"+admission.RemoveCommand+"`.")
	}
	if slices.ContainsFunc(e.Paused, kube.ControlPlanePool) && len(e.Waiting) > 0 {
		lines = append(lines, "The ClusterOperator machine-config is Degraded while the control plane's pool is paused with an update pending.")
	}
	return strings.Join(append(lines, e.Advice), "\n")
}

func (e *StoppedError) Unwrap() error { return e.Cause }
