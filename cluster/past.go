package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lists"
)

// Past is a cluster together with what it keeps of its past: old rendered configs, events and the record of runs.
type Past struct {
	State *kube.State
	// Rendered names all the rendered configs of the source, by pool and oldest first. State may lack some of them.
	Rendered map[string][]string
	// Gaps has a sentence for each thing that the source is known to lack.
	Gaps []string
}

// ReadPast adds the past to a state from [Live.Read]. It reads the last keep rendered configs of the given pools, or of
// all pools if none is given. It also reads every rendered config that marks a value as sensitive, because an older
// one can hold the same value without the mark.
func (l *Live) ReadPast(ctx context.Context, state *kube.State, keep int, pools ...string) (Past, error) {
	unlabelled, err := l.client.List(ctx, kubeclient.Selection{Kind: kube.MachineConfigs.KindInfo, Labels: "!" + kube.RoleLabel, MetadataOnly: true})
	if err != nil {
		return Past{}, l.explain(ctx, err)
	}
	r := &reading{client: l.client, state: state.Clone()}
	past := Past{State: r.state, Rendered: renderedByPool(unlabelled.Objects)}
	wanted, jobs := past.latest(keep), []job{}
	for _, config := range unlabelled.Objects {
		name := config.Meta.GetName()
		if chosen := wanted[name] && (len(pools) == 0 || slices.Contains(pools, kube.RenderedFor(name))); (chosen || marksSensitive(config)) && state.Get(config.Ref()) == nil {
			jobs = append(jobs, r.get(config.Ref()))
		}
	}
	for _, namespace := range kube.EventNamespaces {
		for _, about := range []*kube.KindInfo{kube.Nodes.KindInfo, kube.Pools.KindInfo} {
			jobs = append(jobs, r.list(kubeclient.Selection{Kind: kube.Events.KindInfo, Namespace: namespace, Fields: "involvedObject.kind=" + about.Name}))
		}
	}
	if state.Get(kube.RunLog) == nil { // Read does not say whether it is forbidden
		jobs = append(jobs, r.get(kube.RunLog))
	}
	if err := run(ctx, jobs); err != nil {
		return Past{}, l.explain(ctx, err)
	}
	r.state.SetAccess(kube.ConfigMaps.KindInfo, state.Access(kube.ConfigMaps.KindInfo))
	if lacking := r.lacking(func(*kube.KindInfo) bool { return true }); lacking != "" {
		past.Gaps = append(past.Gaps, "You may not "+lacking+". "+permissionFix+".")
	}
	dropOtherEvents(r.state)
	return past, nil
}

// ReadPast is [ReadSnapshot] with all that the snapshot has of the past.
func ReadPast(path string) (Past, error) {
	state, x, err := forHistory.readSnapshot(path, nil)
	if err != nil {
		return Past{}, err
	}
	past, configs := Past{State: state}, state.List(kube.MachineConfigs.KindInfo)
	switch {
	case x != nil && x.History != nil:
		past.Gaps = x.History.Gaps
	case x != nil:
		past.Gaps = []string{"The snapshot has only the rendered configs that were in use, and nothing on who wrote them. Take it with `poolform snapshot --history 20`."}
	default:
		if state.Access(kube.Events.KindInfo) == kube.Unread {
			past.Gaps = append(past.Gaps, "The snapshot has no events.")
		}
		if !slices.ContainsFunc(configs, func(o *kube.Object) bool { return len(o.Meta.GetManagedFields()) > 0 }) {
			past.Gaps = append(past.Gaps, "The snapshot has no managed fields, which say who wrote an object. `oc get` keeps them with --show-managed-fields.")
		}
	}
	past.Rendered = renderedByPool(configs)
	dropOtherEvents(state)
	return past, nil
}

// WriteSnapshot is the function of that name. It also keeps the last keep rendered configs of each pool, the events, the
// record of runs, and who wrote each object.
func (p Past) WriteSnapshot(dir string, keep int) error {
	kept, x := p.latest(keep), newIndex(p.State, forHistory)
	maps.Copy(kept, p.State.NamedConfigs())
	x.History = &indexHistory{Gaps: slices.Clone(p.Gaps)}
	for _, pool := range lists.Keys(p.Rendered) {
		if count := len(lists.Filter(p.Rendered[pool], func(name string) bool { return kept[name] })); count < len(p.Rendered[pool]) {
			x.History.Gaps = append(x.History.Gaps, fmt.Sprintf("The snapshot keeps %d of the %d rendered configs of pool %s.", count, len(p.Rendered[pool]), pool))
		}
	}
	return writeSnapshot(p.State, dir, forHistory, kept, x)
}

func (p Past) latest(keep int) map[string]bool {
	latest := map[string]bool{}
	for _, names := range p.Rendered {
		for _, name := range names[max(0, len(names)-keep):] {
			latest[name] = true
		}
	}
	return latest
}

func renderedByPool(configs []*kube.Object) map[string][]string {
	byPool := map[string][]string{}
	for _, o := range slices.SortedFunc(slices.Values(configs), func(a, b *kube.Object) int { return kube.CompareAge(a.Meta, b.Meta) }) {
		if pool := kube.RenderedFor(o.Meta.GetName()); pool != "" {
			byPool[pool] = append(byPool[pool], o.Meta.GetName())
		}
	}
	return byPool
}

func marksSensitive(o *kube.Object) bool {
	return o.Meta.GetAnnotations()[kube.SensitiveAnnotation] != ""
}

// dropOtherEvents keeps only the events that history has a use for. The messages of others may hold anything.
func dropOtherEvents(state *kube.State) {
	for _, o := range state.List(kube.Events.KindInfo) {
		if event := kube.Events.Of(o); !kube.TellsOfTarget(event) && !kube.TellsOfBoot(event) {
			state.Delete(o.Ref())
		}
	}
}

// keepWriters puts back as much of an object's managed fields as says who last wrote each field of its spec. Deeper
// keys can hold values. Of a node it keeps only the writers of its config and its roles.
func keepWriters(kind *kube.KindInfo, root jsonobj.Map, writers jsonobj.List) {
	var kept jsonobj.List
	for _, writer := range writers {
		entry, _ := writer.(jsonobj.Map)
		fields := jsonobj.Map{}
		for key := range jsonobj.MapAt(entry, "fieldsV1", "f:spec") {
			if kind != kube.Nodes.KindInfo && !kind.Has(kube.Workload) && strings.HasPrefix(key, "f:") {
				jsonobj.Set(fields, jsonobj.Map{}, "f:spec", key)
			}
		}
		for _, sort := range []string{"f:labels", "f:annotations"} {
			for key := range jsonobj.MapAt(entry, "fieldsV1", "f:metadata", sort) {
				if key == "f:"+kube.CurrentConfigAnnotation || key == "f:"+kube.RoleLabel || strings.HasPrefix(key, "f:"+kube.NodeRolePrefix) {
					jsonobj.Set(fields, jsonobj.Map{}, "f:metadata", sort, key)
				}
			}
		}
		if len(fields) > 0 {
			entry["fieldsV1"], kept = fields, append(kept, entry)
		}
	}
	if len(kept) > 0 {
		jsonobj.Set(root, kept, "metadata", "managedFields")
	}
}
