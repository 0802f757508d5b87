package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/plan"
)

const defaultNodeTime = 10 * time.Minute

// setNodeTimes takes the time of a reboot from the user, or else from the pool's own reboots on record, or else from the cluster's.
func (r *run) setNodeTimes(p *plan.Plan, given time.Duration) {
	var times runlog.RebootTimes
	if given <= 0 {
		log, _ := runlog.Of(r.before) // an estimate can do without a record that cannot be read
		times = log.RebootTimes()
	}
	p.NodeTime, p.Measured = cmp.Or(max(given, 0), times.Cluster(), defaultNodeTime), times.Count()
	for i := range p.Pools {
		p.Pools[i].NodeTime = cmp.Or(times.Pool(p.Pools[i].Name), p.NodeTime)
	}
}

// estimate adds up the waves, since apply takes one pool after another. Another operator takes its groups of nodes side
// by side, and waits for those waves.
func estimate(p *plan.Plan) time.Duration {
	groups := map[string][]*plan.Outside{}
	for _, node := range p.Nodes {
		if node.Outside != nil && !node.Deferred {
			groups[node.Outside.Group] = append(groups[node.Outside.Group], node.Outside)
		}
	}
	var total time.Duration
	for _, group := range groups {
		var sum time.Duration
		for wave := range slices.Chunk(group, group[0].AtOnce) {
			sum += slices.Max(lists.Map(wave, func(o *plan.Outside) time.Duration { return o.Action.Takes(p.NodeTime) }))
		}
		total = max(total, sum)
	}
	for _, waves := range p.WaveTimes() {
		for _, takes := range waves {
			total += takes
		}
	}
	return total
}
