package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

// poolStalled finds rollouts that unavailable nodes will hold up. Nodes that are
// updating do not count: they come back by themselves.
func poolStalled(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, p := range v.pools {
		due := lists.Filter(p.nodes, func(n *node) bool { return n.due() && !mco.InFlight(n.Node) })
		down := lists.Filter(p.nodes, func(n *node) bool {
			return !mco.InFlight(n.Node) && (!mco.Ready(n.Node) || mco.Degraded(n.Node))
		})
		if len(due) == 0 || len(down) == 0 {
			continue
		}
		var why []string
		for _, n := range down {
			why = append(why, n.Name+" is "+n.whyUnavailable())
		}
		limit := mco.MaxUnavailable(p.MachineConfigPool, len(p.nodes))
		finding := plan.Finding{
			Code: plan.CodePoolStalled, Severity: plan.Warning, Pools: []string{p.Name}, Nodes: kube.Names(down), Source: cause(due),
			Summary: fmt.Sprintf("The rollout in pool %s will not finish while %s", p.Name, some(why)),
			Detail:  fmt.Sprintf("The operator takes no such node, and counts it against the pool's max_unavailable of %d.", limit),
			Fix:     "Repair, uncordon or remove those nodes first.",
		}
		if len(down) >= limit {
			finding.Summary = fmt.Sprintf("The rollout in pool %s will stall while %s", p.Name, some(why))
			// A Degraded node is no reason to stop a plan, because the plan may repair it.
			notDegraded := lists.Filter(down, func(n *node) bool { return !mco.Degraded(n.Node) })
			finding.Severity = errorIf(len(notDegraded) >= limit && slices.ContainsFunc(due, (*node).moved))
		}
		findings = append(findings, finding)
	}
	return findings
}

func (n *node) whyUnavailable() string {
	switch {
	case mco.Degraded(n.Node):
		return n.Annotations[kube.StateAnnotation]
	case !kube.KubeletReady(n.Node):
		return "NotReady"
	case n.Spec.Unschedulable:
		return "cordoned"
	}
	return "short of disk or without its network"
}

// nodeDegraded finds nodes whose daemon has given up.
func nodeDegraded(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, n := range lists.Filter(v.nodes, func(n *node) bool { return mco.Degraded(n.Node) }) {
		// The daemon's reason may go on to quote a file.
		reason, _, _ := strings.Cut(n.Annotations[kube.ReasonAnnotation], "\n")
		detail := "It takes no update until the cause is gone."
		if reason != "" && !redact.InText(reason) {
			detail += fmt.Sprintf(" Its daemon says: %.300s", reason)
		}
		findings = append(findings, plan.Finding{
			Code: plan.CodeNodeDegraded, Severity: plan.Warning, Nodes: []string{n.Name}, Detail: detail,
			Summary: fmt.Sprintf("%s is %s", n.Name, n.whyUnavailable()),
			Fix:     "Read the log of its machine-config-daemon pod in " + kube.MCONamespace + ".",
		})
	}
	return findings
}
