package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolform/poolform/internal/client"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/internal/mco"
)

// interruptedError is a context's end, in a person's words.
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

// stop shuts every gate that is open, and turns a run's error into one that says how things stand.
func (r *run) stop(ctx context.Context, cause error) error {
	if ctx.Err() != nil && (errors.Is(cause, ctx.Err()) || errors.Is(cause, context.Cause(ctx))) {
		var interrupted interruptedError
		errors.As(cause, &interrupted)
		if cause = context.Cause(ctx); !errors.Is(cause, lock.ErrLost) {
			cause = interruptedError{errors.Join(ctx.Err(), cause), interrupted.awaited}
		}
	}
	if !r.begun {
		var stale *StaleError
		if errors.As(cause, &stale) {
			return stale
		}
		return r.masked(cause)
	}
	last, done := r.lastActs(ctx)
	defer done()
	stopped := &StoppedError{Stage: r.stage, Cause: r.masked(cause), Undone: r.undone}
	// Open pools first: every second counts there.
	for _, name := range slices.Concat(sortedKeys(r.open), sortedKeys(r.guarded)) {
		wasOpen := r.open[name] || pauseOf(kube.Pools.Get(r.mirror.State(), name)) == ""
		if err := r.shut(last, name); err != nil && wasOpen {
			stopped.Open = append(stopped.Open, name)
		}
	}
	_ = r.sweepMarkers(last) // they are harmless, and the next run sweeps too

	state := r.state()
	stopped.Paused = slices.DeleteFunc(markedPools(state), func(name string) bool { return slices.Contains(stopped.Open, name) })
	members := nodesByPool(state)
	for _, name := range slices.Concat(stopped.Paused, stopped.Open) {
		for _, node := range members[name] {
			if mco.InFlight(node) {
				stopped.Updating = append(stopped.Updating, node.Name)
			}
		}
		stopped.Waiting = append(stopped.Waiting, namesOf(due(kube.Pools.Get(state, name), members[name]))...)
	}
	stopped.Advice = r.advice(cause)
	r.result.Held = heldPools(state)
	return stopped
}

// shut pauses a pool that should be paused. One that may have an unpause on its way is written in any case.
func (r *run) shut(ctx context.Context, name string) error {
	pool := kube.Pools.Get(r.mirror.State(), name)
	if r.open[name] && pauseOf(pool) != PausedByOther {
		paused, err := r.patchPool(ctx, name, r.pausing(map[string]any{}, name))
		if err != nil {
			return err
		}
		r.guard(paused)
		return r.seen(ctx, paused)
	}
	if pool == nil || pool.Spec.Paused {
		return nil
	}
	return r.pause(ctx, []string{name}, nil)
}

func (r *run) advice(cause error) string {
	again := "`poolform " + string(r.journal.Operation) + "`"
	switch {
	case errors.Is(cause, lock.ErrLost) || errors.Is(cause, journal.ErrChanged):
		return "Another run has taken over. `poolform status` shows how far it is."
	case errors.As(cause, &unconfirmedError{}):
		return "Nothing is left to roll out. Look at the kubelet's log on those nodes; `poolform status` follows the setting."
	case r.undone && r.journal.Unfinished:
		return "An earlier run is still unfinished: run `poolform apply` to finish it, or `poolform rollback` to undo it."
	case r.undone:
		return "Nothing of this run is left in the cluster. Plan again when the cause is gone."
	case errors.As(cause, &notReturnedError{}):
		return "Do not unpause by hand: the nodes would take that render. Remove what else has changed and run `poolform rollback`, " +
			"or review and accept it with `poolform release --allow " + codeHoldChanged + "`."
	case r.journal.Operation == journal.RollingBack:
		return "Run " + again + " again to finish undoing."
	case errors.Is(cause, ErrWindowClosed):
		return "Run " + again + " again in the next window, or `poolform rollback` to undo."
	}
	return "Run " + again + " again to finish, or `poolform rollback` to undo."
}

// diagnosed adds to a timeout where each node is, and the pods that keep it from draining, each with its disruption budget.
func (r *run) diagnosed(ctx context.Context, err error, nodes []string) error {
	if !errors.As(err, &timeoutError{}) {
		return err
	}
	ctx, done := r.lastActs(ctx)
	defer done()
	var lines []string
	for _, name := range nodes[:min(len(nodes), mostListed)] {
		node := kube.Nodes.Get(r.mirror.State(), name)
		if node != nil && mco.InFlight(node) {
			lines = append(lines, fmt.Sprintf("%s is %s", name, phaseOf(node)))
		}
		if node == nil || !reportsReady(node) || !draining(node) && (!node.Spec.Unschedulable || mco.Done(node)) {
			continue
		}
		pods, err1 := r.client.List(ctx, client.Selection{Kind: kube.Pods.KindInfo, Fields: "spec.nodeName=" + name})
		budgets, err2 := r.client.List(ctx, client.Selection{Kind: kube.DisruptionBudgets.KindInfo})
		if failed := errors.Join(err1, err2); failed != nil {
			lines = append(lines, fmt.Sprintf("the pods of %s could not be read: %v", name, failed))
			continue
		}
		for _, o := range pods.Objects {
			if why := lingering(kube.Pods.Of(o), budgets.Objects); why != "" {
				lines = append(lines, fmt.Sprintf("%s: pod %s/%s %s", name, o.Meta.GetNamespace(), o.Meta.GetName(), why))
			}
		}
	}
	return fmt.Errorf("%w%s", err, below(lines))
}

// lingering says why a pod is still on a node that drains, or nothing if a drain leaves it there.
func lingering(pod *corev1.Pod, budgets []*kube.Object) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static || owner != nil && owner.Kind == "DaemonSet" ||
		pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return ""
	}
	if pod.DeletionTimestamp != nil {
		return "was evicted and has not ended"
	}
	var covering, refusing []string
	for _, o := range budgets {
		if budget := kube.DisruptionBudgets.Of(o); covers(budget, pod) {
			if covering = append(covering, budget.Name); budget.Status.DisruptionsAllowed == 0 {
				refusing = append(refusing, budget.Name)
			}
		}
	}
	switch {
	case len(covering) > 1:
		return "cannot be evicted, because several disruption budgets cover it: " + strings.Join(covering, ", ")
	case len(refusing) > 0:
		return fmt.Sprintf("cannot be evicted, because disruption budget %s/%s allows no disruption", pod.Namespace, refusing[0])
	}
	return "has not been evicted"
}

func covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}
