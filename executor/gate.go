package executor

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/plan"
)

// gateShut says why no wave may start in a pool, or nothing. Each node that has
// taken this update must still be healthy, and so must the whole control plane
// before one of its nodes goes down.
func (r *run) gateShut(state *kube.State, t *target) string {
	members := nodesByPool(state)
	nodes := members[t.pool]
	waiting := due(kube.Pools.Get(state, t.pool), nodes)
	quorum := controlPlane(t.pool) && slices.ContainsFunc(waiting, func(node *corev1.Node) bool { return r.actionOf(node.Name).WorseThan(plan.Live) })
	if quorum {
		nodes = slices.Concat(members[kube.MasterPool], members[kube.ArbiterPool])
		for _, name := range sortedKeys(t.members) {
			if controlPlane(t.members[name].Pool) && kube.Nodes.Get(state, name) == nil {
				return name + " is gone"
			}
		}
	}
	for _, node := range nodes {
		// The one node that is left may be the sick one, and this update its cure.
		if len(waiting) == 1 && waiting[0] == node {
			continue
		}
		if quorum || r.moved(node) && mco.DesiredConfig(node) == t.rendered {
			if why := r.unhealthy(state, node.Name); why != "" {
				return why
			}
		}
	}
	return ""
}

// gates runs the user's gates on a wave whose nodes are back and healthy.
func (r *run) gates(ctx context.Context, t *target, number int, wave []string) error {
	if soak := r.options.Soak; soak > 0 {
		started := time.Now()
		_, err := r.wait(ctx, t.pool, limit{soak + r.options.NodeTimeout, "--soak"}, func(state *kube.State) (string, error) {
			for _, name := range wave {
				if why := r.unhealthy(state, name); why != "" {
					return "", fmt.Errorf("wave %d of pool %s failed its soak of %s: %s", number, t.pool, soak, why)
				}
			}
			if time.Since(started) < soak {
				return fmt.Sprintf("%s to soak for %s", listed(wave), soak), nil
			}
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	if len(r.options.GateCommand) == 0 {
		return nil
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	// Keep watching meanwhile: the command may run for long, and a pause can vanish.
	vanished := make(chan error, 1)
	go func() {
		_, err := r.wait(running, t.pool, r.forNodes(), func(*kube.State) (string, error) { return "the gate command", nil })
		vanished <- err
		stop()
	}()
	output, err := r.runGate(running, t, number, wave)
	stopped := running.Err() != nil
	stop()
	if why := <-vanished; stopped {
		return why
	}
	if err != nil {
		return fmt.Errorf("the gate command failed after wave %d of pool %s (%s): %w%s", number, t.pool, listed(wave), err, below(output))
	}
	return nil
}

// runGate returns the last lines of the command's output. Values reach it through the environment alone.
func (r *run) runGate(ctx context.Context, t *target, number int, wave []string) ([]string, error) {
	command := exec.CommandContext(ctx, r.options.GateCommand[0], r.options.GateCommand[1:]...)
	command.Env = append(os.Environ(),
		"POOLFORM_POOL="+t.pool, "POOLFORM_NODES="+strings.Join(wave, " "),
		"POOLFORM_WAVE="+strconv.Itoa(number), "POOLFORM_RENDERED_CONFIG="+t.rendered)
	var output tail
	command.Stdout, command.Stderr, command.WaitDelay = &output, &output, 2*time.Second
	err := command.Run()
	if command.ProcessState != nil && command.ProcessState.Success() {
		err = nil // also if it left a child that holds its output open
	}
	text := string(bytes.TrimSpace(output))
	if text == "" {
		return nil, err
	}
	lines := strings.Split(text, "\n")
	return lines[max(0, len(lines)-mostListed):], err
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const most = 8 << 10
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-most):]
	return len(p), nil
}
