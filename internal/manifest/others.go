package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

const kustomization = "Kustomization"

// other is a document that the plan leaves aside.
type other struct {
	kind, name string // no kind for a file that is no Kubernetes object
	wraps      string // a kind of ours that it holds, as a Template or a Policy may
	source     plan.Source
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
func (r *reader) skip(source plan.Source, ref plan.Ref, t typeMeta, node *yaml.Node) {
	for _, kind := range kube.UniqueName.Kinds() {
		nearKind := strings.EqualFold(t.kind, kind.Name) || ref.Group == kind.Group && levenshtein.Distance(t.kind, kind.Name, nil) <= 2
		nearGroup := ref.Group == "" || strings.HasSuffix(ref.Group, ".openshift.io") && strings.Count(ref.Group, ".") == 2 || words.Closest(ref.Group, []string{kind.Group}) != ""
		if nearKind && nearGroup && kube.Lookup(ref.Group, ref.Kind) == nil {
			r.addDiagnostic(source, fmt.Sprintf("There is no kind %s in %s", t.kind, t.apiVersion),
				fmt.Sprintf("Did you mean `kind: %s` with `apiVersion: %s`?", kind.Name, kind.APIVersion()))
			return
		}
	}
	r.others = append(r.others, other{kind: t.kind, name: ref.Name, wraps: wrapped(node), source: source})
}

// wrapped returns the name of a kind of ours of which node holds a whole object, or nothing.
func wrapped(node *yaml.Node) string {
	for _, child := range node.Content {
		if kind := scalar(child, "kind"); distinctiveKind(kind) != nil && member(child, "spec").key != nil {
			return kind
		}
		if kind := wrapped(child); kind != "" {
			return kind
		}
	}
	return ""
}

// notConsidered gives one finding for each kind that was left aside, and a
// warning for each document that may yet lead to a reboot.
func (r *reader) notConsidered() []plan.Finding {
	var findings []plan.Finding
	byKind := map[string][]other{}
	for _, o := range r.others {
		finding := plan.Finding{Code: plan.CodeNotConsidered, Severity: plan.Warning, Source: o.source}
		switch {
		case o.kind == kustomization && o.name == "":
			finding.Summary = "The kustomization is not considered"
			finding.Detail = "The files around it are read as they are, without its patches, generators or choice of resources."
			finding.Fix = "Run `kustomize build DIR | poolform plan -f -`."
		case o.wraps != "":
			finding.Summary = fmt.Sprintf("%s/%s is not considered, though it holds a %s", o.kind, o.name, o.wraps)
			finding.Detail = "What it would create is not in this plan, and may reboot nodes."
			finding.Fix = fmt.Sprintf("Give the %s itself to -f.", o.wraps)
		default:
			byKind[o.kind] = append(byKind[o.kind], o)
			continue
		}
		findings = append(findings, finding)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		findings = append(findings, listOthers(kind, byKind[kind]))
	}
	return findings
}

func listOthers(kind string, others []other) plan.Finding {
	const shown = 10
	finding := plan.Finding{Code: plan.CodeNotConsidered, Severity: plan.Info, Source: others[0].source,
		Detail: "poolform plans and applies only what configures nodes.", Fix: "Apply these with oc."}
	var names []string
	for _, o := range others {
		if kind == "" {
			names = append(names, o.source.File)
			finding.Detail, finding.Fix = "These hold no Kubernetes objects.", ""
		} else {
			names = append(names, kind+"/"+o.name)
		}
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	finding.Summary = "Not considered: " + strings.Join(names, ", ")
	return finding
}
