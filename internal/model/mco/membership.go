package mco

import (
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolform/poolform/internal/kube"
)

// Member says which pool manages a node.
type Member struct {
	Pool    string   // empty for none
	Matches []string // every pool whose selector fits, by name
}

// Membership returns the pool of every node, by node name. Upstream: GetPoolsForNode.
func Membership(state *kube.State) map[string]Member {
	memberOf := MemberOf(kube.Pools.List(state))
	members := make(map[string]Member, state.Len(kube.Nodes.KindInfo))
	for o := range state.Each(kube.Nodes.KindInfo) {
		members[o.Meta.GetName()] = memberOf(kube.Nodes.Of(o))
	}
	return members
}

// NodesByPool returns each pool's nodes, sorted by name.
func NodesByPool(state *kube.State) map[string][]*corev1.Node {
	members, nodes := Membership(state), map[string][]*corev1.Node{}
	for _, node := range kube.Nodes.List(state) {
		pool := members[node.Name].Pool
		nodes[pool] = append(nodes[pool], node)
	}
	return nodes
}

// MemberOf returns a function that finds one node's pool. The pools must be sorted by name.
func MemberOf(pools []*mcfgv1.MachineConfigPool) func(*corev1.Node) Member {
	selectors := make([]labels.Selector, len(pools))
	for i, pool := range pools {
		selectors[i] = compile(pool.Spec.NodeSelector)
	}
	return func(node *corev1.Node) Member {
		var matches []string
		for i, pool := range pools {
			if node.Labels[corev1.LabelOSStable] != "windows" && selectors[i].Matches(labels.Set(node.Labels)) {
				matches = append(matches, pool.Name)
			}
		}
		return Member{Pool: primary(matches), Matches: matches}
	}
}

func primary(matches []string) string {
	custom := slices.DeleteFunc(slices.Clone(matches), func(name string) bool { return !Custom(name) })
	switch {
	case len(matches) == 0 || len(custom) > 1:
		return ""
	case slices.Contains(matches, kube.MasterPool):
		return kube.MasterPool
	case len(custom) == 1:
		return custom[0]
	default:
		return kube.WorkerPool
	}
}

// Custom reports whether a pool is neither master nor worker.
func Custom(pool string) bool { return pool != kube.MasterPool && pool != kube.WorkerPool }

// Selects reports whether a selector fits the labels. One that is nil, empty or invalid selects nothing.
func Selects(selector *metav1.LabelSelector, set map[string]string) bool {
	return compile(selector).Matches(labels.Set(set))
}

func compile(selector *metav1.LabelSelector) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || compiled.Empty() {
		return labels.Nothing()
	}
	return compiled
}
