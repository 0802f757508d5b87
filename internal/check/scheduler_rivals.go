package check

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// aversion is a required term of a pod's anti-affinity.
type aversion struct {
	topologyKey string
	namespaces  []string
	selector    labels.Selector
	// occupied holds the hosts that it rules out between two drains.
	occupied *bitset.BitSet
}

// repels reports whether one of the pods, if it runs on the host, rules that host out.
func (a *aversion) repels(h *target, pods ...*resident) bool {
	_, inTopology := h.Labels[a.topologyKey]
	return inTopology && slices.ContainsFunc(pods, func(pod *resident) bool {
		return slices.Contains(a.namespaces, pod.Namespace) && a.selector.Matches(labels.Set(pod.Labels))
	})
}

// rivalIndex finds the hosts whose pods a pod must keep away from, once for all pods that have the same term.
type rivalIndex struct {
	hosts  map[string]*target
	pods   residents
	byTerm map[string]*aversion
}

func newRivalIndex(hosts map[string]*target, pods residents) rivalIndex {
	return rivalIndex{hosts, pods, map[string]*aversion{}}
}

func (x rivalIndex) aversionsOf(pod *resident) []*aversion {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	var aversions []*aversion
	for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			term.Namespaces = []string{pod.Namespace}
		}
		aversions = append(aversions, cached(x.byTerm, keyOf(&term), func() *aversion { return x.newAversion(term) }))
	}
	return aversions
}

func (x rivalIndex) newAversion(term corev1.PodAffinityTerm) *aversion {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil {
		selector = labels.Nothing()
	}
	a := &aversion{term.TopologyKey, term.Namespaces, selector, setOf()}
	for _, namespace := range term.Namespaces {
		for _, pod := range x.pods.in(namespace).matching(selector) {
			if h := x.hosts[pod.Spec.NodeName]; h != nil && a.repels(h, pod) {
				a.occupied.Set(h.at)
			}
		}
	}
	return a
}
