package changeset

import (
	"encoding/json"
	"fmt"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// Objects returns the desired objects as manifests for another tool to apply, in
// the order of writing. They carry no marks of ownership, and a shared object has
// only the declared keys. With a state they have its encodings, API groups and
// suffixes. The error is plan.Diagnostics.
func Objects(desired *plan.Desired, state *kube.State) ([]json.RawMessage, error) {
	r := newResolver(desired, state)
	if r.gather(); len(r.diagnostics) == 0 {
		r.renderDeliveries()
		r.refuseTaints()
	}
	if len(r.diagnostics) > 0 {
		return nil, r.sortedDiagnostics()
	}
	objects := []json.RawMessage{}
	for _, w := range r.inWriteOrder() {
		objects = append(objects, jsonobj.Encode(r.render(w)))
	}
	return objects, nil
}

// refuseTaints refuses single taints of a node. To the API server a node's taints are one value, so any tool that
// applies such a manifest removes the others. Copying them in would not help, because they come and go.
func (r *resolver) refuseTaints() {
	for _, w := range r.inWriteOrder() {
		for _, id := range lists.Keys(w.keys) {
			if k := w.keys[id]; w.kind == kube.Nodes.KindInfo && k.field() == "spec.taints" {
				r.addDiagnostic(k.origin.Source, fmt.Sprintf("The taints of %s cannot be rendered", w.ref),
					"A tool that applies the result would remove the node's other taints. Set them with `poolform apply`, or with `oc adm taint`.")
			}
		}
	}
}

func (r *resolver) render(w *wanted) jsonobj.Map {
	object := w.object
	switch w.form {
	case plan.Keys:
		object = skeleton(w)
		for _, id := range lists.Keys(w.keys) {
			w.keys[id].set(object, w.keys[id].value)
		}
	case plan.Whole:
		object = r.renderWhole(w)
	}
	markSensitive(object, w.sensitive)
	return object
}

func (r *resolver) renderWhole(w *wanted) jsonobj.Map {
	object := r.fitToCluster(w)
	if r.offline {
		return object
	}
	if scrubbed(contentOf(object)) { // a snapshot's placeholders must never reach a node
		object = jsonobj.Clone(w.object)
		r.fitVersion(jsonobj.MapAt(object, "spec", "config"))
	}
	if live := r.state.Get(w.ref); live == nil {
		r.assignSuffix(w, object)
	} else {
		keepSuffix(live, object)
	}
	if stored, err := w.kind.Parse(jsonobj.Encode(object)); err == nil {
		r.after.Put(stored) // later suffixes depend on it
	}
	return object
}
