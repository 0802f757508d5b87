package check

import (
	"strings"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/poolform/poolform/internal/model/mco"
)

// placement says where a pod's node selector, node affinity and tolerations let it run.
type placement struct {
	affinity nodeaffinity.RequiredNodeAffinity
	// possible holds the hosts whose taints it tolerates, but for those that are known not to match.
	possible *bitset.BitSet
}

// allows reports whether one of the possible hosts matches. If not, it is never tried again.
func (p *placement) allows(h *target) bool {
	matches, _ := p.affinity.Match(h.Node)
	p.possible.SetTo(h.at, matches)
	return matches
}

// placementIndex gives pods that have the same rules the same placement.
type placementIndex struct {
	all     *bitset.BitSet
	hosts   *labelIndex[*target]
	byName  map[string]*target
	tainted map[corev1.Taint]*bitset.BitSet
	// These are caches.
	labelled map[[2]string]*bitset.BitSet
	byRules  map[string]*placement
}

func newPlacementIndex(hosts []*target, byName map[string]*target) placementIndex {
	x := placementIndex{
		all: setOf(hosts...), hosts: newLabelIndex(hosts), byName: byName,
		tainted: map[corev1.Taint]*bitset.BitSet{}, labelled: map[[2]string]*bitset.BitSet{}, byRules: map[string]*placement{},
	}
	for _, h := range hosts {
		for _, taint := range h.Spec.Taints {
			temporary := strings.HasPrefix(taint.Key, "node.kubernetes.io/") && mco.InFlight(h.Node)
			if taint.TimeAdded = nil; taint.Effect != corev1.TaintEffectPreferNoSchedule && !temporary {
				cached(x.tainted, taint, func() *bitset.BitSet { return setOf() }).Set(h.at)
			}
		}
	}
	return x
}

func (x placementIndex) of(pod *corev1.Pod) *placement {
	var required *corev1.NodeSelector
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		required = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	rules := corev1.PodSpec{
		NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations,
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}},
	}
	return cached(x.byRules, keyOf(&rules), func() *placement {
		possible := x.mayMatch(required)
		for key, value := range rules.NodeSelector {
			possible.InPlaceIntersection(x.withLabel(key, value))
		}
		for taint, hosts := range x.tainted {
			if !schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, rules.Tolerations, &taint, true) {
				possible.InPlaceDifference(hosts)
			}
		}
		return &placement{nodeaffinity.GetRequiredNodeAffinity(pod), possible}
	})
}

// mayMatch returns the hosts that a node affinity does not rule out by naming other nodes, or other values of a label.
func (x placementIndex) mayMatch(required *corev1.NodeSelector) *bitset.BitSet {
	if required == nil {
		return x.all.Clone()
	}
	possible := setOf()
	for _, term := range required.NodeSelectorTerms {
		hosts := x.all.Clone()
		for _, requirement := range term.MatchExpressions {
			if requirement.Operator == corev1.NodeSelectorOpIn {
				hosts.InPlaceIntersection(x.withLabel(requirement.Key, requirement.Values...))
			}
		}
		for _, requirement := range term.MatchFields {
			if requirement.Operator == corev1.NodeSelectorOpIn && requirement.Key == metav1.ObjectNameField {
				hosts.InPlaceIntersection(x.named(requirement.Values))
			}
		}
		possible.InPlaceUnion(hosts)
	}
	return possible
}

func (x placementIndex) withLabel(key string, values ...string) *bitset.BitSet {
	hosts := setOf()
	for _, value := range values {
		hosts.InPlaceUnion(cached(x.labelled, [2]string{key, value}, func() *bitset.BitSet { return setOf(x.hosts.withLabel(key, value)...) }))
	}
	return hosts
}

func (x placementIndex) named(names []string) *bitset.BitSet {
	hosts := setOf()
	for _, name := range names {
		if h := x.byName[name]; h != nil {
			hosts.Set(h.at)
		}
	}
	return hosts
}

// keyOf makes a map key of an API value. Its protobuf form is the same for equal values, and is quick to write.
func keyOf(value interface{ Marshal() ([]byte, error) }) string {
	key, _ := value.Marshal() // generated code that cannot fail for these types
	return string(key)
}
