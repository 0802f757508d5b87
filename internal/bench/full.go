//go:build unix

package main

import (
	"context"
	"fmt"
)

// full plans for clusters whose nodes have no room for another pod, which is the most work for the drain forecast.
func (b *bench) full(ctx context.Context) ([]row, error) {
	var (
		commands []command
		in       inputs
		err      error
	)
	for _, s := range []shape{{nodes: 200, configs: 10, pods: 75}, {nodes: 2000, configs: 10, pods: 75}} {
		if in, err = b.dump(fmt.Sprint("full-", s.nodes), s, 1); err != nil {
			return nil, err
		}
		run := b.plan(s.workers(), "plan", "--snapshot", in.snapshot, "-f", in.manifests)
		run.alsoSays = fmt.Sprintf("No other node can take %d pods", s.workers()*s.pods)
		commands = append(commands, run)
	}
	jq, err := jqEmpty(in)
	if err != nil {
		return nil, err
	}
	costs, err := b.compare(ctx, append(commands, jq)...)
	if err != nil {
		return nil, err
	}
	small, large, theirs := costs[0], costs[1], costs[2]
	return []row{tenfold("full nodes, with 75 pods each under budgets: 200 to 2,000", small, large, 12, 12), {
		work:     fmt.Sprintf("Offline plan: 2,000 full nodes, 150,000 pods, %s of JSON", megabytes(in.size)),
		measured: fmt.Sprintf("**%.2f** of `jq empty`: %s against %s", ratio(large.Wall, theirs.Wall), large, theirs),
		target:   "under 1", holds: large.Wall < theirs.Wall,
	}}, nil
}
