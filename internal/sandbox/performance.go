package sandbox

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/plan"
)

func init() { register(standIn{name: Performance, share: 0.5, start: startPerformance}) }

// productLags spreads a profile's products over time, in lags by kind, so that an
// unpaused pool renders between them.
var productLags = map[string]time.Duration{kube.MachineConfigs.Name: 1, kube.Tuneds.Name: 2, kube.KubeletConfigs.Name: 5}

// profileController plays the PerformanceProfile controller, without its
// webhook. Its keys are Kind/profile, one for each product.
type profileController struct {
	*world
	queue *queue
	// made holds, by key, what each product was last made from.
	made map[string]*performance.Products
}

func productsOf(profile string) []plan.Ref {
	machineConfig, kubeletConfig, tuned := performance.Refs(profile)
	return []plan.Ref{machineConfig, tuned, kubeletConfig}
}

func startPerformance(w *world, q *queue) handlers {
	c := &profileController{world: w, queue: q, made: map[string]*performance.Products{}}
	for _, profile := range kube.PerformanceProfiles.List(w.loaded) {
		products, err := performance.Make(profile, tuning.PerformanceOptions(w.loaded))
		for _, ref := range productsOf(profile.Name) {
			if w.loaded.Get(ref) == nil {
				c.add(profile.Name)
			} else if err == nil && !performance.Paused(profile) {
				c.made[ref.Kind+"/"+profile.Name] = products
			}
		}
	}
	return handlers{changed: c.changed, sync: c.sync}
}

func (c *profileController) add(profile string) {
	for kind, lags := range productLags {
		c.queue.addAfter(kind+"/"+profile, lags*c.queue.lag)
	}
}

func (c *profileController) changed(before, after *kube.Object) {
	switch o := either(before, after); o.Kind {
	case kube.PerformanceProfiles.KindInfo:
		c.add(o.Meta.GetName())
	case kube.Pools.KindInfo, kube.Nodes.KindInfo, kube.TunedProfiles.KindInfo, kube.MachineConfigs.KindInfo:
		relabelled := before != nil && after != nil && !maps.Equal(before.Meta.GetLabels(), after.Meta.GetLabels())
		if relabelled || concernsTuning(before, after) || strings.HasPrefix(o.Meta.GetName(), tuning.ConfigName("")) {
			for _, profile := range kube.PerformanceProfiles.List(c.state()) {
				c.add(profile.Name)
			}
		}
	}
}

func (c *profileController) sync(ctx context.Context, key string) error {
	kind, name, _ := strings.Cut(key, "/")
	state, writer := c.state(), c.as(tuningManager)
	ref := productsOf(name)[slices.IndexFunc(productsOf(name), func(ref plan.Ref) bool { return ref.Kind == kind })]
	profile, live := kube.PerformanceProfiles.Get(state, name), state.Get(ref)
	if profile == nil {
		if delete(c.made, key); live == nil {
			return nil
		}
		return writer.remove(ctx, live)
	}
	products, err := performance.Make(profile, tuning.PerformanceOptions(state))
	if err != nil {
		c.logf("performance profile %s is degraded: %v", name, err)
		return nil
	}
	if performance.Paused(profile) || !kube.Tuneds.Is(ref) && waitsForArguments(state, products) {
		return nil
	}
	previous := c.made[key]
	if live == nil {
		previous = nil
	}
	if product := nextProduct(products, previous, ref, live); product != nil {
		c.logf("performance profile %s writes %s", name, ref)
		if err := writer.ensure(ctx, product); err != nil {
			return err
		}
	}
	c.made[key] = products
	return nil
}

// nextProduct returns the object to write, or nil.
func nextProduct(products, previous *performance.Products, ref plan.Ref, live *kube.Object) *kube.Object {
	switch {
	case kube.MachineConfigs.Is(ref):
		if mc, _ := products.MachineConfig(kube.MachineConfigs.Of(live), previous); mc != nil {
			return kube.MachineConfigs.New(mc)
		}
	case kube.KubeletConfigs.Is(ref):
		if kc := products.KubeletConfig(kube.KubeletConfigs.Of(live), previous); kc != nil {
			return kube.KubeletConfigs.New(kc)
		}
	case previous == nil || !reflect.DeepEqual(previous.Tuned.Spec, products.Tuned.Spec):
		t := *products.Tuned
		return kube.Tuneds.New(&t)
	}
	return nil
}

// waitsForArguments reports whether a release holds the other products until the pool's 50-nto is final.
func waitsForArguments(state *kube.State, products *performance.Products) bool {
	operator := tuning.NewOperator(state)
	if !operator.Release.ProductsWait {
		return false
	}
	sync := operator.Sync(func(node *corev1.Node, profile string) bool {
		return tuning.Applied(tuning.ProfileOf(state, node.Name), profile)
	})
	return !slices.Contains(sync.Agreed, products.Pool) || products.MatchTuned(state) == performance.Stale || !allEcho(state, operator, products.Pool)
}
