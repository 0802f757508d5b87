package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolform/poolform/executor/internal/admission"
	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// proposal is what a command is about to ask the user to approve.
type proposal struct {
	plan      *plan.Plan
	operation journal.Operation
	allow     []string
	// resumes are the journal's pools that it would go on with.
	resumes []string
	// pauses are the pools that it relies on staying paused, and holds is set if it leaves them so.
	pauses []string
	holds  bool
}

// review is what was found out about a proposal.
type review struct {
	plan      *plan.Plan // with the findings added
	usePolicy bool
	// lost are the nodes that the run is to go on without.
	lost []string
}

// reviewProposal adds findings for everything that would keep a command from doing just what its plan shows. It runs
// before the user is asked.
func (r *run) reviewProposal(ctx context.Context, p proposal) (review, error) {
	result := review{plan: p.plan}
	if err := r.checkGates(p); err != nil {
		return result, err
	}
	var findings []plan.Finding
	findings, result.lost = r.lostNodes(p)
	unpausers, err := r.findUnpausers(ctx, p)
	if err != nil {
		return result, err
	}
	findings = slices.Concat(findings, unpausers, heldControlPlane(p, r.journal))
	if p.plan.MovesNodes() || len(p.resumes) > 0 {
		obstacle, err := r.policy.obstacle(ctx)
		if err != nil {
			return result, err
		}
		result.usePolicy = obstacle == ""
		findings = slices.Concat(findings, bestEffort(p.plan, obstacle), r.expiringLogin(ctx, p.plan), r.options.wavesInWindow(p.plan, union(p.pauses, p.resumes)))
	}
	if result.plan = withFindings(p.plan, p.allow, findings...); result.plan.Stopped() {
		return result, ErrFindings
	}
	return result, nil
}

// withFindings returns a plan with more findings. An error whose code is allowed becomes a warning.
func withFindings(p *plan.Plan, allow []string, findings ...plan.Finding) *plan.Plan {
	if len(findings) == 0 {
		return p
	}
	for i := range findings {
		findings[i].Allow(allow)
	}
	more := *p
	more.Findings = slices.Concat(findings, p.Findings)
	slices.SortStableFunc(more.Findings, func(a, b plan.Finding) int { return a.Severity.Compare(b.Severity) })
	return &more
}

// checkGates refuses to go on with a rollout without the gates that it was begun with.
func (r *run) checkGates(p proposal) error {
	for _, name := range p.resumes {
		entry := r.journal.Pools[name]
		missing := gateFlags(driver.MissingGates(entry, p.operation, r.options.forDriver(false).Gates))
		if len(missing) == 0 || r.options.DropGates {
			continue
		}
		failed := ""
		if entry.State == journal.Stopped {
			failed = ", and a gate has failed there"
		}
		return fmt.Errorf("the rollout of pool %s was begun with %s%s, so nothing was written. "+
			"Run this again with %[2]s, or with --drop-gates to go on without", name, strings.Join(missing, " and "), failed)
	}
	return nil
}

// gateFlags spells gates as they are given on the command line.
func gateFlags(gates journal.Gates) []string {
	var flags []string
	if gates.Command {
		flags = append(flags, "--gate-command")
	}
	if gates.Soak > 0 {
		flags = append(flags, "--soak "+gates.Soak.String())
	}
	return flags
}

// lostNodes finds the nodes that were deleted in the middle of a rollout that is to go on.
func (r *run) lostNodes(p proposal) (findings []plan.Finding, lost []string) {
	if len(p.resumes) == 0 {
		return nil, nil
	}
	c := r.observer.observe(r.watch.base)
	for _, name := range p.resumes {
		nodes := driver.Lost(r.journal, c, name)
		if len(nodes) == 0 {
			continue
		}
		finding := plan.Finding{
			Code: plan.CodeNodeLost, Severity: plan.Error, Pools: []string{name}, Nodes: nodes,
			Summary: fmt.Sprintf("%s left the cluster after it was sent to the new config of pool %s", words.List(nodes), name),
			Detail:  "A MachineHealthCheck deletes a node that does not come back. If the change is the cause, each further node will be lost too.",
			Fix:     "Find out why. Then go on with --allow node-lost, or undo the change with `poolform rollback`.",
		}
		// A rollback is the remedy for a lost node, so only a node that was lost during a rollback stops it.
		if p.operation == journal.RollingBack && (r.journal.Pools[name].Operation != journal.RollingBack || r.journal.Pools[name].State == journal.Undoing) {
			finding.Severity, finding.Detail, finding.Fix = plan.Warning, "The rollback goes on without it.", ""
		}
		findings, lost = append(findings, finding), append(lost, nodes...)
	}
	return findings, lost
}

// heldControlPlane warns of what the operator does about a paused pool that it needs to be up to date. Upstream: syncRequiredMachineConfigPools.
func heldControlPlane(p proposal, j *journal.Journal) []plan.Finding {
	pools := slices.DeleteFunc(slices.Clone(p.pauses), func(name string) bool {
		return !kube.ControlPlanePool(name) || !p.holds && (p.operation != journal.Applying || !j.Pools[name].Hold)
	})
	if len(pools) == 0 {
		return nil
	}
	return []plan.Finding{{
		Code: plan.CodeMasterPaused, Severity: plan.Warning, Pools: pools,
		Summary: fmt.Sprintf("The ClusterOperator machine-config will be Degraded for as long as pool %s is held", words.List(pools)),
		Detail:  "The operator reports that whenever a control-plane pool is paused with an update pending. It raises alerts, and no upgrade can finish.",
		Fix:     "Keep the hold short, or apply the control plane's changes in the maintenance window itself.",
	}}
}

// bestEffort warns that only the pause holds nodes back, if there is a second wave to hold back.
func bestEffort(p *plan.Plan, obstacle string) []plan.Finding {
	moved := movedPools(p)
	var pools []string
	for _, pool := range p.Pools {
		if moved.Has(pool.Name) && !pool.Paused && len(pool.Waves) > 1 {
			pools = append(pools, pool.Name)
		}
	}
	if obstacle == "" || len(pools) == 0 {
		return nil
	}
	finding := plan.Finding{
		Code: plan.CodeGateBestEffort, Severity: plan.Warning, Pools: pools,
		Summary: "The gate between waves is best effort, because " + obstacle,
		Detail: "A pool is unpaused for about 5 s in each wave. If poolform is killed or loses the API server then, " +
			"the operator rolls the verified config out to the rest of that pool with no gates.",
	}
	if slices.ContainsFunc(pools, kube.ControlPlanePool) {
		finding.Detail += " The ClusterOperator machine-config is Degraded while the control plane's pool is paused between waves."
	}
	if obstacle == admission.NotPermitted {
		finding.Fix = "The role poolform-apply in deploy/rbac.yaml has that permission."
	}
	return []plan.Finding{finding}
}

// expiringLogin warns of credentials that end before the rollout is expected to.
func (r *run) expiringLogin(ctx context.Context, p *plan.Plan) []plan.Finding {
	takes, moved := p.Estimate, movedPools(p)
	for _, pool := range p.Pools {
		if moved.Has(pool.Name) && !pool.Paused {
			takes += time.Duration(len(pool.Waves)) * r.options.Soak
		}
	}
	end := r.client.LoginExpiry(ctx)
	if end.IsZero() || time.Until(end) > takes {
		return nil
	}
	return []plan.Finding{{
		Code: plan.CodeLoginExpires, Severity: plan.Warning,
		Summary: fmt.Sprintf("The login expires in %s, and the rollout takes about %s", time.Until(end).Round(time.Second), takes.Round(time.Second)),
		Detail:  "poolform reads the kubeconfig again when the server refuses the login. If that has no new credentials, the run stops between two waves.",
		Fix:     "Run `oc login` again, now or in another terminal before " + end.Local().Format(time.DateTime) + ".",
	}}
}
