package executor

import (
	"fmt"
	"slices"
	"time"

	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/plan"
)

func (r *run) emit(event Event) {
	r.telling.Lock()
	defer r.telling.Unlock()
	if event.Kind == EventStage {
		r.stage = event.Stage
	}
	event.Time, event.Stage, event.Message = time.Now(), r.stage, r.mask.Text(event.Message)
	if event.Kind == EventWarning {
		r.result.Warnings = append(r.result.Warnings, event.Message)
	}
	if r.options.OnEvent != nil {
		r.options.OnEvent(event)
	}
}

func (r *run) enter(stage Stage, format string, args ...any) {
	r.emit(Event{Kind: EventStage, Stage: stage, Message: fmt.Sprintf(format, args...)})
}

func (r *run) waiting(pool, what string) {
	r.emit(Event{Kind: EventWaiting, Pool: pool, Message: "Waiting for " + what})
}

func (r *run) notice(pool, format string, args ...any) {
	r.emit(Event{Kind: EventNotice, Pool: pool, Message: fmt.Sprintf(format, args...)})
}

func (r *run) warn(pool, format string, args ...any) {
	r.emit(Event{Kind: EventWarning, Pool: pool, Message: fmt.Sprintf(format, args...)})
}

// retrying tells of trouble with the API server, but not of every attempt.
func (r *run) retrying(cause error) {
	r.telling.Lock()
	recent := time.Since(r.lastRetry) < time.Minute
	if !recent {
		r.lastRetry = time.Now()
	}
	r.telling.Unlock()
	if !recent {
		r.notice("", "The API server did not answer, so trying again: %v", cause)
	}
}

// hide keeps the sensitive values of the input, which may be nil, and of the journal out of every message.
func (r *run) hide(desired *plan.Desired) {
	known := plan.Desired{}
	if desired != nil {
		known = *desired
	}
	if r.journal != nil {
		known.Sensitive = slices.Concat(known.Sensitive, r.journal.Sensitive)
	}
	mask := diff.NewMask(&known, r.base)
	r.telling.Lock()
	defer r.telling.Unlock()
	r.mask = mask
}

// maskedError is an error whose text had a sensitive value in it, as an API server's refusal can.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

func (r *run) masked(err error) error {
	if text := r.mask.Text(err.Error()); text != err.Error() {
		return maskedError{text, err}
	}
	return err
}
