package check

import (
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// target is a node that could take pods.
type target struct {
	*corev1.Node
	at   uint // its place among the scheduler's hosts, and its bit in a set of them
	free load
	// arrived holds the pods that the present drain has moved here.
	arrived []*corev1.Pod
}

func newTarget(node *corev1.Node, allocatable corev1.ResourceList) *target {
	h := &target{Node: node, free: load{}}
	for name, amount := range allocatable {
		h.free[name] = amount.MilliValue()
	}
	return h
}

// scheduler puts a drained node's pods on other nodes, first fit. It knows node
// selectors and affinity, taints, requests and anti-affinity between hosts. What
// it leaves out, such as volumes and spread constraints, can only hide a problem.
//
// In a full cluster, trying each pod on each host would take minutes. So it keeps sets of the hosts that could take a pod
// between two drains, and tries only those. A drain can only take hosts out of these sets.
type scheduler struct {
	hosts  []*target
	loads  map[*corev1.Pod]load
	room   roomIndex
	rules  placementIndex
	rivals rivalIndex
	next   uint // where the last search ended: the nodes before it are likely full
	// failed holds, by controller, the first search that found no host. Its other pods repeat that search.
	failed map[controller]search
}

type controller struct{ namespace, kind, name string }

// search goes once round the hosts that a placement allows.
type search struct {
	*placement
	from uint
}

// stranding is why no other node can take a pod.
type stranding int

const (
	placed  stranding = iota
	crowded           // the nodes that may run it lack the room, or run a pod that it must keep away from
	pinned            // its selectors and tolerations fit no other node
)

// newScheduler takes all pods of the cluster, and their index.
func newScheduler(hosts []*target, pods []*corev1.Pod, index podIndex) *scheduler {
	byName := map[string]*target{}
	for i, h := range hosts {
		h.at, byName[h.Name] = uint(i), h
	}
	loads := make(map[*corev1.Pod]load, len(pods))
	for _, pod := range pods {
		if isRunning(pod) {
			loads[pod] = loadOf(pod)
			if h := byName[pod.Spec.NodeName]; h != nil {
				h.free.add(loads[pod], -1)
			}
		}
	}
	return &scheduler{
		hosts: hosts, loads: loads, failed: map[controller]search{},
		room: newRoomIndex(hosts, loads), rules: newPlacementIndex(hosts), rivals: newRivalIndex(byName, index),
	}
}

// drain moves one node's running pods, adds those that find no host to stranded, and then takes the others back.
func (s *scheduler) drain(pods []*corev1.Pod, stranded map[*corev1.Pod]stranding) {
	var takers []*target
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		h, why := s.find(pod, controller{pod.Namespace, owner.Kind, owner.Name})
		if h == nil {
			stranded[pod] = why
			continue
		}
		h.free.add(s.loads[pod], -1)
		h.arrived, takers = append(h.arrived, pod), append(takers, h)
	}
	for _, h := range takers {
		for _, pod := range h.arrived {
			h.free.add(s.loads[pod], 1)
		}
		h.arrived = nil
	}
}

func (s *scheduler) find(pod *corev1.Pod, owner controller) (*target, stranding) {
	way, repeated := s.failed[owner]
	if !repeated {
		way = search{s.rules.of(pod), s.next}
	}
	needs, aversions := s.loads[pod], s.rivals.aversionsOf(pod)
	candidates := way.possible.Clone()
	s.room.keepRoomy(candidates, needs)
	for _, a := range aversions {
		candidates.InPlaceDifference(a.occupied)
	}
	for h := range s.round(candidates, way.from) {
		repelled := slices.ContainsFunc(aversions, func(a *aversion) bool { return a.repels(h, h.arrived...) })
		if h.Name != pod.Spec.NodeName && h.fits(needs) && !repelled && way.allows(h) {
			if !repeated {
				s.next = h.at
			}
			return h, placed
		}
	}
	s.failed[owner] = way
	for h := range s.round(way.possible, 0) {
		if h.Name != pod.Spec.NodeName && way.allows(h) {
			return nil, crowded
		}
	}
	return nil, pinned
}

// round yields the hosts of a set from one place on, and then those before that place.
func (s *scheduler) round(set *bitset.BitSet, from uint) iter.Seq[*target] {
	return func(yield func(*target) bool) {
		for _, span := range [][2]uint{{from, set.Len()}, {0, from}} {
			for at, found := set.NextSet(span[0]); found && at < span[1]; at, found = set.NextSet(at + 1) {
				if !yield(s.hosts[at]) {
					return
				}
			}
		}
	}
}

// setOf returns some of a scheduler's hosts as a set.
func setOf(hosts ...*target) *bitset.BitSet {
	set := bitset.New(0)
	for _, h := range hosts {
		set.Set(h.at)
	}
	return set
}
