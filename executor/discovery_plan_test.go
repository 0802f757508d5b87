package executor

import (
	"testing"

	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

func plannedReboots(p *plan.Plan) (nodes []string) {
	for _, node := range p.Nodes {
		if node.Action == plan.Reboot {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}

func TestARuleCostsWhatThePlanSaidOnTheWayInAndOut(t *testing.T) {
	w := plain(t)
	w.apply(discovery)
	w.rebooted()

	blocks := []string{discovery, fastRule, fastPool, file("fast", "nic", "1"), maxPods("fast", 400)}
	w.equal("planned reboots", plannedReboots(w.plan(w.config(blocks...))), workers[2:])
	w.apply(blocks...)
	w.rebooted(workers[2:]...)
	w.matches(blocks...)
	w.equal("worker-3's pool", mco.Membership(w.settled())["worker-3"].Pool, "fast")

	w.apply(discovery)
	w.equal("reboots once the rule and the pool are gone", w.reboots(), times(2, workers[2:]...))
	w.matches(discovery)
}

func TestWithNoFeaturesYetEveryWorkerCountsAndOnlyThoseThatMatchReboot(t *testing.T) {
	w := plain(t)
	blocks := []string{discovery, fastRule, fastPool, file("fast", "nic", "1")}
	w.equal("planned reboots", plannedReboots(w.plan(w.config(blocks...))), workers)
	w.apply(blocks...)
	w.rebooted(workers[2:]...)
	w.matches(blocks...)
}
