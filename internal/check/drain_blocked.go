package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// budget is a disruption budget with its selector parsed.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

// blocked finds the pods that the API server would refuse to evict.
func (d *drain) blocked() []plan.Finding {
	byNamespace := map[string][]*budget{}
	for _, object := range kube.DisruptionBudgets.List(d.Before) {
		if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
			byNamespace[object.Namespace] = append(byNamespace[object.Namespace], &budget{object, selector})
		}
	}
	var order []string
	pods, budgets := map[string][]*corev1.Pod{}, map[string][]*budget{}
	// Evicting a virtual machine's pod starts its migration, and the budget goes with it.
	for _, pod := range d.podsWhere(func(pod *corev1.Pod) bool { return pod.Labels["kubevirt.io"] != "virt-launcher" }) {
		covering := lists.Filter(byNamespace[pod.Namespace], func(b *budget) bool { return b.selector.Matches(labels.Set(pod.Labels)) })
		if !refusesEviction(pod, covering) {
			continue
		}
		key := pod.Namespace + "/" + strings.Join(kube.Names(covering), " and ")
		if pods[key] == nil {
			order, budgets[key] = append(order, key), covering
		}
		pods[key] = append(pods[key], pod)
	}
	updating := slices.ContainsFunc(d.nodes, func(n *node) bool { return mco.InFlight(n.Node) })
	var findings []plan.Finding
	for _, key := range order {
		findings = append(findings, d.blockedBy(key, budgets[key], pods[key], updating)...)
	}
	return findings
}

// refusesEviction mirrors the API server's eviction handler.
func refusesEviction(pod *corev1.Pod, covering []*budget) bool {
	if len(covering) == 0 || pod.Status.Phase == corev1.PodPending {
		return false
	}
	if len(covering) > 1 {
		return true
	}
	b := covering[0]
	if !kube.PodReady(pod) {
		always := ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget) == policyv1.AlwaysAllow
		if always || b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy {
			return false
		}
	}
	return b.Status.DisruptionsAllowed <= 0
}

func (d *drain) blockedBy(name string, budgets []*budget, pods []*corev1.Pod, updating bool) []plan.Finding {
	status := budgets[0].Status
	finding := plan.Finding{
		Code:    plan.CodeDrainBlocked,
		Summary: fmt.Sprintf("The disruption budget %s allows no eviction of %s", name, some(kube.Names(pods))),
		Detail:  fmt.Sprintf("It wants %d healthy pods and has %d.", status.DesiredHealthy, status.CurrentHealthy),
		Fix:     "Add a replica or loosen the budget.",
	}
	recovers := false
	switch {
	case len(budgets) > 1:
		finding.Summary = fmt.Sprintf("The disruption budgets %s overlap, so %s cannot be evicted", name, some(kube.Names(pods)))
		finding.Detail, finding.Fix = "The API server refuses to evict a pod that has more than one budget.", "Narrow their selectors, or delete all but one."
	case status.ExpectedPods > status.DesiredHealthy:
		// While nodes update, a budget often allows no eviction for a short time.
		recovers, finding.Fix = updating, "Wait for its other pods to become ready, or repair them."
	}
	finding.Detail += " The node stays cordoned, and turns Degraded after an hour. Blocked:"
	finding.Severity = errorIf(!recovers && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		n := d.byName[pod.Spec.NodeName]
		return n.moved() || n.outcome.Outside != nil && !n.outcome.Deferred
	}))
	return d.aboutPods(finding, pods)
}
