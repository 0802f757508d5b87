package report

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/executor"
)

// blocked is output that takes nothing until flowing is closed.
type blocked struct {
	flowing chan struct{}
	waits   int
	others  []string
}

func (b *blocked) Event(event executor.Event) {
	if <-b.flowing; event.Kind == executor.EventWaiting {
		b.waits++
	} else {
		b.others = append(b.others, event.Message)
	}
}

func (b *blocked) Flush() { b.others = append(b.others, "settled") }

func TestBehindBlockedOutputOnlyWaitsAreDroppedAndTheRestComesInOrder(t *testing.T) {
	output := &blocked{flowing: make(chan struct{})}
	progress := Queued(output)
	var want []string
	for i := range 3 * mostQueuedWaits {
		progress.Event(executor.Event{Kind: executor.EventWaiting})
		if i%1000 == 0 {
			want = append(want, strconv.Itoa(i))
			progress.Event(executor.Event{Kind: executor.EventWave, Message: strconv.Itoa(i)})
		}
	}
	close(output.flowing)
	progress.Flush()
	if difference := cmp.Diff(append(want, "settled"), output.others); difference != "" {
		t.Error(difference)
	}
	// One batch may be on its way out while the next one fills.
	if output.waits == 0 || output.waits > 2*mostQueuedWaits {
		t.Errorf("%d waits came through", output.waits)
	}
}
