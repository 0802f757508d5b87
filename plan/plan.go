package plan

import (
	"slices"
	"time"
)

// Plan is what would come of making a cluster match a Desired.
type Plan struct {
	Name     string // the configuration's; empty for plain manifests
	Cluster  Cluster
	Changes  []Change
	Pools    []Pool // by name; pools that the plan deletes are left out
	Nodes    []Node // every node, by name
	Findings []Finding
	Outputs  []Output
	// Estimate is how long the rollout takes if a node that reboots takes its pool's
	// NodeTime. It is zero when no node moves.
	Estimate time.Duration
	// NodeTime is that of a pool with no reboots of its own on record.
	NodeTime time.Duration
	// Measured is how many reboots on record the times come from. It is zero if they are given or assumed.
	Measured int
	// Targeting is set if the plan covers only some of the configuration's blocks.
	Targeting *Targeting
	// Upgrade is set in the preview of an upgrade. The pools, the nodes and the estimate then include it.
	Upgrade *Upgrade
}

// Cluster identifies the cluster that a plan is for.
type Cluster struct {
	ID      string // ClusterVersion's clusterID; empty if unknown
	Name    string // the infrastructure name; empty if unknown
	Release string // such as 4.20.35
}

// Pool is the outcome for one MachineConfigPool.
type Pool struct {
	Name           string
	RenderedBefore string // empty for a pool that has not rendered yet
	// Rendered is the name that the operator will give the result. It is nil if
	// that cannot be known, and empty for a pool that will not render at all.
	Rendered *string
	// Digest identifies the content of the result. It is empty if that cannot be known.
	Digest string
	// Changed compares the result with the pool's present one, by content.
	Changed   bool
	Certainty Certainty
	Paused    bool     // once the plan is applied
	Sources   []string // the MachineConfigs merged into it
	// BuildsImage is set when an image is built for the pool before its nodes can move.
	BuildsImage bool
	// NodeTime is how long one of its nodes takes to drain and reboot.
	NodeTime time.Duration
	// MaxUnavailable is how many nodes may update at once.
	MaxUnavailable  int
	KernelArguments KernelArguments
	// Waves holds the nodes that update, in the order that they are taken. A node
	// that waits on an unavailable one, or is unavailable itself, is in none.
	Waves [][]string
	// Diffs are the differences between the two rendered configs, safe to show.
	Diffs []Diff
}

// KernelArguments are a pool's arguments before and after the plan.
type KernelArguments struct {
	Before  []string
	After   []string
	Unknown bool // After cannot be known
}

// Certainty says how far a pool's prediction can be trusted.
type Certainty string

// The degrees of certainty.
const (
	Exact   Certainty = "exact"   // the model reproduces the pool's present rendered config
	Likely  Certainty = "likely"  // it does not, so it compares its own before and after
	Unknown Certainty = "unknown" // something cannot be known, and counts as a reboot
)

// Node is the outcome for one node.
type Node struct {
	Name       string
	Zone       string
	PoolBefore string // empty for no pool
	Pool       string
	// Action is the step from the config that the node runs to its pool's final
	// one, or the step it is already taking if that is worse.
	Action NodeAction
	Drain  bool
	// Services are sorted: "reload crio.service", "restart x.service", "daemon-reload".
	Services []string
	// Immediate lists what takes effect on writing, which no pause holds back.
	Immediate []string
	Deferred  bool // its pool stays paused: the action happens at release
	Pending   bool // it had an update due before this plan
	// Caused is set when the plan causes, changes or releases the action. An
	// update that goes on the same without the plan is not caused by it.
	Caused bool
	// Added is what the plan itself costs the node, which is what guards count.
	Added NodeAction
	// HeldBack is set in the plan of a release or a rollback. It is the update that goes on waiting in a pool that
	// stays paused. Action leaves it out.
	HeldBack NodeAction
	Reasons  []Reason
	// Outside is what another operator than the Machine Config Operator does to the node, or nil. Action includes it.
	Outside *Outside
	// UpgradeReboots is how often the node reboots in a previewed upgrade.
	UpgradeReboots int
	// OwedByBase is set when the base revision alone would cost the node as much, and this change adds less.
	OwedByBase bool
	// LabelsGained and LabelsLost are sorted, as key=value.
	LabelsGained []string
	LabelsLost   []string
	Labels       Labels
}

// Outside is a drain or a reboot that an operator carries out by itself, without a rendered config.
type Outside struct {
	By     string     // such as "SR-IOV"
	Action NodeAction // Drain evicts only the pods that use the operator's resources
	// Group names the nodes that take turns, and AtOnce is how many of them go together.
	Group     string
	AtOnce    int
	Certainty Certainty
	// Update and UpdateDrains are what the Machine Config Operator does to the node besides.
	Update       NodeAction
	UpdateDrains bool
}

// Update is the part of the node's action that the Machine Config Operator carries out.
func (n Node) Update() NodeAction {
	if n.Outside != nil {
		return n.Outside.Update
	}
	return n.Action
}

// ChangesAtOnce reports whether the node's tuning, labels or the like change as soon as the plan is written.
func (n Node) ChangesAtOnce() bool { return len(n.Immediate)+len(n.LabelsGained)+len(n.LabelsLost) > 0 }

// Labels are all of a node's labels, if the plan changes any. They may be secret: no report shows them.
type Labels struct{ Before, After map[string]string }

// NodeAction is what a node goes through.
type NodeAction string

// The actions, from the mildest to the worst.
const (
	Unchanged NodeAction = "unchanged"
	Live      NodeAction = "live"    // updated in place, with its pods running
	Drain     NodeAction = "drain"   // drained and updated, but not rebooted
	Reboot    NodeAction = "reboot"  // drained, except on a single-node cluster, and rebooted
	Blocked   NodeAction = "blocked" // the node's daemon would refuse the update
)

var mildestFirst = []NodeAction{Unchanged, Live, Drain, Reboot, Blocked}

// WorseThan reports whether a costs more than other.
func (a NodeAction) WorseThan(other NodeAction) bool {
	return slices.Index(mildestFirst, a) > slices.Index(mildestFirst, other)
}

// Takes estimates the action's time from that of a reboot. A drain alone counts as half of it, and a live update as a twentieth.
func (a NodeAction) Takes(reboot time.Duration) time.Duration {
	switch a {
	case Reboot:
		return reboot
	case Drain:
		return reboot / 2
	case Live:
		return reboot / 20
	}
	return 0
}

// Reason is one difference that a node has to act on.
type Reason struct {
	Part Part
	// Action is what this difference alone would cost.
	Action NodeAction
	// Config is the MachineConfig that supplies, or supplied, the part.
	Config string
	Origin Origin // zero when the input does not declare it
	Detail string
}

// Stopped reports whether a finding keeps the plan from being applied.
func (p *Plan) Stopped() bool {
	return slices.ContainsFunc(p.Findings, func(f Finding) bool { return f.Severity == Error })
}

// Count returns the number of nodes with the action.
func (p *Plan) Count(action NodeAction) int {
	count := 0
	for i := range p.Nodes {
		if p.Nodes[i].Action == action {
			count++
		}
	}
	return count
}

// HasChanges reports whether the plan writes anything or moves a node. It also
// holds while a declared setting is lost, even one that the plan cannot repair:
// a cluster in that state must never pass for settled.
func (p *Plan) HasChanges() bool {
	return len(p.Changes) > 0 ||
		slices.ContainsFunc(p.Nodes, func(n Node) bool { return n.Caused && n.Action != Unchanged }) ||
		HasFinding(p.Findings, CodeSettingLost)
}

// Moves reports whether the plan sends the node through an update, now or at a release.
func (n Node) Moves() bool { return n.Caused && n.Update() != Unchanged }

// MovesNodes reports whether applying the plan sends any node through an update now.
func (p *Plan) MovesNodes() bool {
	return slices.ContainsFunc(p.Nodes, func(n Node) bool { return n.Moves() && !n.Deferred })
}

// WaveTimes estimates each wave of each pool, by the pool's name. A wave of nodes that wait for a release takes no time.
func (p *Plan) WaveTimes() map[string][]time.Duration {
	updates := make(map[string]NodeAction, len(p.Nodes))
	for _, node := range p.Nodes {
		if !node.Deferred {
			updates[node.Name] = node.Update()
		}
	}
	times := make(map[string][]time.Duration, len(p.Pools))
	for _, pool := range p.Pools {
		for _, wave := range pool.Waves {
			var longest time.Duration
			for _, name := range wave {
				longest = max(longest, updates[name].Takes(pool.NodeTime))
			}
			times[pool.Name] = append(times[pool.Name], longest)
		}
	}
	return times
}
