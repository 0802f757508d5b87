package check

import (
	"fmt"

	"github.com/poolform/poolform/plan"
)

// flappingLabels reports pools that nodes can leave and join again by themselves.
func flappingLabels(v *view) (findings []plan.Finding) {
	for _, remark := range v.Discovery.Flapping {
		findings = append(findings, about(plan.Finding{
			Code: plan.CodeLabelFlapping, Severity: plan.Warning, Source: v.source(remark.Ref, fieldPart("spec.nodeSelector")),
			Summary: fmt.Sprintf("The pool %s selects nodes by %s, a label that can come and go", remark.Ref.Name, remark.Subject),
			Detail:  fmt.Sprintf("NFD sets it, and %s. A node that loses it changes pool, and reboots each time.", remark.Why),
			Fix:     "List the pool's nodes by name, or select them by a label that you set.",
		}, v.pool(remark.Ref.Name)))
	}
	return findings
}
