package check

import (
	"fmt"

	"github.com/poolform/poolform/plan"
)

// configLeftBehind finds generated configs whose object no longer selects their pool.
func configLeftBehind(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, link := range v.links {
		if link.Stale {
			findings = append(findings, about(plan.Finding{
				Code: plan.CodeConfigLeftBehind, Severity: plan.Warning, Source: v.source(link.Ref, fieldPart("spec.machineConfigPoolSelector")),
				Summary: fmt.Sprintf("Pool %s keeps the old settings of %s, which no longer selects it", link.Pool, link.Ref),
				Detail:  fmt.Sprintf("The controller removes %s only together with the object.", link.Config),
				Fix:     "Delete the object and create it anew with the new selector.",
			}, v.poolsOf(link.Live)...))
		}
	}
	return findings
}
