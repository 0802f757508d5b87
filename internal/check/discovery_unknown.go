package check

import (
	"maps"
	"slices"

	"github.com/poolform/poolform/plan"
)

// unknownLabels says on which nodes the plan's list of labels is not complete.
func unknownLabels(v *view) []plan.Finding {
	nodes := v.Discovery.Unpredicted
	if len(nodes) == 0 {
		return nil
	}
	finding := plan.Finding{
		Code: plan.CodeLabelsUnknown, Severity: plan.Info, Nodes: nodes,
		Summary: "The new feature labels of " + some(nodes) + " cannot all be known",
		Detail:  "No pool or tuning profile depends on those in doubt, so they move no node.",
	}
	if decisive := slices.Sorted(maps.Keys(v.Discovery.UnknownNodes)); len(decisive) > 0 {
		nodes, finding.Nodes, finding.Severity = decisive, decisive, plan.Warning
		finding.Summary = "Feature labels that cannot be known may move " + some(decisive)
		finding.Detail = "On " + decisive[0] + ", " + v.Discovery.UnknownNodes[decisive[0]] + ". Each such node counts as a reboot."
		finding.Fix = "Set up feature discovery in an apply of its own, then plan against a cluster or snapshot that has its NodeFeatures."
	}
	if from := v.Discovery.LabelsFrom[nodes[0]]; len(from) > 0 {
		finding.Source = v.source(from[0], plan.Part{})
	}
	return []plan.Finding{finding}
}

// deferredDiscovery reports worker settings that nothing puts into effect.
func deferredDiscovery(v *view) []plan.Finding {
	instance := v.Discovery.Deferred
	if instance == nil {
		return nil
	}
	return []plan.Finding{{
		Code: plan.CodeDiscoveryDeferred, Severity: plan.Warning, Source: v.source(*instance, fieldPart("spec.workerConfig.configData")),
		Summary: "NFD's workers take up the new settings only when each next starts",
		Detail:  "The operator rewrites their ConfigMap and leaves the pods running. A node's labels change at its next reboot, which may be months away.",
		Fix:     "Restart them at a time of your choosing with `oc delete pod -l app=nfd-worker -n " + instance.Namespace + "`. If a pool goes by those labels, pause it and worker first.",
	}}
}
