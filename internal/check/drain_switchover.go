package check

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
)

// primaries describes the database operators that guard a primary with a budget, and that promote a replica when the
// primary's node is cordoned. The pod then leaves the budget.
var primaries = []struct{ clusterLabel, roleLabel, primary, replica string }{
	{"cnpg.io/cluster", "cnpg.io/instanceRole", "primary", "replica"}, // CloudNativePG
	{"cnpg.io/cluster", "role", "primary", "replica"},                 // its older releases
	{"cluster-name", "spilo-role", "master", "replica"},               // Zalando's Postgres operator
}

// switchovers returns a test of whether an operator takes a pod off its node, whatever the pod's budget says.
func (d *drain) switchovers() func(*corev1.Pod) bool {
	// Strimzi's Drain Cleaner answers a refused eviction by having the operator restart the pod.
	cleanerRuns := slices.ContainsFunc(d.pods, func(pod *corev1.Pod) bool {
		return pod.Labels["app"] == "strimzi-drain-cleaner" && kube.PodReady(pod)
	})
	return func(pod *corev1.Pod) bool {
		return cleanerRuns && pod.Labels["strimzi.io/kind"] == "Kafka" || d.hasSuccessor(pod)
	}
}

// hasSuccessor reports whether a pod is a database's primary, and a replica on another node is ready to take over.
func (d *drain) hasSuccessor(pod *corev1.Pod) bool {
	for _, operator := range primaries {
		cluster := pod.Labels[operator.clusterLabel]
		if cluster == "" || pod.Labels[operator.roleLabel] != operator.primary {
			continue
		}
		if slices.ContainsFunc(d.index.in(pod.Namespace).withLabel(operator.clusterLabel, cluster), func(other *corev1.Pod) bool {
			return other.Labels[operator.roleLabel] == operator.replica && other.Spec.NodeName != pod.Spec.NodeName && isRunning(other) && kube.PodReady(other)
		}) {
			return true
		}
	}
	return false
}
