package manifest

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// wrapper says how a tool writes the objects that are being read.
type wrapper struct {
	name             string // as Kind/name
	method, metadata plan.Method
	selector         json.RawMessage
	scan             string
	// patch, if set, takes the place of the object.
	patch json.RawMessage
	// namespaces are patterns for the namespaces of an object that names none.
	namespaces []string
	// prunes is set if the tool deletes an object that leaves the wrapper, and informs if it only reports for now.
	prunes, informs bool
	// blanks are the sorts of text that are filled in later.
	blanks []blank
	// opaque, if set, is a text that decides what the objects are and that cannot be evaluated. blanks[0] says why.
	opaque string
}

// blank is a sort of text that poolform cannot fill in.
type blank struct{ marker, why, fix string }

// delivery is a plan.Delivery, with what its wrapper says beyond that.
type delivery struct {
	plan.Delivery
	prunes, informs bool
}

// unwrapper returns the function that reads the contents of a kind, and the API groups in which that kind is a wrapper.
func (r *reader) unwrapper(kind string) (read func(file, jsonobj.Map, *yaml.Node), groups []string) {
	switch kind {
	case "Policy":
		return r.readPolicy, []string{policyGroup}
	case "ConfigurationPolicy":
		return r.readConfigurationPolicy, []string{policyGroup}
	case "SyncSet", "SelectorSyncSet":
		return r.readSyncSet, []string{"hive.openshift.io"}
	case "Template":
		return r.readTemplate, []string{"template.openshift.io", ""}
	case "ComplianceRemediation":
		return r.readRemediation, []string{complianceGroup}
	}
	return nil, nil
}

// unwrap reads the contents of a wrapper, and reports whether the object is one.
func (r *reader) unwrap(f file, ref plan.Ref, value jsonobj.Map, node *yaml.Node) bool {
	read, groups := r.unwrapper(ref.Kind)
	if !slices.Contains(groups, ref.Group) || f.via != nil && f.via.method == plan.Remove {
		return false
	}
	inner, found := f, func() int { return len(r.deliveries) + len(r.suspects) + len(r.scans) + len(r.leftOut) }
	inner.via = &wrapper{name: ref.String(), method: plan.ClientApply}
	if f.via != nil {
		inner.via.blanks, inner.via.opaque = f.via.blanks, f.via.opaque
	}
	before := found()
	if read(inner, value, node); found() == before && f.via == nil {
		r.others = append(r.others, other{kind: ref.Kind, name: ref.Name, source: f.source(node)})
	}
	return true
}

// with returns the file with a changed copy of its wrapper.
func (f file) with(change func(*wrapper)) file {
	w := *f.via
	w.blanks = slices.Clip(w.blanks)
	change(&w)
	f.via = &w
	return f
}

// obscure makes every object unpredictable, because of a text that cannot be evaluated.
func (w *wrapper) obscure(text string, why blank) {
	w.opaque, w.blanks = w.opaque+text, slices.Insert(w.blanks, 0, why)
}

// blankIn returns the sort of blank that a text holds, or nil.
func (w *wrapper) blankIn(text string) *blank {
	if at := slices.IndexFunc(w.blanks, func(b blank) bool { return b.marker != "" && strings.Contains(text, b.marker) }); at >= 0 {
		return &w.blanks[at]
	}
	return nil
}

// place gives a Secret or a ConfigMap the namespace in which it would reach nodes, if the wrapper puts it there.
func (w *wrapper) place(ref plan.Ref) plan.Ref {
	if ref.Namespace == "" && (kube.Secrets.Is(ref) || kube.ConfigMaps.Is(ref)) && slices.ContainsFunc(w.namespaces, func(pattern string) bool {
		matches, _ := path.Match(pattern, kube.ConfigNamespace) // a bad pattern matches nothing
		return matches
	}) {
		ref.Namespace = kube.ConfigNamespace
	}
	return ref
}

// ignores reports whether an object in a wrapper can be passed over. Mistakes in one that reaches no node are not
// poolform's concern, and no tool writes an object that has neither a name nor a selector.
func (w *wrapper) ignores(ref plan.Ref) bool {
	if kube.Lookup(ref.Group, ref.Kind) == nil {
		return ref.Group == "" && distinctiveKind(ref.Kind) == nil
	}
	return ref.Name == "" && w.selector == nil
}

func (w *wrapper) deliver(o plan.Object) delivery {
	d := plan.Delivery{Object: o, Wrapper: w.name, Method: w.method, MetadataMethod: w.metadata, Scan: w.scan}
	if o.Ref.Name == "" {
		d.Selector = w.selector
	}
	if w.patch != nil {
		d.JSON = w.patch
	}
	return delivery{d, w.prunes && w.method != plan.Remove, w.informs}
}
