package changeset

import (
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

func selectedPools(state *kube.State, o *kube.Object) []*mcfgv1.MachineConfigPool {
	selector := kube.PoolSelector(o)
	if selector == nil {
		return nil
	}
	return slices.DeleteFunc(kube.Pools.List(state), func(pool *mcfgv1.MachineConfigPool) bool {
		return !mco.Selects(selector, pool.Labels)
	})
}

// plannedPool returns a pool as it is declared, or else as it is, or nil.
func (r *resolver) plannedPool(name string) *mcfgv1.MachineConfigPool {
	if w := r.wanted[kube.Pools.Ref("", name)]; w != nil && w.form == plan.Whole {
		declared, _ := kube.Pools.Parse(jsonobj.Encode(w.object)) // if it does not parse, it is refused later
		return kube.Pools.Of(declared)
	}
	return kube.Pools.Get(r.state, name)
}

// assignSuffix gives a new object the name suffix that the controller would choose. This keeps several new objects
// from racing for one suffix, and keeps the controller from replacing our annotations. Objects that the plan deletes
// still count, because they are deleted after this one is written.
func (r *resolver) assignSuffix(w *wanted, object jsonobj.Map) {
	if !w.kind.Has(kube.FeedsNumberedConfigs) || hasSuffix(object) {
		return
	}
	o, err := w.kind.Parse(jsonobj.Encode(object))
	if err != nil || len(selectedPools(r.after, o)) == 0 {
		return // it is refused elsewhere, or it selects no pool
	}
	suffix, err := generate.Suffix(r.after, o)
	if err != nil {
		return // the model of the generators reports that no suffix is left
	}
	setAnnotation(object, kube.SuffixAnnotation, suffix)
	if w.form == plan.Literal {
		r.warnOfRace(w, o)
	}
}

func hasSuffix(object jsonobj.Map) bool {
	return jsonobj.Get(object, "metadata", "annotations", kube.SuffixAnnotation) != nil
}

// keepSuffix copies the live object's suffix to an object that declares none.
func keepSuffix(live *kube.Object, object jsonobj.Map) {
	if suffix, ok := live.Meta.GetAnnotations()[kube.SuffixAnnotation]; ok && !hasSuffix(object) {
		setAnnotation(object, kube.SuffixAnnotation, suffix)
	}
}

func (r *resolver) warnOfRace(w *wanted, o *kube.Object) {
	for _, rival := range r.after.List(w.kind) {
		other := r.wanted[rival.Ref()]
		if other == nil || r.state.Get(rival.Ref()) != nil || hasSuffix(other.object) {
			continue
		}
		for _, pool := range selectedPools(r.after, o) {
			if mco.Selects(kube.PoolSelector(rival), pool.Labels) {
				r.findings = append(r.findings, plan.Finding{
					Code: plan.CodeSuffixRace, Severity: plan.Warning, Source: w.origin.Source, Pools: []string{pool.Name},
					Summary: fmt.Sprintf("%s and %s are both new for the pool %s, and only poolform fixes their order", rival.Ref(), w.ref, pool.Name),
					Detail:  "poolform numbers them by name. Applied by another tool they race for their numbers, and the result may differ from this plan.",
					Fix:     "Merge them into one object, or give each the annotation " + kube.SuffixAnnotation + ".",
				})
				return
			}
		}
	}
}

func generatedName(o *kube.Object, pool string) string {
	name := "99-" + pool + "-generated-containerruntime"
	if o.Kind == kube.KubeletConfigs.KindInfo {
		name = "99-" + pool + "-generated-kubelet"
	}
	if suffix := o.Meta.GetAnnotations()[kube.SuffixAnnotation]; suffix != "" {
		name += "-" + suffix
	}
	return name
}

// lostGenerated says why an object that reports success has no effect, or returns "". The controller does not repair
// this until the object is created again.
func (r *resolver) lostGenerated(live *kube.Object) string {
	if !live.Kind.Has(kube.FeedsNumberedConfigs) {
		return ""
	}
	if r.links == nil {
		r.links = map[plan.Ref][]generate.Link{}
		for _, link := range generate.Links(r.state) {
			r.links[link.Ref] = append(r.links[link.Ref], link)
		}
	}
	for _, link := range r.links[live.Ref()] {
		if link.Live == nil {
			return "recreated, because " + link.Config + " is gone"
		}
		if len(link.Differs) > 0 {
			return "recreated, because " + link.Config + " does not hold its settings"
		}
	}
	return ""
}

// staleGenerated says why an update would leave a generated config behind, or
// nothing. The controller removes those only together with the object.
func (r *resolver) staleGenerated(live *kube.Object, object jsonobj.Map) string {
	if !live.Kind.Has(kube.FeedsNumberedConfigs) {
		return ""
	}
	next, err := live.Kind.Parse(jsonobj.Encode(object))
	if err != nil || !hasSuffix(object) { // the controller has yet to see it
		return ""
	}
	var kept []string
	for _, pool := range selectedPools(r.after, next) {
		kept = append(kept, generatedName(next, pool.Name))
	}
	for _, name := range r.generatedFrom(live) {
		// What was made for a pool that is gone reaches no node.
		pool := kube.Pools.Get(r.state, kube.MachineConfigs.Get(r.state, name).Labels[kube.RoleLabel])
		if pool != nil && !slices.Contains(kept, name) {
			return "recreated, because an update would leave " + name + " behind"
		}
	}
	return ""
}

// generatedFrom lists the MachineConfigs that go when an object is deleted.
func (r *resolver) generatedFrom(live *kube.Object) []string {
	return slices.DeleteFunc(slices.Clone(live.Meta.GetFinalizers()), func(name string) bool {
		return kube.MachineConfigs.Get(r.state, name) == nil
	})
}

func (r *resolver) dropGenerated(live *kube.Object) {
	for _, name := range r.generatedFrom(live) {
		r.after.Delete(kube.MachineConfigs.Ref("", name))
	}
}

// recreate turns an update into a deletion and a creation. The object keeps its suffix, and so its place in the
// merge order.
func recreate(change *plan.Change, object jsonobj.Map) {
	change.Write.Recreate, change.Write.Shared = true, false
	removeServerFields(object, "finalizers")
}
