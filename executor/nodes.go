package executor

import (
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
)

const (
	desiredDrainAnnotation = "machineconfiguration.openshift.io/desiredDrain"
	appliedDrainAnnotation = "machineconfiguration.openshift.io/lastAppliedDrain"
	updateTaint            = "UpdateInProgress"
)

func controlPlane(pool string) bool { return pool == kube.MasterPool || pool == kube.ArbiterPool }

// nodesByPool returns each pool's nodes, by name.
func nodesByPool(state *kube.State) map[string][]*corev1.Node {
	members, nodes := mco.Membership(state), map[string][]*corev1.Node{}
	for _, node := range kube.Nodes.List(state) {
		pool := members[node.Name].Pool
		nodes[pool] = append(nodes[pool], node)
	}
	return nodes
}

// due returns the nodes that the pool would pick sooner or later, if it were unpaused.
func due(pool *mcfgv1.MachineConfigPool, nodes []*corev1.Node) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool {
		// A node whose daemon has not yet reported is not the pool's to update.
		return mco.CurrentConfig(node) == "" || mco.DesiredConfig(node) == pool.Spec.Configuration.Name
	})
}

// dependents lists the nodes that are in a pool, or run or await one of its rendered configs.
func dependents(state *kube.State, pool string) []string {
	its := func(config string) bool {
		return kube.IsRenderedName(config) && config[:strings.LastIndex(config, "-")] == "rendered-"+pool
	}
	members := mco.Membership(state)
	var names []string
	for _, node := range kube.Nodes.List(state) {
		if members[node.Name].Pool == pool || its(mco.CurrentConfig(node)) || its(mco.DesiredConfig(node)) {
			names = append(names, node.Name)
		}
	}
	return names
}

func namesOf(nodes []*corev1.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// reportsReady is the kubelet's word alone: unlike mco.Ready it holds for a cordoned node.
func reportsReady(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

func etcdReady(state *kube.State, node string) bool {
	pod := kube.Pods.GetIn(state, kube.EtcdNamespace, "etcd-"+node) // the kubelet names a static pod after its node
	return pod != nil && pod.DeletionTimestamp == nil && kube.PodReady(pod)
}

func draining(node *corev1.Node) bool {
	asked := node.Annotations[desiredDrainAnnotation]
	return strings.HasPrefix(asked, "drain-") && asked != node.Annotations[appliedDrainAnnotation]
}

// noteNodes adds to the journal what each node has now. What one had at an
// earlier run stays: a node that has since lost its address is not excused.
func (r *run) noteNodes(state *kube.State) {
	for _, node := range kube.Nodes.List(state) {
		had, known := r.journal.Nodes[node.Name]
		if !known {
			had = journal.Node{Config: mco.CurrentConfig(node), Pods: node.Status.Capacity.Pods().Value()}
		}
		had.Address = had.Address || kube.HasAddress(node)
		had.Etcd = had.Etcd || etcdReady(state, node.Name)
		r.journal.Nodes[node.Name] = had
	}
}

// moved reports whether a node was sent to another config since the journal began.
func (r *run) moved(node *corev1.Node) bool {
	had, known := r.journal.Nodes[node.Name]
	return known && had.Config != "" && mco.DesiredConfig(node) != had.Config
}

// unhealthy says what a node lacks of what it had, or nothing. A cluster with no etcd pods needs none.
func (r *run) unhealthy(state *kube.State, name string) string {
	node, had := kube.Nodes.Get(state, name), r.journal.Nodes[name]
	switch {
	case node == nil:
		return name + " is gone"
	case mco.Degraded(node):
		return fmt.Sprintf("%s is %s: %s", name, node.Annotations[kube.StateAnnotation], node.Annotations[kube.ReasonAnnotation])
	case !reportsReady(node):
		return name + " is not Ready"
	case had.Address && !kube.HasAddress(node):
		return name + " has no InternalIP address"
	case had.Etcd && !etcdReady(state, name):
		return fmt.Sprintf("the etcd pod of %s (%s/etcd-%s) is not ready", name, kube.EtcdNamespace, name)
	}
	return ""
}

// unavailable says why the operator counts a node against maxUnavailable, or will not pick it.
func unavailable(node *corev1.Node) string {
	switch {
	case mco.InFlight(node):
		return node.Name + " is updating"
	case mco.Degraded(node):
		return node.Name + " is " + node.Annotations[kube.StateAnnotation]
	case !reportsReady(node):
		return node.Name + " is not Ready"
	case node.Spec.Unschedulable:
		return node.Name + " is cordoned"
	case !mco.Ready(node):
		return node.Name + " has disk pressure or no network"
	case mco.Unavailable(node):
		return node.Name + " has not reported its config"
	}
	return ""
}

func (r *run) unmoved(node *corev1.Node) bool { return !r.moved(node) }
