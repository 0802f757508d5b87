package executor

import (
	"slices"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// planWithoutClusterVersion makes the plan that an apply carries out. A write to the ClusterVersion can start
// an upgrade, which no pause and no rollback stops, so it is left out, and a finding says so.
func planWithoutClusterVersion(desired *plan.Desired, state *kube.State, options planner.Options) (*plan.Plan, error) {
	rest := *desired
	rest.Delete = slices.DeleteFunc(slices.Clone(desired.Delete), kube.ClusterVersions.Is)
	p, err := planner.Plan(&rest, state, options)
	if err != nil {
		return nil, err
	}
	var findings []plan.Finding
	if len(rest.Delete) < len(desired.Delete) {
		findings = append(findings, notApplied("deleted", plan.Source{}))
	}
	p.Changes = slices.DeleteFunc(p.Changes, func(change plan.Change) bool {
		if kube.ClusterVersions.Is(change.Ref) {
			findings = append(findings, clusterVersionFinding(change))
		}
		return kube.ClusterVersions.Is(change.Ref)
	})
	return withFindings(p, nil, findings...), nil
}

func clusterVersionFinding(change plan.Change) plan.Finding {
	if change.Action == plan.Delete {
		return notApplied("deleted", change.Origin.Source)
	}
	update := func(raw []byte) jsonobj.Object {
		version, _ := jsonobj.DecodeObject(raw) // the planner has read it
		return jsonobj.Object{"": version.Get("spec", "desiredUpdate")}
	}
	if jsonobj.Same(update(change.Write.Before), update(change.Write.After)) {
		return notApplied("written", change.Origin.Source)
	}
	return plan.Finding{
		Code: plan.CodeStartsUpgrade, Severity: plan.Error, Source: change.Origin.Source,
		Summary: "The input changes spec.desiredUpdate of " + change.Ref.String() + ", which can start an upgrade",
		Detail:  "poolform never writes a ClusterVersion, and the rest of the input may count on that upgrade. This error cannot be allowed.",
		Fix:     "Leave the ClusterVersion out of the input, and upgrade with `oc adm upgrade`.",
	}
}

func notApplied(what string, source plan.Source) plan.Finding {
	return plan.Finding{
		Code: plan.CodeNotApplied, Severity: plan.Warning, Source: source,
		Summary: "ClusterVersion/version is not " + what,
		Detail:  "poolform never writes or deletes a ClusterVersion. The rest of the input is applied.",
		Fix:     "Change it with oc.",
	}
}
