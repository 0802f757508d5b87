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

// load is what a pod needs. A pod counts as one of "pods".
type load []need

// need is an amount of a resource, in thousandths.
type need struct {
	name   corev1.ResourceName
	amount int64
}

func loadOf(pod *corev1.Pod) load {
	requests := requestsOf(pod)
	needs := make(load, 0, len(requests)+1)
	for name, amount := range requests {
		needs = append(needs, need{name, amount.MilliValue()})
	}
	if _, counted := requests[corev1.ResourcePods]; !counted {
		needs = append(needs, need{corev1.ResourcePods, 1000})
	}
	return needs
}

// requestsOf spares the commonest pod the library's sums, which allocate several maps.
func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	if spec := &pod.Spec; len(spec.Containers) == 1 && len(spec.InitContainers) == 0 && spec.Overhead == nil && spec.Resources == nil {
		return spec.Containers[0].Resources.Requests
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// amounts are in thousandths.
type amounts map[corev1.ResourceName]int64

func (a amounts) add(needs load, sign int64) {
	for _, n := range needs {
		a[n.name] += sign * n.amount
	}
}

// room is what the host has free between two drains.
func (h *target) room(name corev1.ResourceName) int64 {
	if len(h.Status.Allocatable) == 0 { // a dump may lack the node's allocatable resources
		return math.MaxInt64
	}
	return h.free[name]
}

func (h *target) fits(needs load) bool {
	return len(h.Status.Allocatable) == 0 || !slices.ContainsFunc(needs, func(n need) bool { return n.amount > 0 && n.amount > h.free[n.name]-h.taken[n.name] })
}

// roomIndex finds the hosts that have room for a pod between two drains.
type roomIndex struct {
	hosts []*target
	// levels holds, for each resource that was asked for, the amounts that hosts have free, from the largest down.
	levels map[corev1.ResourceName][]level
}

// level is an amount, and the hosts that have at least that much free.
type level struct {
	amount int64
	hosts  *bitset.BitSet
}

func newRoomIndex(hosts []*target) roomIndex {
	return roomIndex{hosts, map[corev1.ResourceName][]level{}}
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
	for _, n := range needs {
		if n.amount > 0 {
			all := cached(x.levels, n.name, func() []level { return levels(x.hosts, n.name) })
			tooLow := sort.Search(len(all), func(i int) bool { return all[i].amount < n.amount })
			set.InPlaceIntersection(all[tooLow-1].hosts)
		}
	}
}
