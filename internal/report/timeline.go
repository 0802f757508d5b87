package report

import (
	"fmt"

	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// mostBars is how many bars a pool gets on the timeline. More waves share bars.
const mostBars = 40

// htmlLane is one pool's share of the timeline.
type htmlLane struct {
	Pool  string
	Waves int
	Bars  []htmlBar
}

// htmlBar is one wave, or several in a row.
type htmlBar struct {
	First, Last int // wave numbers, counted through all pools
	Left, Width float64
	Action      plan.NodeAction // the worst among its nodes
	Label       string
	Title       string
}

// timelineOf lays the waves end to end, in the order of apply, each as wide as
// its worst action is slow. It also returns the number of each node's wave.
func timelineOf(p *plan.Plan) ([]htmlLane, map[string]int) {
	weights := map[plan.NodeAction]float64{plan.Unchanged: 1, plan.Live: 1, plan.Drain: 3, plan.Reboot: 6, plan.Blocked: 6}
	actions := map[string]plan.NodeAction{}
	for _, node := range p.Nodes {
		actions[node.Name] = node.Action
	}
	var lanes []htmlLane
	numbers := map[string]int{}
	number, elapsed := 0, 0.0
	for _, pool := range inRolloutOrder(p.Pools) {
		if len(pool.Waves) == 0 {
			continue
		}
		lane := htmlLane{Pool: pool.Name, Waves: len(pool.Waves)}
		perBar := (len(pool.Waves) + mostBars - 1) / mostBars
		for start := 0; start < len(pool.Waves); start += perBar {
			bar := htmlBar{First: number + 1, Left: elapsed, Action: plan.Unchanged}
			var names []string
			for _, wave := range pool.Waves[start:min(start+perBar, len(pool.Waves))] {
				number++
				for _, name := range wave {
					numbers[name] = number
					if actions[name].WorseThan(bar.Action) {
						bar.Action = actions[name]
					}
				}
				names = append(names, wave...)
			}
			bar.Last, bar.Label = number, fmt.Sprint(bar.First)
			bar.Width = weights[bar.Action] * float64(bar.Last-bar.First+1)
			bar.Title = fmt.Sprintf("wave %d: %s", bar.First, words.ListSome(names, 6))
			if bar.Last > bar.First {
				bar.Title = fmt.Sprintf("waves %d to %d: %s", bar.First, bar.Last, words.ListSome(names, 6))
			}
			elapsed += bar.Width
			lane.Bars = append(lane.Bars, bar)
		}
		lanes = append(lanes, lane)
	}
	for _, lane := range lanes {
		for i := range lane.Bars {
			lane.Bars[i].Left *= 100 / elapsed
			lane.Bars[i].Width *= 100 / elapsed
		}
	}
	return lanes, numbers
}
