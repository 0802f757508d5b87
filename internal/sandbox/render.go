package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
)

// SurpriseArgument is the kernel argument that the fault SurpriseRender adds.
const SurpriseArgument = "sandbox.surprise=1"

func init() { register(standIn{name: RenderController, share: 1, start: startRender}) }

// renderer plays the render controller.
type renderer struct {
	*world
	queue *queue
	// last keeps each pool's render for as long as its inputs stay: most syncs come from status updates.
	last map[string]remembered
	// settled is, for each loaded pool, the name that the model gives its loaded config.
	settled map[string]string
}

type remembered struct {
	inputs   string
	rendered mco.Rendered
	err      error
}

func startRender(w *world, q *queue) handlers {
	r := &renderer{world: w, queue: q, last: map[string]remembered{}, settled: map[string]string{}}
	for _, pool := range kube.Pools.List(w.loaded) {
		if pool.Spec.Configuration.Name == "" {
			q.add(pool.Name)
		}
	}
	everything := func() { q.addPools(w.state()) }
	return handlers{changed: r.changed, sync: r.sync, restart: everything, faultChanged: everything}
}

func (q *queue) addPools(state *kube.State) {
	for _, pool := range kube.Pools.List(state) {
		q.add(pool.Name)
	}
}

// changed looks only at an object as it now is, so relabelling a MachineConfig
// does not wake the pools that it left (updateMachineConfig).
func (r *renderer) changed(before, after *kube.Object) {
	if pool := kube.Pools.Of(after); pool != nil {
		r.queue.add(pool.Name)
	}
	// Custom pools follow the stream of the pool worker.
	if ref := either(before, after).Ref(); respecified(before, after) && (kube.OSImageStreams.Is(ref) || ref == kube.Pools.Ref("", kube.WorkerPool) &&
		before != nil && after != nil && kube.Pools.Of(before).Spec.OSImageStream != kube.Pools.Of(after).Spec.OSImageStream) {
		r.queue.addPools(r.state())
	}
	mc := kube.MachineConfigs.Of(either(before, after))
	if mc == nil {
		return
	}
	owner := metav1.GetControllerOf(mc)
	for _, pool := range kube.Pools.List(r.state()) {
		if owner != nil && owner.UID == pool.UID || mco.Selects(pool.Spec.MachineConfigSelector, mc.Labels) {
			r.queue.add(pool.Name)
		}
	}
}

func (r *renderer) sync(ctx context.Context, name string) error {
	state := r.state()
	stored := state.Get(kube.Pools.Ref("", name))
	pool := kube.Pools.Of(stored).DeepCopy()
	if pool == nil || selectsEverything(pool.Spec.MachineConfigSelector) {
		return nil
	}
	if err := generatorsDone(state, pool); err != nil {
		return err
	}
	rendered, failure := r.render(state, pool)
	if failure != nil {
		message := fmt.Sprintf("Failed to render configuration for pool %s: %v", name, failure)
		return r.setDegraded(ctx, pool, corev1.ConditionTrue, message, errors.Join(errWaiting, failure))
	}
	if kube.MachineConfigs.Get(state, rendered.Config.Name) == nil {
		mc := unstored(rendered.Config)
		mc.OwnerReferences = ownedBy(stored)
		if _, err := r.as(controllerManager).create(ctx, kube.MachineConfigs.New(mc)); err != nil {
			return err
		}
	}
	if was := pool.Spec.Configuration; was.Name != rendered.Config.Name || !slices.Equal(kube.SourceNames(pool.Spec.Configuration), rendered.Sources) {
		pool.Spec.Configuration.Name, pool.Spec.Configuration.Source = rendered.Config.Name, nil
		for _, source := range rendered.Sources {
			pool.Spec.Configuration.Source = append(pool.Spec.Configuration.Source,
				corev1.ObjectReference{APIVersion: kube.MachineConfigs.APIVersion(), Kind: kube.MachineConfigs.Name, Name: source})
		}
		// A typed Update, so that this manager comes to own `paused: false` as the real one does.
		updated, err := r.as(controllerManager).update(ctx, kube.Pools.New(pool))
		if err != nil {
			return err
		}
		if pool = kube.Pools.Of(updated).DeepCopy(); was.Name != rendered.Config.Name {
			r.logf("pool %s now targets %s", name, rendered.Config.Name)
		}
	}
	return r.setDegraded(ctx, pool, corev1.ConditionFalse, "", nil)
}

// setDegraded sets RenderDegraded, and returns result if that works.
func (r *renderer) setDegraded(ctx context.Context, pool *mcfgv1.MachineConfigPool, status corev1.ConditionStatus, message string, result error) error {
	if setPoolCondition(&pool.Status, mcfgv1.MachineConfigPoolRenderDegraded, status, "", message) {
		if err := r.as(controllerManager).updateStatus(ctx, kube.Pools.New(pool)); err != nil {
			return err
		}
	}
	return result
}

func selectsEverything(selector *metav1.LabelSelector) bool {
	return selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0
}

// generatorsDone is AreMCGeneratingSubControllersCompletedForPool. The pool shows
// nothing of this wait, and only its retry timer or another event ends it.
func generatorsDone(state *kube.State, pool *mcfgv1.MachineConfigPool) error {
	if pool.Spec.Configuration.Name == "" && !releases.Of(state).KubeletInFirstRender {
		return nil
	}
	for _, o := range slices.Concat(state.List(kube.KubeletConfigs.KindInfo), state.List(kube.RuntimeConfigs.KindInfo)) {
		asked := requestOf(o)
		if (selectsEverything(asked.Spec.Selector) || mco.Selects(asked.Spec.Selector, pool.Labels)) && !asked.succeeded() {
			return fmt.Errorf("%w for %s", errWaiting, o.Ref())
		}
	}
	return nil
}

// render is the model's render, with two exceptions: the faults, and that the
// loaded sources give the loaded config. A scrubbed dump's name is not the hash of its content.
func (r *renderer) render(state *kube.State, pool *mcfgv1.MachineConfigPool) (mco.Rendered, error) {
	rendered, err := r.remember(state, pool)
	if err != nil {
		return rendered, err
	}
	current := kube.MachineConfigs.Get(state, pool.Spec.Configuration.Name)
	if loaded := r.loadedConfig(pool.Name, rendered.Config.Name); loaded != nil {
		if rendered.Config = loaded; current != nil && r.fault(NoWayBack, "") {
			rendered.Config = current
		}
		return rendered, nil
	}
	if r.fault(SurpriseRender, "") {
		sources := mco.NewModel(state).Sources(pool)
		last := sources[len(sources)-1].DeepCopy()
		last.Spec.KernelArguments = append(last.Spec.KernelArguments, SurpriseArgument)
		state = state.Clone()
		kube.MachineConfigs.Put(state, last)
		return mco.NewModel(state).Render(pool)
	}
	return rendered, nil
}

func (r *renderer) remember(state *kube.State, pool *mcfgv1.MachineConfigPool) (mco.Rendered, error) {
	model := mco.NewModel(state)
	var versions strings.Builder
	fmt.Fprint(&versions, model.Stream(pool), " ", pool.Spec.OSImageStream.Name, " ")
	for _, source := range model.Sources(pool) {
		fmt.Fprint(&versions, source.ResourceVersion, " ")
	}
	if config := kube.ControllerConfigs.Get(state, mco.ControllerConfigName); config != nil {
		versions.WriteString(config.ResourceVersion)
	}
	// The pool's present config matters only to a refusal.
	if last := r.last[pool.Name]; last.inputs != versions.String() || last.err != nil || last.rendered.Config == nil {
		rendered, err := model.Render(pool)
		r.last[pool.Name] = remembered{versions.String(), rendered, err}
	}
	return r.last[pool.Name].rendered, r.last[pool.Name].err
}

// loadedConfig returns the config that a pool was loaded with, if that is what the model's name stands for.
func (r *renderer) loadedConfig(name, modelName string) *mcfgv1.MachineConfig {
	pool := kube.Pools.Get(r.loaded, name)
	if pool == nil {
		return nil
	}
	if _, known := r.settled[name]; !known && modelName != pool.Spec.Configuration.Name {
		r.settled[name] = ""
		// Other sources than the pool lists are a change that was not rendered yet.
		first, err := mco.NewModel(r.loaded).Render(pool)
		if err == nil && slices.Equal(slices.Sorted(slices.Values(first.Sources)), slices.Sorted(slices.Values(kube.SourceNames(pool.Spec.Configuration)))) {
			r.settled[name] = first.Config.Name
		}
	}
	if modelName != pool.Spec.Configuration.Name && modelName != r.settled[name] {
		return nil
	}
	return kube.MachineConfigs.Get(r.loaded, pool.Spec.Configuration.Name)
}
