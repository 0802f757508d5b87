package check

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// load is an amount of each resource, in thousandths. A pod counts as one of "pods".
type load map[corev1.ResourceName]int64

func loadOf(pod *corev1.Pod) load {
	needs := load{corev1.ResourcePods: 1000}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		needs[name] = amount.MilliValue()
	}
	return needs
}

func (l load) add(other load, sign int64) {
	for name, amount := range other {
		l[name] += sign * amount
	}
}

func (h *target) room(name corev1.ResourceName) int64 {
	if len(h.Status.Allocatable) == 0 { // a dump may lack the node's allocatable resources
		return math.MaxInt64
	}
	return h.free[name]
}

func (h *target) fits(needs load) bool {
	for name, amount := range needs {
		if amount > 0 && amount > h.room(name) {
			return false
		}
	}
	return true
}

// roomIndex holds, by resource, the amounts that hosts have free between two drains, from the largest down.
type roomIndex map[corev1.ResourceName][]level

// level is an amount, and the hosts that have at least that much free.
type level struct {
	amount int64
	hosts  *bitset.BitSet
}

// newRoomIndex has every resource that one of the loads needs.
func newRoomIndex(hosts []*target, loads map[*corev1.Pod]load) roomIndex {
	x := roomIndex{}
	for _, needs := range loads {
		for name := range needs {
			cached(x, name, func() []level { return levels(hosts, name) })
		}
	}
	return x
}

func levels(hosts []*target, name corev1.ResourceName) []level {
	all := []level{{math.MaxInt64, setOf()}}
	for _, h := range slices.SortedFunc(slices.Values(hosts), func(a, b *target) int { return cmp.Compare(b.room(name), a.room(name)) }) {
		if above := all[len(all)-1]; h.room(name) < above.amount {
			all = append(all, level{h.room(name), above.hosts.Clone()})
		}
		all[len(all)-1].hosts.Set(h.at)
	}
	return all
}

// keepRoomy takes the hosts that lack the room for a load out of a set.
func (x roomIndex) keepRoomy(set *bitset.BitSet, needs load) {
	for name, amount := range needs {
		if all := x[name]; amount > 0 {
			tooLow := sort.Search(len(all), func(i int) bool { return all[i].amount < amount })
			set.InPlaceIntersection(all[tooLow-1].hosts)
		}
	}
}
