package tuning

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/plan"
)

// products waits for what PerformanceProfiles generate.
func (w *settleCheck) products(pools []*poolTuning) {
	for _, profile := range kube.PerformanceProfiles.List(w.before.state) {
		machineConfig, kubeletConfig, tuned := performance.Refs(profile.Name)
		left := cmp.Or(w.state.Get(machineConfig), w.state.Get(kubeletConfig), w.state.Get(tuned))
		if left != nil && kube.PerformanceProfiles.Get(w.state, profile.Name) == nil {
			w.await("delete", "%s to be deleted", left.Ref().String())
		}
	}
	for _, profile := range kube.PerformanceProfiles.List(w.state) {
		if profile.DeletionTimestamp != nil {
			w.await("delete-performance-profile", "performance profile %s to be deleted", profile.Name)
		}
		products := productsIn(w.state, profile.Name)
		if products == nil {
			continue
		}
		previous := productsIn(w.before.state, profile.Name)
		machineConfig, kubeletConfig, tuned := performance.Refs(profile.Name)
		w.product(tuned, previous, products, (*performance.Products).MatchTuned)
		agreed := slices.ContainsFunc(pools, func(c *poolTuning) bool { return c.pool == products.Pool && c.agreedAfter().reached() })
		if !w.after.Release.ProductsWait || agreed && !slices.Contains(w.sync.Conflicts, products.Pool) {
			w.product(machineConfig, previous, products, (*performance.Products).MatchMachineConfig)
			w.product(kubeletConfig, previous, products, (*performance.Products).MatchKubeletConfig)
		}
	}
}

// productsIn returns nil for a profile that is absent, paused or degraded.
func productsIn(state *kube.State, name string) *performance.Products {
	profile := kube.PerformanceProfiles.Get(state, name)
	if profile == nil || performance.Paused(profile) {
		return nil
	}
	products, _ := performance.Make(profile, PerformanceOptions(state))
	return products
}

// product waits for one generated object. A mismatch shows that the object is stale only if the model matched it
// before and the operator has not written it since.
func (w *settleCheck) product(ref plan.Ref, previous, products *performance.Products, match func(*performance.Products, *kube.State) performance.Match) {
	now := match(products, w.state)
	unwritten := sameSpec(w.before.state.Get(ref), w.state.Get(ref))
	awaited := now == performance.Missing
	switch {
	case awaited || !unwritten:
	case previous == nil || !w.knowsTheChange():
		awaited = now == performance.Stale
	case kube.Tuneds.Is(ref) && !reflect.DeepEqual(previous.Tuned.Spec, products.Tuned.Spec):
		// An edit that changes no argument leaves both matches current.
		awaited = now != performance.Current || match(previous, w.state) == performance.Current
	default:
		awaited = now > match(previous, w.state)
	}
	if awaited {
		w.await("performance-profile", "the Node Tuning Operator to act on performance profile %s", products.Profile.Name)
	} else if now != performance.Current {
		w.unconfirmed("%s is not quite what poolform expects of performance profile %s", ref, products.Profile.Name)
	}
}

// sameSpec reports whether both objects exist and have one spec.
func sameSpec(a, b *kube.Object) bool {
	switch {
	case a == nil || b == nil:
		return false
	case kube.Tuneds.Of(a) != nil:
		return reflect.DeepEqual(kube.Tuneds.Of(a).Spec, kube.Tuneds.Of(b).Spec)
	case kube.KubeletConfigs.Of(a) != nil:
		return reflect.DeepEqual(kube.KubeletConfigs.Of(a).Spec, kube.KubeletConfigs.Of(b).Spec)
	}
	return reflect.DeepEqual(kube.MachineConfigs.Of(a).Spec, kube.MachineConfigs.Of(b).Spec)
}
