package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

type budget = policyv1.PodDisruptionBudget

// markCovered gives each pod the budgets that cover it.
func (d *drain) markCovered() {
	for object := range d.Before.Each(kube.DisruptionBudgets.KindInfo) {
		b := kube.DisruptionBudgets.Of(object)
		if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
			for _, pod := range d.pods.in(b.Namespace).matching(selector) {
				pod.budgets = append(pod.budgets, b)
			}
		}
	}
}

// blocked finds the pods that the API server would refuse to evict.
func (d *drain) blocked() []plan.Finding {
	switchesOver := d.switchovers()
	var order []string
	pods := map[string][]*runningPod{}
	var spenders []*runningPod
	// Evicting a virtual machine's pod starts its migration, and the budget goes with it.
	for _, pod := range d.podsWhere(func(pod *runningPod) bool { return !pod.runsMachine }) {
		if !refusesEviction(pod.Pod, pod.budgets) {
			if len(pod.budgets) == 1 && (pod.stranded != placed || pod.owner == nil) && kube.PodReady(pod.Pod) {
				spenders = append(spenders, pod)
			}
			continue
		}
		if len(pod.budgets) == 1 && switchesOver(pod) {
			continue
		}
		key := pod.Namespace + "/" + strings.Join(slices.Sorted(slices.Values(kube.Names(pod.budgets))), " and ")
		if pods[key] == nil {
			order = append(order, key)
		}
		pods[key] = append(pods[key], pod)
	}
	updating := slices.ContainsFunc(d.nodes, func(n *node) bool { return mco.InFlight(n.Node) })
	var findings []plan.Finding
	for _, key := range order {
		findings = append(findings, d.blockedBy(key, pods[key], updating)...)
	}
	return append(findings, d.spent(spenders)...)
}

const drainHangs = "The node stays cordoned, and turns Degraded after an hour. Blocked:"

// spent finds budgets that a node's drain uses up, because the pods that it evicts first do not come back.
func (d *drain) spent(spenders []*runningPod) []plan.Finding {
	type share struct {
		budget *budget
		node   *node
	}
	count := map[share]int32{}
	for _, pod := range spenders {
		count[share{pod.budgets[0], pod.leaves}]++
	}
	var order []*budget
	pods := map[*budget][]*runningPod{}
	for _, pod := range spenders {
		if b := pod.budgets[0]; count[share{b, pod.leaves}] > b.Status.DisruptionsAllowed {
			if pods[b] = append(pods[b], pod); len(pods[b]) == 1 {
				order = append(order, b)
			}
		}
	}
	var findings []plan.Finding
	for _, b := range order {
		// An autoscaler or preemption may make room, and a budget with pods that are not ready may grow.
		certain := b.Status.CurrentHealthy >= b.Status.ExpectedPods && !slices.ContainsFunc(pods[b], func(pod *runningPod) bool { return pod.stranded == crowded })
		findings = append(findings, d.aboutPods(plan.Finding{
			Code: plan.CodeDrainBlocked, Severity: errorIf(certain && d.runsInto(pods[b])),
			Summary: fmt.Sprintf("The drain uses up the disruption budget %s/%s, and then cannot finish", b.Namespace, b.Name),
			Detail: fmt.Sprintf("The budget allows %s. One node has more of its pods than that which cannot start again on another node. %s",
				words.Count(int(b.Status.DisruptionsAllowed), "eviction"), drainHangs),
			Fix: "Let the pods run on other nodes too, or loosen the budget.",
		}, pods[b])...)
	}
	return findings
}

// runsInto reports whether applying the plan starts the drain of one of the pods' nodes.
func (d *drain) runsInto(pods []*runningPod) bool {
	return slices.ContainsFunc(pods, func(pod *runningPod) bool {
		n := pod.leaves
		return n.moved() || n.outcome.Outside != nil && !n.outcome.Deferred
	})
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

// blockedBy is for pods that have the same budgets.
func (d *drain) blockedBy(name string, pods []*runningPod, updating bool) []plan.Finding {
	budgets := pods[0].budgets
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
	finding.Detail += " " + drainHangs
	finding.Severity = errorIf(!recovers && d.runsInto(pods))
	return d.aboutPods(finding, pods)
}
