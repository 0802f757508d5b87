package sandbox

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// errWaiting marks a sync that failed on the cluster's state, not on a request.
// It is retried like any other, but the stand-in counts as idle until the cluster changes.
var errWaiting = errors.New("waiting")

// queue runs one stand-in's syncs, one at a time. Like client-go's, it keeps the
// earliest time asked for a key, so a lag counts from the first event.
type queue struct {
	lag        time.Duration
	retryLimit time.Duration
	nudge      chan struct{}
	changes    *atomic.Int64 // how often the cluster has changed

	mu       sync.Mutex
	due      map[string]pending
	failures map[string]int
	running  *pending
	frozen   bool
	started  int // syncs so far that were not futile
}

type pending struct {
	at      time.Time
	waiting bool
	seen    int64 // of a waiting one: the count of changes when its last try began
}

// futile reports whether a sync is a retry although the cluster has not changed since it failed.
func (q *queue) futile(p pending) bool { return p.waiting && p.seen == q.changes.Load() }

func newQueue(lag, retryLimit time.Duration, changes *atomic.Int64) *queue {
	return &queue{
		lag: lag, retryLimit: retryLimit, changes: changes,
		nudge: make(chan struct{}, 1), due: map[string]pending{}, failures: map[string]int{},
	}
}

// add syncs the key after the stand-in's lag.
func (q *queue) add(key string) { q.addAfter(key, q.lag) }

func (q *queue) addAfter(key string, delay time.Duration) {
	q.schedule(key, pending{at: time.Now().Add(delay)})
}

func (q *queue) schedule(key string, next pending) {
	q.mu.Lock()
	if earlier, ok := q.due[key]; ok {
		next.waiting = next.waiting && earlier.waiting
		if earlier.at.Before(next.at) {
			next.at = earlier.at
		}
	}
	q.due[key] = next
	q.mu.Unlock()
	q.wake()
}

func (q *queue) wake() {
	select {
	case q.nudge <- struct{}{}:
	default:
	}
}

func (q *queue) freeze(frozen bool) {
	q.mu.Lock()
	q.frozen = frozen
	q.mu.Unlock()
	q.wake()
}

// idle reports whether nothing is due or running, and how many syncs there have been.
func (q *queue) idle() (idle bool, syncs int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range q.due {
		if !q.futile(p) && !q.frozen {
			return false, q.started
		}
	}
	return q.running == nil || q.futile(*q.running), q.started
}

// next takes the key that is due, or says how long to sleep.
func (q *queue) next() (key string, sleep time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running = nil
	if q.frozen || len(q.due) == 0 {
		return "", time.Hour
	}
	var first pending
	for candidate, p := range q.due {
		if first.at.IsZero() || p.at.Before(first.at) {
			key, first = candidate, p
		}
	}
	if sleep = time.Until(first.at); sleep > 0 {
		return "", sleep
	}
	delete(q.due, key)
	if q.running = &first; !q.futile(first) {
		q.started++
	}
	return key, 0
}

// run syncs until ctx ends. A failed sync is retried after 5 ms, then twice as long each time.
func (q *queue) run(ctx context.Context, sync func(context.Context, string) error, report func(string, error)) {
	for ctx.Err() == nil {
		key, sleep := q.next()
		if sleep > 0 {
			select {
			case <-ctx.Done():
			case <-q.nudge:
			case <-time.After(sleep):
			}
			continue
		}
		seen := q.changes.Load()
		err := sync(ctx, key)
		if err == nil || ctx.Err() != nil {
			delete(q.failures, key)
			continue
		}
		waiting := errors.Is(err, errWaiting)
		if !waiting && !apierrors.IsConflict(err) {
			report(key, err)
		}
		delay := min(5*time.Millisecond<<min(q.failures[key], 16), q.retryLimit)
		q.failures[key]++
		q.schedule(key, pending{at: time.Now().Add(delay), waiting: waiting, seen: seen})
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
