package resolve

import (
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/internal/tree"
	"github.com/poolform/poolform/plan"
)

// checkHiddenSettings stops a plan in which a KubeletConfig from HCL takes over
// a pool's kubelet.conf from one that stays, and lacks some of its settings.
func (r *resolver) checkHiddenSettings() {
	if !slices.ContainsFunc(r.changes, func(change plan.Change) bool { return kube.KubeletConfigs.Is(change.Ref) }) {
		return
	}
	before, after := r.state.List(kube.KubeletConfigs.KindInfo), r.after.List(kube.KubeletConfigs.KindInfo)
	for _, pool := range kube.Pools.List(r.after) {
		next := r.winner(r.after, after, pool)
		if next == nil || r.wanted[next.Ref()] == nil || r.wanted[next.Ref()].form != plan.Whole {
			continue
		}
		was := kube.Pools.Get(r.state, pool.Name)
		if was == nil && r.inheritsWorker(pool.Name) { // a new pool's nodes were workers
			was = kube.Pools.Get(r.state, kube.WorkerPool)
		}
		old := r.winner(r.state, before, was)
		if old == nil || old.Ref() == next.Ref() || r.after.Get(old.Ref()) == nil {
			continue
		}
		if lost := lostSettings(old, r.after.Get(old.Ref()), next); len(lost) > 0 {
			r.findings = append(r.findings, plan.Finding{
				Code: codeShadowed, Severity: plan.Error, Source: r.wanted[next.Ref()].origin.Source, Pools: []string{pool.Name},
				Summary: fmt.Sprintf("The pool %s would lose %s, which %s now sets", pool.Name, strings.Join(lost, ", "), old.Ref()),
				Detail:  fmt.Sprintf("The operator does not merge KubeletConfigs. %s would come last and supply all of kubelet.conf.", next.Ref()),
				Fix:     "Add those settings to the kubelet block, or bring that object in with `poolform import` and edit it instead.",
			})
		}
	}
}

// winner returns the KubeletConfig that supplies a pool's kubelet.conf, or nil.
func (r *resolver) winner(state *kube.State, configs []*kube.Object, pool *mcfgv1.MachineConfigPool) *kube.Object {
	if pool == nil {
		return nil
	}
	var last *kube.Object
	for _, config := range configs {
		if mco.Selects(poolSelector(config), pool.Labels) && (last == nil || generatedName(config, pool.Name) > generatedName(last, pool.Name)) {
			last = config
		}
	}
	// A custom pool's own base file hides whatever it would inherit.
	if last == nil && r.inheritsWorker(pool.Name) && kube.MachineConfigs.Get(state, "98-"+pool.Name+"-generated-kubelet") == nil {
		return r.winner(state, configs, kube.Pools.Get(state, kube.WorkerPool))
	}
	return last
}

// getFolded looks a path up whatever its case, as the kubelet controller's decoding does.
func getFolded(value tree.Value, path []string) tree.Value {
	for _, name := range path {
		m, _ := value.(tree.Map)
		if value = m[name]; value == nil {
			for _, candidate := range tree.Keys(m) {
				if strings.EqualFold(candidate, name) {
					value = m[candidate]
				}
			}
		}
	}
	return value
}

// lostSettings lists what a KubeletConfig sets, before and after the plan, and its successor does not.
func lostSettings(old, stays, next *kube.Object) []string {
	settings := func(o *kube.Object) tree.Map {
		spec := tree.MapAt(tree.Of(o.JSON), "spec")
		all := tree.Map{}
		for name, value := range tree.MapAt(spec, "kubeletConfig") {
			all[name] = value
		}
		tree.Set(all, spec["tlsSecurityProfile"], "tlsSecurityProfile")
		// These go into a file of their own, which comes through.
		for _, resource := range []string{"cpu", "memory", "ephemeral-storage"} {
			tree.Set(all, nil, "systemReserved", resource)
		}
		delete(all, "apiVersion")
		delete(all, "kind")
		return all
	}
	var lost []string
	still, successor := settings(stays), settings(next)
	tree.Leaves(settings(old), isTLSProfile, func(path []string, value tree.Value) {
		if !isEmptyMap(value) && getFolded(still, path) != nil && getFolded(successor, path) == nil {
			lost = append(lost, strings.Join(path, "."))
		}
	})
	return lost
}
