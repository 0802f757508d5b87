package executor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/client"
	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lock"
)

const (
	// namespace holds the lock and the journal, so that apply needs no right to an operator's Secrets.
	namespace = "poolform-system"
	// leaseDuration is what a dead run's lock costs the next.
	leaseDuration = 15 * time.Second
)

// Executor writes to one cluster. Its methods may be called at the same time: the lock takes them in turn.
type Executor struct {
	live          *cluster.Live
	client        *client.Client
	options       Options
	leaseDuration time.Duration
	// lastActsTime bounds each thing that a run still tries when it has to stop.
	lastActsTime time.Duration
}

// New makes an Executor. It sends nothing yet.
func New(live *cluster.Live, options Options) (*Executor, error) {
	if min(options.Soak, options.NodeTimeout, options.OperatorTimeout, options.Quiet, options.LockTimeout, options.Patience) < 0 {
		return nil, errors.New("a soak time or timeout cannot be negative")
	}
	if len(options.GateCommand) > 0 { // better now than after the first wave
		if _, err := exec.LookPath(options.GateCommand[0]); err != nil {
			return nil, fmt.Errorf("the gate command cannot be run: %w", err)
		}
	}
	c := live.Client()
	options = options.withDefaults()
	return &Executor{live: live, client: c, options: options, leaseDuration: leaseDuration, lastActsTime: min(options.Patience, 30*time.Second)}, nil
}

// run is one call of Apply, Release or Rollback.
type run struct {
	*Executor
	patient *client.Client // outlasts an outage
	cancel  context.CancelCauseFunc

	lock    *lock.Lock
	store   *journal.Store
	journal *journal.Journal
	mirror  *client.Mirror
	// base is the last full read. It supplies what the mirror does not watch.
	base *kube.State
	// earlier is the cluster before the last writes, or nil if those were another run's.
	earlier *kube.State
	// resumed is set when an earlier run left its work unfinished.
	resumed bool
	// begun is set while an error leaves work unfinished.
	begun bool
	// undone is set once the run has taken back all that it did.
	undone bool
	// later holds the writes that wait until no node needs what they remove.
	later []journal.Write
	// targets says what each pool was verified to roll out.
	targets map[string]*target
	table   table

	mutex sync.Mutex // guards what follows: pools may roll out in parallel
	// guarded holds the pools that must stay paused, each with a generation at which it was.
	guarded map[string]int64
	// open holds the pools that may be unpaused for a wave.
	open map[string]bool

	telling   sync.Mutex // guards what follows, and calls of OnEvent
	stage     Stage
	mask      diff.Mask
	result    Result
	lastRetry time.Time
}

// do runs an operation, and leaves the cluster safe however that ends.
func (e *Executor) do(ctx context.Context, operation func(context.Context, *run) (Outcome, error)) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &run{Executor: e, cancel: cancel, targets: map[string]*target{}, guarded: map[string]int64{}, open: map[string]bool{}}
	r.patient = e.client.WithPatience(e.options.Patience).OnRetry(r.retrying)

	ended, err := operation(ctx, r)
	if err != nil {
		ended, err = "", r.stop(ctx, err)
	}
	if r.mirror != nil {
		r.mirror.Stop()
	}
	if r.lock != nil {
		last, done := r.lastActs(ctx)
		defer done()
		if err := r.lock.Release(last); err != nil {
			r.warn("", "the lock could not be freed, and runs out by itself in %s: %v", r.leaseDuration, err)
		}
	}
	r.result.Outcome, r.result.Updated = ended, r.table.updated
	return r.result, err
}

// lastActs gives a short time for what must happen even after ctx has ended.
func (r *run) lastActs(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), r.lastActsTime)
}

// idle reports whether no run is at work or has left any, so that a plan may be made before locking.
func (r *run) idle(ctx context.Context) (bool, error) {
	holder, err := lock.Read(ctx, r.client, namespace)
	if err != nil {
		return false, explained(fmt.Errorf("reading the lock: %w", err))
	}
	store, err := journal.Open(ctx, r.client, namespace)
	if err != nil {
		return false, explained(err)
	}
	return holder == nil && store.Summary() == nil && len(markedPools(r.base)) == 0, nil
}

// take locks the cluster, starts watching it and loads the journal.
func (r *run) take(ctx context.Context) (err error) {
	r.enter(StageLock, "Locking the cluster")
	if r.lock, err = r.acquire(ctx); err != nil {
		return explained(err)
	}
	if r.store, err = journal.Open(ctx, r.patient, namespace); err != nil {
		return explained(err)
	}
	if r.journal, err = r.store.Load(ctx); err == nil {
		err = r.store.Sweep(ctx)
	}
	if err != nil {
		return explained(err)
	}
	// Once they have started the watches outlive ctx, to tell what state an interrupted run leaves.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	listed := context.AfterFunc(ctx, stop)
	defer listed()
	if r.mirror, err = r.patient.Mirror(watching, selections(r.base)...); err != nil {
		return explained(fmt.Errorf("watching the cluster: %w", err))
	}
	r.hide(nil)
	return nil
}

func (r *run) acquire(ctx context.Context) (held *lock.Lock, err error) {
	if limit := r.options.LockTimeout; limit > 0 {
		var done context.CancelFunc
		ctx, done = context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s (--lock-timeout)", limit))
		defer done()
		defer func() {
			if ctx.Err() != nil && errors.Is(err, context.DeadlineExceeded) { // it ran out in a request, which knows no cause
				err = fmt.Errorf("taking the lock: %w", context.Cause(ctx))
			}
		}()
	}
	options := lock.Options{
		Namespace: namespace, Identity: r.options.Identity, Duration: r.leaseDuration,
		OnWait: func(holder lock.Holder) {
			r.waiting("", fmt.Sprintf("the lock, which %s has held since %s", holder.Identity, holder.Since.Format(time.RFC3339)))
		},
		OnLost: func() { r.cancel(lock.ErrLost) },
	}
	held, err = lock.Acquire(ctx, r.patient, options)
	if !apierrors.IsNotFound(err) {
		return held, err
	}
	_, err = r.patient.Do(ctx, client.Request{
		Method: http.MethodPost, Path: "/api/v1/namespaces",
		Body: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, namespace),
	})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("creating namespace %s for the lock: %w", namespace, err)
	}
	return lock.Acquire(ctx, r.patient, options)
}

// explained adds the fix to an error that comes of a missing permission.
func explained(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w\nThe roles in deploy/rbac.yaml hold what poolform needs", err)
	}
	return err
}

func (r *run) save(ctx context.Context) error {
	if err := r.lock.Check(ctx); err != nil {
		return err
	}
	if len(r.journal.Applies)+len(r.journal.Pools) == 0 && !r.journal.Unfinished {
		return r.store.Drop(ctx)
	}
	return r.store.Save(ctx, r.journal)
}
