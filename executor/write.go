package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// maxConflicts bounds the attempts at an object that others keep writing.
const maxConflicts = 50

// writer writes the objects of a plan.
type writer struct {
	*session
	pauser *pauser
}

// get returns the live object, or nil.
func (s *session) get(ctx context.Context, ref plan.Ref) (*kube.Object, error) {
	o, err := s.client.Get(ctx, ref)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, err
}

// readSecrets fills in the live object for writes to Secrets. A plan never reads a Secret, so it treats each one as
// new.
func (w *writer) readSecrets(ctx context.Context, writes []journal.Write) error {
	for i, change := range writes {
		if !kube.Secrets.Is(change.Object()) || change.Before != nil {
			continue
		}
		live, err := w.get(ctx, change.Object())
		if err != nil {
			return explained(err)
		}
		if live == nil {
			continue
		}
		before, err1 := writable(change.Object(), live.JSON)
		after, err2 := jsonobj.DecodeObject(change.After)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		writes[i] = journal.Write{Ref: change.Ref, Before: before.JSON(), After: jsonobj.Rebase(nil, after, before).JSON()}
	}
	return nil
}

// dryRun sends every write as a dry run. It also checks that the user may pause the pools and create markers.
func (w *writer) dryRun(ctx context.Context, writes []journal.Write, pools []string) error {
	w.report.enter(StageDryRun, "Trying %s on the server", words.Count(len(writes), "write"))
	var refusals []string
	note := func(what string, err error) error {
		var refusal apierrors.APIStatus
		if err != nil && (errors.Is(err, kubeclient.ErrUnavailable) || kubeclient.RefusedLogin(err) || !errors.As(err, &refusal)) {
			return fmt.Errorf("%s: %w", what, err)
		}
		if err != nil {
			refusals = append(refusals, fmt.Sprintf("%s: %v", what, err))
		}
		return nil
	}
	for _, change := range writes {
		_, err := w.put(ctx, change, true)
		if err = note(change.String(), err); err != nil {
			return err
		}
	}
	for _, name := range pools {
		pool := kube.Pools.Get(w.watch.base, name)
		if pool == nil {
			continue
		}
		options := kubeclient.WriteOptions{FieldManager: pauseManager, DryRun: true}
		_, err := w.client.Patch(ctx, kube.Pools.Ref("", name), types.MergePatchType, w.pauser.pausing(jsonobj.Object{}, name).JSON(), options)
		if err == nil {
			marker := newMarker(pool)
			_, err = w.client.Create(ctx, marker.Ref(), marker.JSON, options)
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
func (w *writer) write(ctx context.Context, writes []journal.Write) (int, error) {
	if err := w.markRendered(ctx, writes); err != nil {
		return 0, err
	}
	for i, change := range writes {
		if err := w.watch.pausesHold(w.watch.state()); err != nil {
			return i, err
		}
		if change.DeletesPool() {
			var err error
			if change, err = w.retire(change); err != nil {
				return i, err
			}
		}
		written, err := w.put(ctx, change, false)
		if errors.Is(err, errInterfered) {
			return i, fmt.Errorf("%s: %w", change, err)
		}
		if err == nil {
			err = w.watch.seen(ctx, written)
		}
		if err != nil {
			return i + 1, fmt.Errorf("%s: %w", change, err)
		}
	}
	return len(writes), nil
}

// retire replaces the deletion of a pool that nodes still depend on with a write that makes it select no nodes.
// Deleting the pool would also delete the rendered config that they run.
func (w *writer) retire(change journal.Write) (journal.Write, error) {
	state, name := w.watch.state(), change.Ref.Name
	live := state.Get(change.Object())
	if live == nil || len(dependents(state, name)) == 0 {
		return change, nil
	}
	pool, err := writable(change.Object(), live.JSON)
	if err != nil {
		return change, err
	}
	change.Before = pool.JSON()
	if len(mco.NodesByPool(state)[name]) > 0 {
		pool.Set(map[string]any{"matchLabels": map[string]any{kube.RetiringLabel: ""}}, "spec", "nodeSelector")
	}
	change.After = pool.JSON()
	return change, nil
}

var errInterfered = errors.New("someone else changed it after the plan was made")

// put makes one write, and returns the object if it wrote one that is still there.
func (w *writer) put(ctx context.Context, change journal.Write, dry bool) (*kube.Object, error) {
	ref := change.Object()
	if kube.ClusterVersions.Is(ref) {
		return nil, errors.New("poolform never writes a ClusterVersion")
	}
	live, err := w.get(ctx, ref)
	if err != nil {
		return nil, err
	}
	var written *kube.Object
	switch {
	case change.After == nil && live == nil:
		return nil, nil
	case change.After == nil:
		err = w.remove(ctx, live, dry)
	case live != nil && (change.Recreate || live.Meta.GetDeletionTimestamp() != nil && change.Before == nil):
		if err = w.remove(ctx, live, dry); err == nil {
			written, err = w.create(ctx, change, dry)
		}
		if dry && apierrors.IsAlreadyExists(err) { // the server checks that last
			err = nil
		}
	case live == nil && (change.Before == nil || change.Recreate):
		written, err = w.create(ctx, change, dry)
	case live == nil || change.Before == nil:
		return nil, errInterfered
	default:
		if written, err = w.update(ctx, change, live, dry); written == nil && err == nil {
			return nil, nil
		}
	}
	if err == nil && !dry {
		if w.watch.cache.State().Access(kube.Lookup(ref.Group, ref.Kind)) == kube.Unread { // no watch will bring it
			w.watch.base = w.watch.base.Clone()
			if w.watch.base.Delete(ref); written != nil {
				w.watch.base.Put(written)
			}
		}
		done := map[plan.ChangeAction]string{plan.Create: "Created", plan.Update: "Updated", plan.Delete: "Deleted"}[change.Action()]
		w.report.emit(Event{Kind: EventWrite, Object: ref, Message: done + " " + ref.String()})
	}
	return written, err
}

func writeOptions(dry bool) kubeclient.WriteOptions {
	return kubeclient.WriteOptions{FieldManager: kube.FieldManager, DryRun: dry, Strict: true}
}

func (w *writer) create(ctx context.Context, change journal.Write, dry bool) (*kube.Object, error) {
	ref, body := change.Object(), change.After
	if kube.Pools.Is(ref) {
		pool, err := jsonobj.DecodeObject(body)
		if err != nil {
			return nil, err
		}
		body = w.pauser.pausing(pool, ref.Name).JSON()
	}
	if err := w.checkLock(ctx); err != nil {
		return nil, err
	}
	created, err := w.client.Create(ctx, ref, body, writeOptions(dry))
	if apierrors.IsAlreadyExists(err) && !dry {
		if !kubeclient.MayHaveHappened(err) {
			return nil, errInterfered
		}
		created, err = w.client.Get(ctx, ref)
	}
	if err == nil && !dry && kube.Pools.Is(ref) {
		w.watch.guard(created)
	}
	return created, err
}

// update carries the write over to the live object. It returns nil if that changes nothing.
func (w *writer) update(ctx context.Context, change journal.Write, live *kube.Object, dry bool) (*kube.Object, error) {
	ref := change.Object()
	before, err1 := jsonobj.DecodeObject(change.Before)
	after, err2 := jsonobj.DecodeObject(change.After)
	current, err3 := writable(ref, live.JSON)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	if !change.Shared && !jsonobj.Same(body(current), body(before)) && !jsonobj.Same(body(current), body(after)) {
		return nil, errInterfered
	}
	for attempt := 1; ; attempt++ {
		now, err := jsonobj.DecodeObject(live.JSON)
		if err != nil {
			return nil, err
		}
		want := jsonobj.Rebase(before, after, now)
		if jsonobj.Same(now, want) {
			if attempt == 1 {
				return nil, nil
			}
			return live, nil // an attempt whose answer was lost has done it
		}
		if err := w.checkLock(ctx); err != nil {
			return nil, err
		}
		var written *kube.Object
		if change.Shared || kube.Pools.Is(ref) {
			var patch jsonobj.Object
			if patch, err = jsonobj.Patch(now, want); err != nil {
				return nil, err
			}
			patch.Set(string(live.Meta.GetUID()), "metadata", "uid")
			patch.Set(live.Meta.GetResourceVersion(), "metadata", "resourceVersion")
			written, err = w.client.Patch(ctx, ref, types.MergePatchType, patch.JSON(), writeOptions(dry))
		} else {
			written, err = w.client.Update(ctx, ref, want.JSON(), writeOptions(dry))
		}
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return written, err
		}
		if live, err = w.client.Get(ctx, ref); err != nil {
			return nil, err
		}
	}
}

// body is an object without its metadata.
func body(o jsonobj.Object) jsonobj.Object {
	o = maps.Clone(o)
	delete(o, "metadata")
	return o
}

// remove deletes an object and waits until it is gone: a controller's finalizer
// first takes away what was generated from it.
func (w *writer) remove(ctx context.Context, live *kube.Object, dry bool) error {
	ref, uid := live.Ref(), live.Meta.GetUID()
	if err := w.checkLock(ctx); err != nil {
		return err
	}
	err := w.client.Delete(ctx, ref, kubeclient.DeleteOptions{UID: uid, DryRun: dry})
	if err != nil && !apierrors.IsNotFound(err) || dry || !w.watch.watches(live.Kind) {
		return err
	}
	if kube.Pools.Is(ref) {
		w.watch.unguard(ref.Name)
	}
	if err := w.watch.seen(ctx, live); err != nil {
		return err
	}
	_, err = w.watch.wait(ctx, w.options.forOperators(), func(state *kube.State) (string, error) {
		if o := state.Get(ref); o != nil && o.Meta.GetUID() == uid {
			return fmt.Sprintf("%s to go, whose finalizers are: %s", ref, words.List(o.Meta.GetFinalizers())), nil
		}
		return "", nil
	})
	return err
}
