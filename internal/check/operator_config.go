package check

import (
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/plan"
)

// operatorConfigEdited finds edits to MachineConfigs that an operator makes, and
// the deletion of those still in use.
func operatorConfigEdited(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, change := range v.Plan.Changes {
		if kube.Pools.Is(change.Ref) && kube.BuiltInPool(change.Ref.Name) {
			findings = append(findings, v.builtInSelectorEdited(change)...)
			continue
		}
		// An admin may create a pool's 50-nto config in advance, and maintain it as long as the operator does not.
		if pool, tuned := strings.CutPrefix(change.Ref.Name, tuning.ConfigName("")); tuned && kube.MachineConfigs.Is(change.Ref) {
			findings = append(findings, v.tunedArgumentsEdited(change, pool)...)
			continue
		}
		mc := kube.MachineConfigs.Of(v.Before.Get(change.Ref))
		// The operator leaves its unmarked defaults to admins: deleting one is how to opt out.
		if mc == nil || !mco.MadeByOperator(mc) || strings.HasPrefix(mc.Name, "00-override-") || strings.Contains(mc.Name, "-auto-sizing-") {
			continue
		}
		finding := plan.Finding{Code: plan.CodeOperatorConfigEdited, Severity: plan.Error, Source: change.Origin.Source}
		if v.describeEdit(&finding, change, mc) {
			findings = append(findings, finding)
		}
	}
	return findings
}

// builtInSelectorEdited finds a change to the selectors of a built-in pool. Upstream: EnsureMachineConfigPool.
func (v *view) builtInSelectorEdited(change plan.Change) []plan.Finding {
	name := change.Ref.Name
	was, now := kube.Pools.Get(v.Before, name), kube.Pools.Get(v.After, name)
	if was == nil || now == nil {
		return nil
	}
	edited := func(old, next *metav1.LabelSelector, key, value string) bool {
		stock := &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
		return !equality.Semantic.DeepEqual(old, next) && !equality.Semantic.DeepEqual(stock, next)
	}
	field := "nodeSelector"
	if edited(was.Spec.MachineConfigSelector, now.Spec.MachineConfigSelector, kube.RoleLabel, name) {
		field = "machineConfigSelector"
	} else if !edited(was.Spec.NodeSelector, now.Spec.NodeSelector, kube.NodeRolePrefix+name, "") {
		return nil
	}
	return []plan.Finding{{
		Code: plan.CodeOperatorConfigEdited, Severity: plan.Error, Pools: []string{name}, Source: v.source(change.Ref, fieldPart("spec."+field)),
		Summary: fmt.Sprintf("The plan edits the %s of the built-in pool %s", field, name),
		Detail:  "The Machine Config Operator puts that selector back. Nodes that have taken this change then update a second time, with nobody watching.",
		Fix:     fmt.Sprintf("Give the MachineConfigs the role %s, or make a custom pool with the selector that you want.", name),
	}}
}

func (v *view) tunedArgumentsEdited(change plan.Change, pool string) []plan.Finding {
	from, overruled := v.Tuning.Overruled[change.Ref.Name]
	if !overruled {
		return nil
	}
	finding := plan.Finding{
		Code: plan.CodeOperatorConfigEdited, Severity: plan.Error, Source: change.Origin.Source,
		Summary: fmt.Sprintf("The plan gives %s other kernel arguments than the nodes of pool %s compute", change.Ref.Name, pool),
		Detail:  "The Node Tuning Operator puts theirs back once the pool has a new render. Nodes that have started on it by then reboot twice.",
		Fix:     "Change the pool's tuning profile instead.",
	}
	if change.Action == plan.Delete {
		finding.Summary = fmt.Sprintf("The plan deletes %s, which holds the kernel arguments that the nodes of pool %s compute", change.Ref.Name, pool)
	}
	if from != (plan.Ref{}) {
		finding.Fix = fmt.Sprintf("Change %s instead.", from)
	}
	return []plan.Finding{about(finding, v.pool(pool))}
}

// describeEdit reports false for a change that does no harm.
func (v *view) describeEdit(finding *plan.Finding, change plan.Change, mc *mcfgv1.MachineConfig) bool {
	verb := "deletes"
	if change.Action != plan.Delete {
		written, err := kube.MachineConfigs.Parse(change.Write.After)
		if verb = "edits"; err != nil || mco.Digest(kube.MachineConfigs.Of(written)) == mco.Digest(mc) {
			return false
		}
	}
	if strings.HasPrefix(mc.Name, "rendered-") {
		users := lists.Filter(v.nodes, func(n *node) bool {
			return mco.CurrentConfig(n.Node) == mc.Name || mco.DesiredConfig(n.Node) == mc.Name
		})
		finding.Nodes = kube.Names(users)
		finding.Summary = fmt.Sprintf("The plan %s %s, the rendered config of %s", verb, mc.Name, some(finding.Nodes))
		finding.Detail = "A node's daemon checks the disk against that config, and starts each update from it. If it is gone or differs, the node turns Degraded."
		finding.Fix = "Change the MachineConfigs that it is rendered from. `oc adm prune renderedmachineconfigs` removes the unused ones."
		return len(users) > 0
	}
	pools := lists.Filter(v.pools, func(p *pool) bool { return mco.Selects(p.Spec.MachineConfigSelector, mc.Labels) })
	if len(pools) == 0 || change.Action == plan.Delete && v.orphaned(mc) {
		return false
	}
	finding.Summary = fmt.Sprintf("The plan %s %s, which an operator generates", verb, mc.Name)
	finding.Detail = "The operator writes it again, at once or when it next restarts. Nodes that have taken this change then update a second time, with nobody watching."
	finding.Fix = "Put the change in a MachineConfig of your own."
	if from := v.author(mc); from != configRef(mc) {
		finding.Fix = fmt.Sprintf("Change %s instead.", from)
	}
	*finding = about(*finding, pools...)
	return true
}

// orphaned reports whether nothing would generate a config again: its object is going, or selects other pools now.
func (v *view) orphaned(mc *mcfgv1.MachineConfig) bool {
	owner := metav1.GetControllerOf(mc)
	return owner != nil && (owner.Kind == kube.KubeletConfigs.Name || owner.Kind == kube.RuntimeConfigs.Name) &&
		!slices.ContainsFunc(v.links, func(link generate.Link) bool { return link.Config == mc.Name })
}
