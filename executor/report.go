package executor

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/plan"
)

// reporter sends events, with sensitive values withheld. Any goroutine may use it.
type reporter struct {
	onEvent func(Event)
	cluster string

	mutex     sync.Mutex // guards what follows, and calls of onEvent
	stage     Stage
	mask      diff.Mask
	warned    []string
	lastRetry time.Time
}

func (r *reporter) emit(event Event) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if event.Kind == EventStage {
		r.stage = event.Stage
	}
	event.Time, event.Stage, event.Cluster, event.Message = time.Now(), r.stage, r.cluster, r.mask.Text(event.Message)
	if event.Kind == EventWarning {
		r.warned = append(r.warned, event.Message)
	}
	if r.onEvent != nil {
		r.onEvent(event)
	}
}

func (r *reporter) enter(stage Stage, format string, args ...any) {
	r.emit(Event{Kind: EventStage, Stage: stage, Message: fmt.Sprintf(format, args...)})
}

func (r *reporter) waiting(pool, what string) {
	r.emit(Event{Kind: EventWaiting, Pool: pool, Message: "Waiting for " + what})
}

func (r *reporter) notice(pool, format string, args ...any) {
	r.emit(Event{Kind: EventNotice, Pool: pool, Message: fmt.Sprintf(format, args...)})
}

func (r *reporter) warn(pool, format string, args ...any) {
	r.emit(Event{Kind: EventWarning, Pool: pool, Message: fmt.Sprintf(format, args...)})
}

// retrying tells of trouble with the API server, but not of every attempt.
func (r *reporter) retrying(cause error) {
	r.mutex.Lock()
	recent := time.Since(r.lastRetry) < time.Minute
	if !recent {
		r.lastRetry = time.Now()
	}
	r.mutex.Unlock()
	switch {
	case recent:
	case kubeclient.RefusedLogin(cause):
		r.notice("", "The API server refused the login, so reading the kubeconfig again: %v", cause)
	default:
		r.notice("", "The API server did not answer, so trying again: %v", cause)
	}
}

func (r *reporter) currentStage() Stage {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.stage
}

func (r *reporter) warnings() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.warned)
}

// hide keeps the sensitive values of the input, which may be nil, of the journal and of the cluster out of every message.
func (r *reporter) hide(desired *plan.Desired, j *journal.Journal, state *kube.State) {
	known := plan.Desired{}
	if desired != nil {
		known = *desired
	}
	known.Sensitive = slices.Concat(known.Sensitive, j.Sensitive)
	mask := diff.NewMask(&known, state)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.mask = mask
}

func (r *reporter) currentMask() diff.Mask {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.mask
}

// maskedError is an error whose text had a sensitive value in it, as an API server's refusal can.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

func (r *reporter) masked(err error) error {
	if text := r.currentMask().Text(err.Error()); text != err.Error() {
		return maskedError{text, err}
	}
	return err
}
