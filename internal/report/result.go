package report

import (
	"errors"
	"fmt"
	"io"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Result prints how a run ended, when it ended without an error.
func Result(w io.Writer, r executor.Result, style Style) error {
	out := &page{Style: style}
	switch r.Outcome {
	case executor.NothingToDo:
		out.line("Nothing to do.")
	case executor.Declined:
		out.line("Not approved. Nothing was written.")
	case executor.Held:
		out.line(out.paint(bold, "Written and verified."))
	}
	if r.Outcome == executor.Done || len(r.Updated) > 0 {
		out.line(out.paint(green, "Done:"), " ", updatedCounts(r), ".")
	}
	if len(r.Ungated) > 0 {
		out.line(out.paint(yellow, "Ungated:"), " ", Clean(words.ListSome(r.Ungated, 20)), " moved before the gates allowed it.")
	}
	if len(r.Held) > 0 {
		out.line(out.paint(yellow, "Held:"), " ", Clean(words.ListSome(r.Held, 20)), ". `poolform release` rolls out what is held, and `poolform rollback` undoes it.")
	}
	return out.writeTo(w)
}

func updatedCounts(r executor.Result) string {
	moved := map[plan.NodeAction]int{}
	for _, node := range r.Updated {
		moved[node.Action]++
	}
	return fmt.Sprintf("%d rebooted, %d drained only, %d updated live", moved[plan.Reboot], moved[plan.Drain], moved[plan.Live])
}

// The outcomes of a run that ends with an error.
const (
	stopped executor.Outcome = "stopped" // after its first write
	failed  executor.Outcome = "failed"  // before it
)

func outcomeOf(r executor.Result, err error) executor.Outcome {
	if _, partWay := errors.AsType[*executor.StoppedError](err); partWay {
		return stopped
	} else if err != nil {
		return failed
	}
	return r.Outcome
}
