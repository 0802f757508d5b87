package check

import (
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// nodeAddressMissing finds nodes that report no InternalIP. etcd's static pod
// takes its address from there, so a control-plane node without one runs no etcd.
func nodeAddressMissing(v *view) []plan.Finding {
	missing := lists.Filter(v.nodes, func(n *node) bool {
		reported := len(n.Status.Conditions)+len(n.Status.Addresses) > 0
		return reported && !kube.HasAddress(n.Node)
	})
	if len(missing) == 0 {
		return nil
	}
	rebooted := lists.Filter(v.controlPlane(), func(n *node) bool { return n.moved() && n.reboots() })
	finding := plan.Finding{
		Code: plan.CodeNodeAddressMissing, Severity: errorIf(len(rebooted) > 0), Nodes: kube.Names(missing), Source: cause(rebooted),
		Summary: "No InternalIP is reported by " + some(kube.Names(missing)),
		Detail:  "The kubelet or the cloud provider has failed to find the address. A control-plane node that starts without one cannot run etcd.",
		Fix:     "Look for errors from the cloud provider or its metadata service in the kubelet's journal, and wait for the address to return.",
	}
	if len(rebooted) > 0 {
		finding.Summary += ", and the plan reboots the control plane"
	}
	return []plan.Finding{finding}
}
