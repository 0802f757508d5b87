package executor

import (
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/plan"
)

// tuningConfigPrefix begins the names of the configs that hold tuned kernel arguments.
var tuningConfigPrefix = tuning.ConfigName("")

// writable decodes an object and keeps only the fields that a write may set. A pool's pause and its rendered config
// are left out, because they are written separately.
func writable(ref plan.Ref, raw []byte) (jsonobj.Object, error) {
	o, err := jsonobj.DecodeObject(raw)
	if o == nil {
		return nil, err
	}
	if kube.Pools.Is(ref) {
		o.Remove("spec", "paused")
		o.Remove("spec", "configuration")
		for _, key := range pauseAnnotations {
			o.Remove("metadata", "annotations", key)
		}
	}
	return o.Strip(), nil
}

// writesOf splits a plan's changes into those of now and those that wait until the nodes are done.
func writesOf(p *plan.Plan, state *kube.State) (now, later []journal.Write, err error) {
	var poolDeletions []journal.Write
	for _, change := range p.Changes {
		before, err1 := writable(change.Ref, change.Write.Before)
		interim, err2 := writable(change.Ref, change.Write.Interim)
		after, err3 := writable(change.Ref, change.Write.After)
		if err := errors.Join(err1, err2, err3); err != nil {
			return nil, nil, err
		}
		if live := state.Get(change.Ref); live != nil && kube.FeedsNumberedConfigs.Match(change.Ref) && (after == nil || change.Write.Recreate) {
			// Without its suffix it would come back as the last one, and win.
			if suffix, err := generate.Suffix(state, live); err == nil {
				before.Set(suffix, "metadata", "annotations", kube.SuffixAnnotation)
			}
		}
		w := journal.Write{
			Ref: planfile.Ref(change.Ref), Before: before.JSON(), After: after.JSON(),
			Shared: change.Write.Shared, Recreate: change.Write.Recreate,
		}
		rest := w
		rest.Configuration = p.Name
		switch {
		case w.DeletesPool(): // retire works out the interim pool later, from the nodes that are in it then
			poolDeletions, later = append(poolDeletions, w), append(later, rest)
		case interim != nil:
			w.After, rest.Before = interim.JSON(), interim.JSON()
			now, later = append(now, w), append(later, rest)
		default:
			now = append(now, w)
		}
	}
	return append(now, poolDeletions...), later, nil
}

// indirect reports whether an object reaches nodes without any status that shows when the operator has caught up.
// The pull secret is an example.
func indirect(ref plan.Ref) bool {
	const direct = kube.FeedsRender | kube.FeedsNumberedConfigs | kube.FeedsRegistries | kube.FeedsSignatures |
		kube.FeedsImageBuilds | kube.FeedsPinnedImages | kube.FeedsTuning | kube.FeedsDiscovery
	return !direct.Match(ref) || kube.OSImageStreams.Is(ref)
}

// versions returns the object before and after a write. It returns none if no
// operator can act on the write, as when it only sets poolform's own marks.
func versions(w journal.Write) []*kube.Object {
	var objects []*kube.Object
	var essences []jsonobj.Object
	for _, raw := range [][]byte{w.Before, w.After} {
		o, err := kube.Parse(raw)
		if err != nil {
			continue // the write creates or deletes
		}
		essence, _ := jsonobj.DecodeObject(raw) // it has just parsed
		essence.Remove("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		for _, field := range []string{"labels", "annotations"} {
			entries, _ := essence.Get("metadata", field).(map[string]any)
			maps.DeleteFunc(entries, func(key string, _ any) bool { return strings.HasPrefix(key, "poolform.io/") })
		}
		if kube.Pools.Is(w.Object()) {
			essence.Remove("spec", "maxUnavailable")
		}
		objects, essences = append(objects, o), append(essences, essence.Strip())
	}
	if len(essences) == 2 && !w.Recreate && jsonobj.Same(essences[0], essences[1]) {
		return nil
	}
	return objects
}

// scopeOf returns the pools to pause: those that the plan says are affected, and
// those that its writes could reach if the plan is wrong.
func scopeOf(p *plan.Plan, writes []journal.Write, state *kube.State) sets.Set[string] {
	scope, pools := sets.New[string](), kube.Pools.List(state)
	selecting := func(into sets.Set[string], labels map[string]string) {
		for _, pool := range pools {
			if mco.Selects(pool.Spec.MachineConfigSelector, labels) {
				into.Insert(pool.Name)
			}
		}
	}
	tuned := sets.New[string]() // pools whose kernel arguments follow their nodes' tuning
	tunes := func(o *kube.Tuned) {
		for _, entry := range o.Spec.Recommend {
			if entry.MachineConfigLabels != nil {
				selecting(tuned, entry.MachineConfigLabels)
			}
		}
	}
	for _, o := range kube.Tuneds.List(state) {
		tunes(o)
	}
	for _, config := range kube.MachineConfigs.List(state) {
		if strings.HasPrefix(config.Name, tuningConfigPrefix) {
			selecting(tuned, config.Labels)
		}
	}

	retunes := false
	for _, w := range writes {
		ref := w.Object()
		for _, o := range versions(w) {
			switch {
			case kube.MachineConfigs.Is(ref):
				selecting(scope, o.Meta.GetLabels())
			case kube.Pools.Is(ref):
				scope.Insert(ref.Name)
			case kube.FeedsNumberedConfigs.Match(ref):
				for _, pool := range pools {
					if mco.Selects(kube.PoolSelector(o), pool.Labels) {
						selecting(scope, map[string]string{kube.RoleLabel: pool.Name})
					}
				}
			case kube.FeedsTuning.Match(ref):
				if retunes = true; kube.Tuneds.Is(ref) {
					tunes(kube.Tuneds.Of(o))
				}
			case kube.FeedsDiscovery.Match(ref):
				// A label that was not foreseen can move a node into any custom pool, or out of it.
				retunes = true
				for _, pool := range pools {
					if mco.Custom(pool.Name) {
						scope.Insert(pool.Name, kube.WorkerPool)
					}
				}
			case kube.MachineOSConfigs.Is(ref):
				if name := kube.MachineOSConfigs.Of(o).Spec.MachineConfigPool.Name; kube.Pools.Get(state, name) != nil {
					scope.Insert(name)
				}
			case (kube.FeedsRegistries | kube.FeedsSignatures).Match(ref) || indirect(ref):
				for _, pool := range pools {
					scope.Insert(pool.Name)
				}
			}
		}
	}
	if retunes {
		scope.Insert(sets.List(tuned)...)
	}
	for _, pool := range p.Pools {
		live := kube.Pools.Get(state, pool.Name)
		if pool.Changed || live != nil && !pauseOf(live).ours() && pool.Paused != live.Spec.Paused {
			scope.Insert(pool.Name)
		}
	}
	for _, node := range p.Nodes {
		if node.Pool != node.PoolBefore || node.Moves() || len(node.Immediate) > 0 && tuned.Has(node.Pool) {
			scope.Insert(node.Pool, node.PoolBefore)
		}
	}
	return scope.Delete("") // a node may be in no pool
}

// pausedByInput says of each pool that the input declares whether it says `paused: true`.
func pausedByInput(desired *plan.Desired) map[string]bool {
	paused := map[string]bool{}
	for _, o := range desired.Objects {
		if kube.Pools.Is(o.Ref) {
			pool, _ := jsonobj.DecodeObject(o.JSON) // the planner has read it
			paused[o.Ref.Name] = paused[o.Ref.Name] || pool.Get("spec", "paused") == true
		}
	}
	return paused
}

// touches reports whether any write of the journal's is to such an object, and can be acted on.
func touches(applies []journal.Apply, fits func(plan.Ref) bool) bool {
	return slices.ContainsFunc(applies, func(apply journal.Apply) bool {
		return slices.ContainsFunc(apply.Writes, func(w journal.Write) bool { return fits(w.Object()) && versions(w) != nil })
	})
}

// reachOf returns the pools that one of an apply's writes is for. Unlike scopeOf, it adds none as a precaution.
func reachOf(w journal.Write, apply journal.Apply, state *kube.State) sets.Set[string] {
	reach, pools, ref := sets.New[string](), kube.Pools.List(state), w.Object()
	for _, o := range versions(w) {
		for _, pool := range pools {
			_, paused := apply.Before[pool.Name]
			switch {
			case kube.Nodes.Is(ref) && mco.MemberOf(pools)(kube.Nodes.Of(o)).Pool == pool.Name,
				kube.Tuneds.Is(ref) && tuning.SelectsPool(kube.Tuneds.Of(o), pool),
				kube.PerformanceProfiles.Is(ref) && performance.SelectsPool(kube.PerformanceProfiles.Of(o).Spec, pool),
				kube.FeedsDiscovery.Match(ref) && paused && mco.Custom(pool.Name):
				reach.Insert(pool.Name)
			}
		}
	}
	if kube.Nodes.Is(ref) && reach.Len() > 1 {
		reach.Delete(kube.WorkerPool) // a move into or out of a custom pool is that pool's
	}
	if (kube.FeedsTuning | kube.FeedsDiscovery).Match(ref) {
		return reach
	}
	return reach.Union(scopeOf(&plan.Plan{}, []journal.Write{w}, state))
}
