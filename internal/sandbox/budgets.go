package sandbox

import (
	"context"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
)

func init() { register(standIn{name: Budgets, share: 0.1, start: startBudgets}) }

// startBudgets plays Kubernetes' disruption controller. It knows no Deployments,
// so a budget expects as many pods as it has ever selected.
func startBudgets(w *world, q *queue) handlers {
	add := func(budget *policyv1.PodDisruptionBudget) { q.add(budget.Namespace + "/" + budget.Name) }
	for _, budget := range kube.DisruptionBudgets.List(w.loaded) {
		if budget.Status.ObservedGeneration != budget.Generation {
			add(budget)
		}
	}
	return handlers{
		changed: func(before, after *kube.Object) {
			if budget := kube.DisruptionBudgets.Of(after); budget != nil && respecified(before, after) {
				add(budget)
			}
			if pod := kube.Pods.Of(either(before, after)); pod != nil {
				for _, budget := range kube.DisruptionBudgets.List(w.state()) {
					if budget.Namespace == pod.Namespace {
						add(budget)
					}
				}
			}
		},
		sync: w.syncBudget,
	}
}

func (w *world) syncBudget(ctx context.Context, key string) error {
	state := w.state()
	namespace, name, _ := strings.Cut(key, "/")
	budget := kube.DisruptionBudgets.GetIn(state, namespace, name).DeepCopy()
	if budget == nil {
		return nil
	}
	var selected, healthy int32
	for _, pod := range kube.Pods.List(state) {
		if pod.Namespace == namespace && (selectsEverything(budget.Spec.Selector) || mco.Selects(budget.Spec.Selector, pod.Labels)) {
			if selected++; kube.PodReady(pod) && pod.DeletionTimestamp == nil {
				healthy++
			}
		}
	}
	expected := max(selected, budget.Status.ExpectedPods)
	scaled := func(value *intstr.IntOrString) int32 {
		number, _ := intstr.GetScaledValueFromIntOrPercent(value, int(expected), true) // 0 if unset
		return int32(number)
	}
	desired := scaled(budget.Spec.MinAvailable)
	if budget.Spec.MaxUnavailable != nil {
		desired = max(expected-scaled(budget.Spec.MaxUnavailable), 0)
	}
	budget.Status = policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation, ExpectedPods: expected, CurrentHealthy: healthy, DesiredHealthy: desired,
		DisruptionsAllowed: max(healthy-desired, 0),
	}
	return w.as(kubernetesManager).updateStatus(ctx, kube.DisruptionBudgets.New(budget))
}
