package check

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// strandedPods finds evicted pods that no other node has room for or may run. It drains the nodes one at a time.
func (d *drain) strandedPods() map[*corev1.Pod]stranding {
	if len(d.evicted) == 0 {
		return nil
	}
	var hosts []*target
	for _, n := range d.nodes {
		// A node that is updating is back before the next is drained.
		if mco.Ready(n.Node) || mco.InFlight(n.Node) {
			hosts = append(hosts, newTarget(cmp.Or(kube.Nodes.Get(d.After, n.Name), n.Node), n.Status.Allocatable))
		}
	}
	s := newScheduler(hosts, d.pods, d.index)
	stranded := map[*corev1.Pod]stranding{}
	for _, n := range d.draining {
		s.drain(d.evicted[n.Name], stranded)
	}
	return stranded
}

func (d *drain) unschedulablePods() []plan.Finding {
	pending := d.podsWhere(func(pod *corev1.Pod) bool { return d.stranded[pod] != placed && !d.blocking[pod] })
	return d.bySeverity(pending, func(count string) plan.Finding {
		return plan.Finding{
			Code: plan.CodePodNowhereToGo, Summary: fmt.Sprintf("No other node can take %s during the drain", count),
			Detail: "Every other node lacks the room, or is ruled out by a selector, a taint or anti-affinity. They stay Pending until their node is back:",
			Fix:    "If they must keep running, add a node that fits them first.",
		}
	})
}
