package executor

import (
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
)

const (
	desiredDrainAnnotation = "machineconfiguration.openshift.io/desiredDrain"
	appliedDrainAnnotation = "machineconfiguration.openshift.io/lastAppliedDrain"
	updateTaint            = "UpdateInProgress"
)

// due returns the nodes that the pool would pick sooner or later, if it were unpaused.
func due(state *kube.State, pool *mcfgv1.MachineConfigPool, nodes []*corev1.Node) []*corev1.Node {
	images := mco.ImagesOf(state)
	target := images.Target(pool)
	return slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool {
		// A node whose daemon has not yet reported is not the pool's to update.
		return mco.CurrentConfig(node) == "" || images.Desired(node) == target
	})
}

// dependents lists the nodes that are in a pool, or run or await one of its rendered configs.
func dependents(state *kube.State, pool string) []string {
	its := func(config string) bool { return kube.RenderedFor(config) == pool }
	members := mco.Membership(state)
	var names []string
	for _, node := range kube.Nodes.List(state) {
		if members[node.Name].Pool == pool || its(mco.CurrentConfig(node)) || its(mco.DesiredConfig(node)) {
			names = append(names, node.Name)
		}
	}
	return names
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func draining(node *corev1.Node) bool {
	asked := node.Annotations[desiredDrainAnnotation]
	return strings.HasPrefix(asked, "drain-") && asked != node.Annotations[appliedDrainAnnotation]
}

// unavailable says why the operator counts a node against maxUnavailable, or will not pick it. It follows the node's name.
func unavailable(node *corev1.Node) string {
	switch {
	case mco.InFlight(node):
		return "is updating"
	case mco.Degraded(node):
		return "is " + node.Annotations[kube.StateAnnotation]
	case !kube.KubeletReady(node):
		return "is not Ready"
	case node.Spec.Unschedulable:
		return "is cordoned"
	case !mco.Ready(node):
		return "has disk pressure or no network"
	case mco.Unavailable(node):
		return "has not reported its config"
	}
	return ""
}
