package planner

import (
	"slices"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/upgrade"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// addUpgrade sends every node that is in a pool through an upgrade, which takes any change of the plan's with it.
// Guards go on counting the change alone.
func (r *run) addUpgrade(target string) (err error) {
	if r.upgrade, err = upgrade.PathTo(r.present.Release, target); err != nil {
		return plan.Diagnostics{{Summary: "The upgrade cannot be previewed", Detail: words.Capitalize(words.Sentence(err.Error()))}}
	}
	reason := plan.Reason{Part: plan.Part{Kind: plan.PartUpgrade, Name: r.upgrade[len(r.upgrade)-1].To.Version}, Action: plan.Reboot}
	for _, n := range r.nodePlans {
		if n.now == nil {
			continue
		}
		n.Reasons, n.Services, n.Caused = append([]plan.Reason{reason}, n.Reasons...), nil, true
		n.Action, n.Drain = worse(n.Action, plan.Reboot), n.Drain || !r.present.SingleNode(n.node)
		if n.Outside != nil {
			n.Outside.Update, n.Outside.UpdateDrains = worse(n.Outside.Update, plan.Reboot), !r.present.SingleNode(n.node)
		}
		if n.UpgradeReboots = len(r.upgrade); n.Deferred {
			n.UpgradeReboots = len(upgrade.Stretches(r.upgrade))
		}
	}
	return nil
}

// describeUpgrade completes a plan whose nodes go through an upgrade.
func (r *run) describeUpgrade(p *plan.Plan) {
	p.Upgrade = &plan.Upgrade{Releases: lists.Map(r.upgrade, func(step upgrade.Step) string { return step.To.Version })}
	stretches, saving := upgrade.Stretches(r.upgrade), plan.ControlPlaneOnly{}
	for _, node := range p.Nodes {
		if p.Upgrade.Reboots += node.UpgradeReboots; node.UpgradeReboots > len(stretches) && !kube.ControlPlanePool(node.Pool) {
			saving.Saves += node.UpgradeReboots - len(stretches)
		}
	}
	// The operator updates all pools side by side.
	var controlPlane, others, paused time.Duration
	for i := range p.Pools {
		pool := &p.Pools[i]
		pool.Changed, pool.Rendered, pool.Digest = true, nil, ""
		pool.KernelArguments.Unknown, pool.KernelArguments.After = true, nil
		pool.BuildsImage = r.imagesAfter.Config(pool.Name) != nil
		switch takes := time.Duration(len(pool.Waves)) * pool.NodeTime; {
		case kube.ControlPlanePool(pool.Name):
			controlPlane += takes // an arbiter waits for the masters
		case pool.Paused:
			paused = max(paused, takes)
		default:
			others = max(others, takes)
		}
		if !kube.ControlPlanePool(pool.Name) && len(pool.Waves) > 0 {
			saving.Pools = append(saving.Pools, pool.Name)
		}
	}
	p.Estimate = time.Duration(len(r.upgrade))*max(controlPlane, others) + time.Duration(len(stretches))*paused
	for _, stretch := range stretches {
		if len(stretch) == 1 {
			saving.Estimate += max(controlPlane, others, paused)
			continue
		}
		saving.Estimate += time.Duration(len(stretch))*controlPlane + max(others, paused)
		saving.Pauses = append(saving.Pauses, plan.UpgradePause{PauseOn: stretch[0].From.Running.String(), ReleaseOn: stretch[len(stretch)-1].To.Running.String()})
	}
	if saving.Saves > 0 {
		p.Upgrade.ControlPlaneOnly = &saving
	}
}

// noteUpgrade reports what stops the upgrade or changes with it. It must follow the other checks, whose warnings about
// a later reboot it replaces.
func (r *run) noteUpgrade() {
	cluster := upgrade.Cluster{State: r.after, Model: r.present.With(r.after)}
	for _, name := range lists.Keys(r.forecasts) {
		if r.forecasts[name].stuck {
			cluster.Stuck = append(cluster.Stuck, name)
		} else if r.forecasts[name].changed {
			cluster.Changed = append(cluster.Changed, name)
		}
	}
	for _, finding := range upgrade.Check(cluster, r.upgrade) {
		if kube.Pools.Is(finding.About) && finding.Code == plan.CodeUpgradeChanges {
			r.findings = slices.DeleteFunc(r.findings, func(f plan.Finding) bool {
				return f.Code == plan.CodeLatentReboot && slices.Equal(f.Pools, finding.Pools)
			})
		}
		finding.Source = r.origin(finding.About, finding.Part).Source
		r.note(finding.Finding)
	}
}
