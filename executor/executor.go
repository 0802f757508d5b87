package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/executor/internal/gate"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/runlog"
)

const (
	namespace = kube.SystemNamespace
	// leaseDuration is what a dead run's lock costs the next.
	leaseDuration = 15 * time.Second
)

// Executor writes to one cluster. Its methods may be called at the same time: the lock takes them in turn.
type Executor struct {
	live          *cluster.Live
	options       Options
	leaseDuration time.Duration
	// cleanupTimeout bounds each thing that a run still tries when it has to stop.
	cleanupTimeout time.Duration
	// exposed is held while a pool is open with no admission policy to hold its nodes back.
	exposed sync.Mutex
}

// New makes an Executor. It sends nothing yet.
func New(live *cluster.Live, options Options) (*Executor, error) {
	if min(options.Soak, options.NodeTimeout, options.OperatorTimeout, options.QuietPeriod, options.LockTimeout, options.OutageTimeout) < 0 {
		return nil, errors.New("a soak time or timeout cannot be negative")
	}
	if options.GateCommand != "" { // better now than after the first wave
		if err := gate.Check(options.GateCommand); err != nil {
			return nil, err
		}
	}
	if length := utf8.RuneCountInString(options.Note); length > runlog.MaxNote {
		return nil, fmt.Errorf("the note has %d characters, and the limit is %d", length, runlog.MaxNote)
	}
	options = options.withDefaults()
	return &Executor{live: live, options: options, leaseDuration: leaseDuration, cleanupTimeout: min(options.OutageTimeout, 30*time.Second)}, nil
}

// WhenSafe calls act at a moment when the process may be suspended or ended
// without letting a node past its gates, and opens no such gap until act returns.
// That is at once, unless a pool is open and only its next pause holds its nodes back.
func (e *Executor) WhenSafe(act func()) {
	e.exposed.Lock()
	defer e.exposed.Unlock()
	act()
}

// do runs an operation, and then frees what it has taken.
func (e *Executor) do(ctx context.Context, operation func(context.Context, *run) (Outcome, error)) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := newRun(e, cancel)
	outcome, err := operation(ctx, r)
	if err != nil {
		outcome, err = "", r.userError(ctx, err)
	}
	r.addToLog(ctx, outcome, err)
	r.close(ctx)
	return Result{Outcome: outcome, Plan: r.shown, Updated: r.progress.updated, Held: r.held, Ungated: r.ungated, Warnings: r.report.warnings()}, err
}
