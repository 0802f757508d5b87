package check

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// antiAffinityTerm is a required term of a pod's anti-affinity.
type antiAffinityTerm struct {
	topologyKey string
	namespaces  []string
	selector    labels.Selector
	// occupied holds the hosts that it rules out between two drains.
	occupied *bitset.BitSet
}

// repels reports whether one of the pods, if it runs on the host, rules that host out.
func (a *antiAffinityTerm) repels(h *target, pods ...*runningPod) bool {
	_, inTopology := h.Labels[a.topologyKey]
	return inTopology && slices.ContainsFunc(pods, func(pod *runningPod) bool {
		return slices.Contains(a.namespaces, pod.Namespace) && a.selector.Matches(labels.Set(pod.Labels))
	})
}

// antiAffinityIndex finds the hosts whose pods a pod must keep away from, once for all pods that have the same term.
type antiAffinityIndex struct {
	hosts  map[string]*target
	pods   runningPods
	byTerm map[string]*antiAffinityTerm
}

func newAntiAffinityIndex(hosts map[string]*target, pods runningPods) antiAffinityIndex {
	return antiAffinityIndex{hosts, pods, map[string]*antiAffinityTerm{}}
}

func (x antiAffinityIndex) termsOf(pod *runningPod) []*antiAffinityTerm {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	var terms []*antiAffinityTerm
	for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			term.Namespaces = []string{pod.Namespace}
		}
		terms = append(terms, cached(x.byTerm, keyOf(&term), func() *antiAffinityTerm { return x.newTerm(term) }))
	}
	return terms
}

func (x antiAffinityIndex) newTerm(term corev1.PodAffinityTerm) *antiAffinityTerm {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil {
		selector = labels.Nothing()
	}
	a := &antiAffinityTerm{term.TopologyKey, term.Namespaces, selector, setOf()}
	for _, namespace := range term.Namespaces {
		for _, pod := range x.pods.in(namespace).matching(selector) {
			if h := x.hosts[pod.Spec.NodeName]; h != nil && a.repels(h, pod) {
				a.occupied.Set(h.at)
			}
		}
	}
	return a
}
