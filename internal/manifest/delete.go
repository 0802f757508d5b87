package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// deletions adds what --delete names to the deletions that are known already.
func (r *reader) deletions(arguments []string, desired *plan.Desired) []plan.Ref {
	refs := desired.Delete
	for _, argument := range arguments {
		ref, problem := parseRef(argument)
		if problem != "" {
			r.addDiagnostic(plan.Source{}, fmt.Sprintf("Cannot delete %q", argument), problem)
			continue
		}
		for _, o := range desired.Objects {
			if o.Ref == ref || ref.Namespace == "" && o.Ref == (plan.Ref{Group: ref.Group, Kind: ref.Kind, Namespace: o.Ref.Namespace, Name: ref.Name}) {
				r.addDiagnostic(o.Origin.Source, fmt.Sprintf("%s is both applied and deleted", ref), "Take it out of -f, or out of --delete.")
			}
		}
		refs = append(refs, ref)
	}
	slices.SortFunc(refs, plan.Ref.Compare)
	return slices.Compact(refs)
}

// parseRef reads Kind/name or Kind/namespace/name, or says what is wrong with it.
func parseRef(argument string) (ref plan.Ref, problem string) {
	parts := strings.Split(strings.TrimSpace(argument), "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return ref, "Write it as Kind/name, such as MachineConfig/99-worker-chrony, or as Kind/namespace/name."
	}
	kind := kindCalled(strings.ToLower(parts[0]))
	if kind == nil {
		var names []string
		for _, known := range kube.Kinds() {
			names = append(names, known.Name)
		}
		return ref, fmt.Sprintf("%s is not a kind that configures nodes.%s", parts[0], words.DidYouMean(parts[0], names))
	}
	if ref = kind.Ref("", parts[len(parts)-1]); len(parts) == 3 {
		if !kind.Has(kube.Namespaced) {
			return ref, fmt.Sprintf("A %s has no namespace. Write %s.", kind.Name, ref)
		}
		ref.Namespace = parts[1]
	}
	if !considered(ref) {
		return ref, "poolform deletes only what configures nodes. For a ConfigMap that does, write ConfigMap/namespace/name. Delete anything else with oc."
	}
	return ref, ""
}

// kindCalled finds a kind as oc does: by name, plural or short name, with its
// group after a dot if need be. Without one, Node is Kubernetes' own.
func kindCalled(word string) *kube.KindInfo {
	name, group, _ := strings.Cut(word, ".")
	if i := slices.IndexFunc(kube.Kinds(), func(kind *kube.KindInfo) bool { return kind.ShortName == name }); i >= 0 && name != "" {
		name = kube.Kinds()[i].Resource
	}
	for _, kind := range kube.Kinds() {
		if (name == strings.ToLower(kind.Name) || name == kind.Resource) && strings.HasPrefix(kind.Group, strings.TrimPrefix(group, kind.Version+".")) {
			return kind
		}
	}
	return nil
}
