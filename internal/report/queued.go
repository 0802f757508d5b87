package report

import (
	"sync"

	"github.com/poolform/poolform/executor"
)

// mostQueuedWaits bounds what piles up behind blocked output. Events of other kinds are bounded by the number of nodes and objects.
const mostQueuedWaits = 10_000

// Queued returns a Progress whose Event never blocks. It passes the events on to inner, in order, from another goroutine.
func Queued(inner Progress) Progress {
	q := &queued{inner: inner}
	q.idle.L = &q.mutex
	return q
}

type queued struct {
	inner Progress

	mutex   sync.Mutex
	idle    sync.Cond
	events  []executor.Event
	passing bool // a goroutine is passing events on
}

func (q *queued) Event(event executor.Event) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if event.Kind != executor.EventWaiting || len(q.events) < mostQueuedWaits {
		q.events = append(q.events, event)
	}
	if !q.passing {
		q.passing = true
		go q.pass()
	}
}

func (q *queued) pass() {
	for {
		q.mutex.Lock()
		events := q.events
		if q.events, q.passing = nil, len(events) > 0; !q.passing {
			q.idle.Broadcast()
		}
		q.mutex.Unlock()
		if len(events) == 0 {
			return
		}
		for _, event := range events {
			q.inner.Event(event)
		}
	}
}

// Flush waits until every event has been passed on.
func (q *queued) Flush() {
	q.mutex.Lock()
	for q.passing {
		q.idle.Wait()
	}
	q.mutex.Unlock()
	q.inner.Flush()
}
