package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// The notes that tell a change of marks from one of content.
const (
	noteReplaces  = "replaces its content"
	noteMarksOnly = "only its annotations change"
)

// Edits reports whether a change does more than mark or unmark an object.
func Edits(change plan.Change) bool {
	switch change.Action {
	case plan.Adopt, plan.Forget:
		return change.Note == noteReplaces || change.Write.Recreate
	}
	return change.Note != noteMarksOnly
}

// applyWhole creates, adopts or updates an object that the configuration owns entirely.
func (r *resolver) applyWhole(w *wanted) {
	live := r.state.Get(w.ref)
	if live != nil && !r.readable(live, w.origin.Source) {
		return
	}
	declared := r.fitToCluster(w)
	if live == nil {
		r.assignSuffix(w, declared)
		r.mark(w, declared, contentDigest(w.kind, declared))
		r.write(plan.Change{Action: plan.Create, Ref: w.ref, Origin: w.origin}, declared)
		return
	}
	if other := ManagerOf(live, r.desired.Name); other.Name != "" {
		r.refuseManaged(w.ref.String(), other, w.origin.Source)
		return
	}
	r.updateWhole(w, live, declared)
}

// fitToCluster returns a copy of the declared object, in the form that changes least in this cluster.
func (r *resolver) fitToCluster(w *wanted) jsonobj.Map {
	declared := jsonobj.Clone(w.object)
	foldStringData(w.kind, declared)
	if w.kind == kube.MachineConfigs.KindInfo && !r.offline {
		r.keepEncodings(w.ref, declared)
	}
	return declared
}

func (r *resolver) updateWhole(w *wanted, live *kube.Object, declared jsonobj.Map) {
	before, last := jsonobj.Of(live.JSON), readRecord(live)
	keepPlaceholders(declared, before)
	object := overlay(live, before, declared, last)
	edits := !sameContent(w.kind, before, object)
	if !edits { // the live form of the same content stays
		maps.Copy(object, jsonobj.Clone(contentOf(before)))
	}
	relabels := !sameLabels(w.ref, before, object)

	change := plan.Change{Action: plan.Update, Ref: w.ref, Origin: w.origin}
	written := contentDigest(w.kind, object)
	switch {
	case !r.owns(live):
		change.Action = plan.Adopt
		if edits || relabels {
			change.Note = noteReplaces
			r.requireAdopt(w)
		}
	case edits:
		change.Drift = last.Digest != "" && last.Digest != contentDigest(w.kind, before) && (written == last.Digest || !scrubbed(contentOf(before)))
	default:
		written = cmp.Or(last.Digest, written)
	}
	if r.owns(live) && labelsRemoved(before, last) {
		change.Drift = true
	}
	if !edits && r.owns(live) && last.Settings == nil && slices.Equal(last.Addresses, sets.List(w.addresses)) {
		w.settings = nil // the record alone is not worth a change
	}
	r.mark(w, object, written)

	if why := cmp.Or(r.lostGenerated(live), r.staleGenerated(live, object)); why != "" {
		change.Note = why
		recreate(&change, object)
	} else if !edits && sameMetadata(before, object) {
		return
	} else if !edits && !relabels && change.Action == plan.Update {
		change.Note = noteMarksOnly
	}
	// kubectl's record would be stale, and can hold secrets that the object no longer does.
	removeAnnotation(object, corev1.LastAppliedConfigAnnotation)
	r.write(change, object)
}

// overlay returns the live object with the declared content. It keeps the labels, annotations and pause that someone
// else set. It removes those that the last apply declared and this one does not.
func overlay(live *kube.Object, before, declared jsonobj.Map, last record) jsonobj.Map {
	object := jsonobj.Clone(before)
	for field := range contentOf(object) {
		delete(object, field)
	}
	maps.Copy(object, contentOf(declared))
	for field, stale := range map[string][]string{"labels": last.Labels, "annotations": last.Annotations} {
		for _, name := range stale {
			if name != kube.SuffixAnnotation {
				jsonobj.Remove(object, "metadata", field, name)
			}
		}
		for name, value := range jsonobj.MapAt(declared, "metadata", field) {
			jsonobj.Set(object, value, "metadata", field, name)
		}
	}
	if live.Kind == kube.Pools.KindInfo {
		paused := jsonobj.Get(declared, "spec", "paused")
		jsonobj.Set(object, jsonobj.Get(before, "spec", "configuration"), "spec", "configuration")
		if jsonobj.Get(declared, "spec", "pinnedImageSets") == nil { // the operator lists the sets that the pool selects
			jsonobj.Set(object, jsonobj.Get(before, "spec", "pinnedImageSets"), "spec", "pinnedImageSets")
		}
		if paused == nil && !last.Paused {
			jsonobj.Set(object, jsonobj.Get(before, "spec", "paused"), "spec", "paused")
		}
		keepPause(live, object, paused)
	}
	return object
}

// sameLabels leaves out the label that every declared pool gets, which one made by hand may lack.
func sameLabels(ref plan.Ref, before, object jsonobj.Map) bool {
	was, now := maps.Clone(jsonobj.MapAt(before, "metadata", "labels")), maps.Clone(jsonobj.MapAt(object, "metadata", "labels"))
	if kube.Pools.Is(ref) {
		delete(was, kube.PoolLabelPrefix+ref.Name)
		delete(now, kube.PoolLabelPrefix+ref.Name)
	}
	return maps.EqualFunc(was, now, jsonobj.Equal)
}

func labelsRemoved(before jsonobj.Map, last record) bool {
	return slices.ContainsFunc(last.Labels, func(name string) bool { return jsonobj.Get(before, "metadata", "labels", name) == nil })
}

// contentDigest covers what only the configuration should change.
func contentDigest(kind *kube.KindInfo, object jsonobj.Map) string {
	content := userContent(kind, object)
	if kind == kube.MachineConfigs.KindInfo {
		content["role"] = jsonobj.Get(object, "metadata", "labels", kube.RoleLabel)
	}
	return digest(content)
}

func (r *resolver) requireAdopt(w *wanted) {
	if r.desired.Adopt {
		return
	}
	r.findings = append(r.findings, plan.Finding{
		Code: plan.CodeAdoptRequired, Severity: plan.Error, Source: w.origin.Source,
		Summary: fmt.Sprintf("%s exists with other content, and this configuration does not own it", w.ref),
		Detail:  "The plan shows what replacing its content would do.",
		Fix:     "Pass --adopt to take it over, or give the block another name. `poolform import` writes HCL that matches it.",
	})
}

// mark puts the marks of ownership on an object.
func (r *resolver) mark(w *wanted, object jsonobj.Map, digest string) {
	var settings settingOwners
	if w.addresses.Len() > 1 {
		settings = w.settings
	}
	jsonobj.Set(object, r.desired.Name, "metadata", "labels", kube.OwnerLabel)
	setAnnotation(object, kube.FormatAnnotation, marksFormat)
	setAnnotation(object, recordAnnotation, string(jsonobj.Encode(record{
		Addresses:   sets.List(w.addresses),
		Digest:      digest,
		Settings:    settings,
		Labels:      lists.Keys(jsonobj.MapAt(w.object, "metadata", "labels")),
		Annotations: lists.Keys(jsonobj.MapAt(w.object, "metadata", "annotations")),
		Paused:      w.kind == kube.Pools.KindInfo && jsonobj.Get(w.object, "spec", "paused") == true,
	})))
	removeAnnotation(object, protectAnnotation)
	if w.protected {
		setAnnotation(object, protectAnnotation, "true")
	}
	removeAnnotation(object, kube.SensitiveAnnotation)
	markSensitive(object, w.sensitive)
}
