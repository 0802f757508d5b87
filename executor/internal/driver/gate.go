package driver

import (
	"errors"
	"fmt"
	"slices"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// unchecked lists the nodes that have yet to pass the gates: those on the target, or those on an earlier config.
func (r rollout) unchecked(onTarget bool) []string {
	return r.recordsWhere(func(_ string, record journal.Node) bool {
		return record.Gate.Unchecked() && (record.Sent == r.target) == onTarget
	})
}

// gate takes nodes that have moved through the gates, in order: the update, their health, the soak and the command.
func (r rollout) gate(wave []string) Step {
	if command, started := r.run.commands[r.name]; started {
		return r.afterCommand(command)
	}
	var lagging, reasons, degraded []string
	for _, name := range wave {
		node := r.cluster.Nodes[name]
		why := node.lacks(r.journal.Nodes[name])
		if node.Degraded != "" {
			degraded = append(degraded, why)
		} else if !node.Done {
			why = name + " has not finished its update"
		}
		if why != "" {
			lagging, reasons = append(lagging, name), append(reasons, why)
		}
	}
	soak := r.run.Gates.Soak
	switch {
	case len(lagging) > 0 && r.waited(r.name, Soak) > 0:
		return r.fail(lagging, fmt.Errorf("a wave of pool %s failed its soak of %s: %s", r.name, soak, words.List(reasons)))
	case len(degraded) > 0 && r.waited(r.name, Recovery) > r.run.QuietPeriod:
		// A daemon retries, and one that failed on an earlier config says so until it starts on this one.
		return r.fail(lagging, errors.New(words.List(degraded)))
	case len(lagging) > 0:
		step := r.await(r.name, Update, r.run.ForNodes(), "a wave of pool "+r.name+": "+words.List(reasons), lagging...)
		if wait, waiting := step.(Wait); waiting && len(degraded) > 0 {
			return Wait{append(wait.For, Awaited{Pool: r.name, Event: Recovery})}
		}
		return r.failOnTimeout(lagging, step)
	case r.cluster.Stale != nil:
		return r.awaitWatches(r.name)
	case r.waited(r.name, Soak) < soak:
		return Wait{[]Awaited{{r.name, Soak, fmt.Sprintf("%s to soak for %s", words.List(wave), soak)}}}
	case r.run.Gates.Command:
		return RunGate{r.name, wave}
	}
	return r.pass(wave)
}

func (r rollout) afterCommand(command gateCommand) Step {
	if !command.ended {
		return r.failOnTimeout(command.nodes, r.await(r.name, Command, r.run.ForNodes(), "the gate command"))
	}
	return r.pass(command.nodes)
}

func (r rollout) pass(nodes []string) Record { return r.result(nodes, journal.Passed) }

// fail stops the pool. That is journalled, so that no later command moves it before the nodes have passed.
func (r rollout) fail(nodes []string, cause error) Record {
	record := r.result(nodes, journal.Failed)
	record.Entry.State, record.Entry.GateFailed, record.Failure = journal.Stopped, true, cause
	return record
}

func (r rollout) failOnTimeout(nodes []string, step Step) Step {
	if stop, stopped := step.(Stop); stopped {
		return r.fail(nodes, stop.Cause)
	}
	return step
}

func (r rollout) result(nodes []string, result journal.GateResult) Record {
	record := r.record()
	record.restart = true
	for _, name := range nodes {
		if node, known := r.journal.Nodes[name]; known {
			node.Gate = result
			record.Nodes[name] = node
		}
	}
	return record
}

// unhealthyNode says why no wave may start, or returns "". Each node that has passed the gates on the target config must
// still be healthy. Before a node moves for the first time, the nodes that passed on an earlier config must be
// healthy too.
func (r rollout) unhealthyNode(beforeFresh bool) string {
	unhealthy := r.recordsWhere(func(_ string, record journal.Node) bool {
		return record.Gate == journal.Unhealthy && (beforeFresh || record.Sent == r.target)
	})
	if len(unhealthy) > 0 {
		return r.cluster.Nodes[unhealthy[0]].lacks(r.journal.Nodes[unhealthy[0]])
	}
	return r.quorumAtRisk(nil)
}

// unhealthyNodeInWave is like unhealthyNode, for a pool whose wave has begun. The journal may then be behind the nodes.
func (r rollout) unhealthyNodeInWave(wave []string) string {
	for _, node := range r.pool.Nodes {
		if record := r.journal.Nodes[node.Name]; record.Gate == journal.Passed && record.Sent == r.target && !node.ScalingDown {
			if why := node.lacks(record); why != "" {
				return why
			}
		}
	}
	return r.quorumAtRisk(wave)
}

// quorumAtRisk says which control-plane node is not healthy, if another is about to drain.
func (r rollout) quorumAtRisk(wave []string) string {
	if !kube.ControlPlanePool(r.name) {
		return ""
	}
	due := r.pool.Due()
	if !slices.ContainsFunc(due, r.drains) {
		return ""
	}
	for _, pool := range []*Pool{r.cluster.Pools[kube.MasterPool], r.cluster.Pools[kube.ArbiterPool]} {
		if pool == nil {
			continue
		}
		for _, node := range pool.Nodes {
			// The last node to update may be the unhealthy one, and this update may repair it.
			excused := len(due) == 1 && due[0] == node || node.InFlight && slices.Contains(wave, node.Name)
			if why := node.lacks(r.journal.Nodes[node.Name]); why != "" && !excused {
				return why
			}
		}
	}
	return ""
}

// drains reports whether a node's update takes its pods away. One that is not known does.
func (r rollout) drains(node *Node) bool {
	approved := r.entry.Approved.Nodes
	at := slices.IndexFunc(approved, func(step planfile.Node) bool { return step.Name == node.Name })
	return at < 0 || approved[at].Action.WorseThan(plan.Live)
}
