package check

import (
	"fmt"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/plan"
)

// ignoredTuning finds tuning that is accepted and does not come out as written.
func ignoredTuning(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, loss := range v.Tuning.Losses {
		finding := plan.Finding{Code: plan.CodeSettingIgnored, Severity: plan.Warning}
		switch loss.Cause {
		case tuning.LineBreak:
			finding.Summary = fmt.Sprintf("The kernel arguments of %s are cut off at %s", loss.Ref, loss.Text)
			finding.Detail = "A cmdline value has a line break. The operator loses all that follows it, and the character before it."
			finding.Fix = "Keep each cmdline value on one line."
			if kube.PerformanceProfiles.Is(loss.Ref) {
				finding.Fix = "Set spec.hugepages.defaultHugepagesSize: without it the operator puts the pages on a line of their own."
			}
		case tuning.Unexpanded:
			finding.Summary = fmt.Sprintf("Nodes would boot with the literal argument %s", loss.Text)
			finding.Detail = "TuneD leaves a variable or function that it does not know as text."
			finding.Fix = "Correct the name, or define the variable."
		case tuning.NotByLabels:
			finding.Summary = fmt.Sprintf("The kernel arguments of %s, such as %s, never reach a node", loss.Ref, loss.Text)
			finding.Detail = "The nodes get the profile through match. Only a profile chosen through machineConfigLabels writes kernel arguments."
			finding.Fix = "Recommend the profile through machineConfigLabels alone."
		case tuning.OtherNamespace:
			finding.Summary = fmt.Sprintf("%s has no effect in namespace %s", loss.Ref, loss.Ref.Namespace)
			finding.Detail = "The Node Tuning Operator reads only its own namespace."
			finding.Fix = "Set metadata.namespace to " + kube.TuningNamespace + "."
		case tuning.Outranked:
			finding.Code = plan.CodeSettingShadowed
			finding.Summary = fmt.Sprintf("No node of pool %s runs the tuning of %s", loss.Pool, loss.Ref)
			finding.Detail = fmt.Sprintf("A node runs one profile. Profile %s outranks this one and does not include it.", loss.Text)
			finding.Fix = fmt.Sprintf("Include this profile in %s, or keep only one of the two.", loss.Text)
		case tuning.Paused:
			finding.Summary = fmt.Sprintf("%s is paused, so this change reaches no node yet", loss.Ref)
			finding.Detail = "The operator leaves a paused profile's products as they are. All changes land together when the pause ends."
			finding.Fix = "Remove the annotation performance.openshift.io/pause-reconcile when the nodes may reboot."
		}
		findings = append(findings, v.on(loss.Subject, finding))
	}
	return merged(findings)
}
