package changeset

import (
	"encoding/base64"
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// applyLiteral does what client-side `oc apply` would. Upstream: kubectl's applyOneObject.
func (r *resolver) applyLiteral(w *wanted) {
	live := r.state.Get(w.ref)
	change := plan.Change{Action: plan.Create, Ref: w.ref, Origin: w.origin}
	object := withLastApplied(w.object)
	if live == nil {
		jsonobj.DropNulls(object)
		foldStringData(w.kind, object)
		r.assignSuffix(w, object)
		r.write(change, object)
		return
	}

	change.Action, change.Write.Shared = plan.Update, true
	object, err := threeWayMerge(live, object)
	if err != nil {
		r.reject(change, []string{"it cannot be merged with the object in the cluster: a field has the wrong type, or a list entry lacks its key"})
		return
	}
	before := jsonobj.Of(live.JSON)
	jsonobj.DropNulls(object)
	foldStringData(w.kind, object)
	keepPlaceholders(object, before)
	keepPause(live, object, jsonobj.Get(w.object, "spec", "paused"))
	keepSuffix(live, object)

	change.Note = r.lostGenerated(live)
	if change.Note != "" {
		recreate(&change, object)
	} else if sameMetadata(before, object) && sameContent(w.kind, before, object) {
		return
	}
	if owner := live.Meta.GetLabels()[kube.OwnerLabel]; owner != "" {
		r.findings = append(r.findings, plan.Finding{
			Code: plan.CodeOwnedElsewhere, Severity: plan.Warning, Source: w.origin.Source,
			Summary: fmt.Sprintf("%s belongs to the configuration %q, whose next apply will undo this", w.ref, owner),
			Fix:     "Make the change in that configuration, or run `poolform forget` there first.",
		})
	}
	r.write(change, object)
}

// withLastApplied returns a copy that records itself, as kubectl's GetModifiedConfiguration does.
func withLastApplied(object jsonobj.Map) jsonobj.Map {
	object = jsonobj.Clone(object)
	switch jsonobj.Get(object, "metadata", "annotations").(type) {
	case nil:
		jsonobj.Set(object, jsonobj.Map{}, "metadata", "annotations")
	case jsonobj.Map:
	default:
		return object // left as it is, to be refused
	}
	jsonobj.Set(object, nil, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	setAnnotation(object, corev1.LastAppliedConfigAnnotation, string(jsonobj.Encode(object))+"\n")
	return object
}

// threeWayMerge sets the fields that modified has, and removes those that only the last apply had. The kubelet and
// runtime controllers wipe the last-applied annotation, and without it nothing is removed.
func threeWayMerge(live *kube.Object, modified jsonobj.Map) (jsonobj.Map, error) {
	last := jsonobj.Of([]byte(live.Meta.GetAnnotations()[corev1.LastAppliedConfigAnnotation]))
	removeServerFields(last, "namespace")
	merge := mergeCustomResource
	if live.Kind.Group == "" {
		merge = mergeBuiltIn
	}
	merged, err := merge(live, jsonobj.Encode(last), jsonobj.Encode(modified))
	if err != nil {
		return nil, err
	}
	return jsonobj.Decode(merged)
}

func mergeCustomResource(live *kube.Object, last, modified []byte) ([]byte, error) {
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(last, modified, live.JSON)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(live.JSON, patch)
}

func mergeBuiltIn(live *kube.Object, last, modified []byte) ([]byte, error) {
	schema, err := strategicpatch.NewPatchMetaFromStruct(live.Meta)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(last, modified, live.JSON, schema, true)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live.JSON, patch, schema)
}

// foldStringData moves a Secret's stringData into its data, as the API server does.
func foldStringData(kind *kube.KindInfo, object jsonobj.Map) {
	if kind != kube.Secrets.KindInfo {
		return
	}
	plain := jsonobj.MapAt(object, "stringData")
	for name, value := range plain {
		if text, ok := value.(string); ok {
			jsonobj.Set(object, base64.StdEncoding.EncodeToString([]byte(text)), "data", name)
			delete(plain, name)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(object, "stringData")
	}
}

// keepPause leaves a pool that poolform paused as it is, because the executor unpauses it. If the input itself asks
// for a pause, an apply's pause becomes the user's, so that finishing that apply does not unpause the pool.
func keepPause(live *kube.Object, object jsonobj.Map, declared jsonobj.Value) {
	mark := pauseMark(live)
	if mark == "" {
		return
	}
	jsonobj.Set(object, true, "spec", "paused")
	for name, value := range live.Meta.GetAnnotations() {
		switch {
		case !strings.HasPrefix(name, kube.PauseAnnotation):
		case declared == true && mark == kube.PausedByApply:
			removeAnnotation(object, name)
		default:
			setAnnotation(object, name, value)
		}
	}
}

// pauseMark says why poolform holds a pool paused, or nothing if it does not.
func pauseMark(live *kube.Object) string {
	if pool := kube.Pools.Of(live); pool != nil && pool.Spec.Paused {
		return pool.Annotations[kube.PauseAnnotation]
	}
	return ""
}
