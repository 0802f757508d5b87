package planner

import (
	"cmp"
	"slices"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/sriov"
	"github.com/poolform/poolform/plan"
)

const sriovName = "SR-IOV"

// addOutside adds what the SR-IOV operator does to each node. That happens besides the node's update, and at another pace.
func (r *run) addOutside() {
	for _, n := range r.nodePlans {
		pace, unknown := r.predicted.SRIOV.Pace[n.Name], r.unknownSRIOV[n.Name]
		outside := plan.Outside{By: sriovName, Action: plan.Unchanged, Group: pace.Group, AtOnce: max(pace.AtOnce, 1), Update: n.Action, UpdateDrains: n.Drain}
		for _, cause := range r.predicted.SRIOV.Causes[n.Name] {
			if cause.Action.WorseThan(outside.Action) || cause.Action == outside.Action && outside.Certainty == plan.Unknown {
				outside.Action, outside.Certainty = cause.Action, cause.Certainty
			}
			reason := plan.Reason{Part: plan.Part{Kind: plan.PartSRIOV, Name: cause.What}, Action: cause.Action, Detail: cause.Why, Origin: r.blame(n, cause)}
			r.hide(&reason.Part.Name, &reason.Detail)
			n.Reasons = append(n.Reasons, reason)
		}
		if n.Reasons = append(n.Reasons, unknown...); len(unknown) > 0 && outside.Action != plan.Reboot {
			outside.Action, outside.Certainty = plan.Reboot, plan.Unknown
		}
		if outside.Action == plan.Unchanged {
			continue
		}
		// The operator waits for a paused pool only if that has an update pending.
		n.Deferred = n.Deferred && n.Action != plan.Unchanged
		n.Drain = n.Drain || !pace.NoDrain && (outside.Action == plan.Drain || !r.present.SingleNode(n.node))
		n.Outside, n.Action, n.Added, n.Caused = &outside, worse(n.Action, outside.Action), worse(n.Added, outside.Action), true
	}
}

// blame finds the line behind a cause: that of an SR-IOV object, or of what changes the node's labels.
func (r *run) blame(n *nodePlan, cause sriov.Cause) plan.Origin {
	for _, ref := range cause.From {
		if r.changes[ref] != nil {
			return r.origin(ref, plan.Part{})
		}
	}
	return r.moveOrigin(n)
}

// noteOutside reports where the SR-IOV operator's part is only assumed, or meets the Machine Config Operator's.
func (r *run) noteOutside() {
	sriovCause := func(n *nodePlan) plan.Reason {
		return n.Reasons[slices.IndexFunc(n.Reasons, func(reason plan.Reason) bool { return reason.Part.Kind == plan.PartSRIOV })]
	}
	about := func(describe func(*nodePlan) plan.Finding) {
		r.noteNodes(func(n *nodePlan) plan.Finding {
			if len(r.predicted.SRIOV.Causes[n.Name]) == 0 {
				return plan.Finding{}
			}
			finding := describe(n)
			finding.Severity, finding.Source = plan.Warning, sriovCause(n).Origin.Source
			return finding
		})
	}
	about(func(n *nodePlan) plan.Finding {
		switch {
		case n.Outside.Certainty != plan.Unknown:
			return plan.Finding{}
		case slices.ContainsFunc(n.Reasons, func(reason plan.Reason) bool { return reason.Detail == sriov.NoNodeState }):
			return plan.Finding{
				Code: plan.CodeUnpredictable, Summary: "The effect of the SR-IOV policies cannot be known, and counts as a reboot",
				Detail: "No SriovNetworkNodeState says which cards these nodes have.", Fix: "Plan against the cluster or a new snapshot, once the operator runs there.",
			}
		}
		return plan.Finding{
			Code: plan.CodeUnpredictable, Summary: "The SR-IOV operator may add kernel arguments for vfio-pci, which counts as a reboot",
			Detail: "It needs iommu=pt and, on Intel, intel_iommu=on. The nodes' MachineConfigs do not set them yet.",
			Fix:    "Roll those arguments out in a MachineConfig first, together with other changes that reboot. Write the policy after that.",
		}
	})
	about(func(n *nodePlan) plan.Finding {
		switch {
		case n.Outside.Action == plan.Reboot && n.Outside.Update == plan.Reboot:
			return plan.Finding{
				Code: plan.CodeRebootsTwice, Summary: "Nodes reboot once for their config and once more for SR-IOV",
				Detail: "The SR-IOV operator waits until the pool has rolled out, so not even a hold can merge the two reboots.",
			}
		case n.now != nil && n.now.paused && !n.Deferred && !r.predicted.SRIOV.Pace[n.Name].NoDrain:
			return plan.Finding{
				Code: plan.CodeHoldNotKept, Summary: "The SR-IOV operator would unpause pool " + n.Pool,
				Detail: "It goes ahead in a paused pool that has no update pending. When it is done, it unpauses the pool, whoever paused it.",
			}
		}
		return plan.Finding{}
	})
}

// trustBaseForSRIOV takes the base's SR-IOV policies to be in the cluster, if no node reports its cards. Their effect
// cannot be predicted then, so only what this revision changes in them may count as a reboot.
func (r *run) trustBaseForSRIOV() {
	if r.desired.Base == nil || r.before.Len(kube.SRIOVNodeStates.KindInfo) > 0 {
		return
	}
	base, err := changeset.Changes(r.desired.Base, r.before)
	if err != nil {
		return // its policies then count as new
	}
	for _, change := range base.Changes {
		if after := base.After.Get(change.Ref); after != nil && (kube.SRIOVPolicies.Is(change.Ref) || kube.SRIOVPoolConfigs.Is(change.Ref) && !offloads(after)) {
			r.before.Put(after)
		}
	}
}

func offloads(o *kube.Object) bool {
	return cmp.Or(kube.SRIOVPoolConfigs.Of(o), &kube.SRIOVPoolConfig{}).Spec.Offload.Pool != ""
}
