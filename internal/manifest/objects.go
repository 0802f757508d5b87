package manifest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/manifest/kustomize"
	"github.com/poolform/poolform/plan"
)

// typeMeta is the type of an object, or the one that a typed list gives its items.
type typeMeta struct{ apiVersion, kind string }

func (r *reader) readDocument(f file, d decode.Document) error {
	root, err := d.Tree()
	if err != nil {
		return err
	}
	if isButane(root) {
		r.documents++
		return r.readButane(f, d, root)
	}
	value, err := valueOf(d)
	if err == nil {
		r.readValue(f, value, root, typeMeta{})
	}
	return err
}

func valueOf(d decode.Document) (jsonobj.Value, error) {
	raw, err := d.JSON()
	if err != nil {
		return nil, err
	}
	var value jsonobj.Value
	if kjson.Unmarshal(raw, &value) != nil { // the cause would quote the value
		return nil, &decode.Error{Line: d.Line, Problem: "a number is out of range", Fix: "Quote it, if it is meant as text."}
	}
	return value, nil
}

// readValue reads an object, or the objects of a list. The node is the same value, with lines.
func (r *reader) readValue(f file, value any, node *yaml.Node, inherited typeMeta) {
	source := f.source(node)
	switch value := value.(type) {
	case nil:
		return
	case []any:
		for item, at := range itemsOf(value, node) {
			r.readValue(f, item, at, inherited)
		}
		return
	case jsonobj.Map:
		t := typeMeta{cmp.Or(jsonobj.StringAt(value, "apiVersion"), inherited.apiVersion), cmp.Or(jsonobj.StringAt(value, "kind"), inherited.kind)}
		itemKind, isList := strings.CutSuffix(t.kind, "List")
		items, hasItems := value["items"]
		switch {
		case r.runsTogether(f, node):
			return
		case isList && hasItems:
			if t.kind = itemKind; itemKind == "" {
				t.apiVersion = ""
			}
			r.readValue(f, items, cmp.Or(member(node, "items").value, node), t)
			return
		case kustomize.IsFile(f.name) && f.via == nil && (t.kind == "" || t.kind == "Kustomization" || t.kind == "Component"):
			r.documents++
			r.noteKustomization(source, value)
			return
		case t != typeMeta{}:
			r.documents++
			r.readObject(f, value, node, t)
			return
		}
	}
	if f.via != nil { // its tool would refuse it, or fill it in first
		r.suspectBlank(f, plan.Ref{}, value, node)
		return
	}
	if f.found && !looksLikeObject(node) {
		r.others = append(r.others, other{source: source})
		return
	}
	r.addDiagnostic(source, "Not a Kubernetes object", "A manifest starts with apiVersion and kind, and a Butane config with variant and version. Check their spelling and indentation.")
}

func looksLikeObject(node *yaml.Node) bool {
	return member(node, "metadata").value != nil || member(node, "spec").value != nil
}

func (r *reader) readObject(f file, value jsonobj.Map, node *yaml.Node, t typeMeta) {
	source := f.source(node)
	metadata, _ := value["metadata"].(jsonobj.Map)
	ref := plan.Ref{Group: decode.Group(t.apiVersion), Kind: t.kind, Namespace: jsonobj.StringAt(metadata, "namespace"), Name: jsonobj.StringAt(metadata, "name")}
	kind := kube.Lookup(ref.Group, ref.Kind)
	if r.excludes(ref, source) || r.unwrap(f, ref, value, node) || r.suspectKind(f, ref, value, node) {
		return
	}
	if f.via != nil {
		if ref = f.via.place(ref); r.suspectBlank(f, ref, value, node) || f.via.ignores(ref) {
			return
		}
	}
	if !r.wellFormed(source, value, t) {
		return
	}
	if kind == nil || !considered(ref) {
		r.skip(f, ref, t, value, node)
		return
	}
	if ref.Name == "" && f.via == nil {
		detail := "Set metadata.name. `oc apply` cannot use generateName."
		if metadata["name"] != nil && metadata["name"] != "" {
			detail = "metadata.name must be a string. Quote it if it looks like a number or like yes or no."
		}
		r.addDiagnostic(source, fmt.Sprintf("The %s has no name", t.kind), detail)
		return
	}
	r.warnOfRepeatedKeys(f, node)
	ref.Namespace = r.namespace(source, kind, ref)
	if jsonobj.Set(value, nil, "metadata", "namespace"); ref.Namespace != "" {
		jsonobj.Set(value, ref.Namespace, "metadata", "namespace")
	}
	value["apiVersion"], value["kind"] = t.apiVersion, t.kind
	if kind == kube.Secrets.KindInfo {
		r.sensitive = append(r.sensitive, secretValues(value)...)
	}
	o := literal(source, ref, value)
	if f.place == (plan.Source{}) {
		o.Parts = partsOf(kind, f.name, node).parts
	}
	if f.via != nil {
		r.deliveries = append(r.deliveries, f.via.deliver(o))
	} else {
		r.objects = append(r.objects, object{Object: o})
	}
}

func literal(source plan.Source, ref plan.Ref, value jsonobj.Map) plan.Object {
	return plan.Object{Ref: ref, JSON: jsonobj.Encode(value), Form: plan.Literal, Origin: plan.Origin{Address: ref.String(), Source: source}}
}

// runsTogether refuses a document that is two objects or two lists with nothing between them, as >> leaves them.
func (r *reader) runsTogether(f file, node *yaml.Node) bool {
	repeats := repeatedKeys(node)
	repeated := func(name string) bool {
		return slices.ContainsFunc(repeats, func(key *yaml.Node) bool { return key.Value == name })
	}
	if !repeated("items") && (!repeated("kind") || !repeated("metadata") && member(node, "items").key == nil) {
		return false
	}
	r.addDiagnostic(f.source(repeats[0]), "Two objects run together", "`oc apply` would silently drop the first. Put a line with --- between them.")
	return true
}

func (r *reader) wellFormed(source plan.Source, value jsonobj.Map, t typeMeta) bool {
	switch _, hasItems := value["items"]; {
	case t.kind == "" && hasItems:
		r.addDiagnostic(source, "The list has no kind", "The file may be cut off: oc writes `kind: List` after the items.")
	case t.kind == "":
		r.addDiagnostic(source, "The object has no kind", "Add one, such as `kind: MachineConfig`.")
	case t.apiVersion == "":
		r.addDiagnostic(source, fmt.Sprintf("The %s has no apiVersion", t.kind), "Add one"+usualVersion(t.kind)+".")
	case !decode.WellFormed(t.apiVersion, t.kind):
		r.addDiagnostic(source, fmt.Sprintf("There is no kind %+q in %+q", t.kind, t.apiVersion), "Check both for capitals, spaces and stray characters"+usualVersion(t.kind)+".")
	default:
		return true
	}
	return false
}

// namespace gives the namespace that an object goes into.
func (r *reader) namespace(source plan.Source, kind *kube.KindInfo, ref plan.Ref) string {
	if !kind.Has(kube.Namespaced) {
		return "" // Kustomize adds one to kinds that it does not know, and oc drops it
	}
	home := kind.DefaultNamespace
	switch {
	case ref.Namespace != "" || kind.Name == kube.FeatureRules.Name: // whether a rule has one depends on the cluster
		return ref.Namespace
	case home == "":
		r.addDiagnostic(source, fmt.Sprintf("%s has no namespace", ref), "Set metadata.namespace.")
	default:
		r.findings = append(r.findings, plan.Finding{
			Code: plan.CodeNamespaceAssumed, Severity: plan.Info, Source: source,
			Summary: fmt.Sprintf("%s has no namespace, and goes into %s", ref, home),
			Detail:  "`oc apply` would use the current project, where the operator may not look.", Fix: "Set metadata.namespace.",
		})
	}
	return home
}

// secretValues lists a Secret's values, both as written and decoded.
func secretValues(secret jsonobj.Map) []string {
	var values []string
	for _, field := range []string{"data", "stringData"} {
		data, _ := secret[field].(jsonobj.Map)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			values = append(values, jsonobj.StringAt(data, key))
			if decoded, err := base64.StdEncoding.DecodeString(jsonobj.StringAt(data, key)); field == "data" && err == nil {
				values = append(values, string(decoded))
			}
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" })
}

func (r *reader) warnOfRepeatedKeys(f file, node *yaml.Node) {
	for _, key := range repeatedKeys(node) {
		r.findings = append(r.findings, plan.Finding{
			Code: plan.CodeDefinedTwice, Severity: plan.Warning, Source: f.source(key),
			Summary: fmt.Sprintf("The key %q is given twice, and its first value is ignored", key.Value),
			Detail:  "The later one counts, as with `oc apply`.", Fix: "Join the two into one.",
		})
	}
	for _, child := range node.Content {
		r.warnOfRepeatedKeys(f, child)
	}
}
