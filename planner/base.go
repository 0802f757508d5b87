package planner

import (
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// predictSinceBase is predict for an input that may have a base revision. It tells what the cluster still lacks of that
// base apart from what this revision adds.
func predictSinceBase(desired *plan.Desired, state *kube.State) (*run, error) {
	if desired == nil || desired.Base == nil {
		return predict(desired, state)
	}
	if desired.AssumeBase {
		base, own, err := predictAfterBase(desired, state)
		if err == nil {
			own.noteAssumedBase(base)
		}
		return own, err
	}
	whole, err := predict(desired, state)
	if err != nil || !whole.markChangesInBase() {
		return whole, err
	}
	// A base that cannot be planned must not stop the change that repairs it. Its share is then not shown.
	if base, own, err := predictAfterBase(desired, state); err == nil {
		whole.notePendingBase(base, own)
	}
	return whole, nil
}

// predictAfterBase predicts the base, and then the input against the cluster that the base leaves.
func predictAfterBase(desired *plan.Desired, state *kube.State) (base, own *run, err error) {
	previous := *desired.Base
	previous.Base = desired.Base // so that its own SR-IOV policies are trusted
	previous.Sensitive = slices.Concat(previous.Sensitive, desired.Sensitive)
	if base, err = predict(&previous, state); err != nil {
		return nil, nil, err
	}
	// An object that the cluster would refuse is not this revision's doing either, if it is unchanged.
	refused := map[plan.Ref]string{}
	for _, o := range previous.Objects {
		if change := base.changes[o.Ref]; change == nil && base.after.Get(o.Ref) == nil || change != nil && base.resolved.After.Get(o.Ref) == base.before.Get(o.Ref) {
			refused[o.Ref] = string(o.JSON)
		}
	}
	next := *desired
	next.Objects = lists.Filter(desired.Objects, func(o plan.Object) bool { return refused[o.Ref] != string(o.JSON) })
	own, err = predict(&next, base.rolledOut())
	return base, own, err
}

// rolledOut returns the cluster once every node that the plan moves has arrived.
func (r *run) rolledOut() *kube.State {
	state := r.after.Clone()
	for _, n := range r.nodePlans {
		if !n.Moves() || n.now == nil || n.now.target == nil {
			continue
		}
		node := n.node.DeepCopy()
		for key, value := range map[string]string{
			kube.CurrentConfigAnnotation: n.now.target.Name, kube.DesiredConfigAnnotation: n.now.target.Name, kube.StateAnnotation: mco.StateDone,
		} {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
		}
		for _, key := range []string{kube.CurrentImageAnnotation, kube.DesiredImageAnnotation} {
			if image := n.now.imageAfterBuild(); image != "" {
				node.Annotations[key] = image
			} else if r.imagesBefore.Known {
				delete(node.Annotations, key)
			}
		}
		delete(node.Status.Capacity, corev1.ResourcePods) // the kubelet has not reported it for this config
		kube.Nodes.Put(state, node)
	}
	for _, pool := range kube.Pools.List(state) {
		if r.forecasts[pool.Name].changed {
			pool = pool.DeepCopy()
			pool.Status.Configuration = pool.Spec.Configuration
			kube.Pools.Put(state, pool)
		}
		if config := r.imagesAfter.Config(pool.Name); config != nil && r.imagesAfter.Known {
			config = config.DeepCopy()
			delete(config.Annotations, kube.RebuildAnnotation)
			config.Status = mcfgv1.MachineOSConfigStatus{CurrentImagePullSpec: mcfgv1.ImageDigestFormat(r.forecasts[pool.Name].imageAfterBuild())}
			kube.MachineOSConfigs.Put(state, config)
			for _, build := range kube.MachineOSBuilds.List(state) {
				if build.Spec.MachineOSConfig.Name == config.Name && build.Spec.MachineConfig.Name == pool.Spec.Configuration.Name {
					state.Delete(kube.MachineOSBuilds.Ref("", build.Name))
				}
			}
		}
	}
	return state
}

// imageAfterBuild names a pool's image for a state in which its build has ended.
func (f *poolForecast) imageAfterBuild() string {
	if f.image == mco.Unbuilt {
		return "built-for-" + f.pool.Name
	}
	return f.image
}

// markChangesInBase marks the changes that the base asks for in the same way. It reports whether the base would change
// any of the objects that this plan changes.
func (r *run) markChangesInBase() (owed bool) {
	base, err := changeset.Changes(r.desired.Base, r.before)
	if err != nil {
		return false
	}
	for _, theirs := range base.Changes {
		if ours := r.changes[theirs.Ref]; ours != nil {
			ours.InBase, owed = ours.Action == theirs.Action && ours.Write.Intent == theirs.Write.Intent, true
		}
	}
	return owed
}

// cost says how many nodes a plan reboots or drains.
func (r *run) cost() (text string, disrupts bool) {
	counts := map[plan.NodeAction]int{}
	for _, n := range r.nodePlans {
		counts[n.Added]++
	}
	text = "reboots " + words.Count(counts[plan.Reboot], "node")
	if counts[plan.Reboot] == 0 {
		text = "reboots no node"
	}
	if counts[plan.Drain] > 0 {
		text += fmt.Sprintf(" and drains %d", counts[plan.Drain])
	}
	return text, counts[plan.Reboot]+counts[plan.Drain] > 0
}

// owedChanges lists the base's changes. An object whose kind was not read in full always looks new, so it counts only if it disrupts a node.
func (r *run) owedChanges() []plan.Change {
	_, disrupts := r.cost()
	return lists.Filter(r.resolved.Changes, func(change plan.Change) bool {
		return change.Action != plan.Create || disrupts || r.before.Access(kube.Lookup(change.Ref.Group, change.Ref.Kind)) == kube.Listed
	})
}

func changedNames(changes []plan.Change) string {
	return some(lists.Map(changes, func(change plan.Change) string { return change.Ref.String() }))
}

func (r *run) notePendingBase(base, own *run) {
	owed := lists.Filter(base.owedChanges(), func(change plan.Change) bool { return r.changes[change.Ref] != nil })
	if len(owed) == 0 {
		return
	}
	baseCost, disrupts := base.cost()
	ownCost, _ := own.cost()
	finding := plan.Finding{
		Code: plan.CodeBasePending, Severity: plan.Info, Source: r.changes[owed[0].Ref].Origin.Source,
		Summary: fmt.Sprintf("The base revision is not rolled out yet. It %s, and this change by itself %s", baseCost, ownCost),
		Detail:  fmt.Sprintf("The cluster lacks the base's version of %s. The plan and its guards count both.", changedNames(owed)),
		Fix:     "Roll the base out first, or judge this change alone with --assume-base.",
	}
	if disrupts {
		finding.Severity = plan.Warning
	}
	added := func(other *run) map[string]plan.NodeAction {
		actions := map[string]plan.NodeAction{}
		for _, n := range other.nodePlans {
			actions[n.Name] = n.Added
		}
		return actions
	}
	byBase, byChange := added(base), added(own)
	for _, n := range r.nodePlans {
		if n.OwedByBase = n.Added.WorseThan(byChange[n.Name]) && !n.Added.WorseThan(byBase[n.Name]); n.OwedByBase {
			finding.Nodes = append(finding.Nodes, n.Name)
		}
	}
	r.note(finding)
}

func (r *run) noteAssumedBase(base *run) {
	if owed := base.owedChanges(); len(owed) > 0 {
		cost, _ := base.cost()
		r.note(plan.Finding{
			Code: plan.CodeBaseAssumed, Severity: plan.Info,
			Summary: fmt.Sprintf("This plan assumes that the base revision has been rolled out, which %s", cost),
			Detail:  fmt.Sprintf("The cluster still lacks the base's version of %s.", changedNames(owed)),
		})
	}
}
