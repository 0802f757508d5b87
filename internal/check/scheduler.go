package check

import (
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
)

// target is a node that could take pods.
type target struct {
	*corev1.Node
	at   uint    // its place among the scheduler's hosts, and its bit in a set of them
	free amounts // between two drains
	// arrived holds the pods that the present drain has moved here, and taken what they need.
	arrived []*runningPod
	taken   amounts
}

func newTarget(node *corev1.Node, allocatable corev1.ResourceList) *target {
	h := &target{Node: node, free: amounts{}, taken: amounts{}}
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
	hosts        []*target
	room         roomIndex
	rules        placementIndex
	antiAffinity antiAffinityIndex
	next         uint // where the last search ended: the nodes before it are likely full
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

func newScheduler(hosts []*target, pods runningPods) *scheduler {
	byName := map[string]*target{}
	for i, h := range hosts {
		h.at, byName[h.Name] = uint(i), h
		for _, pod := range pods.byNode[h.Name] {
			h.free.add(pod.needs, -1)
		}
	}
	return &scheduler{
		hosts: hosts, failed: map[controller]search{},
		room: newRoomIndex(hosts), rules: newPlacementIndex(hosts, byName), antiAffinity: newAntiAffinityIndex(byName, pods),
	}
}

// drain moves one node's pods, marks those that find no host as stranded, and then takes the others back.
func (s *scheduler) drain(pods []*runningPod) {
	var takers []*target
	for _, pod := range pods {
		if pod.owner == nil {
			continue
		}
		var h *target
		if h, pod.stranded = s.find(pod); h != nil {
			h.taken.add(pod.needs, 1)
			h.arrived, takers = append(h.arrived, pod), append(takers, h)
		}
	}
	for _, h := range takers {
		h.arrived = nil
		clear(h.taken)
	}
}

func (s *scheduler) find(pod *runningPod) (*target, stranding) {
	owner := controller{pod.Namespace, pod.owner.Kind, pod.owner.Name}
	way, repeated := s.failed[owner]
	if !repeated {
		way = search{s.rules.of(pod.Pod), s.next}
	}
	candidates, terms := way.possible.Clone(), s.antiAffinity.termsOf(pod)
	s.room.keepRoomy(candidates, pod.needs)
	for _, a := range terms {
		candidates.InPlaceDifference(a.occupied)
	}
	for h := range s.round(candidates, way.from) {
		repelled := slices.ContainsFunc(terms, func(a *antiAffinityTerm) bool { return a.repels(h, h.arrived...) })
		if h.Name != pod.Spec.NodeName && h.fits(pod.needs) && !repelled && way.allows(h) {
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
