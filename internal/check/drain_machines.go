package check

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// unmigratable finds virtual machines that must migrate and cannot. KubeVirt refuses to evict their pods for ever.
func (d *drain) unmigratable() []plan.Finding {
	pods := d.podsWhere(func(pod *runningPod) bool {
		if !pod.runsMachine || pod.owner == nil {
			return false
		}
		vm := kube.VirtualMachines.GetIn(d.Before, pod.Namespace, pod.owner.Name)
		// OpenShift Virtualization's default is LiveMigrate wherever nodes are drained at all.
		return vm != nil && cmp.Or(vm.Spec.EvictionStrategy, "LiveMigrate") == "LiveMigrate" && (pod.stranded == pinned ||
			slices.Contains(vm.Status.Conditions, kube.VirtualMachineCondition{Type: "LiveMigratable", Status: corev1.ConditionFalse}))
	})
	return d.aboutPods(plan.Finding{
		Code: plan.CodeDrainBlocked, Severity: errorIf(d.runsInto(pods)),
		Summary: "The drain would wait for ever for " + words.Count(len(pods), "virtual machine") + " that cannot migrate",
		Detail:  "Their eviction strategy is LiveMigrate, and they are not LiveMigratable or may run on no other node. " + drainHangs,
		Fix:     "Stop them first, or set their evictionStrategy to LiveMigrateIfPossible, which lets the drain shut them down.",
	}, pods)
}
