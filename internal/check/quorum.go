package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// controlPlane returns the nodes that run etcd.
func (v *view) controlPlane() []*node {
	return lists.Filter(v.nodes, func(n *node) bool {
		return slices.ContainsFunc([]string{kube.MasterPool, "control-plane", "arbiter"}, func(role string) bool {
			_, labelled := n.Labels[kube.NodeRolePrefix+role]
			return labelled || n.outcome.Pool == role
		})
	})
}

// quorumAtRisk finds plans that leave more of the control plane down than etcd can spare.
func quorumAtRisk(v *view) []plan.Finding {
	members := v.controlPlane()
	if len(members) < 2 {
		return nil
	}
	spare := max(1, (len(members)-1)/2)
	rebooting := lists.Filter(members, (*node).reboots)
	return slices.Concat(v.quorumWithUnhealthyNodes(members, rebooting, spare), v.quorumTooManyAtOnce(rebooting, spare))
}

func (v *view) quorumWithUnhealthyNodes(members, rebooting []*node, spare int) []plan.Finding {
	etcd := kube.EtcdReadiness(v.Before)
	var unhealthy []*node
	var why []string
	for _, n := range members {
		ready, known := etcd[n.Name]
		switch {
		case !kube.KubeletReady(n.Node):
			why = append(why, n.Name+" is not Ready")
		case known && !ready:
			why = append(why, "the etcd pod of "+n.Name+" is not ready")
		case !known && len(etcd) > 0:
			why = append(why, n.Name+" has no etcd pod")
		default:
			continue
		}
		unhealthy = append(unhealthy, n)
	}
	atRisk := lists.Filter(rebooting, func(n *node) bool {
		return len(lists.Filter(unhealthy, func(other *node) bool { return other != n })) >= spare
	})
	moved := lists.Filter(atRisk, (*node).moved)
	// The operator itself waits for a node that it is updating.
	if len(atRisk) == 0 || len(moved) == 0 && !slices.ContainsFunc(unhealthy, func(n *node) bool { return !mco.InFlight(n.Node) }) {
		return nil
	}
	return []plan.Finding{{
		Code: plan.CodeQuorumAtRisk, Severity: errorIf(len(moved) > 0), Nodes: kube.Names(atRisk), Source: cause(atRisk),
		Summary: fmt.Sprintf("Rebooting %s while %s would cost etcd its quorum", some(kube.Names(atRisk)), some(why)),
		Detail:  fmt.Sprintf("etcd can spare %d of its %d members. Without a quorum the API server stops, and the rollout with it.", spare, len(members)),
		Fix:     "Bring the control plane back to health first. Changes to other pools can go ahead on their own.",
	}}
}

func (v *view) quorumTooManyAtOnce(rebooting []*node, spare int) []plan.Finding {
	masters := v.pool(kube.MasterPool)
	if masters == nil {
		return nil
	}
	limit := min(mco.MaxUnavailable(masters.MachineConfigPool, len(masters.nodes)), len(masters.nodes))
	if limit <= spare {
		return nil
	}
	was := kube.Pools.Get(v.Before, kube.MasterPool)
	raised := was != nil && mco.MaxUnavailable(was, len(masters.nodes)) < limit
	return []plan.Finding{about(plan.Finding{
		Code: plan.CodeQuorumAtRisk, Severity: errorIf(raised || slices.ContainsFunc(rebooting, (*node).moved)),
		Source:  cmp.Or(v.source(kube.Pools.Ref("", kube.MasterPool), fieldPart("spec.maxUnavailable")), cause(rebooting)),
		Summary: fmt.Sprintf("The master pool lets %d control-plane nodes go down at once", limit),
		Detail:  fmt.Sprintf("etcd can spare %d. Without a quorum the API server stops, and the rollout with it.", spare),
		Fix:     "Set the pool's max_unavailable to 1.",
	}, masters)}
}
