package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/client"
	"github.com/poolform/poolform/internal/edit"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

const (
	fieldManager = "poolform"
	// mostConflicts bounds the attempts at an object that others keep writing.
	mostConflicts = 50
	// retiredLabel is on no node. A pool that selects it has let its nodes go.
	retiredLabel = "poolform.io/retiring-pool"
)

// get returns the live object, or nil.
func (r *run) get(ctx context.Context, ref plan.Ref) (*kube.Object, error) {
	o, err := r.patient.Get(ctx, ref)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, err
}

// readSecrets completes the writes of Secrets. No plan reads one, so it takes each for new.
func (r *run) readSecrets(ctx context.Context, writes []journal.Write) error {
	for i, w := range writes {
		if !kube.Secrets.Is(w.Object()) || w.Before != nil {
			continue
		}
		live, err := r.get(ctx, w.Object())
		if err != nil {
			return explained(err)
		}
		if live == nil {
			continue
		}
		before, err1 := writable(w.Object(), live.JSON)
		after, err2 := edit.Decode(w.After)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		writes[i] = journal.Write{Ref: w.Ref, Before: before.JSON(), After: edit.Rebase(nil, after, before).JSON()}
	}
	return nil
}

// dryRun has the server judge every write, and whether we may pause and prove a render.
func (r *run) dryRun(ctx context.Context, writes []journal.Write, pools []string) error {
	r.enter(StageDryRun, "Trying %s on the server", words.Count(len(writes), "write"))
	var refusals []string
	note := func(what string, err error) error {
		var refusal apierrors.APIStatus
		if err != nil && (errors.Is(err, client.ErrUnavailable) || !errors.As(err, &refusal)) {
			return fmt.Errorf("%s: %w", what, err)
		}
		if err != nil {
			refusals = append(refusals, fmt.Sprintf("%s: %v", what, err))
		}
		return nil
	}
	for _, w := range writes {
		_, err := r.put(ctx, w, true)
		if err = note(w.String(), err); err != nil {
			return err
		}
	}
	for _, name := range pools {
		pool := kube.Pools.Get(r.base, name)
		if pool == nil {
			continue
		}
		options := client.WriteOptions{FieldManager: pauseManager, DryRun: true}
		_, err := r.patient.Patch(ctx, kube.Pools.Ref("", name), types.MergePatchType, r.pausing(edit.Object{}, name).JSON(), options)
		if err == nil {
			marker := newMarker(pool)
			_, err = r.patient.Create(ctx, marker.Ref(), marker.JSON, options)
		}
		if err = note("pause pool "+name, err); err != nil {
			return err
		}
	}
	if len(refusals) > 0 {
		return errors.New("the API server refused the dry run, so nothing was written:" + indented(refusals))
	}
	return nil
}

// write makes the writes in order, and waits until the view shows them. It
// returns how many it began. A pool that nodes depend on is only emptied.
func (r *run) write(ctx context.Context, writes []journal.Write) (int, error) {
	for i, w := range writes {
		if err := r.pausesHold(r.mirror.State()); err != nil {
			return i, err
		}
		if deletesPool(w) {
			var err error
			if w, err = r.retire(w); err != nil {
				return i, err
			}
		}
		written, err := r.put(ctx, w, false)
		if errors.Is(err, errInterfered) {
			return i, fmt.Errorf("%s: %w", w, err)
		}
		if err == nil {
			err = r.seen(ctx, written)
		}
		if err != nil {
			return i + 1, fmt.Errorf("%s: %w", w, err)
		}
	}
	return len(writes), nil
}

// retire turns the deletion of a pool that nodes depend on into a write that
// lets them go. Deleting it would take along the rendered config that they run.
func (r *run) retire(w journal.Write) (journal.Write, error) {
	state, name := r.state(), w.Ref.Name
	live := state.Get(w.Object())
	if live == nil || len(dependents(state, name)) == 0 {
		return w, nil
	}
	pool, err := writable(w.Object(), live.JSON)
	if err != nil {
		return w, err
	}
	w.Before = pool.JSON()
	if len(nodesByPool(state)[name]) > 0 {
		pool.Set(map[string]any{"matchLabels": map[string]any{retiredLabel: ""}}, "spec", "nodeSelector")
	}
	w.After = pool.JSON()
	return w, nil
}

var errInterfered = errors.New("someone else changed it after the plan was made")

// put makes one write, and returns the object if it wrote one that is still there.
func (r *run) put(ctx context.Context, w journal.Write, dry bool) (*kube.Object, error) {
	ref := w.Object()
	live, err := r.get(ctx, ref)
	if err != nil {
		return nil, err
	}
	var written *kube.Object
	switch {
	case w.After == nil && live == nil:
		return nil, nil
	case w.After == nil:
		err = r.remove(ctx, live, dry)
	case live != nil && (w.Recreate || live.Meta.GetDeletionTimestamp() != nil && w.Before == nil):
		if err = r.remove(ctx, live, dry); err == nil {
			written, err = r.create(ctx, w, dry)
		}
		if dry && apierrors.IsAlreadyExists(err) { // the server checks that last
			err = nil
		}
	case live == nil && (w.Before == nil || w.Recreate):
		written, err = r.create(ctx, w, dry)
	case live == nil || w.Before == nil:
		return nil, errInterfered
	default:
		if written, err = r.update(ctx, w, live, dry); written == nil && err == nil {
			return nil, nil
		}
	}
	if err == nil && !dry {
		if r.mirror.State().Access(kube.Lookup(ref.Group, ref.Kind)) == kube.Unread { // no watch will bring it
			r.base = r.base.Clone()
			if r.base.Delete(ref); written != nil {
				r.base.Put(written)
			}
		}
		done := map[plan.ChangeAction]string{plan.Create: "Created", plan.Update: "Updated", plan.Delete: "Deleted"}[w.Action()]
		r.emit(Event{Kind: EventWrite, Object: ref, Message: done + " " + ref.String()})
	}
	return written, err
}

func writeOptions(dry bool) client.WriteOptions {
	return client.WriteOptions{FieldManager: fieldManager, DryRun: dry, Strict: true}
}

func (r *run) create(ctx context.Context, w journal.Write, dry bool) (*kube.Object, error) {
	ref, body := w.Object(), w.After
	if kube.Pools.Is(ref) {
		pool, err := edit.Decode(body)
		if err != nil {
			return nil, err
		}
		body = r.pausing(pool, ref.Name).JSON()
	}
	if err := r.lock.Check(ctx); err != nil {
		return nil, err
	}
	created, err := r.patient.Create(ctx, ref, body, writeOptions(dry))
	if apierrors.IsAlreadyExists(err) && !dry {
		if !client.MayHaveHappened(err) {
			return nil, errInterfered
		}
		created, err = r.patient.Get(ctx, ref)
	}
	if err == nil && !dry && kube.Pools.Is(ref) {
		r.guard(created)
	}
	return created, err
}

// update carries the write over to the live object. It returns nil if that changes nothing.
func (r *run) update(ctx context.Context, w journal.Write, live *kube.Object, dry bool) (*kube.Object, error) {
	ref := w.Object()
	before, err1 := edit.Decode(w.Before)
	after, err2 := edit.Decode(w.After)
	current, err3 := writable(ref, live.JSON)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	if !w.Shared && !edit.Same(body(current), body(before)) && !edit.Same(body(current), body(after)) {
		return nil, errInterfered
	}
	for attempt := 1; ; attempt++ {
		now, err := edit.Decode(live.JSON)
		if err != nil {
			return nil, err
		}
		want := edit.Rebase(before, after, now)
		if edit.Same(now, want) {
			if attempt == 1 {
				return nil, nil
			}
			return live, nil // an attempt whose answer was lost has done it
		}
		if err := r.lock.Check(ctx); err != nil {
			return nil, err
		}
		var written *kube.Object
		if w.Shared || kube.Pools.Is(ref) {
			patch := edit.Patch(now, want)
			patch.Set(string(live.Meta.GetUID()), "metadata", "uid")
			patch.Set(live.Meta.GetResourceVersion(), "metadata", "resourceVersion")
			written, err = r.patient.Patch(ctx, ref, types.MergePatchType, patch.JSON(), writeOptions(dry))
		} else {
			written, err = r.patient.Update(ctx, ref, want.JSON(), writeOptions(dry))
		}
		if !apierrors.IsConflict(err) || attempt == mostConflicts {
			return written, err
		}
		if live, err = r.patient.Get(ctx, ref); err != nil {
			return nil, err
		}
	}
}

// body is an object without its metadata.
func body(o edit.Object) edit.Object {
	o = maps.Clone(o)
	delete(o, "metadata")
	return o
}

// remove deletes an object and waits until it is gone: a controller's finalizer
// first takes away what was generated from it.
func (r *run) remove(ctx context.Context, live *kube.Object, dry bool) error {
	ref, uid := live.Ref(), live.Meta.GetUID()
	if err := r.lock.Check(ctx); err != nil {
		return err
	}
	err := r.patient.Delete(ctx, ref, client.DeleteOptions{UID: uid, DryRun: dry})
	if err != nil && !apierrors.IsNotFound(err) || dry || r.mirror.State().Access(live.Kind) != kube.Listed {
		return err
	}
	if kube.Pools.Is(ref) {
		r.unguard(ref.Name, false)
	}
	if err := r.seen(ctx, live); err != nil {
		return err
	}
	_, err = r.wait(ctx, "", r.forOperators(), func(state *kube.State) (string, error) {
		if o := state.Get(ref); o != nil && o.Meta.GetUID() == uid {
			return fmt.Sprintf("%s to go, whose finalizers are: %s", ref, listed(o.Meta.GetFinalizers())), nil
		}
		return "", nil
	})
	return err
}
