package planner

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Explain says why a node does what the plan for desired says. Given the path of
// a file or the name of a unit, it also says which configs supply that and what
// changing it costs. The error is a [plan.Diagnostics].
func Explain(desired *plan.Desired, state *kube.State, node, path string) (*plan.Explanation, error) {
	r, err := predictSinceBase(desired, state)
	if err != nil {
		return nil, err
	}
	n, err := r.nodePlanOf(node)
	if err != nil {
		return nil, err
	}
	explanation := &plan.Explanation{Node: n.Node, From: mco.CurrentConfig(n.node)}
	explanation.To = cmp.Or(mco.DesiredConfig(n.node), explanation.From)
	to := r.configNow(explanation.To)
	if n.now != nil && n.now.target != nil {
		if to, explanation.To = n.now.target, ""; n.now.named {
			explanation.To = to.Name
		}
	}
	was, now := n.suppliers()
	if from := r.configNow(explanation.From); from != nil && to != nil && from.Name != to.Name {
		explanation.Diffs = r.diffs(from, to, was, now)
	}
	if path != "" {
		part := partAt(path, was, now)
		explanation.Part = r.history(n, part, now)
		explanation.Diffs = slices.DeleteFunc(explanation.Diffs, func(d plan.Diff) bool { return d.Part != part })
	}
	return explanation, nil
}

func (r *run) nodePlanOf(node string) (*nodePlan, error) {
	names := make([]string, len(r.nodePlans))
	for i, n := range r.nodePlans {
		if names[i] = n.Name; n.Name == node {
			return n, nil
		}
	}
	detail := fmt.Sprintf("The cluster has no node %q.", node) + cmp.Or(words.DidYouMean(node, names), " It has "+some(names)+".")
	return nil, plan.Diagnostics{{Summary: "Unknown node", Detail: detail}}
}

// partAt reads a name as a file or a unit. The place where the daemon writes a
// unit or its drop-ins stands for that unit, unless a config has a file there.
func partAt(name string, was, now *suppliers) plan.Part {
	if !strings.HasPrefix(name, "/") {
		return plan.Part{Kind: plan.PartUnit, Name: name}
	}
	supplied := func(part plan.Part) bool { return len(was.of(part))+len(now.of(part)) > 0 }
	file := plan.Part{Kind: plan.PartFile, Name: path.Clean(name)}
	if rest, ok := strings.CutPrefix(file.Name, "/etc/systemd/system/"); ok && !supplied(file) {
		rest, _, _ = strings.Cut(rest, ".d/")
		if unit := (plan.Part{Kind: plan.PartUnit, Name: rest}); supplied(unit) {
			return unit
		}
	}
	return file
}

func (r *run) history(n *nodePlan, part plan.Part, sources *suppliers) *plan.PartHistory {
	cost := r.rollout.Cost(part)
	history := &plan.PartHistory{Part: part, Action: cost.Action, Services: cost.Services, Policy: cost.Policy}
	if cost.Special {
		history.Action = plan.Drain // the most that it costs; a change at hand tells more
		for _, reason := range n.Reasons {
			if reason.Part == part {
				history.Action = reason.Action
			}
		}
	}
	if history.Action == plan.Drain && r.rollout.SingleNode(n.node) {
		history.Action = plan.Live
	}
	for _, mc := range sources.of(part) {
		supplier := plan.Supplier{Config: mc.Name, Origin: r.origin(kube.MachineConfigs.Ref("", mc.Name), part)}
		if inputs := r.generatorInputs(mc); len(inputs) > 0 {
			generated, _ := r.generatedOrigin(mc, part)
			supplier.GeneratedBy, supplier.Origin = inputs[0].String(), cmp.Or(supplier.Origin, generated)
		}
		history.Suppliers = append(history.Suppliers, supplier)
	}
	return history
}
