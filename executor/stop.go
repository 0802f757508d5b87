package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lock"
)

// interruptedError describes a cancelled context to the user.
type interruptedError struct {
	cause   error
	awaited string // what was being waited for, if anything
}

func (e interruptedError) Error() string {
	if e.awaited == "" {
		return "interrupted"
	}
	return "interrupted while waiting for " + e.awaited
}

func (e interruptedError) Unwrap() error { return e.cause }

// userError rewrites an error for the user.
func (r *run) userError(ctx context.Context, err error) error {
	if stopped, ok := errors.AsType[*StoppedError](err); ok {
		return stopped
	}
	if stale, ok := errors.AsType[*StaleError](err); ok {
		return stale
	}
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		interrupted, _ := errors.AsType[interruptedError](err)
		if err = context.Cause(ctx); !errors.Is(err, lock.ErrLost) {
			err = interruptedError{errors.Join(ctx.Err(), err), interrupted.awaited}
		}
	}
	return r.report.masked(err)
}

// stop pauses every pool that is open and removes the admission policy. It turns a run's error into one that says how things stand.
func (r *run) stop(ctx context.Context, job job, cause error) error {
	stage := r.report.currentStage()
	last, done := r.cleanupContext(ctx)
	defer done()
	job.WindDown(r.policy.state)
	failure := r.drive(last, job)
	_ = r.verifier.sweepMarkers(last) // they are harmless, and the next run sweeps too

	if errors.Is(cause, ErrWindowClosed) {
		cause = fmt.Errorf("%w at %s", cause, r.options.Until.Format(time.RFC3339))
	}
	unpaused, _ := errors.AsType[pauseError](failure)
	stopped := r.describe(ctx, stage, r.withDrainDetails(ctx, cause), unpaused.causes)
	stopped.Advice = r.advice(stopped.Cause)
	return stopped
}

// undone is the error of an apply that has taken back all that it did.
func (r *run) undone(ctx context.Context, stage Stage, cause error) error {
	stopped := r.describe(ctx, stage, r.withDrainDetails(ctx, cause), nil)
	stopped.Undone, stopped.Advice = true, "Nothing of this run is left in the cluster. Plan again when the cause is gone."
	if r.journal.Unfinished() {
		stopped.Advice = "An earlier run is still unfinished: run `poolform " + string(r.journal.Operation) + "` to finish it, or `poolform rollback` to undo it."
	}
	return stopped
}

// describe says how the journal's pools stand. Unpaused has the reasons why some could not be paused.
func (r *run) describe(ctx context.Context, stage Stage, cause error, unpaused map[string]error) *StoppedError {
	c := r.observer.observe(r.watch.state())
	stopped := &StoppedError{Stage: stage, Cause: r.userError(ctx, cause), PolicyLeft: c.Policy.Exists()}
	for _, name := range r.journal.PoolNames() {
		pool, failure := c.Pools[name], unpaused[name]
		// If the server gave no answer to a pause, the pause may have taken effect or not. The same goes for the
		// unpause before it.
		switch sure := c.Stale == nil && (kubeclient.Refused(failure) || errors.Is(failure, lock.ErrLost)); {
		case pool == nil || pool.Pause == driver.PausedByOther || pool.Pause == "" && failure == nil:
			continue
		case pool.Pause != "" && !pool.Opened:
			stopped.Paused = append(stopped.Paused, name)
		case pool.Pause == "" && sure:
			stopped.Open = append(stopped.Open, name)
		default:
			stopped.Unknown = append(stopped.Unknown, name)
		}
		for _, node := range pool.Nodes {
			if node.InFlight {
				stopped.Updating = append(stopped.Updating, node.Name)
			}
		}
		stopped.Waiting = append(stopped.Waiting, driver.Names(pool.Due())...)
	}
	r.held = slices.DeleteFunc(slices.Clone(stopped.Paused), func(name string) bool { return !r.journal.Pools[name].Hold })
	return stopped
}

func (r *run) advice(cause error) string {
	operation := r.journal.Operation
	again, rollback := "`poolform "+string(operation)+"` again", "`"+rollbackCommand(r.journal.Part())+"`"
	if operation == journal.RollingBack {
		again = rollback + " again"
	}
	if flags := gateFlags(r.options.forDriver(false).Gates); len(flags) > 0 {
		again += " with " + strings.Join(flags, " and ")
	}
	orUndo := ", or `poolform rollback` to undo."
	if operation == journal.RollingBack {
		orUndo = "."
	}
	switch {
	case errors.Is(cause, lock.ErrLost) || errors.Is(cause, journal.ErrChanged):
		return "Another run has taken over. `poolform status` shows how far it is."
	case errors.Is(cause, kubeclient.ErrLoginExpired):
		return "Run `oc login`, and then " + again + " to finish" + orUndo
	case errors.As(cause, &unconfirmedError{}):
		return "Nothing is left to roll out. Look at the kubelet's log on those nodes; `poolform status` follows the setting."
	case errors.As(cause, &notReturnedError{}):
		return "Do not unpause by hand: the nodes would take that render. Remove what else has changed and run " + rollback +
			", or review and accept it with `poolform release --allow hold-changed`."
	case errors.Is(cause, driver.ErrNodeLost):
		return "Find out why. To go on, run " + again + ", adding --allow node-lost" + orUndo
	case errors.Is(cause, ErrWindowClosed):
		return "Run " + again + " in the next window" + orUndo
	}
	return "Run " + again + " to finish" + orUndo
}
