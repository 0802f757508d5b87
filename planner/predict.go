package planner

import (
	"cmp"
	"slices"
	"sync"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

// predict works out the writes that desired stands for, and what comes of them.
func predict(desired *plan.Desired, state *kube.State) (*run, error) {
	r := &run{desired: cmp.Or(desired, &plan.Desired{})}
	err := r.predict(state, func(before *kube.State) (changeset.Result, error) { return changeset.Changes(r.desired, before) })
	if err != nil || r.resolved.Targeting == nil {
		return r, err
	}
	// Only now is it known which files the targets change, since operators generate some of them.
	if policies := r.resolved.PoliciesFor(r.changedParts()); len(policies) > 0 {
		wider := *desired
		wider.Needs = slices.Concat(desired.Needs, policies)
		return predict(&wider, state)
	}
	return r, nil
}

// changedParts has the differences that nodes act on because of the plan.
func (r *run) changedParts() sets.Set[plan.Part] {
	parts := sets.New[plan.Part]()
	for _, n := range r.nodePlans {
		for _, reason := range n.Reasons {
			if n.Added != plan.Unchanged {
				parts.Insert(reason.Part)
			}
		}
	}
	return parts
}

// predict applies the writes to a copy of the cluster, and then runs the operators' models on it.
func (r *run) predict(state *kube.State, write func(before *kube.State) (changeset.Result, error)) error {
	if err := usable(state); err != nil {
		return err
	}
	r.before, r.inferred = state.Clone(), map[string]*mcfgv1.MachineConfig{}
	r.mask = diff.NewMask(r.desired, state)
	r.dropMarkers()
	r.trustBaseForSRIOV()

	// The self-check reads only r.before, so it runs beside the work on the writes. It has r.present to itself until it ends.
	var checking sync.WaitGroup
	defer checking.Wait()
	checking.Go(func() {
		r.present = mco.NewModel(r.before)
		r.checkSelf()
	})

	var err error
	if r.resolved, err = write(r.before); err != nil {
		return r.mask.Diagnostics(err)
	}
	if r.restoring != nil { // a restored object may bring a sensitive part back
		r.mask = diff.NewMask(r.desired, state, r.resolved.After)
	}
	r.after = r.resolved.After
	if err := r.checkGuard(); err != nil {
		return err
	}
	r.describeChanges()
	r.predicted = model.Predict(r.before, r.after)
	r.after = r.predicted.After
	r.collectGarbage()

	checking.Wait()
	during, err := r.observePolicies()
	if err != nil {
		return err
	}
	r.rollout = r.present.With(during)
	r.imagesBefore, r.imagesAfter = mco.ImagesOf(r.before), mco.ImagesOf(during)
	r.forecastPools()
	r.planNodes()
	r.addOutside()
	return nil
}

// usable refuses a state about which nothing could be said.
func usable(state *kube.State) error {
	switch {
	case state == nil:
		return plan.Diagnostics{{Summary: "There is no cluster to plan against", Detail: "Give a kubeconfig or a snapshot."}}
	case state.Len(kube.Pools.KindInfo) == 0:
		return plan.Diagnostics{{
			Summary: "The cluster has no MachineConfigPools",
			Detail: "poolform needs an OpenShift cluster whose nodes the Machine Config Operator manages. " +
				"With hosted control planes, nodes are configured through the NodePool on the management cluster. " +
				"If this is a snapshot, add the output of `oc get machineconfigpools -o yaml`.",
		}}
	case state.Len(kube.Nodes.KindInfo) == 0:
		return plan.Diagnostics{{Summary: "The cluster has no nodes", Detail: "If this is a snapshot, add the output of `oc get nodes -o yaml`."}}
	case state.Len(kube.MachineConfigs.KindInfo) == 0:
		return plan.Diagnostics{{Summary: "The cluster has no MachineConfigs", Detail: "If this is a snapshot, add the output of `oc get machineconfigs -o yaml`."}}
	default:
		return nil
	}
}

// dropMarkers hides the empty configs that an apply under way has left. They change no render.
func (r *run) dropMarkers() {
	r.markers = map[string]bool{}
	for _, o := range r.before.List(kube.MachineConfigs.KindInfo) {
		if _, marker := o.Meta.GetLabels()[kube.MarkerLabel]; marker {
			r.markers[o.Meta.GetName()] = true
			r.before.Delete(o.Ref())
		}
	}
}

func (r *run) hide(texts ...*string) {
	for _, text := range texts {
		*text = r.mask.Text(*text)
	}
}

// describeChanges indexes the changes and gives each its diffs.
func (r *run) describeChanges() {
	r.changes = make(map[plan.Ref]*plan.Change, len(r.resolved.Changes))
	for i := range r.resolved.Changes {
		change := &r.resolved.Changes[i]
		r.changes[change.Ref] = change
		r.hide(&change.Note)
		change.ReachesNoNode = kube.ConfigMaps.Is(change.Ref) && !generate.ReadsConfigMap(r.before, change.Ref.Name) && !generate.ReadsConfigMap(r.after, change.Ref.Name)
		before, after := r.before.Get(change.Ref), r.after.Get(change.Ref)
		if before == after && change.Write.After != nil {
			// The server would refuse it, so the state lacks it. One that does not decode has no diffs.
			if kind := kube.Lookup(change.Ref.Group, change.Ref.Kind); kind != nil {
				if parsed, err := kind.Parse(change.Write.After); err == nil {
					after = parsed
				}
			}
		}
		if before == after {
			continue
		}
		change.Diffs = diff.Objects(before, after, r.mask)
		for j := range change.Diffs {
			change.Diffs[j].Source = r.resolved.Origin(change.Ref, change.Diffs[j].Part).Source
		}
	}
}

// collectGarbage removes the rendered configs of deleted pools, as the cluster
// does at once. A configuration's pools, and an operator's, are deleted only when their nodes have
// left, so that this can strand nodes only with plain manifests.
func (r *run) collectGarbage() {
	if !r.desired.IsManifests() || r.restoring != nil {
		return
	}
	for _, mc := range kube.MachineConfigs.List(r.after) {
		if pool := kube.RenderedFor(mc.Name); r.changes[kube.Pools.Ref("", pool)] != nil && kube.Pools.Get(r.before, pool) != nil && kube.Pools.Get(r.after, pool) == nil {
			r.after.Delete(kube.MachineConfigs.Ref("", mc.Name))
		}
	}
}

// observePolicies gives changed disruption policies their status. It returns
// the state that nodes see while they update.
func (r *run) observePolicies() (*kube.State, error) {
	during := r.after.Clone()
	change := r.changes[kube.MachineConfigurations.Ref("", "cluster")]
	if change == nil {
		return during, nil
	}
	final := r.after.Get(change.Ref)
	if final == nil || final == r.before.Get(change.Ref) {
		return during, nil
	}
	interim := final
	if change.Write.Interim != nil {
		var err error
		if interim, err = kube.MachineConfigurations.Parse(change.Write.Interim); err != nil {
			return nil, r.mask.Diagnostics(err)
		}
	}
	kube.MachineConfigurations.Put(r.after, r.present.Observe(kube.MachineConfigurations.Of(final)))
	kube.MachineConfigurations.Put(during, r.present.Observe(kube.MachineConfigurations.Of(interim)))
	return during, nil
}
