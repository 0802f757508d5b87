package sandbox

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/plan"
)

// Field managers, named as on a real cluster.
const (
	controllerManager = "machine-config-controller"
	operatorManager   = "machine-config-operator"
	daemonManager     = "machine-config-daemon"
	kubeletManager    = "kubelet"
	kubernetesManager = "kube-controller-manager"
)

// fields is a JSON merge patch, or a part of one.
type fields map[string]any

// writer writes as one field manager. When a method returns, world.state holds the write.
type writer struct {
	world   *world
	manager string
}

func (w *world) as(manager string) writer { return writer{w, manager} }

func (a writer) client() *kubeclient.Client {
	if a.manager == controllerManager {
		return a.world.controller
	}
	return a.world.client
}

// write sends one request. One that has started is never abandoned, since it could land after the next load.
func (a writer) write(ctx context.Context, send func(context.Context) (*kube.Object, error)) (*kube.Object, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	written, err := send(context.WithoutCancel(ctx))
	if err != nil || written == nil {
		return nil, err
	}
	return written, a.world.await(ctx, func() bool { return a.world.versions[written.Kind] >= versionOf(written) })
}

func (a writer) create(ctx context.Context, o *kube.Object) (*kube.Object, error) {
	return a.write(ctx, func(ctx context.Context) (*kube.Object, error) {
		return a.client().Create(ctx, o.Ref(), o.JSON, kubeclient.WriteOptions{FieldManager: a.manager})
	})
}

// update replaces an object, unless it has changed since the resourceVersion in o.
func (a writer) update(ctx context.Context, o *kube.Object) (*kube.Object, error) {
	return a.put(ctx, o, "")
}

func (a writer) updateStatus(ctx context.Context, o *kube.Object) error {
	_, err := a.put(ctx, o, "status")
	return err
}

func (a writer) put(ctx context.Context, o *kube.Object, subresource string) (*kube.Object, error) {
	return a.write(ctx, func(ctx context.Context) (*kube.Object, error) {
		return a.client().Update(ctx, o.Ref(), o.JSON, kubeclient.WriteOptions{FieldManager: a.manager, Subresource: subresource})
	})
}

// patch sends a JSON merge patch. An object that is gone is no error.
func (a writer) patch(ctx context.Context, ref plan.Ref, patch fields) error {
	return a.merge(ctx, ref, patch, "")
}

func (a writer) patchStatus(ctx context.Context, ref plan.Ref, status fields) error {
	return a.merge(ctx, ref, fields{"status": status}, "status")
}

func (a writer) annotate(ctx context.Context, ref plan.Ref, annotations fields) error {
	return a.patch(ctx, ref, fields{"metadata": fields{"annotations": annotations}})
}

func (a writer) merge(ctx context.Context, ref plan.Ref, patch fields, subresource string) error {
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = a.write(ctx, func(ctx context.Context) (*kube.Object, error) {
			options := kubeclient.WriteOptions{FieldManager: a.manager, Subresource: subresource}
			return a.client().Patch(ctx, ref, types.MergePatchType, body, options)
		})
	}
	return ignoreGone(err)
}

// remove deletes an object, with no grace period. One that is gone or replaced is no error.
func (a writer) remove(ctx context.Context, o *kube.Object) error {
	_, err := a.write(ctx, func(ctx context.Context) (*kube.Object, error) {
		return nil, a.client().Delete(ctx, o.Ref(), kubeclient.DeleteOptions{UID: o.Meta.GetUID(), Immediately: true})
	})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	return a.world.awaitGone(ctx, o)
}

func (w *world) awaitGone(ctx context.Context, o *kube.Object) error {
	return w.await(ctx, func() bool {
		now := w.live.Get(o.Ref())
		return now == nil || now.Meta.GetUID() != o.Meta.GetUID() || now.Meta.GetDeletionTimestamp() != nil
	})
}

// ensure creates an object, or replaces the one of its name.
func (a writer) ensure(ctx context.Context, o *kube.Object) error {
	live := a.world.state().Get(o.Ref())
	if live == nil {
		_, err := a.create(ctx, o)
		return err
	}
	o, err := edit(o, func(metadata, _ fields) {
		metadata["resourceVersion"], metadata["uid"] = live.Meta.GetResourceVersion(), live.Meta.GetUID()
	})
	if err == nil {
		_, err = a.update(ctx, o)
	}
	return err
}

// edit returns a changed copy of an object. It keeps the fields that the Go type lacks.
func edit(o *kube.Object, change func(metadata, top fields)) (*kube.Object, error) {
	raw, err := editJSON(o, change)
	if err != nil {
		return nil, err
	}
	return o.Kind.Parse(raw)
}

func editJSON(o *kube.Object, change func(metadata, top fields)) ([]byte, error) {
	var parts map[string]json.RawMessage
	if err := json.Unmarshal(o.JSON, &parts); err != nil {
		return nil, err
	}
	top, metadata := fields{}, fields{}
	if err := json.Unmarshal(parts["metadata"], &metadata); err != nil {
		return nil, err
	}
	for key, part := range parts {
		top[key] = part
	}
	top["metadata"] = metadata
	change(metadata, top)
	return json.Marshal(top)
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// ownedBy makes the owner references of an object that a controller makes for owner.
func ownedBy(owner *kube.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner.Meta, owner.Kind.GVR().GroupVersion().WithKind(owner.Kind.Name))}
}

// now is the time as the API server stores it.
func now() metav1.Time { return metav1.NewTime(time.Now().Truncate(time.Second)) }
