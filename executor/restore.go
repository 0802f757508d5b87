package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// undoWrites returns the writes that restore the objects to what they were before the applies, in a safe order. The
// result is correct however many of the applies' writes were made or already undone. It leaves alone an object that
// someone has changed since, and returns a sentence about each. With forRollout, old entries of the disruption
// policy return at once and new ones are removed after the rollout.
func (s *session) undoWrites(ctx context.Context, applies []journal.Apply, forRollout bool) (undo journal.Undo, kept []string, err error) {
	refs, histories := historiesOf(applies)
	for _, ref := range refs {
		if kube.ClusterVersions.Is(ref) { // format 1 may have one
			kept = append(kept, ref.String()+", because poolform never writes a ClusterVersion")
			continue
		}
		live, err := s.get(ctx, ref)
		if err != nil {
			return undo, nil, err
		}
		w, why, err := undoWrite(ref, live, histories[ref])
		if err != nil {
			return undo, nil, err
		}
		if why != "" {
			kept = append(kept, ref.String()+why)
		}
		switch {
		case w == nil:
			continue
		case w.DeletesPool():
			undo.Later = append(undo.Later, *w)
		case forRollout && kube.MachineConfigurations.Is(ref) && w.Action() == plan.Update:
			present, _ := jsonobj.DecodeObject(w.Before) // reversal has just encoded both
			prior, _ := jsonobj.DecodeObject(w.After)
			widest := jsonobj.Rebase(nil, prior, present).JSON()
			undo.Later = append(undo.Later, journal.Write{Ref: w.Ref, Before: widest, After: w.After, Shared: true})
			w.After = widest
		}
		undo.Writes = append(undo.Writes, *w)
	}
	slices.SortStableFunc(undo.Writes, func(a, b journal.Write) int { return cmp.Compare(rank(a), rank(b)) })
	return undo, kept, nil
}

// historiesOf returns each object's writes, oldest first.
func historiesOf(applies []journal.Apply) (refs []plan.Ref, histories map[plan.Ref][]journal.Write) {
	histories = map[plan.Ref][]journal.Write{}
	for _, apply := range applies {
		written := map[plan.Ref]bool{}
		for i, w := range slices.Concat(apply.Writes, apply.Later) {
			ref := w.Object()
			if i >= len(apply.Writes) && !written[ref] {
				continue // it is an earlier apply's, or was never begun
			}
			if histories[ref] == nil {
				refs = append(refs, ref)
			}
			histories[ref], written[ref] = append(histories[ref], w), true
		}
	}
	return refs, histories
}

// rank is the order of writing: policies, pools, configs, node labels, then deletions of configs and of pools.
func rank(w journal.Write) int {
	switch ref := w.Object(); {
	case w.DeletesPool():
		return 5
	case w.After == nil:
		return 4
	case kube.MachineConfigurations.Is(ref):
		return 0
	case kube.Pools.Is(ref):
		return 1
	case kube.Nodes.Is(ref):
		return 3
	}
	return 2
}

// undoWrite returns the one write that undoes an object's history, or nil if none
// is needed. If it leaves anything as it is, it says why in words that follow the object's name.
func undoWrite(ref plan.Ref, live *kube.Object, history []journal.Write) (w *journal.Write, why string, err error) {
	var present jsonobj.Object
	if live != nil && live.Meta.GetDeletionTimestamp() == nil {
		if present, err = writable(ref, live.JSON); err != nil {
			return nil, "", err
		}
	}
	if present == nil && kube.Nodes.Is(ref) {
		return nil, "", nil // it has left the cluster
	}
	prior, why, err := revert(ref, present, history)
	if err != nil {
		return nil, "", err
	}
	if prior != nil {
		prior, _ = jsonobj.DecodeObject(prior.JSON()) // a copy to edit
		prior.Strip()
	}
	w = &journal.Write{Ref: planfile.Ref(ref), Shared: !slices.ContainsFunc(history, func(written journal.Write) bool {
		return !written.Shared || written.Action() != plan.Update
	})}
	if kube.FeedsNumberedConfigs.Match(ref) && prior != nil && present != nil {
		// What was generated for a pool that is no longer selected stays until the object is deleted.
		selector := []string{"spec", "machineConfigPoolSelector"}
		w.Recreate = !jsonobj.Same(jsonobj.Object{"": prior.Get(selector...)}, jsonobj.Object{"": present.Get(selector...)})
		suffix := []string{"metadata", "annotations", kube.SuffixAnnotation}
		if prior.Get(suffix...) == nil && present.Get(suffix...) != nil {
			prior.Set(present.Get(suffix...), suffix...)
		}
		w.Recreate = w.Recreate || prior.Get(suffix...) != present.Get(suffix...)
	}
	if jsonobj.Same(present, prior) {
		return nil, why, nil
	}
	w.Before, w.After = present.JSON(), prior.JSON()
	return w, why, nil
}

// ownedByKey reports whether the keys of an object mean something each on its own, so that some can be restored without the others.
func ownedByKey(ref plan.Ref) bool {
	return kube.Nodes.Is(ref) || kube.Pools.Is(ref) || kube.MachineConfigurations.Is(ref) || ref.Group == kube.Images.Group && ref.Name == "cluster"
}

const changedSince = ", because it has been changed since the apply wrote it"

// revert undoes an object's writes, the newest first. A write that is not visible in the object was never made or is
// already undone, so what could not be restored is known only at the end.
func revert(ref plan.Ref, present jsonobj.Object, history []journal.Write) (prior jsonobj.Object, why string, err error) {
	prior, forced := present, present
	for _, written := range slices.Backward(history) {
		before, err1 := jsonobj.DecodeObject(written.Before)
		after, err2 := jsonobj.DecodeObject(written.After)
		if err := errors.Join(err1, err2); err != nil {
			return nil, "", err
		}
		if !written.Shared || !ownedByKey(ref) || before == nil || after == nil || prior == nil {
			prior, why = revertWhole(ref, before, after, prior)
			forced = prior
			continue
		}
		forced = jsonobj.Rebase(after, before, forced)
		// If the marks have changed too, a later apply or a forget has taken over all of the keys.
		if reverted := jsonobj.Revert(before, after, prior); !slices.ContainsFunc(jsonobj.Differing(reverted, jsonobj.Rebase(after, before, prior)), isMark) {
			prior = reverted
		}
	}
	if kept := slices.DeleteFunc(jsonobj.Differing(prior, forced), isMark); len(kept) > 0 {
		why = "'s " + words.List(kept) + changedSince
	}
	return prior, why, nil
}

func isMark(path string) bool {
	return strings.HasPrefix(path, "metadata.annotations.") && (strings.Contains(path, "poolform.io/") || strings.HasSuffix(path, corev1.LastAppliedConfigAnnotation))
}

// revertWhole takes a write back if the object still is as the write left it.
func revertWhole(ref plan.Ref, before, after, now jsonobj.Object) (jsonobj.Object, string) {
	same := func(o jsonobj.Object) bool {
		if o == nil || now == nil {
			return o == nil && now == nil
		}
		return changeset.SameDeclaration(kube.Lookup(ref.Group, ref.Kind), o.JSON(), withNodeSelectorOf(now, o).JSON())
	}
	switch {
	case same(after) && before != nil && now != nil:
		// Annotations that others have added stay.
		restored, _ := jsonobj.DecodeObject(before.JSON()) // a copy to edit
		restored["metadata"] = jsonobj.Rebase(after, before, now)["metadata"]
		return restored, ""
	case same(after):
		return before, ""
	case same(before):
		return withNodeSelectorOf(now, before), ""
	case now == nil:
		return nil, ", because it has been deleted since the apply wrote it"
	case after.Get("metadata", "labels", kube.OwnerLabel) != nil && now.Get("metadata", "labels", kube.OwnerLabel) == nil:
		return now, ", because it has been forgotten since the apply wrote it"
	}
	return now, changedSince
}

// withNodeSelectorOf gives a pool that was emptied to be deleted the node selector of another version of it. Anything else it returns as it is.
func withNodeSelectorOf(pool, version jsonobj.Object) jsonobj.Object {
	if pool.Get("spec", "nodeSelector", "matchLabels", kube.RetiringLabel) == nil {
		return pool
	}
	pool, _ = jsonobj.DecodeObject(pool.JSON()) // a copy to edit
	pool.Set(version.Get("spec", "nodeSelector"), "spec", "nodeSelector")
	return pool
}

// changeOf turns a write of the journal's into a plan's change of the live object, which may be nil.
func changeOf(w journal.Write, live *kube.Object) (plan.Change, error) {
	change := plan.Change{Action: w.Action(), Ref: w.Object(), Write: plan.Write{After: w.After, Shared: w.Shared, Recreate: w.Recreate}}
	if live == nil {
		return change, nil
	}
	if change.Write.Before = live.JSON; w.After == nil || w.Recreate {
		return change, nil
	}
	before, err1 := jsonobj.DecodeObject(w.Before)
	after, err2 := jsonobj.DecodeObject(w.After)
	now, err3 := jsonobj.DecodeObject(live.JSON)
	change.Write.After = jsonobj.Rebase(before, after, now).JSON()
	return change, errors.Join(err1, err2, err3)
}
