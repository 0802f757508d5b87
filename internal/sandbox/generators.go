package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/model/releases"
)

// The real generators react at once.
func init() {
	register(standIn{name: KubeletController, share: 0.1, start: generator{kind: kube.KubeletConfigs.KindInfo}.start})
	register(standIn{name: RuntimeController, share: 0.1, start: generator{kind: kube.RuntimeConfigs.KindInfo}.start})
}

// generator plays the controller of KubeletConfigs or that of
// ContainerRuntimeConfigs (syncKubeletConfig, syncContainerRuntimeConfig).
type generator struct {
	*world
	kind *kube.KindInfo
}

// request is what the two kinds have in common.
type request struct {
	Spec struct {
		Selector *metav1.LabelSelector `json:"machineConfigPoolSelector"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64                           `json:"observedGeneration"`
		Conditions         []mcfgv1.KubeletConfigCondition `json:"conditions"`
	} `json:"status"`
	generation int64
}

func requestOf(o *kube.Object) request {
	r := request{generation: o.Meta.GetGeneration()}
	_ = json.Unmarshal(o.JSON, &r) // it has been decoded into a type that holds these fields
	return r
}

func (r request) succeeded() bool {
	conditions := r.Status.Conditions
	return r.Status.ObservedGeneration == r.generation && len(conditions) > 0 && conditions[len(conditions)-1].Type == mcfgv1.KubeletConfigSuccess
}

func (g generator) start(w *world, q *queue) handlers {
	g.world = w
	for _, o := range w.loaded.List(g.kind) {
		if !requestOf(o).succeeded() || o.Meta.GetDeletionTimestamp() != nil {
			q.add(o.Meta.GetName())
		}
	}
	return handlers{
		// Neither an annotation, nor a new pool, nor the loss of its MachineConfig wakes the controller.
		changed: func(before, after *kube.Object) {
			if after != nil && after.Kind == g.kind && (respecified(before, after) || after.Meta.GetDeletionTimestamp() != nil) {
				q.add(after.Meta.GetName())
			}
		},
		restart: func() {
			for _, o := range w.state().List(g.kind) {
				q.add(o.Meta.GetName())
			}
		},
		sync: g.sync,
	}
}

func (g generator) sync(ctx context.Context, name string) error {
	state := g.state()
	o := state.Get(g.kind.Ref("", name))
	if o == nil {
		return nil
	}
	if o.Meta.GetDeletionTimestamp() != nil {
		return g.cascadeDelete(ctx, state, o)
	}
	asked := requestOf(o)
	pools := slices.DeleteFunc(kube.Pools.List(state), func(pool *mcfgv1.MachineConfigPool) bool {
		return !mco.Selects(asked.Spec.Selector, pool.Labels)
	})
	if len(pools) == 0 {
		return g.report(ctx, o, "could not find any MachineConfigPool set for "+g.kind.Name)
	}
	for _, pool := range pools {
		if pool.Spec.Configuration.Name == "" && g.kind == kube.KubeletConfigs.KindInfo && !releases.Of(state).KubeletInFirstRender {
			pause(ctx, g.lag)
			return fmt.Errorf("%w for the first render of %s", errWaiting, pool.Name)
		}
		mc, err := g.generate(state, o, pool)
		if err != nil {
			return g.report(ctx, o, err.Error())
		}
		if asked.succeeded() && kube.MachineConfigs.Get(state, mc.Name) != nil {
			continue
		}
		if o, err = g.recordSuffix(ctx, state, o); err != nil {
			return err
		}
		if err := g.store(ctx, o, mc); err != nil {
			return err
		}
	}
	return g.report(ctx, o, "")
}

func (g generator) generate(state *kube.State, o *kube.Object, pool *mcfgv1.MachineConfigPool) (*mcfgv1.MachineConfig, error) {
	if kubelet := kube.KubeletConfigs.Of(o); kubelet != nil {
		return generate.KubeletConfig(state, kubelet, pool)
	}
	return generate.RuntimeConfig(state, kube.RuntimeConfigs.Of(o), pool)
}

// recordSuffix replaces all annotations of an object that brought no suffix, by
// a typed Update that also respells its quantities (addAnnotation).
func (g generator) recordSuffix(ctx context.Context, state *kube.State, o *kube.Object) (*kube.Object, error) {
	if _, given := o.Meta.GetAnnotations()[kube.SuffixAnnotation]; given {
		return o, nil
	}
	suffix, err := generate.Suffix(state, o)
	if err != nil {
		return nil, g.report(ctx, o, err.Error())
	}
	annotations := map[string]string{kube.SuffixAnnotation: suffix}
	if kubelet := kube.KubeletConfigs.Of(o).DeepCopy(); kubelet != nil {
		kubelet.Annotations = annotations
		return g.as(controllerManager).update(ctx, kube.KubeletConfigs.New(kubelet))
	}
	runtime := kube.RuntimeConfigs.Of(o).DeepCopy()
	runtime.Annotations = annotations
	return g.as(controllerManager).update(ctx, kube.RuntimeConfigs.New(runtime))
}

// store writes a generated MachineConfig, and names it in its owner's finalizers.
func (g generator) store(ctx context.Context, owner *kube.Object, mc *mcfgv1.MachineConfig) error {
	mc = unstored(mc)
	mc.OwnerReferences = ownedBy(owner)
	if err := g.as(controllerManager).ensure(ctx, kube.MachineConfigs.New(mc)); err != nil {
		return err
	}
	g.logf("%s %s generated %s", g.kind.Name, owner.Meta.GetName(), mc.Name)
	owner = g.state().Get(owner.Ref())
	if owner == nil || owner.Meta.GetDeletionTimestamp() != nil || slices.Contains(owner.Meta.GetFinalizers(), mc.Name) {
		return nil
	}
	return g.as(controllerManager).setFinalizers(ctx, owner, slices.Concat(owner.Meta.GetFinalizers(), []string{mc.Name}))
}

// unstored copies a model's MachineConfig without what the API server assigns.
func unstored(mc *mcfgv1.MachineConfig) *mcfgv1.MachineConfig {
	return &mcfgv1.MachineConfig{
		ObjectMeta: metav1.ObjectMeta{Name: mc.Name, Labels: mc.Labels, Annotations: mc.Annotations, OwnerReferences: mc.OwnerReferences},
		Spec:       mc.Spec,
	}
}

func (a writer) setFinalizers(ctx context.Context, o *kube.Object, finalizers []string) error {
	return a.patch(ctx, o.Ref(), fields{"metadata": fields{"resourceVersion": o.Meta.GetResourceVersion(), "finalizers": finalizers}})
}

// cascadeDelete handles the first finalizer. Removing it raises the event that brings the next.
func (g generator) cascadeDelete(ctx context.Context, state *kube.State, o *kube.Object) error {
	finalizers := o.Meta.GetFinalizers()
	if len(finalizers) == 0 {
		return nil
	}
	if mc := state.Get(kube.MachineConfigs.Ref("", finalizers[0])); mc != nil {
		if err := g.as(controllerManager).remove(ctx, mc); err != nil {
			return err
		}
	}
	return g.as(controllerManager).setFinalizers(ctx, o, finalizers[1:])
}

// report adds a Success condition, or a Failure if there is a message, and keeps
// the last three (syncStatusOnly). Only the retry timer comes back to a failure.
func (g generator) report(ctx context.Context, o *kube.Object, failure string) (result error) {
	next := mcfgv1.KubeletConfigCondition{Type: mcfgv1.KubeletConfigSuccess, Status: corev1.ConditionTrue, Message: "Success", LastTransitionTime: now()}
	if failure != "" {
		next.Type, next.Status, next.Message = mcfgv1.KubeletConfigFailure, corev1.ConditionFalse, "Error: "+strings.TrimPrefix(failure, "Error: ")
		result = fmt.Errorf("%w: %s", errWaiting, failure)
	}
	asked := requestOf(o)
	conditions := asked.Status.Conditions
	if len(conditions) == 0 || conditions[len(conditions)-1].Message != next.Message {
		conditions = append(conditions, next)
		g.logf("%s %s: %s", g.kind.Name, o.Meta.GetName(), next.Message)
	} else if asked.Status.ObservedGeneration == asked.generation {
		return result
	}
	status := fields{"observedGeneration": asked.generation, "conditions": conditions[max(len(conditions)-3, 0):]}
	if err := g.as(controllerManager).patchStatus(ctx, o.Ref(), status); err != nil {
		return err
	}
	return result
}
