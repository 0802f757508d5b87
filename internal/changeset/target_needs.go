package changeset

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/plan"
)

// addNeeds brings in the blocks that the targets refer to, and those without which their objects would not work.
func (r *resolver) addNeeds() {
	r.need(r.desired.Needs...)
	for before := -1; before != len(r.targeting.Needed); {
		before = len(r.targeting.Needed)
		for _, o := range r.desired.Objects {
			if r.targeting.Covers(o.Origin.Address) {
				r.needPoolsAndOperator(o)
			}
		}
		r.needWholeProfiles()
	}
	slices.Sort(r.targeting.Needed)
}

func (r *resolver) need(addresses ...string) {
	for _, address := range addresses {
		if !r.targeting.Covers(address) {
			r.targeting.Needed = append(r.targeting.Needed, address)
		}
	}
}

// needPoolsAndOperator brings in what an object's block names without a reference, if the cluster lacks it.
func (r *resolver) needPoolsAndOperator(o plan.Object) {
	for _, name := range o.Pools {
		declared, live := r.whole[kube.Pools.Ref("", name)], kube.Pools.Get(r.state, name)
		if declared == nil || declared.form != plan.Whole {
			continue
		}
		if live == nil {
			r.need(sets.List(declared.addresses)...)
		} else if _, labelled := live.Labels[kube.PoolLabelPrefix+name]; !labelled && needsPoolLabel(o) {
			r.need(sets.List(declared.addresses)...)
		}
	}
	if kube.FeedsDiscovery.Match(o.Ref) && r.state.Len(kube.Discoveries.KindInfo) == 0 {
		for ref, w := range r.whole {
			if kube.Discoveries.Is(ref) {
				r.need(sets.List(w.addresses)...)
			}
		}
	}
}

// needsPoolLabel reports whether an object reaches its pools by the label that has the pool's name.
func needsPoolLabel(o plan.Object) bool {
	return o.Form == plan.Fragment || selectsPoolsByLabel(kube.Lookup(o.Ref.Group, o.Ref.Kind))
}

// needWholeProfiles keeps a PerformanceProfile together with the kubelet blocks of its pool. They are written as one
// text, so one of them cannot change alone. If the profile is removed, those blocks need a KubeletConfig again.
func (r *resolver) needWholeProfiles() {
	for _, w := range r.whole {
		if all := sets.List(w.addresses.Union(w.joined)); w.joined != nil && r.coversAny(all...) {
			r.need(all...)
		}
	}
	for _, live := range r.state.List(kube.PerformanceProfiles.KindInfo) {
		if !r.owns(live) || r.whole[live.Ref()] != nil || !slices.ContainsFunc(readRecord(live).Addresses, r.removesFor) {
			continue
		}
		for _, pool := range kube.Pools.List(r.state) {
			if w := r.whole[r.mergedRef(pool.Name)]; w != nil && performance.SelectsPool(kube.PerformanceProfiles.Of(live).Spec, pool) {
				r.need(sets.List(w.addresses)...)
			}
		}
	}
}

func (r *resolver) policiesLeftOut() (keys []declaredKey) {
	if w := r.whole[kube.MachineConfigurations.Ref("", "cluster")]; w != nil {
		for _, id := range lists.Keys(w.keys) {
			if !r.coversKey(w.keys[id]) {
				keys = append(keys, w.keys[id])
			}
		}
	}
	return keys
}

// PoliciesFor returns the addresses of the disruption policy's entries that the targets leave out, and that cover one of the parts.
// Without them, the targets could reboot a node that the whole configuration would not.
func (r Result) PoliciesFor(parts sets.Set[plan.Part]) (addresses []string) {
	for _, k := range r.policies {
		for part := range parts {
			switch field := k.field(); {
			case field == "spec.nodeDisruptionPolicy.files" && part.Kind == plan.PartFile && mco.PolicyCovers(k.Entry, part.Name),
				field == "spec.nodeDisruptionPolicy.units" && part == plan.Part{Kind: plan.PartUnit, Name: k.Entry},
				field == "spec.nodeDisruptionPolicy.sshkey" && part.Kind == plan.PartUser:
				addresses = append(addresses, k.entryAddress())
			}
		}
	}
	return sets.List(sets.New(addresses...))
}
