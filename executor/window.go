package executor

import (
	"fmt"
	"slices"
	"time"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// wavesInWindow says how many waves of the pools that a run moves are expected to start before Until. A wave that has
// started runs to its end.
func (o Options) wavesInWindow(p *plan.Plan, moved []string) []plan.Finding {
	if o.Until.IsZero() {
		return nil
	}
	var (
		now, times   = o.now(), p.WaveTimes()
		end          = now
		fit, all     int
		late, waitIn []string
	)
	pools := lists.Filter(p.Pools, func(pool plan.Pool) bool { return !pool.Paused && slices.Contains(moved, pool.Name) })
	slices.SortFunc(pools, func(a, b plan.Pool) int { return driver.ComparePools(a.Name, b.Name) })
	for _, pool := range pools {
		start := end
		if o.Parallel {
			start = now
		}
		for i, takes := range times[pool.Name] {
			if all++; start.After(o.Until) {
				late, waitIn = append(late, pool.Waves[i]...), union(waitIn, []string{pool.Name})
				continue
			}
			if fit, start = fit+1, start.Add(takes+o.Soak); start.After(end) {
				end = start
			}
		}
	}
	if all == 0 {
		return nil
	}
	finding := plan.Finding{
		Code: plan.CodeWindow, Severity: plan.Info, Nodes: late, Pools: waitIn,
		Summary: fmt.Sprintf("Waves that fit before %s: %d of %d", o.Until.Format(time.RFC3339), fit, all),
		Detail:  "The window has closed.",
	}
	if fit > 0 {
		finding.Detail = fmt.Sprintf("The last of them should end in about %s, at %s. That leaves out image builds and the time of a gate command.",
			words.Estimate(end.Sub(now)), end.In(o.Until.Location()).Round(time.Minute).Format(time.RFC3339))
	}
	if fit < all {
		finding.Severity = plan.Warning
		finding.Fix = "The nodes above wait for the next window, in a paused pool. To fit more, give a later --until, raise max_unavailable, or add --parallel."
	}
	return []plan.Finding{finding}
}
