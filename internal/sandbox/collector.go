package sandbox

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

func init() { register(standIn{name: GarbageCollector, share: 0.04, start: startCollector}) }

// collector plays Kubernetes' garbage collector, for owners of the kinds that
// poolform reads. It leaves alone a loaded object whose owner the dump lacks.
type collector struct{ *world }

func startCollector(w *world, q *queue) handlers {
	add := func(o *kube.Object) {
		key, _ := json.Marshal(o.Ref()) // cannot fail
		q.add(string(key))
	}
	return handlers{
		changed: func(before, after *kube.Object) {
			switch {
			case after == nil:
				for _, dependent := range dependents(w.state(), before.Meta.GetUID()) {
					add(dependent)
				}
			case after.Meta.GetDeletionTimestamp() != nil:
				add(after)
			case len(after.Meta.GetOwnerReferences()) == 0:
			case before == nil || !equality.Semantic.DeepEqual(before.Meta.GetOwnerReferences(), after.Meta.GetOwnerReferences()):
				add(after)
			}
		},
		sync: collector{w}.sync,
	}
}

func dependents(state *kube.State, owner types.UID) []*kube.Object {
	return slices.DeleteFunc(state.All(), func(o *kube.Object) bool {
		return !slices.ContainsFunc(o.Meta.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner })
	})
}

func (c collector) sync(ctx context.Context, key string) error {
	var ref plan.Ref
	if err := json.Unmarshal([]byte(key), &ref); err != nil {
		return err
	}
	o := c.state().Get(ref)
	if o == nil {
		return nil
	}
	if o.Meta.GetDeletionTimestamp() != nil {
		return c.finalize(ctx, o)
	}
	owners := o.Meta.GetOwnerReferences()
	for _, owner := range owners {
		if gone, err := c.gone(ctx, o, owner); !gone {
			return err
		}
	}
	if len(owners) == 0 {
		return nil
	}
	c.logf("collected %s", ref)
	return c.as(kubernetesManager).remove(ctx, o)
}

func (c collector) gone(ctx context.Context, o *kube.Object, owner metav1.OwnerReference) (bool, error) {
	ref := ownerOf(o, owner)
	if seen := c.state().Get(ref); kube.Lookup(ref.Group, ref.Kind) == nil || seen != nil && seen.Meta.GetUID() == owner.UID {
		return false, nil
	}
	live, err := c.client.Get(ctx, ref)
	return apierrors.IsNotFound(err) || err == nil && live.Meta.GetUID() != owner.UID, ignoreGone(err)
}

// finalize carries out orphan and foreground propagation.
func (c collector) finalize(ctx context.Context, o *kube.Object) error {
	finalizers, writer := o.Meta.GetFinalizers(), c.as(kubernetesManager)
	i := slices.IndexFunc(finalizers, func(name string) bool {
		return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	})
	if i < 0 {
		return nil
	}
	for _, dependent := range dependents(c.state(), o.Meta.GetUID()) {
		others := slices.DeleteFunc(slices.Clone(dependent.Meta.GetOwnerReferences()), func(ref metav1.OwnerReference) bool { return ref.UID == o.Meta.GetUID() })
		var err error
		if finalizers[i] == metav1.FinalizerDeleteDependents && len(others) == 0 {
			err = writer.remove(ctx, dependent)
		} else {
			err = writer.patch(ctx, dependent.Ref(), fields{"metadata": fields{"ownerReferences": others}})
		}
		if err != nil {
			return err
		}
	}
	return writer.setFinalizers(ctx, o, slices.Delete(slices.Clone(finalizers), i, i+1))
}
