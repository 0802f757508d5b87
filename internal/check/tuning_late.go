package check

import (
	"fmt"

	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/plan"
)

// lateTuning finds kernel arguments that change when TuneD next restarts, and then reboot a pool.
func lateTuning(v *view) []plan.Finding {
	const restart = "Restart the tuned pods of the pool's nodes in a maintenance window."
	var findings []plan.Finding
	for _, late := range v.Tuning.Late {
		finding := plan.Finding{
			Code: plan.CodeLatentReboot, Severity: plan.Warning,
			Summary: fmt.Sprintf("Pool %s will reboot by itself once TuneD has restarted on all its nodes", late.Pool),
		}
		var why string
		switch late.Cause {
		case tuning.Deferred:
			finding.Summary = fmt.Sprintf("Pool %s will reboot again by itself once each of its nodes has rebooted", late.Pool)
			why = "Its Tuned defers updates, so a node computes the new arguments only at its next boot."
			finding.Fix = "Remove the annotation " + tuning.DeferredAnnotation + " to have them in one reboot."
		case tuning.Unwatched:
			why = "A node reloads for an edited parent only if include names it after a bare comma, so it does not notice this edit."
			finding.Fix = "Write include as a,b with no spaces or semicolons."
		case tuning.Leftover:
			why = "A running TuneD remembers the variables of the profile that it had before."
			finding.Fix = "Set the variable to an empty value, and do not just delete it. " + restart
		default:
			finding.Summary = fmt.Sprintf("Pool %s may reboot by itself once TuneD has restarted on all its nodes", late.Pool)
			why = "The nodes report arguments that their profile does not give: left over from a deleted variable, or from another version of TuneD."
			finding.Fix = restart
		}
		finding.Detail = fmt.Sprintf("%s Still to come from profile %s: %s.", why, late.Profile, tuning.Difference(late.Now, late.Then))
		findings = append(findings, v.on(late.Subject, finding))
	}
	return findings
}
