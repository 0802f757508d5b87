//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/sandbox"
)

const (
	waves = 3
	// applyRuns is fewer than for the other parts: a rollout takes long, and CPU time varies little.
	applyRuns = 3
)

func (b *bench) apply(ctx context.Context) (rows []row, err error) {
	manifests, err := b.manifests("apply", 1)
	if err != nil {
		return nil, err
	}
	sb, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, sb.Stop()) }()

	var cpu [2]time.Duration
	for i, workers := range []int{150, 600} {
		runs := make([]cost, min(b.runs, applyRuns))
		for run := range runs {
			if runs[run], err = b.rollOut(ctx, sb, workers, manifests); err != nil {
				return nil, err
			}
		}
		cpu[i] = median(runs, func(c cost) time.Duration { return c.CPU })
	}
	return []row{{
		work:     "Apply in three waves, four times the nodes: 150 to 600",
		measured: fmt.Sprintf("**%.1f** times the CPU time: %.2f s to %.2f s", ratio(cpu[1], cpu[0]), cpu[0].Seconds(), cpu[1].Seconds()),
		target:   "at most 4.8", holds: ratio(cpu[1], cpu[0]) <= 4.8,
	}}, nil
}

// rollOut loads a fresh cluster, and applies a change that reboots each of its workers.
func (b *bench) rollOut(ctx context.Context, sb *sandbox.Sandbox, workers int, manifests string) (cost, error) {
	state, err := generate(shape{nodes: masters + workers, configs: 1})
	if err != nil {
		return cost{}, err
	}
	pool := kube.Pools.Get(state, kube.WorkerPool).DeepCopy()
	pool.Spec.MaxUnavailable = new(intstr.FromInt(workers / waves))
	kube.Pools.Put(state, pool)
	if err := sb.Load(ctx, state, sandbox.Behaviour{}); err != nil {
		return cost{}, err
	}
	dir, _, err := b.write("apply", map[string][]byte{"kubeconfig": sb.Kubeconfig()})
	if err != nil {
		return cost{}, err
	}
	return command{
		args: []string{b.poolform, "apply", "--auto-approve", "--kubeconfig", filepath.Join(dir, "kubeconfig"), "-f", manifests},
		says: fmt.Sprintf("Done: %d rebooted", workers),
	}.run(ctx)
}
