package sriov

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// Pace says how a node takes turns with others. The maxUnavailable of its MachineConfigPool plays no part.
type Pace struct {
	// Group is the node's SriovNetworkPoolConfig. All nodes without one form a group with no name.
	Group  string
	AtOnce int
	// NoDrain is set if the operator reboots nodes with their pods still on them.
	NoDrain bool
}

// setPace mirrors the drain controller's findNodePoolConfig and MaxUnavailable.
func (p *prediction) setPace() {
	if len(p.Causes) == 0 {
		return
	}
	sizes := map[string]int{}
	for _, node := range kube.Nodes.List(p.after.State) {
		for _, g := range p.now.groupsOf(node) {
			sizes[g.Name]++
		}
	}
	stalls := map[string]*stall{}
	for _, name := range lists.Keys(p.Causes) {
		pace, why := Pace{AtOnce: 1}, ""
		groups := p.now.groupsOf(kube.Nodes.Get(p.after.State, name))
		switch {
		case p.now.DisableDrain:
			pace = Pace{AtOnce: len(p.Causes), NoDrain: true}
		case len(groups) > 1:
			why = fmt.Sprintf("the SriovNetworkPoolConfigs %s and %s both select them", groups[0].Name, groups[1].Name)
		case len(groups) == 1:
			if pace.Group = groups[0].Name; groups[0].limit(sizes[pace.Group]) > 0 {
				pace.AtOnce = groups[0].limit(sizes[pace.Group])
			} else {
				why = fmt.Sprintf("maxUnavailable of SriovNetworkPoolConfig/%s comes to 0 of its %d nodes", pace.Group, sizes[pace.Group])
			}
		}
		if p.Pace[name] = pace; why != "" {
			if stalls[why] == nil {
				stalls[why] = &stall{about: poolConfigRef(groups[0].SRIOVPoolConfig)}
			}
			stalls[why].nodes = append(stalls[why].nodes, name)
		}
	}
	for _, why := range lists.Keys(stalls) {
		p.Warn(stalls[why].about, plan.Finding{
			Code: plan.CodePoolStalled, Nodes: stalls[why].nodes,
			Summary: "The SR-IOV operator never starts on these nodes, because " + why,
			Fix:     "Put each node in at most one SriovNetworkPoolConfig, with a maxUnavailable of at least one node. A percentage is rounded down.",
		})
	}
}

// stall holds the nodes that wait for ever for one reason.
type stall struct {
	about plan.Ref
	nodes []string
}

// limit is how many of a group's nodes go at once. Without maxUnavailable there is no limit.
func (g group) limit(size int) int {
	if g.Spec.MaxUnavailable == nil {
		return size
	}
	limit, _ := intstr.GetScaledValueFromIntOrPercent(g.Spec.MaxUnavailable, size, false) // a bad value gives 0, and stops the operator too
	return min(limit, size)
}
