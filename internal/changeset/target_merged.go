package changeset

import (
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/plan"
)

// narrowMerged merges each pool's KubeletConfig again, from the targeted kubelet blocks as they are declared and the
// others as they were last applied. It notes the objects that are to go, and leaves alone those that no target is part of.
func (r *resolver) narrowMerged() {
	pools := sets.New(kube.Names(kube.Pools.List(r.state))...)
	for ref := range r.whole {
		if kube.Pools.Is(ref) {
			pools.Insert(ref.Name)
		}
	}
	worker, workerKnown := r.mixedFragments(kube.WorkerPool)
	for _, pool := range sets.List(pools) {
		ref, live := r.mergedRef(pool), r.liveMerged(pool)
		declared := r.whole[ref]
		if declared != nil && declared.settings == nil {
			continue // a block of another sort has that name
		}
		delete(r.wanted, ref)
		exists := kube.Pools.Get(r.state, pool) != nil
		created := !exists && r.wanted[kube.Pools.Ref("", pool)] != nil
		targeted := live != nil && r.coversAny(readRecord(live).Addresses...) || declared != nil && (created || exists && r.coversAny(sets.List(declared.addresses)...))
		own, known := r.mixedFragments(pool)
		inherited := r.inherited(pool, worker)
		switch goes := declared == nil && r.displaced(pool); {
		case goes || targeted && len(own) == 0 && (declared == nil || len(inherited) == 0):
			r.removed[ref] = true
		case !targeted:
			r.removed[ref] = false
		default:
			r.addKubeletConfig(pool, inherited, own)
			r.keepMarks(r.wanted[ref], pool, known && (workerKnown || len(inherited) == 0))
		}
	}
}

// liveMerged returns the KubeletConfig that a pool's kubelet blocks were last applied as, or nil.
func (r *resolver) liveMerged(pool string) *kube.Object {
	if live := r.state.Get(r.mergedRef(pool)); live != nil && r.owns(live) {
		return live
	}
	return nil
}

// keepMarks gives an object the marks that its untargeted blocks had brought, and the line of a targeted one.
func (r *resolver) keepMarks(w *wanted, pool string, ownersKnown bool) {
	untargeted := slices.ContainsFunc(sets.List(w.addresses), func(address string) bool { return !r.targeting.Covers(address) })
	if live := r.liveMerged(pool); live != nil && untargeted {
		w.sensitive, w.protected = w.sensitive.Union(markedSensitive(live)), w.protected || live.Meta.GetAnnotations()[protectAnnotation] == "true"
	}
	if r.inheritsWorker(pool) && untargeted {
		w.sensitive = w.sensitive.Union(markedSensitive(r.liveMerged(kube.WorkerPool)))
	}
	if !ownersKnown {
		w.settings = nil
	}
	if declared := r.wanted[kube.Pools.Ref("", pool)]; declared != nil {
		w.origin = declared.origin
	}
	for _, o := range slices.Backward(r.desired.Objects) {
		if w.addresses.Has(o.Origin.Address) && r.targeting.Covers(o.Origin.Address) {
			w.origin = o.Origin
		}
	}
}

// mixedFragments returns a pool's own targeted kubelet blocks, and a stand-in for each of its other blocks that has been
// applied. If the marks do not say whose a setting is, it stays unless every block that it could be of is targeted.
// known is false if such a setting has stayed.
func (r *resolver) mixedFragments(pool string) (fragments []declaration, known bool) {
	fragments = lists.Filter(r.fragments[pool], func(d declaration) bool { return r.targeting.Covers(d.Origin.Address) })
	live := r.liveMerged(pool)
	if live == nil {
		return fragments, true
	}
	var (
		last        = readRecord(live)
		fromWorker  []string
		workerHas   map[string]setting
		setByTarget = settingsOf(r.combine(pool, fragments))
	)
	if worker := r.liveMerged(kube.WorkerPool); worker != nil && r.inheritsWorker(pool) {
		fromWorker, workerHas = readRecord(worker).Addresses, settingsOf(jsonobj.Of(worker.JSON))
	}
	stays := func(address string) bool {
		return !r.targeting.Covers(address) && !slices.Contains(fromWorker, address)
	}
	standIns := map[string]jsonobj.Map{}
	for _, address := range lists.Filter(last.Addresses, stays) {
		standIns[address] = jsonobj.Map{}
	}
	known = true
	for name, applied := range settingsOf(jsonobj.Of(live.JSON)) {
		owners, recorded := last.Settings[name]
		if !recorded && !jsonobj.Equal(workerHas[name].value, applied.value) {
			owners = last.Addresses
			known = known && (len(last.Addresses) == 1 || setByTarget[name].path != nil || len(standIns) == 0)
		}
		for _, address := range owners {
			if standIns[address] != nil && setByTarget[name].path == nil {
				jsonobj.Set(standIns[address], applied.value, applied.path...)
			}
		}
	}
	for _, address := range lists.Keys(standIns) {
		fragments = append(fragments, declaration{Object: plan.Object{Origin: plan.Origin{Address: address}}, object: standIns[address]})
	}
	return fragments, known
}

// displaced reports whether the targets take away the reason for a pool's KubeletConfig: they delete the pool, or they
// give it a PerformanceProfile, which takes the settings over.
func (r *resolver) displaced(name string) bool {
	live := r.state.Get(kube.Pools.Ref("", name))
	if live == nil {
		return false
	}
	if r.owns(live) && r.whole[live.Ref()] == nil && slices.ContainsFunc(readRecord(live).Addresses, r.removesFor) {
		return true
	}
	for ref, w := range r.whole {
		if kube.PerformanceProfiles.Is(ref) && r.coversAny(sets.List(w.addresses)...) && (w.pools.Has(name) || selectsNodesOf(kube.Pools.Of(live), w)) {
			return true
		}
	}
	return false
}

func selectsNodesOf(pool *mcfgv1.MachineConfigPool, profile *wanted) bool {
	parsed, err := profile.kind.Parse(jsonobj.Encode(profile.object))
	return err == nil && performance.SelectsPool(kube.PerformanceProfiles.Of(parsed).Spec, pool)
}
