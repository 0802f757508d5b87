package check

import (
	"cmp"
	"fmt"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// markStranded finds evicted pods that no other node has room for or may run. It drains the nodes one at a time.
func (d *drain) markStranded() {
	if len(d.pods.byNode) == 0 {
		return
	}
	var hosts []*target
	for _, n := range d.nodes {
		// A node that is updating is back before the next is drained.
		if mco.Ready(n.Node) || mco.InFlight(n.Node) {
			hosts = append(hosts, newTarget(cmp.Or(kube.Nodes.Get(d.After, n.Name), n.Node), n.Status.Allocatable))
		}
	}
	s := newScheduler(hosts, d.pods)
	for _, evicted := range d.evicted {
		s.drain(evicted)
	}
}

func (d *drain) unschedulablePods() []plan.Finding {
	pending := d.podsWhere(func(pod *runningPod) bool { return pod.stranded != placed && !pod.blocking })
	return d.bySeverity(pending, func(count string) plan.Finding {
		return plan.Finding{
			Code: plan.CodePodNowhereToGo, Summary: fmt.Sprintf("No other node can take %s during the drain", count),
			Detail: "Every other node lacks the room, or is ruled out by a selector, a taint or anti-affinity. They stay Pending until their node is back:",
			Fix:    "If they must keep running, add a node that fits them first.",
		}
	})
}
