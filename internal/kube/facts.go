package kube

import (
	"cmp"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ArbiterPool is the built-in pool of a two-node cluster's third etcd member.
const ArbiterPool = "arbiter"

// BuiltInPool reports whether the installer makes a pool of this name.
func BuiltInPool(name string) bool {
	return name == MasterPool || name == WorkerPool || name == ArbiterPool
}

// ControlPlanePool reports whether a pool's nodes run etcd. The operator needs those pools to be up to date.
func ControlPlanePool(name string) bool { return name == MasterPool || name == ArbiterPool }

// PodReady reports whether a pod has the condition Ready.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// HasAddress reports whether a node has an InternalIP.
func HasAddress(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool {
		return a.Type == corev1.NodeInternalIP && a.Address != ""
	})
}

// RenderDegraded returns the pool's condition of that name if it holds, and else nil.
func RenderDegraded(pool *mcfgv1.MachineConfigPool) *mcfgv1.MachineConfigPoolCondition {
	for i, condition := range pool.Status.Conditions {
		if condition.Type == mcfgv1.MachineConfigPoolRenderDegraded && condition.Status == corev1.ConditionTrue {
			return &pool.Status.Conditions[i]
		}
	}
	return nil
}

// PausedFor lists the inputs in a pool's PausedForAnnotation.
func PausedFor(pool *mcfgv1.MachineConfigPool) []string {
	return strings.FieldsFunc(pool.Annotations[PausedForAnnotation], func(r rune) bool { return r == ',' })
}

// PoolSelector returns the pool selector of a KubeletConfig or a ContainerRuntimeConfig, and nil for any other object.
func PoolSelector(o *Object) *metav1.LabelSelector {
	if config := KubeletConfigs.Of(o); config != nil {
		return config.Spec.MachineConfigPoolSelector
	}
	if config := RuntimeConfigs.Of(o); config != nil {
		return config.Spec.MachineConfigPoolSelector
	}
	return nil
}

// KubeletReady looks at a node's Ready condition alone, so it also holds for a cordoned node.
func KubeletReady(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// EtcdReadiness says, by node, whether its etcd pod is ready. A node that has no such pod in the state is absent.
func EtcdReadiness(state *State) map[string]bool {
	ready := map[string]bool{}
	for o := range state.Each(Pods.KindInfo) {
		pod := Pods.Of(o)
		if pod.Namespace == EtcdNamespace && (pod.Labels["app"] == "etcd" || pod.Name == "etcd-"+pod.Spec.NodeName) {
			others, seen := ready[pod.Spec.NodeName]
			ready[pod.Spec.NodeName] = (others || !seen) && pod.DeletionTimestamp == nil && PodReady(pod)
		}
	}
	return ready
}

// Upgrade is a cluster's move to another release.
type Upgrade struct {
	// To names the version for a message.
	To string
	// Installation is set if the cluster has never finished reaching its first release.
	Installation bool
}

// UpgradeOf returns the upgrade that is under way, or nil if the state shows none.
func UpgradeOf(state *State) *Upgrade {
	version := ClusterVersions.Get(state, "version")
	if version == nil {
		return nil
	}
	history := version.Status.History // the newest entry comes first
	if len(history) > 0 && history[0].State == configv1.PartialUpdate {
		return &Upgrade{To: cmp.Or(history[0].Version, version.Status.Desired.Version, "another release"), Installation: len(history) == 1}
	}
	if slices.ContainsFunc(version.Status.Conditions, func(c configv1.ClusterOperatorStatusCondition) bool {
		return c.Type == configv1.OperatorProgressing && c.Status == configv1.ConditionTrue
	}) {
		return &Upgrade{To: cmp.Or(version.Status.Desired.Version, "another release")}
	}
	return nil
}

// Names returns the names of objects.
func Names[T interface{ GetName() string }](objects []T) []string {
	var names []string
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names
}

// PodFinished reports whether all of a pod's containers have ended for good.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// StaysOnDrain reports whether a drain leaves a pod on its node, as it does with static pods and those of DaemonSets.
func StaysOnDrain(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return static || owner != nil && (owner.Kind == DaemonSets.Name || owner.Kind == Nodes.Name)
}
