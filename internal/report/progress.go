package report

import (
	"fmt"
	"io"
	"time"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/words"
)

// Progress follows a run of the executor.
type Progress interface {
	// Event takes the next event.
	Event(executor.Event)
	// Flush leaves the screen so that other text can follow. Events may resume.
	Flush()
}

// Log returns a Progress that prints one line for each event.
func Log(w io.Writer) Progress { return logProgress{w} }

type logProgress struct{ w io.Writer }

func (l logProgress) Event(event executor.Event) {
	// A line for each node that has yet to start would bury those that have.
	if event.Kind != executor.EventNode || event.Node.Phase != executor.PhaseWaiting {
		fmt.Fprintln(l.w, logLine(event))
	}
}

func (logProgress) Flush() {}

func logLine(event executor.Event) string {
	text := event.Time.Format(time.TimeOnly) + " "
	if event.Cluster != "" {
		text += Clean(event.Cluster) + ": "
	}
	if event.Kind == executor.EventWarning {
		text += "warning: "
	}
	text += CleanLines(event.Message)
	if event.Kind == executor.EventWave && event.Remaining > 0 {
		text += " (about " + words.Estimate(event.Remaining) + " left)"
	}
	return text
}
