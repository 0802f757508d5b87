package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// other is a document that the plan leaves aside.
type other struct {
	kind, name string // no kind for a file that is no Kubernetes object
	source     plan.Source
}

func (o other) String() string {
	if o.kind == "" {
		return o.source.File
	}
	return o.kind + "/" + o.name
}

// considered reports whether an object of a kind that poolform reads can change a node.
func considered(ref plan.Ref) bool {
	if kube.Secrets.Is(ref) || kube.ConfigMaps.Is(ref) {
		return kube.ReachesNodes(ref)
	}
	return !kube.Workload.Match(ref)
}

func distinctiveKind(name string) *kube.KindInfo {
	for _, kind := range kube.UniqueName.Kinds() {
		if kind.Name == name {
			return kind
		}
	}
	return nil
}

func usualVersion(kindName string) string {
	if kind := distinctiveKind(kindName); kind != nil {
		return ", such as `apiVersion: " + kind.APIVersion() + "`"
	}
	return ""
}

// skip lists an object as not considered. If the object looks like a misspelling of a kind that poolform reads,
// that is an error, because "no changes" would be a false answer.
func (r *reader) skip(f file, ref plan.Ref, t typeMeta, value jsonobj.Map, node *yaml.Node) {
	source := f.source(node)
	for _, kind := range kube.UniqueName.Kinds() {
		nearKind := strings.EqualFold(t.kind, kind.Name) || ref.Group == kind.Group && levenshtein.Distance(t.kind, kind.Name, nil) <= 2
		nearGroup := ref.Group == "" || strings.HasSuffix(ref.Group, ".openshift.io") && strings.Count(ref.Group, ".") == 2 || words.Closest(ref.Group, []string{kind.Group}) != ""
		if nearKind && nearGroup && kube.Lookup(ref.Group, ref.Kind) == nil {
			r.addDiagnostic(source, fmt.Sprintf("There is no kind %s in %s", t.kind, t.apiVersion),
				fmt.Sprintf("Did you mean `kind: %s` with `apiVersion: %s`?", kind.Name, kind.APIVersion()))
			return
		}
	}
	if !r.suspectHolder(f, ref, value, node) && f.via == nil {
		r.others = append(r.others, other{kind: t.kind, name: ref.Name, source: source})
	}
}

// notConsidered gives one finding for all that reaches no node.
func (r *reader) notConsidered() []plan.Finding {
	if len(r.others) == 0 {
		return nil
	}
	byKind := map[string][]string{}
	for _, o := range r.others {
		kind := cmp.Or(o.kind, "Not Kubernetes objects")
		byKind[kind] = append(byKind[kind], strings.TrimPrefix(o.String(), kind+"/"))
	}
	what := words.Count(len(r.others), "object") + " that reach no node"
	if len(r.others) == 1 {
		what = r.others[0].String() + ", which reaches no node"
	}
	return []plan.Finding{{
		Code: plan.CodeNotConsidered, Severity: plan.Info, Summary: "Not considered: " + what,
		Detail: strings.Join(lists.Map(lists.Keys(byKind), func(kind string) string {
			return kind + ": " + words.ListSome(slices.Compact(slices.Sorted(slices.Values(byKind[kind]))), 3)
		}), "\n"),
	}}
}
