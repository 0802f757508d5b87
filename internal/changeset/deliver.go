package changeset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/acm"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// otherTool is the AppliedBy of another operator's object that no wrapper holds.
const otherTool = "another tool"

// delivered is one object of the cluster, and all that other tools do to it.
type delivered struct {
	ref        plan.Ref
	kind       *kube.KindInfo
	deliveries []plan.Delivery
	// result is nil if the object does not exist afterwards.
	result jsonobj.Map
}

// deliver adds the changes that other tools make because of the input. They come after the input's own.
func (r *resolver) deliver() {
	for _, d := range r.deliveries() {
		live, last := r.state.Get(d.ref), d.deliveries[len(d.deliveries)-1]
		r.warnOfLeftovers(d)
		before := jsonobj.Map(nil)
		if current := r.after.Get(d.ref); current != nil {
			before = jsonobj.Of(current.JSON)
		}
		if keepPlaceholders(d.result, before); sameObject(d.kind, before, d.result) {
			continue
		}
		r.changes = slices.DeleteFunc(r.changes, func(change plan.Change) bool { return change.Ref == d.ref })
		change := plan.Change{Action: plan.Update, Ref: d.ref, Origin: last.Origin, AppliedBy: last.Wrapper}
		switch {
		case d.result == nil && live != nil:
			change.Action, change.Write.Before = plan.Delete, live.JSON
			r.changes = append(r.changes, change)
			fallthrough
		case d.result == nil:
			r.after.Delete(d.ref)
		case live == nil:
			change.Action = plan.Create
			r.assignSuffix(&wanted{ref: d.ref, kind: d.kind}, d.result)
			fallthrough
		default:
			r.write(change, d.result)
		}
	}
}

func sameObject(kind *kube.KindInfo, a, b jsonobj.Map) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return sameMetadata(a, b) && sameContent(kind, a, b)
}

// deliveries works out what becomes of each object that a wrapper holds, in the order of writing.
func (r *resolver) deliveries() []*delivered {
	byRef := map[plan.Ref]*delivered{}
	for _, given := range r.desired.Deliveries {
		for _, delivery := range r.targets(given) {
			if byRef[delivery.Ref] == nil {
				byRef[delivery.Ref] = &delivered{ref: delivery.Ref, kind: kube.Lookup(delivery.Ref.Group, delivery.Ref.Kind)}
			}
			byRef[delivery.Ref].deliveries = append(byRef[delivery.Ref].deliveries, delivery)
		}
	}
	all := slices.SortedFunc(maps.Values(byRef), func(a, b *delivered) int {
		return cmp.Or(cmp.Compare(writeStage(a.ref), writeStage(b.ref)), a.ref.Compare(b.ref))
	})
	return lists.Filter(all, r.carryOut)
}

// targets gives a delivery its place in this cluster. A selector can give it any number of places.
func (r *resolver) targets(d plan.Delivery) []plan.Delivery {
	kind := kube.Lookup(d.Ref.Group, d.Ref.Kind)
	switch {
	case r.state.Access(kind) == kube.Forbidden && !kind.Has(kube.Foreign):
		r.cannotPredict(d, "The objects of its kind may not be read.", fmt.Sprintf("Grant list on %s.", kind.GVR().GroupResource()))
		return nil
	case d.Method == plan.Remediate:
		return r.remediate(d)
	case d.Selector == nil:
		if d.Ref.Namespace = r.namespaceOf(kind, d.Ref); kube.Nodes.Is(d.Ref) && r.state.Get(d.Ref) == nil {
			return nil // it is meant for another cluster
		}
		return []plan.Delivery{d}
	}
	var written metav1.LabelSelector
	err := json.Unmarshal(d.Selector, &written)
	selector, invalid := metav1.LabelSelectorAsSelector(&written)
	if err != nil || invalid != nil {
		r.addDiagnostic(d.Origin.Source, "The objectSelector of "+d.Wrapper+" is not a label selector", "Write it with matchLabels or matchExpressions.")
		return nil
	}
	var found []plan.Delivery
	for _, o := range r.after.List(kind) {
		if selector.Matches(labels.Set(o.Meta.GetLabels())) && (d.Ref.Namespace == "" || d.Ref.Namespace == o.Meta.GetNamespace()) {
			one := d
			one.Ref, one.Origin.Address = o.Ref(), o.Ref().String()
			found = append(found, one)
		}
	}
	return found
}

// carryOut sets an object's result, and reports whether it can be known.
func (r *resolver) carryOut(d *delivered) bool {
	if current := r.after.Get(d.ref); current != nil {
		d.result = jsonobj.Of(current.JSON)
	}
	writers, last := d.deliveries, d.deliveries[len(d.deliveries)-1]
	if own := r.wanted[d.ref]; own != nil {
		manifest := plan.Delivery{Object: plan.Object{Ref: d.ref, JSON: jsonobj.Encode(own.object), Origin: own.origin}, Wrapper: own.origin.Source.String(), Method: plan.ClientApply}
		writers = append([]plan.Delivery{manifest}, writers...)
	}
	for _, delivery := range writers {
		var err error
		if d.result, err = d.write(delivery); err != nil {
			r.cannotPredict(delivery, "Its patch does not fit the object in the cluster, or the result is not valid.", "Check it against the object, or leave it out with --exclude.")
			return false
		}
	}
	// Each tool writes again whenever the object differs from what it wants.
	for _, delivery := range writers[:len(writers)-1] {
		if again, err := d.write(delivery); delivery.Method != plan.JSONPatch && (err != nil || !sameObject(d.kind, again, d.result)) {
			names := slices.Compact(lists.Map(writers, func(w plan.Delivery) string { return w.Wrapper }))
			r.cannotPredict(last, fmt.Sprintf("%s ask for different things in %s, and would undo each other for ever.", words.ListSome(names, 5), d.ref),
				"If they are meant for different clusters, leave those of other clusters out with --exclude.")
			return false
		}
	}
	w := cmp.Or(r.wanted[d.ref], &wanted{ref: d.ref, kind: d.kind, form: plan.Literal})
	for _, delivery := range d.deliveries {
		w.addOrigin(declaration{Object: delivery.Object})
	}
	w.object, r.wanted[d.ref] = d.result, w
	return true
}

// cannotPredict counts a delivery as a reboot, unless the base revision says the same about its object.
func (r *resolver) cannotPredict(d plan.Delivery, why, fix string) {
	says := func(input *plan.Desired) (all []string) {
		about := func(ref plan.Ref) bool {
			return ref.Group == d.Ref.Group && ref.Kind == d.Ref.Kind && ref.Name == d.Ref.Name
		}
		for _, other := range input.Deliveries {
			if about(other.Ref) {
				all = append(all, string(other.Method)+other.Scan+string(other.JSON))
			}
		}
		for _, o := range input.Objects {
			if about(o.Ref) {
				all = append(all, string(o.JSON))
			}
		}
		return all
	}
	if now := says(r.desired); r.desired.Base == nil || len(now) == 0 || !slices.Equal(now, says(r.desired.Base)) {
		r.unpredictable = append(r.unpredictable, plan.Unpredictable{Origin: d.Origin, Why: why, Fix: fix, Ref: d.Ref, Known: d.JSON})
	}
}

// write returns the result after one more delivery.
func (d *delivered) write(delivery plan.Delivery) (jsonobj.Map, error) {
	object := jsonobj.Of(delivery.JSON)
	removeServerFields(object)
	jsonobj.Set(object, d.ref.Name, "metadata", "name")
	if jsonobj.Set(object, nil, "metadata", "namespace"); d.ref.Namespace != "" {
		jsonobj.Set(object, d.ref.Namespace, "metadata", "namespace")
	}
	foldStringData(d.kind, object)
	var err error
	switch isPatch := slices.Contains([]plan.Method{plan.MergePatch, plan.StrategicPatch, plan.JSONPatch}, delivery.Method); {
	case delivery.Method == plan.Remove, d.result == nil && isPatch:
		return nil, nil
	case d.result != nil:
		if object, err = d.update(delivery, object); err != nil {
			return nil, err
		}
	case delivery.Method == plan.ClientApply:
		object = withLastApplied(object)
	}
	jsonobj.DropNulls(object)
	return object, nil
}

func (d *delivered) update(delivery plan.Delivery, object jsonobj.Map) (jsonobj.Map, error) {
	current := jsonobj.Clone(d.result)
	restoreSecrets(current, object)
	live, err := d.kind.Parse(jsonobj.Encode(current))
	if err != nil {
		return nil, err
	}
	var patched []byte
	switch method := delivery.Method; {
	case method == plan.CreateOnly:
		return jsonobj.Clone(d.result), nil
	case method == plan.ClientApply:
		return threeWayMerge(live, withLastApplied(object))
	case method == plan.MustHave, method == plan.MustOnlyHave:
		result := acm.Enforce(object, current, method, delivery.MetadataMethod)
		if d.kind == kube.Pools.KindInfo { // the Machine Config Operator puts this back
			jsonobj.Set(result, jsonobj.Get(current, "spec", "configuration"), "spec", "configuration")
		}
		return result, nil
	case method == plan.JSONPatch:
		patched, err = applyJSONPatch(live.JSON, delivery.JSON)
	case method == plan.StrategicPatch && d.kind.Group == "":
		patched, err = strategicpatch.StrategicMergePatch(live.JSON, jsonobj.Encode(object), live.Meta)
	default:
		patched, err = jsonpatch.MergePatch(live.JSON, jsonobj.Encode(object))
	}
	if err != nil {
		return nil, err
	}
	return jsonobj.Decode(patched)
}

// mostCopied is the API server's limit on what the copy operations of one JSON patch may add.
const mostCopied = 3 << 20

func applyJSONPatch(object, operations []byte) ([]byte, error) {
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = mostCopied
	return patch.ApplyWithOptions(object, options)
}

// restoreSecrets replaces a snapshot's placeholders in live with the values of template that they stand for. A merge
// then sees the same object as it would in the cluster.
func restoreSecrets(live, template jsonobj.Map) {
	if !scrubbed(live) {
		return
	}
	var values []string
	mapStrings(template, func(value string) string {
		values = append(values, value)
		return value
	})
	mapStrings(live, func(old string) string {
		if at := slices.IndexFunc(values, func(value string) bool { return isPlaceholderFor(old, value) }); at >= 0 {
			return values[at]
		}
		return old
	})
}

func mapStrings(value jsonobj.Value, convert func(string) string) jsonobj.Value {
	switch value := value.(type) {
	case string:
		return convert(value)
	case jsonobj.Map:
		for key, inner := range value {
			value[key] = mapStrings(inner, convert)
		}
	case jsonobj.List:
		for i, inner := range value {
			value[i] = mapStrings(inner, convert)
		}
	}
	return value
}

// renderDeliveries makes each delivered object one of the wanted ones, as its tools would leave it.
func (r *resolver) renderDeliveries() {
	for _, d := range r.deliveries() {
		if d.result == nil {
			delete(r.wanted, d.ref)
			continue
		}
		removeServerFields(d.result, "finalizers")
		removeAnnotation(d.result, corev1.LastAppliedConfigAnnotation)
		if d.kind == kube.Pools.KindInfo {
			jsonobj.Set(d.result, nil, "spec", "configuration")
		}
		if scrubbed(contentOf(d.result)) {
			r.addDiagnostic(d.deliveries[0].Origin.Source, fmt.Sprintf("%s cannot be rendered from this snapshot", d.ref),
				"It keeps a part of the live object that the snapshot withholds. Render it against the cluster.")
		}
	}
}
