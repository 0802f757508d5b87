package executor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/executor/internal/admission"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// session is what every part of a run works with.
type session struct {
	options Options
	client  *kubeclient.Client // outlasts an outage
	report  *reporter
	watch   *watcher
	// lock is nil until it is taken, and journal is empty until then.
	lock    *lock.Lock
	journal *journal.Journal
}

// checkLock must come before each write. Only a pause is ever written before the lock is taken.
func (s *session) checkLock(ctx context.Context) error {
	if s.lock == nil {
		return nil
	}
	return s.lock.Check(ctx)
}

// run is one call of Apply, Release or Rollback. The state that decides its steps is in the journal.
type run struct {
	*session
	executor *Executor
	cancel   context.CancelCauseFunc
	store    *journal.Store // nil until the lock is taken

	observer *observer
	pauser   *pauser
	writer   *writer
	verifier *verifier
	policy   *policyKeeper
	progress *progress
	log      *runRecorder

	// These go into the Result.
	shown         *plan.Plan
	held, ungated []string
}

func newRun(e *Executor, cancel context.CancelCauseFunc) *run {
	s := &session{options: e.options, report: &reporter{onEvent: e.options.OnEvent, cluster: e.options.Cluster}, journal: journal.New()}
	s.client = e.live.Client().WithRetryTimeout(e.options.OutageTimeout).OnRetry(s.report.retrying)
	s.watch = newWatcher(e.options, s.report)
	r := &run{session: s, executor: e, cancel: cancel}
	r.pauser = &pauser{session: s, opened: sets.New[string](), exposed: &e.exposed}
	r.writer = &writer{session: s, pauser: r.pauser}
	r.verifier = &verifier{session: s, markers: map[string]confirmedRender{}}
	r.policy = &policyKeeper{session: s, policy: admission.New(s.client, e.options.Identity)}
	r.log = newRunRecorder(e.options)
	r.progress = &progress{report: s.report, parallel: e.options.Parallel, log: r.log}
	r.observer = &observer{session: s, pauser: r.pauser, policy: r.policy}
	return r
}

// read takes a fresh look at all that a plan needs. Desired, which may be nil, says what is sensitive.
func (r *run) read(ctx context.Context, desired *plan.Desired, also ...plan.Ref) error {
	state, err := r.executor.live.Read(ctx, also...)
	if err == nil {
		r.watch.base = state
		r.report.hide(desired, r.journal, r.watch.base)
	}
	return err
}

// plannerOptions have the pods read if they matter.
func (r *run) plannerOptions(ctx context.Context) planner.Options {
	return planner.Options{
		NodeTime:  r.options.NodeTime,
		Workloads: func(state *kube.State) (*kube.State, error) { return r.executor.live.ReadWorkloads(ctx, state) },
	}
}

// cleanupContext returns a context with a short timeout, for the cleanup that must happen even after ctx has ended.
func (r *run) cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), r.executor.cleanupTimeout)
}

// take locks the cluster, loads the journal and starts watching.
func (r *run) take(ctx context.Context) (err error) {
	r.report.enter(StageLock, "Locking the cluster")
	if r.lock, err = r.acquire(ctx); err != nil {
		return explained(err)
	}
	if r.store, err = journal.Open(ctx, r.client, namespace); err != nil {
		return explained(err)
	}
	loaded, err := r.store.Load(ctx)
	if err == nil {
		r.journal, err = loaded, r.store.Sweep(ctx)
	}
	if err != nil {
		return explained(err)
	}
	return explained(r.watch.start(ctx, r.client))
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
		Namespace: namespace, Identity: r.options.Identity, Duration: r.executor.leaseDuration,
		OnWait: func(holder lock.Holder) {
			r.report.waiting("", fmt.Sprintf("the lock, which %s has held since %s", holder.Identity, holder.Since.Format(time.RFC3339)))
		},
		OnLost: func() { r.cancel(lock.ErrLost) },
	}
	held, err = lock.Acquire(ctx, r.client, options)
	if !apierrors.IsNotFound(err) {
		return held, err
	}
	_, err = r.client.Do(ctx, kubeclient.Request{
		Method: http.MethodPost, Path: "/api/v1/namespaces",
		Body: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, namespace),
	})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("creating namespace %s for the lock: %w", namespace, err)
	}
	return lock.Acquire(ctx, r.client, options)
}

// explained adds the fix to an error that comes of a missing permission.
func explained(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w\nThe roles in deploy/rbac.yaml hold what poolform needs", err)
	}
	return err
}

func (r *run) save(ctx context.Context) error {
	if err := r.checkLock(ctx); err != nil {
		return err
	}
	return r.store.Save(ctx, r.journal)
}

// close ends the watches and frees the lock.
func (r *run) close(ctx context.Context) {
	r.pauser.giveUp()
	r.watch.stop()
	if r.lock == nil {
		return
	}
	ctx, done := r.cleanupContext(ctx)
	defer done()
	if err := r.lock.Release(ctx); err != nil {
		r.report.warn("", "the lock could not be freed, and runs out by itself in %s: %v", r.executor.leaseDuration, err)
	}
}
