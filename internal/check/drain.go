package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// drain holds the nodes that the plan drains, and the pods on them.
type drain struct {
	*view
	pods     runningPods
	draining []*node
	// evicted holds, for each of draining, the pods that its drain removes.
	evicted [][]*runningPod
}

// drainForecast says whether the drains will end, and what they will cost. The
// operator drains with force, deletes emptyDir data, and honours disruption budgets.
func drainForecast(v *view) []plan.Finding {
	d := &drain{view: v}
	d.draining = lists.Filter(v.nodes, func(n *node) bool { return n.outcome.Drain })
	if len(d.draining) == 0 {
		return nil
	}
	d.pods = newRunningPods(v.Before.Each(kube.Pods.KindInfo))
	for _, n := range d.draining {
		evicted := lists.Filter(d.pods.byNode[n.Name], func(pod *runningPod) bool { return !pod.stays && n.evicts(pod) })
		for _, pod := range evicted {
			pod.leaves = n
		}
		d.evicted = append(d.evicted, evicted)
	}
	d.markStranded()
	d.markCovered()
	return slices.Concat(d.unchecked(), d.blocked(), d.unmigratable(), d.unmanaged(), d.localData(), d.unschedulablePods())
}

// evicts reports whether the node's drain concerns a pod. Unless it reboots, SR-IOV's drain evicts only the pods that
// ask for one of its resources. Upstream: createDrainHelper.
func (n *node) evicts(pod *runningPod) bool {
	if outside := n.outcome.Outside; outside == nil || outside.UpdateDrains || outside.Action == plan.Reboot {
		return true
	}
	return slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(container.Resources.Requests)), func(name corev1.ResourceName) bool {
			return strings.HasPrefix(string(name), "openshift.io/")
		})
	})
}

// isPlatform reports whether a pod is OpenShift's own, which is built to be drained.
func isPlatform(pod *runningPod) bool {
	return strings.HasPrefix(pod.Namespace, "openshift-") || strings.HasPrefix(pod.Namespace, "kube-")
}

func (d *drain) podsWhere(keep func(*runningPod) bool) []*runningPod {
	var pods []*runningPod
	for _, evicted := range d.evicted {
		pods = append(pods, lists.Filter(evicted, keep)...)
	}
	return pods
}

// aboutPods lists the pods after the finding's detail, and fills in their nodes. They must be in the order of podsWhere.
func (d *drain) aboutPods(finding plan.Finding, pods []*runningPod) []plan.Finding {
	if len(pods) == 0 {
		return nil
	}
	var nodes []*node
	var names []string
	for _, pod := range pods {
		if finding.Code == plan.CodeDrainBlocked {
			pod.blocking = true
		}
		nodes = append(nodes, pod.leaves)
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	nodes = slices.Compact(nodes)
	finding.Nodes, finding.Source = slices.Sorted(slices.Values(kube.Names(nodes))), cause(nodes)
	finding.Detail += " " + atMost(12, names) + "."
	return []plan.Finding{finding}
}

func (d *drain) unchecked() []plan.Finding {
	var unread []string
	kinds := []*kube.KindInfo{kube.Pods.KindInfo, kube.DisruptionBudgets.KindInfo}
	if len(d.podsWhere(func(pod *runningPod) bool { return pod.runsMachine })) > 0 {
		kinds = append(kinds, kube.VirtualMachines.KindInfo)
	}
	for _, kind := range kinds {
		if d.Before.Access(kind) != kube.Listed {
			unread = append(unread, kind.Resource)
		}
	}
	if len(unread) == 0 {
		return nil
	}
	return []plan.Finding{{
		Code: plan.CodeDrainUnchecked, Severity: plan.Info,
		Summary: fmt.Sprintf("It is not known whether %s can be drained", words.Count(len(d.draining), "node")),
		Detail:  fmt.Sprintf("The cluster's %s were not all read, so a pod that blocks a drain would go unseen.", some(unread)),
		Fix:     "Plan against the cluster as a user who may list them in all namespaces, or add them to the snapshot.",
	}}
}

func (d *drain) unmanaged() []plan.Finding {
	// OpenShift's operators make their guard pods again, though they do not own them.
	pods := d.podsWhere(func(pod *runningPod) bool {
		if isPlatform(pod) {
			return len(pod.OwnerReferences) == 0 && pod.Labels["app"] != "guard"
		}
		return pod.owner == nil
	})
	return d.aboutPods(plan.Finding{
		Code: plan.CodePodUnmanaged, Severity: plan.Warning,
		Summary: fmt.Sprintf("The drain deletes %s that no controller will bring back", words.Count(len(pods), "pod")),
		Detail:  "The operator drains with force:",
		Fix:     "Let them finish first, or run them under a Deployment, StatefulSet or Job.",
	}, pods)
}

func (d *drain) localData() []plan.Finding {
	pods := d.podsWhere(func(pod *runningPod) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumDefault
		})
	})
	return d.bySeverity(pods, func(count string) plan.Finding {
		return plan.Finding{
			Code: plan.CodePodLocalData, Summary: "The drain deletes the emptyDir data of " + count,
			Detail: "They start again with empty volumes:",
			Fix:    "Move what must last to a persistent volume. Scratch space needs nothing.",
		}
	})
}

// bySeverity raises a warning for the users' pods, and only an info finding for OpenShift's own.
func (d *drain) bySeverity(pods []*runningPod, describe func(count string) plan.Finding) []plan.Finding {
	users, platform := lists.Filter(pods, func(pod *runningPod) bool { return !isPlatform(pod) }), lists.Filter(pods, isPlatform)
	warning, info := describe(words.Count(len(users), "pod")), describe(words.Count(len(platform), "OpenShift pod"))
	warning.Severity, info.Severity = plan.Warning, plan.Info
	return slices.Concat(d.aboutPods(warning, users), d.aboutPods(info, platform))
}
