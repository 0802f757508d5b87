package runlog

import (
	"slices"
	"time"

	"github.com/poolform/poolform/plan"
)

// recentReboots is how many of the latest reboots an estimate goes by, so that it follows a cluster that changes.
const recentReboots = 30

// RebootTimes are the times that nodes took to drain and reboot.
type RebootTimes struct {
	all    []time.Duration // oldest first
	byPool map[string][]time.Duration
}

// RebootTimes gathers the reboots that a run saw from start to end, and that passed the gates.
func (l Log) RebootTimes() RebootTimes {
	times := RebootTimes{byPool: map[string][]time.Duration{}}
	for _, run := range l.Runs {
		for _, node := range run.Nodes {
			if took := time.Duration(node.Seconds * float64(time.Second)); node.Action == plan.Reboot && node.Gate == Passed && took > 0 {
				times.all, times.byPool[node.Pool] = append(times.all, took), append(times.byPool[node.Pool], took)
			}
		}
	}
	return times
}

// Count says how many reboots were measured.
func (t RebootTimes) Count() int { return len(t.all) }

// Cluster returns the median of the cluster's latest reboots, or 0 if there are none.
func (t RebootTimes) Cluster() time.Duration { return medianOfLatest(t.all) }

// Pool returns the median of a pool's latest reboots, or 0 if there are none.
func (t RebootTimes) Pool(name string) time.Duration { return medianOfLatest(t.byPool[name]) }

func medianOfLatest(times []time.Duration) time.Duration {
	if len(times) == 0 {
		return 0
	}
	latest := slices.Sorted(slices.Values(times[max(0, len(times)-recentReboots):]))
	return latest[len(latest)/2]
}
