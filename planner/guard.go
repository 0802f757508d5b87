package planner

import (
	"fmt"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// checkGuard refuses a protected pool that does not exist: misspelt, it would protect nothing.
func (r *run) checkGuard() error {
	var known []string
	for _, pool := range slices.Concat(kube.Pools.List(r.before), kube.Pools.List(r.after)) {
		known = append(known, pool.Name)
	}
	var diagnostics plan.Diagnostics
	for _, name := range r.desired.Guard.ProtectedPools {
		declared := slices.ContainsFunc(r.desired.Objects, func(o plan.Object) bool { return o.Ref == kube.Pools.Ref("", name) })
		if declared || slices.Contains(known, name) {
			continue
		}
		detail := fmt.Sprintf("protected_pools names %q, which the cluster lacks and no block declares.", name) + words.DidYouMean(name, known)
		diagnostics = append(diagnostics, plan.Diagnostic{Summary: "Unknown pool", Detail: detail, Source: r.desired.Guard.Source})
	}
	return diagnostics.Err()
}

// enforceGuard counts what the plan causes or releases, and not what goes on without it.
func (r *run) enforceGuard() {
	guard := r.desired.Guard
	var reboots []string
	for _, n := range r.nodePlans {
		if n.Added == plan.Reboot {
			reboots = append(reboots, n.Name)
		}
	}
	if guard.MaxReboots != nil && len(reboots) > *guard.MaxReboots {
		r.note(plan.Finding{
			Code: plan.CodeGuard, Severity: plan.Error, Nodes: reboots, Source: guard.Source,
			Summary: fmt.Sprintf("The plan reboots %d of the nodes, and the limit is %d", len(reboots), *guard.MaxReboots),
			Fix:     "Change less at once, or raise max_reboots or --max-reboots.",
		})
	}
	r.noteNodes(func(n *nodePlan) plan.Finding {
		if !n.Added.WorseThan(plan.Live) || n.Added == plan.Blocked && !n.Drain {
			return plan.Finding{}
		}
		for _, pool := range append([]string{n.Pool, n.PoolBefore}, r.predicted.Discovery.Pools[n.Name]...) {
			if slices.Contains(guard.ProtectedPools, pool) {
				return plan.Finding{
					Code: plan.CodeGuard, Severity: plan.Error, Source: guard.Source,
					Summary: "The plan drains or reboots nodes of the protected pool " + pool,
					Fix:     "Keep the change away from that pool, or take it out of protected_pools.",
				}
			}
		}
		return plan.Finding{}
	})
}
