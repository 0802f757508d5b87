package changeset

import (
	"fmt"
	"slices"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// prune deletes the objects that are no longer declared, and gives up the keys that are no longer declared.
func (r *resolver) prune() {
	if r.desired.IsManifests() {
		return
	}
	var orphans []*kube.Object
	for _, kind := range kube.Kinds() {
		if kind.Has(kube.Workload | kube.Foreign) {
			continue
		}
		for _, live := range r.state.List(kind) {
			if r.wanted[live.Ref()] != nil || r.leavesObject(live) {
				continue
			}
			annotations := live.Meta.GetAnnotations()
			switch {
			case r.owns(live) && (kind != kube.Secrets.KindInfo || annotations[recordAnnotation] != ""): // journals are Secrets too
				orphans = append(orphans, live)
			case annotations[claimsPrefix+r.desired.Name] != "":
				r.applyKeys(&wanted{ref: live.Ref(), kind: kind, form: plan.Keys})
			}
		}
	}
	for _, live := range orphans { // now that every node has its final labels
		switch other := ManagerOf(live, r.desired.Name); {
		case !r.readable(live, plan.Source{}):
		case other.Name != "":
			other.Fix = "Run `poolform forget " + live.Ref().String() + "` to leave it to them."
			r.refuseManaged(live.Ref().String(), other, plan.Source{})
		default:
			r.delete(live, readRecord(live).origin(), r.retiring(live))
		}
	}
}

// retiring returns the pool with a node selector that matches nothing, or nil if it has no nodes anyway. The pool
// must outlive its nodes' move, because deleting it also deletes the rendered config that they run.
func (r *resolver) retiring(live *kube.Object) []byte {
	pool := kube.Pools.Of(live)
	if pool == nil {
		return nil
	}
	if !slices.ContainsFunc(r.after.List(kube.Nodes.KindInfo), func(node *kube.Object) bool {
		return mco.Selects(pool.Spec.NodeSelector, node.Meta.GetLabels())
	}) {
		return nil
	}
	object := jsonobj.Of(live.JSON)
	jsonobj.Set(object, jsonobj.Map{"matchLabels": jsonobj.Map{kube.RetiringLabel: ""}}, "spec", "nodeSelector")
	return jsonobj.Encode(object)
}

func (r *resolver) delete(live *kube.Object, origin plan.Origin, interim []byte) {
	if live.Meta.GetAnnotations()[protectAnnotation] == "true" {
		r.refuseDestroy(live.Ref().String(), live.Ref())
		return
	}
	r.after.Delete(live.Ref())
	r.changes = append(r.changes, plan.Change{
		Action: plan.Delete, Ref: live.Ref(), Origin: origin, Write: plan.Write{Before: live.JSON, Interim: interim},
	})
}

func (r *resolver) refuseDestroy(what string, ref plan.Ref) {
	r.findings = append(r.findings, plan.Finding{
		Code: plan.CodePreventDestroy, Severity: plan.Error,
		Summary: fmt.Sprintf("%s would be removed, but was applied with prevent_destroy", what),
		Detail:  "The plan leaves it in place.",
		Fix:     fmt.Sprintf("To remove it, apply its block without prevent_destroy first. To keep it unmanaged, run `poolform forget %s`.", ref),
	})
}

// deleteListed removes the objects of Desired.Delete.
func (r *resolver) deleteListed() {
	refs := slices.SortedFunc(slices.Values(r.desired.Delete), plan.Ref.Compare)
	for _, ref := range slices.Compact(refs) {
		kind := kube.Lookup(ref.Group, ref.Kind)
		if kind == nil {
			r.addDiagnostic(plan.Source{}, fmt.Sprintf("%s cannot be deleted", ref), "poolform does not manage objects of that kind.")
			continue
		}
		if kind == kube.FeatureRules.KindInfo { // Kind/name does not say which of its groups is meant
			kind = r.ruleKind(ref.Name)
		}
		matches := slices.DeleteFunc(slices.Clone(r.named(kind, ref.Name)), func(o *kube.Object) bool {
			return ref.Namespace != "" && r.state.Namespaced(kind) && o.Meta.GetNamespace() != ref.Namespace
		})
		w := r.wanted[kind.Ref(r.namespaceOf(kind, ref), ref.Name)]
		switch {
		case len(matches) > 1:
			r.addDiagnostic(plan.Source{}, fmt.Sprintf("%s is in %d namespaces", ref, len(matches)), "Say which one to delete by giving its manifest to --base.")
		case w != nil:
			r.addDiagnostic(w.origin.Source, fmt.Sprintf("%s is both declared and to be deleted", ref), "Take it out of the input, or do not delete it.")
		case len(matches) == 0 && kind.Has(kube.Foreign) && r.state.Access(kind) != kube.Listed && r.state.Access(kind) != kube.NotServed:
			r.cannotPredict(plan.Delivery{Object: plan.Object{Ref: ref, Origin: plan.Origin{Address: ref.String()}}},
				"It is to be deleted, and the objects of its kind were not read.", "Plan against the cluster or a new snapshot, with the role in deploy/rbac.yaml.")
		case r.state.Access(kind) == kube.Forbidden:
			r.addDiagnostic(plan.Source{}, fmt.Sprintf("%s cannot be deleted without permission to read it", ref),
				fmt.Sprintf("Grant get, list and watch on %s.", kind.GVR().GroupResource()))
		case len(matches) == 0: // This is not an error, because a finished apply must be safe to run again.
			r.findings = append(r.findings, plan.Finding{
				Code: plan.CodeAlreadyAbsent, Severity: plan.Warning,
				Summary: fmt.Sprintf("%s is to be deleted, but is not in the cluster", ref),
				Fix:     "Check the name." + words.DidYouMean(ref.Name, names(r.state.List(kind))),
			})
		case r.after.Get(matches[0].Ref()) != nil:
			r.delete(matches[0], plan.Origin{Address: ref.String()}, nil)
		}
	}
}
