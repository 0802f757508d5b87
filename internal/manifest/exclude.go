package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// exclusion is one value of --exclude.
type exclusion struct {
	written string
	// kind is in lower case. The namespace and the name are patterns.
	kind, group, namespace, name string
	used                         bool
}

func parseExclusions(arguments []string) ([]*exclusion, error) {
	var exclusions []*exclusion
	var diagnostics plan.Diagnostics
	for _, argument := range arguments {
		parts := strings.Split(strings.TrimSpace(argument), "/")
		e := &exclusion{written: argument, namespace: "*", name: "*"}
		e.kind, e.group, _ = strings.Cut(strings.ToLower(parts[0]), ".")
		if len(parts) > 1 {
			e.name = parts[len(parts)-1]
		}
		if len(parts) > 2 {
			e.namespace = parts[1]
		}
		if _, err := path.Match(e.namespace+"/"+e.name, ""); err != nil || len(parts) > 3 || slices.Contains(parts, "") {
			diagnostics = append(diagnostics, plan.Diagnostic{
				Summary: fmt.Sprintf("Cannot exclude %q", argument), Detail: "Write it as Kind, Kind/name or Kind/namespace/name. A name may have * in it.",
			})
		}
		exclusions = append(exclusions, e)
	}
	return exclusions, diagnostics.Err()
}

func (e *exclusion) matches(ref plan.Ref) bool {
	plural, singular := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: ref.Kind})
	known := kube.Lookup(ref.Group, ref.Kind)
	named := e.kind == singular.Resource || e.kind == plural.Resource || known != nil && e.kind == known.ShortName
	matches, _ := path.Match(e.namespace+"/"+e.name, ref.Namespace+"/"+ref.Name) // the pattern has been checked
	return named && strings.HasPrefix(ref.Group, e.group) && (matches || e.namespace+e.name == "**")
}

// excludes reports whether --exclude names an object, and records it if so.
func (r *reader) excludes(ref plan.Ref, source plan.Source) bool {
	excluded := false
	for _, e := range r.exclusions {
		if e.matches(ref) {
			e.used, excluded = true, true
		}
	}
	if excluded {
		r.leftOut = append(r.leftOut, other{kind: ref.Kind, name: ref.Name, source: source})
	}
	return excluded
}

// leftOutFindings lists what --exclude has left out, and the values of it that matched nothing.
func (r *reader) leftOutFindings() (findings []plan.Finding) {
	if len(r.leftOut) > 0 {
		names := slices.Compact(slices.Sorted(slices.Values(lists.Map(r.leftOut, other.String))))
		findings = append(findings, plan.Finding{
			Code: plan.CodeLeftOut, Severity: plan.Warning, Source: r.leftOut[0].source,
			Summary: "Left out with --exclude: " + words.ListSome(names, 5),
			Detail:  "The plan says nothing about what these objects do to the nodes.",
		})
		if len(names) > 5 {
			findings[0].Detail += "\n" + strings.Join(names, ", ")
		}
	}
	if unused := lists.Filter(r.exclusions, func(e *exclusion) bool { return !e.used }); len(unused) > 0 {
		findings = append(findings, plan.Finding{
			Code: plan.CodeLeftOut, Severity: plan.Info,
			Summary: "Nothing matches --exclude " + words.List(lists.Map(unused, func(e *exclusion) string { return e.written })),
		})
	}
	return findings
}
