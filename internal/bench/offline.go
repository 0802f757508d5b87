//go:build unix

package main

import (
	"context"
	"fmt"
	"path/filepath"
)

// jqEmpty only parses a dump's files.
func jqEmpty(in inputs) (command, error) {
	jq, err := tool("jq")
	if err != nil {
		return command{}, err
	}
	files, err := filepath.Glob(filepath.Join(in.snapshot, "*.json"))
	return command{args: append([]string{jq, "empty"}, files...)}, err
}

// againstJQ times a run of poolform on a dump, and `jq empty` on the dump's files.
func (b *bench) againstJQ(ctx context.Context, in inputs, run command) (ours, theirs cost, err error) {
	jq, err := jqEmpty(in)
	if err != nil {
		return ours, theirs, err
	}
	costs, err := b.compare(ctx, run, jq)
	if err != nil {
		return ours, theirs, err
	}
	return costs[0], costs[1], nil
}

func (b *bench) offline(ctx context.Context) ([]row, error) {
	cluster := shape{nodes: 2000, configs: 10, old: 500}
	in, err := b.dump("offline", cluster, 1)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := b.againstJQ(ctx, in, b.plan(cluster.workers(), "plan", "--snapshot", in.snapshot, "-f", in.manifests))
	if err != nil {
		return nil, err
	}
	return []row{{
		work:     fmt.Sprintf("Offline plan: 2,000 nodes, 500 old rendered configs, %s of JSON", megabytes(in.size)),
		measured: fmt.Sprintf("**%.2f** of `jq empty`: %s against %s", ratio(ours.Wall, theirs.Wall), ours, theirs),
		target:   "at most 1/3", holds: 3*ours.Wall <= theirs.Wall,
	}, {
		work:     "The same, peak memory",
		measured: fmt.Sprintf("**%.2f** times the files: %s", ratio(ours.Memory, in.size), megabytes(ours.Memory)),
		target:   "under 3", holds: ours.Memory < 3*in.size,
	}}, nil
}

// history has few nodes, so that nearly all of the files is rendered configs, and it must compare every one of those.
func (b *bench) history(ctx context.Context) ([]row, error) {
	cluster := shape{nodes: 20, configs: 10, old: 500}
	in, err := b.dump("history", cluster, 1)
	if err != nil {
		return nil, err
	}
	lastChange := fmt.Sprintf("- %d\n        + %d\n", cluster.old-2, cluster.old-1)
	ours, theirs, err := b.againstJQ(ctx, in, command{args: []string{b.poolform, "history", "worker", "--snapshot", in.snapshot}, says: lastChange})
	if err != nil {
		return nil, err
	}
	return []row{{
		work:     fmt.Sprintf("History of 500 old rendered configs, %s of JSON", megabytes(in.size)),
		measured: fmt.Sprintf("**%.2f** of `jq empty`: %s against %s", ratio(ours.Wall, theirs.Wall), ours, theirs),
		target:   "at most 1", holds: ours.Wall <= theirs.Wall,
	}}, nil
}

// scale plans for a cluster, and for one with ten times as much of one thing.
func (b *bench) scale(ctx context.Context) ([]row, error) {
	var rows []row
	for _, step := range []struct {
		what, sizes  string
		small, large shape
	}{
		{"nodes", "500 to 5,000", shape{nodes: 500, configs: 10}, shape{nodes: 5000, configs: 10}},
		{"configs", "200 to 2,000, all changed", shape{nodes: 20, configs: 200}, shape{nodes: 20, configs: 2000}},
		{"pools", "10 to 100", shape{nodes: 203, configs: 10, pools: 10}, shape{nodes: 203, configs: 10, pools: 100}},
	} {
		var commands []command
		for i, s := range []shape{step.small, step.large} {
			in, err := b.dump(fmt.Sprint(step.what, "-", i), s, s.configs)
			if err != nil {
				return rows, err
			}
			commands = append(commands, b.plan(s.workers(), "plan", "--snapshot", in.snapshot, "-f", in.manifests))
		}
		costs, err := b.compare(ctx, commands...)
		if err != nil {
			return rows, err
		}
		rows = append(rows, tenfold(step.what+": "+step.sizes, costs[0], costs[1], 12, 12))
	}
	return rows, nil
}

func tenfold(what string, small, large cost, mostTime, mostMemory float64) row {
	time, memory := ratio(large.Wall, small.Wall), ratio(large.Memory, small.Memory)
	return row{
		work: "Ten times the " + what,
		measured: fmt.Sprintf("**%.1f** times the time, %s to %s; **%.1f** times the memory, %s to %s",
			time, small, large, memory, megabytes(small.Memory), megabytes(large.Memory)),
		target: fmt.Sprintf("at most %g and %g", mostTime, mostMemory), holds: time <= mostTime && memory <= mostMemory,
	}
}
