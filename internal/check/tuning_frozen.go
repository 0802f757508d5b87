package check

import (
	"fmt"

	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/plan"
)

// frozenTuning finds pools whose kernel arguments the Node Tuning Operator stops
// updating, or deletes. It is an error where the plan makes them wrong.
func frozenTuning(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, freeze := range v.Tuning.Freezes {
		finding := describeFreeze(freeze)
		finding.Code, finding.Severity, finding.Pools = plan.CodeTuningFrozen, errorIf(freeze.Caused && freeze.Behind), freeze.Pools
		findings = append(findings, v.on(freeze.Subject, finding))
	}
	return findings
}

func describeFreeze(freeze tuning.Freeze) plan.Finding {
	const ownPool = "Move the nodes to tune into a custom pool, and point the tuning profile at that pool."
	config := tuning.ConfigName(freeze.Pool)
	switch freeze.Cause {
	case tuning.Pruned:
		return plan.Finding{
			Summary: fmt.Sprintf("Pool %s makes the Node Tuning Operator delete %s, and with it the tuned kernel arguments", freeze.Pools[0], config),
			Detail: fmt.Sprintf("Pools %s select the same labels. The operator keeps only the MachineConfig named after the first of them, "+
				"even if that pool has no nodes, and never writes one for labels that several pools select.", some(freeze.Pools)),
			Fix: "First move the arguments into a MachineConfig of your own, or the tuned nodes into a custom pool with its own tuning profile.",
		}
	case tuning.SharedLabels:
		summary := "The Node Tuning Operator will not update the tuned kernel arguments of pools %s"
		if freeze.Behind {
			summary = "The kernel arguments of the tuning profile never reach pools %s"
		}
		return plan.Finding{
			Summary: fmt.Sprintf(summary, some(freeze.Pools)),
			Detail: "All of these pools select the profile's machineConfigLabels, as every custom pool does for the worker role. " +
				"The operator then writes no MachineConfig. The rest of the profile takes effect.",
			Fix: ownPool,
		}
	case tuning.Matched:
		return plan.Finding{
			Summary: config + " keeps its kernel arguments, whatever the profile of its nodes says",
			Detail: fmt.Sprintf("Every node of pool %s gets its profile through match. Only a profile chosen through machineConfigLabels updates the MachineConfig.",
				freeze.Pool),
			Fix: "Recommend the profile through machineConfigLabels alone, or delete the entry that leads to " + config + ".",
		}
	case tuning.ProductsHeld:
		return plan.Finding{
			Summary: fmt.Sprintf("The MachineConfig and KubeletConfig of %s are held back", freeze.Ref),
			Detail: fmt.Sprintf("This release writes them only once %s is up to date, and the nodes of pool %s do not get there. "+
				"They reboot when that changes.", config, freeze.Pool),
			Fix: "Make the pool's nodes agree on their kernel arguments, and let no other pool select its labels.",
		}
	case tuning.Duplicated:
		return plan.Finding{
			Summary: "The Node Tuning Operator updates no node, because one profile name has two texts",
			Detail:  fmt.Sprintf("Profile names are shared by all Tuned objects. See %s.", freeze.Ref),
			Fix:     "Rename one of the two profiles.",
		}
	}
	return plan.Finding{
		Summary: "The Node Tuning Operator is switched off, so no change of tuning reaches a node",
		Detail:  "The managementState of Tuned/default is not Managed. All changes made meanwhile land together when it is again.",
		Fix:     "Set spec.managementState of Tuned/default to Managed, in a plan that shows what follows.",
	}
}
