package manifest

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/manifest/kustomize"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// splitBase says which paths of the base to read as files, and which to build. Both revisions must be read in the same
// way, or each patched object would look changed.
func splitBase(options Options) (paths, kustomizations []string) {
	asFiles := slices.ContainsFunc(options.Paths, kustomize.IsFolder)
	for _, path := range options.Base {
		if kustomize.IsFolder(path) && !asFiles {
			kustomizations = append(kustomizations, path)
		} else {
			paths = append(paths, path)
		}
	}
	return paths, kustomizations
}

// compareWithBase gives desired its base, deletes what only the base has, and leaves out what is the same in both and
// cannot be predicted.
func (r *reader) compareWithBase(desired *plan.Desired, base *reader) {
	desired.Base = base.desired()
	desired.Base.Unpredictable = nil
	desired.Sensitive = append(desired.Sensitive, base.sensitive...)
	r.deleteDropped(desired, base)
	if names := slices.Concat(r.dropUnchangedSuspects(desired, base), dropUnchangedPlaceholders(desired)); len(names) > 0 {
		r.findings = append(r.findings, plan.Finding{
			Code: plan.CodeLeftOut, Severity: plan.Info,
			Summary: "Left out, because the base revision has the same: " + words.List(sets.List(sets.New(names...))),
			Detail:  "Their effect depends on something that is filled in or generated later, and this revision does not change them.",
		})
	}
}

// deleteDropped deletes what the base has and the input lacks. What a wrapper held goes only if that wrapper prunes.
func (r *reader) deleteDropped(desired *plan.Desired, base *reader) {
	stays := sets.New[plan.Ref]()
	for _, o := range desired.Objects {
		stays.Insert(o.Ref)
	}
	for _, d := range desired.Deliveries {
		stays.Insert(d.Ref)
	}
	for _, u := range desired.Unpredictable {
		stays.Insert(u.Ref)
	}
	goes := func(ref plan.Ref, source plan.Source) bool {
		if stays.Has(ref) {
			return false
		}
		if stays.Insert(ref); kube.BelongsToCluster(ref) {
			r.findings = append(r.findings, plan.Finding{
				Code: plan.CodeNotConsidered, Severity: plan.Warning, Source: source,
				Summary: fmt.Sprintf("%s is gone from the input, and is left as it is", ref),
				Detail:  "It is one of the cluster's own objects, which a manifest only edits. Make sure that your GitOps tool does not prune it.",
				Fix:     "To take a label or a setting away, keep the manifest and set that field to null.",
			})
		}
		return !kube.BelongsToCluster(ref)
	}
	for _, o := range desired.Base.Objects {
		if goes(o.Ref, o.Origin.Source) {
			desired.Delete = append(desired.Delete, o.Ref)
		}
	}
	remove := func(ref plan.Ref, origin plan.Origin, wrapper string) {
		if ref.Name != "" && goes(ref, origin.Source) {
			removal := plan.Object{Ref: ref, Origin: plan.Origin{Address: ref.String()}}
			desired.Deliveries = append(desired.Deliveries, plan.Delivery{Object: removal, Wrapper: wrapper, Method: plan.Remove})
		}
	}
	for _, d := range base.deliveries {
		if d.prunes {
			remove(d.Ref, d.Origin, d.Wrapper)
		}
	}
	for _, s := range base.suspects {
		if s.prunes {
			remove(s.Ref, s.Origin, s.Origin.Address)
		}
	}
}

func (r *reader) dropUnchangedSuspects(desired *plan.Desired, base *reader) (names []string) {
	inBase := sets.New(lists.Map(base.suspects, func(s suspect) string { return s.fingerprint })...).Delete("")
	desired.Unpredictable = nil
	for _, s := range r.suspects {
		if inBase.Has(s.fingerprint) {
			names = append(names, s.Origin.Address)
		} else {
			desired.Unpredictable = append(desired.Unpredictable, s.Unpredictable)
		}
	}
	return names
}

// dropUnchangedPlaceholders leaves out of both revisions the objects that are the same in both and that a secret
// manager completes. As they stand, they would be refused or would look like a change.
func dropUnchangedPlaceholders(desired *plan.Desired) (names []string) {
	texts := func(input *plan.Desired) sets.Set[string] {
		all := sets.New[string]()
		for _, o := range input.Objects {
			all.Insert(string(o.JSON))
		}
		for _, d := range input.Deliveries {
			all.Insert(string(d.JSON))
		}
		return all
	}
	inBoth := texts(desired).Intersection(texts(desired.Base))
	unfilled := func(o plan.Object) bool {
		if !inBoth.Has(string(o.JSON)) || !redact.HoldsUnfilled(jsonobj.Of(o.JSON)) {
			return false
		}
		names = append(names, o.Ref.String())
		return true
	}
	for _, input := range []*plan.Desired{desired, desired.Base} {
		input.Objects = slices.DeleteFunc(input.Objects, unfilled)
		input.Deliveries = slices.DeleteFunc(input.Deliveries, func(d plan.Delivery) bool { return unfilled(d.Object) })
	}
	return names
}
