package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// configFlapping finds pools whose target has gone back to an earlier rendered
// config. A rendered config is created once, so its age tells.
func configFlapping(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, p := range v.pools {
		target := renderedOf(v.Before, p.Name)
		if target == nil || target.CreationTimestamp.IsZero() {
			continue
		}
		ahead := lists.Filter(p.nodes, func(n *node) bool {
			return slices.ContainsFunc([]string{mco.CurrentConfig(n.Node), mco.DesiredConfig(n.Node)}, func(name string) bool {
				hash, ours := strings.CutPrefix(name, "rendered-"+p.Name+"-")
				running := kube.MachineConfigs.Get(v.Before, name)
				return ours && !strings.Contains(hash, "-") && running != nil && running.CreationTimestamp.After(target.CreationTimestamp.Time)
			})
		})
		if len(ahead) > 0 {
			findings = append(findings, plan.Finding{
				Code: plan.CodeConfigFlapping, Severity: plan.Warning, Pools: []string{p.Name}, Nodes: kube.Names(ahead),
				Summary: fmt.Sprintf("Pool %s has gone back to %s, which is older than the config of %s", p.Name, target.Name, some(kube.Names(ahead))),
				Detail:  "Either a change was undone, or an operator is flipping one of the pool's MachineConfigs. Each flip can reboot the nodes again.",
				Fix:     "If nobody undid a change, pause the pool and find the MachineConfig that keeps changing: that of the Node Tuning Operator is the usual one.",
			})
		}
	}
	return findings
}
