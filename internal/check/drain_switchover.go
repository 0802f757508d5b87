package check

import (
	"slices"
	"sync"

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
func (d *drain) switchovers() func(*runningPod) bool {
	// Strimzi's Drain Cleaner answers a refused eviction by having the operator restart the pod.
	cleanerRuns := sync.OnceValue(func() bool {
		for object := range d.Before.Each(kube.Pods.KindInfo) {
			if pod := kube.Pods.Of(object); pod.Labels["app"] == "strimzi-drain-cleaner" && kube.PodReady(pod) {
				return true
			}
		}
		return false
	})
	return func(pod *runningPod) bool {
		return pod.Labels["strimzi.io/kind"] == "Kafka" && cleanerRuns() || d.hasSuccessor(pod)
	}
}

// hasSuccessor reports whether a pod is a database's primary, and a replica on another node is ready to take over.
func (d *drain) hasSuccessor(pod *runningPod) bool {
	for _, operator := range primaries {
		cluster := pod.Labels[operator.clusterLabel]
		if cluster == "" || pod.Labels[operator.roleLabel] != operator.primary {
			continue
		}
		if slices.ContainsFunc(d.pods.in(pod.Namespace).withLabel(operator.clusterLabel, cluster), func(other *runningPod) bool {
			return other.Labels[operator.roleLabel] == operator.replica && other.Spec.NodeName != pod.Spec.NodeName && kube.PodReady(other.Pod)
		}) {
			return true
		}
	}
	return false
}
