package mco

import (
	"cmp"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolform/poolform/internal/kube"
)

// The states of a node's daemon.
const (
	StateDone           = "Done"
	StateWorking        = "Working"
	StateDegraded       = "Degraded"
	StateUnreconcilable = "Unreconcilable"
)

// CurrentConfig names the rendered config that a node runs.
func CurrentConfig(node *corev1.Node) string { return node.Annotations[kube.CurrentConfigAnnotation] }

// DesiredConfig names the rendered config that a node was last told to run.
func DesiredConfig(node *corev1.Node) string { return node.Annotations[kube.DesiredConfigAnnotation] }

// Layered reports whether a node runs, or is to run, an image built on the cluster.
func Layered(node *corev1.Node) bool {
	return node.Annotations[kube.CurrentImageAnnotation] != "" || node.Annotations[kube.DesiredImageAnnotation] != ""
}

// Ready reports whether a node is healthy and not cordoned. Upstream: CheckNodeReady.
func Ready(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		switch condition.Type {
		case corev1.NodeReady:
			if condition.Status != corev1.ConditionTrue {
				return false
			}
		case corev1.NodeDiskPressure, corev1.NodeNetworkUnavailable:
			if condition.Status != corev1.ConditionFalse {
				return false
			}
		}
	}
	return !node.Spec.Unschedulable
}

// Done reports whether a node runs the config that it was told to. Upstream: IsNodeDone.
func Done(node *corev1.Node) bool {
	return CurrentConfig(node) != "" && arrived(node) && node.Annotations[kube.StateAnnotation] == StateDone
}

// arrived reports whether a node has both the config and the image that it was sent to.
func arrived(node *corev1.Node) bool {
	return CurrentConfig(node) == DesiredConfig(node) && node.Annotations[kube.CurrentImageAnnotation] == node.Annotations[kube.DesiredImageAnnotation]
}

// Degraded reports whether a node's daemon has given up, in an update or outside one.
func Degraded(node *corev1.Node) bool {
	state := node.Annotations[kube.StateAnnotation]
	return state == StateDegraded || state == StateUnreconcilable
}

// Failing reports whether a node's daemon has given up on an update. Upstream: IsNodeMCDFailing.
func Failing(node *corev1.Node) bool {
	return !arrived(node) && Degraded(node)
}

// InFlight reports whether a node is updating, which no pause stops. One that has failed is not.
func InFlight(node *corev1.Node) bool {
	return DesiredConfig(node) != "" && !Degraded(node) &&
		(!arrived(node) || node.Annotations[kube.StateAnnotation] == StateWorking)
}

// Unavailable reports whether a node counts against maxUnavailable. Upstream: IsUnavailableForUpdate.
func Unavailable(node *corev1.Node) bool { return !Ready(node) || !Done(node) && !Failing(node) }

// MaxUnavailable returns how many of a pool's nodes may update at once. It is 0
// for a value that the controller cannot use: the pool then never moves. Upstream: maxUnavailable.
func MaxUnavailable(pool *mcfgv1.MachineConfigPool, nodes int) int {
	if pool.Spec.MaxUnavailable == nil {
		return 1
	}
	limit, err := intstr.GetScaledValueFromIntOrPercent(pool.Spec.MaxUnavailable, nodes, false)
	if err != nil || limit < 0 {
		return 0
	}
	return max(limit, 1)
}

// OperatorNode names the node that runs the operator's own pod, if the state
// says. Upstream: getOperatorNodeName.
func OperatorNode(state *kube.State) string {
	var hosts []string
	for object := range state.Each(kube.Pods.KindInfo) {
		if pod := kube.Pods.Of(object); pod.Namespace == kube.MCONamespace && pod.Labels["k8s-app"] == "machine-config-operator" {
			hosts = append(hosts, pod.Spec.NodeName)
		}
	}
	if len(hosts) != 1 {
		return ""
	}
	return hosts[0]
}

// Pick returns the nodes that the node controller would take now, given all of the pool's nodes. In the master
// pool, the node that runs the operator updates last.
func Pick(images Images, pool *mcfgv1.MachineConfigPool, nodes []*corev1.Node, operatorNode string) []*corev1.Node {
	if pool.Spec.Paused || images.Target(pool).Image == Unbuilt {
		return nil
	}
	candidates, capacity := Candidates(images, pool, nodes, operatorNode)
	return candidates[:min(capacity, len(candidates))]
}

// Candidates returns the nodes that the node controller would consider if the
// pool were unpaused, in its order, and how many of them it would take.
// Upstream: getAllCandidateMachines, filterControlPlaneCandidateNodes.
func Candidates(images Images, pool *mcfgv1.MachineConfigPool, nodes []*corev1.Node, operatorNode string) (candidates []*corev1.Node, capacity int) {
	target := images.Target(pool)
	if target.Config == "" {
		return nil, 0
	}
	capacity = MaxUnavailable(pool, len(nodes))
	for _, node := range nodes {
		if Unavailable(node) {
			capacity--
		}
		switch {
		case images.Desired(node) != target && Ready(node):
			candidates = append(candidates, node)
		case images.Desired(node) == target && Failing(node):
			capacity--
		}
	}
	if pool.Name == kube.MasterPool && len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(node *corev1.Node) bool { return node.Name == operatorNode })
	}
	slices.SortFunc(candidates, compareRank)
	return candidates, max(capacity, 0)
}

// Rank returns a node's rank in the node controller's order. Nodes that the controller cannot tell apart have the
// same rank.
func Rank(node *corev1.Node) string {
	zone, zoned := node.Labels[corev1.LabelTopologyZone]
	return fmt.Sprint(zoned, zone, "/", node.CreationTimestamp.Unix())
}

// compareRank orders candidates by zone, those without one last, then oldest first.
// Upstream leaves ties to chance; here the name decides. Upstream: sortNodeList.
func compareRank(a, b *corev1.Node) int {
	zoneA, zonedA := a.Labels[corev1.LabelTopologyZone]
	zoneB, zonedB := b.Labels[corev1.LabelTopologyZone]
	if zonedA != zonedB {
		if zonedA {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(zoneA, zoneB), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// Waves groups the nodes that are due in the order that they update, if each
// takes equally long. Those that were already taken come first. Any other node
// that is unavailable narrows the waves, and a node that nothing would take
// until that changes is in none.
func Waves(pool *mcfgv1.MachineConfigPool, nodes []*corev1.Node, due func(*corev1.Node) bool, operatorNode string) [][]string {
	width := MaxUnavailable(pool, len(nodes))
	var taken, candidates, last []string
	for _, node := range slices.SortedFunc(slices.Values(nodes), compareRank) {
		if due(node) && (InFlight(node) || Failing(node)) {
			taken = append(taken, node.Name)
			continue
		}
		if Unavailable(node) && !InFlight(node) {
			width--
		}
		switch {
		case !due(node) || !Ready(node):
		case pool.Name == kube.MasterPool && node.Name == operatorNode:
			last = append(last, node.Name)
		default:
			candidates = append(candidates, node.Name)
		}
	}
	queue := taken
	if width > 0 {
		queue = slices.Concat(taken, candidates, last)
	}
	var waves [][]string
	for size := max(width, len(taken)); len(queue) > 0; size = width {
		size = min(size, len(queue))
		waves, queue = append(waves, queue[:size:size]), queue[size:]
	}
	return waves
}
