package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact/sensitive"
	"github.com/poolform/poolform/plan"
)

// markRendered keeps sensitive values secret after the writes have changed or deleted the objects
// that mark them. Nodes go on running rendered configs that hold those values, so the marks are copied there first.
func (w *writer) markRendered(ctx context.Context, writes []journal.Write) error {
	return w.copyMarks(ctx, lists.Map(writes, func(write journal.Write) json.RawMessage { return write.Before }))
}

// markNewlyRendered marks the configs that the writes have led to. The cluster keeps those for `history` to show, also
// if someone deletes the objects without poolform.
func (w *writer) markNewlyRendered(ctx context.Context, writes []journal.Write) error {
	return w.copyMarks(ctx, lists.Map(writes, func(write journal.Write) json.RawMessage { return write.After }))
}

// copyMarks marks, in the rendered configs that are in use, what the objects mark as sensitive.
func (w *writer) copyMarks(ctx context.Context, objects []json.RawMessage) error {
	var marked []*kube.Object
	for _, raw := range objects {
		if o, err := kube.Parse(raw); err == nil && o.Meta.GetAnnotations()[kube.SensitiveAnnotation] != "" {
			marked = append(marked, o)
		}
	}
	if len(marked) == 0 {
		return nil
	}
	state := w.watch.state()
	model, named := mco.NewModel(state), sets.KeySet(state.NamedConfigs())
	for _, before := range journal.PoolsBefore(w.journal.Applies) {
		named.Insert(before.Rendered)
	}
	for _, name := range sets.List(named) {
		rendered := kube.MachineConfigs.Get(state, name)
		if rendered == nil {
			continue
		}
		var parts []plan.Part
		for _, o := range marked {
			parts = append(parts, sensitive.InRendered(model, o, rendered)...)
		}
		marks := rendered.Annotations[kube.SensitiveAnnotation]
		if !slices.ContainsFunc(parts, func(part plan.Part) bool { return !slices.Contains(sensitive.Marked(marks), part) }) {
			continue
		}
		if err := w.checkLock(ctx); err != nil {
			return err
		}
		patch := jsonobj.Object{}
		patch.Set(sensitive.WithParts(marks, parts), "metadata", "annotations", kube.SensitiveAnnotation)
		written, err := w.client.Patch(ctx, kube.MachineConfigs.Ref("", name), types.MergePatchType, patch.JSON(), writeOptions(false))
		if err == nil {
			err = w.watch.seen(ctx, written)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("marking what is sensitive in %s: %w", name, err)
		}
	}
	return nil
}
