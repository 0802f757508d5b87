package executor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
)

// withDrainDetails adds to a timeout where each node is, and the pods that keep it from draining, each with its disruption budget.
func (r *run) withDrainDetails(ctx context.Context, err error) error {
	timeout, timedOut := errors.AsType[driver.TimeoutError](err)
	if !timedOut {
		return err
	}
	nodes := timeout.Nodes
	ctx, done := r.cleanupContext(ctx)
	defer done()
	var lines []string
	for _, name := range nodes[:min(len(nodes), maxListed)] {
		node := kube.Nodes.Get(r.watch.state(), name)
		if node != nil && mco.InFlight(node) {
			lines = append(lines, fmt.Sprintf("%s is %s", name, phaseOf(node)))
		}
		if node == nil || !kube.KubeletReady(node) || !draining(node) && (!node.Spec.Unschedulable || mco.Done(node)) {
			continue
		}
		pods, err1 := r.client.List(ctx, kubeclient.Selection{Kind: kube.Pods.KindInfo, Fields: "spec.nodeName=" + name})
		budgets, err2 := r.client.List(ctx, kubeclient.Selection{Kind: kube.DisruptionBudgets.KindInfo})
		if failed := errors.Join(err1, err2); failed != nil {
			lines = append(lines, fmt.Sprintf("the pods of %s could not be read: %v", name, failed))
			continue
		}
		for _, o := range pods.Objects {
			if why := whyNotEvicted(kube.Pods.Of(o), budgets.Objects); why != "" {
				lines = append(lines, fmt.Sprintf("%s: pod %s/%s %s", name, o.Meta.GetNamespace(), o.Meta.GetName(), why))
			}
		}
	}
	return fmt.Errorf("%w%s", err, detailLines(lines))
}

// whyNotEvicted says why a pod is still on a node that drains, or nothing if a drain leaves it there.
func whyNotEvicted(pod *corev1.Pod, budgets []*kube.Object) string {
	if kube.StaysOnDrain(pod) || kube.PodFinished(pod) {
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
