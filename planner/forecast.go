package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// poolForecast is a pool after the plan.
type poolForecast struct {
	pool    *mcfgv1.MachineConfigPool
	was     *currentRender // nil for a new pool
	sources *suppliers
	listed  []string
	// basis is what the prediction starts from: the pool itself or, for one that
	// has not rendered yet, the pool that it shares most sources with. It may be nil.
	basis *currentRender
	// target is the rendered config that the pool's nodes are headed for, or nil
	// if there is none. Unless named is set, its name is only a placeholder.
	target *mcfgv1.MachineConfig
	named  bool
	// approximate is set when the real render may differ from target in content.
	approximate bool
	changed     bool
	stuck       bool // the pool does not render, and keeps what it has
	// image is what its nodes boot, if the pool has a MachineOSConfig: see mco.Model.NextImage.
	image     string
	paused    bool
	certainty plan.Certainty
	unknown   []plan.Reason
}

// forecastPools predicts each pool's rendered config and puts it into the state after the plan.
func (r *run) forecastPools() {
	r.forecasts = map[string]*poolForecast{}
	unpredictable := r.noteUnpredictable()
	for _, pool := range kube.Pools.List(r.after) {
		f := &poolForecast{pool: pool, was: r.currentRenders[pool.Name], sources: newSuppliers(r.rollout, pool), certainty: plan.Exact}
		r.forecasts[pool.Name] = f
		f.basis = r.basisFor(f)
		// An apply's own pause, left by one that was interrupted, is lifted by its rerun.
		f.paused = pool.Spec.Paused && (pool.Annotations[kube.PauseAnnotation] != kube.PausedByApply || !changeset.Continues(r.desired, kube.PausedFor(pool)))
		r.render(f)
		r.setCertainty(f)
		f.assumeReboot(unpredictable[pool.Name]...)
		r.expectReturn(f)
		r.forecastImage(f, r.store(f))
	}
}

func (r *run) basisFor(f *poolForecast) *currentRender {
	if f.actual() != nil {
		return f.was
	}
	var basis *currentRender
	best := 0
	for _, name := range slices.Sorted(maps.Keys(r.currentRenders)) {
		current, score := r.currentRenders[name], 0
		for _, source := range current.sources.list {
			if f.sources.byName[source.Name] != nil {
				score += 2
			} else {
				score--
			}
		}
		if current.actual != nil && score > best {
			basis, best = current, score
		}
	}
	return basis
}

// actual is the pool's present rendered config, if it has one.
func (f *poolForecast) actual() *mcfgv1.MachineConfig {
	if f.was == nil {
		return nil
	}
	return f.was.actual
}

// touched reports whether the plan changes what the pool is rendered from.
func (r *run) touched(f *poolForecast) bool {
	return f.was == nil || r.changesStream(f) || !slices.EqualFunc(f.was.sources.list, f.sources.list, func(a, b *mcfgv1.MachineConfig) bool {
		return a == b || a.Name == b.Name && r.rollout.Digest(a) == r.rollout.Digest(b)
	})
}

// render sets the pool's target.
func (r *run) render(f *poolForecast) {
	f.keep()
	if why := r.predicted.Generated.Held[f.pool.Name]; why != "" {
		r.refuse(f, &mco.RenderError{Message: why})
		return
	}
	merged, err := r.rollout.Merge(f.pool)
	if err == nil {
		err = r.setTarget(f, merged.Config)
	}
	if err == nil && f.changed && f.actual() != nil && r.config(f.actual().Name) != nil {
		err = r.rollout.Accept(f.pool, f.actual(), f.target)
	}
	if err == nil {
		f.listed = merged.Sources
		return
	}
	f.keep()
	renderErr := &mco.RenderError{Message: err.Error()}
	errors.As(err, &renderErr)
	switch {
	case !renderErr.Unfamiliar && !f.basis.unreadable(renderErr):
		r.refuse(f, renderErr)
	case r.touched(f):
		f.listed = f.sources.names()
		r.markUnknown(f, "the rendered config", "poolform cannot render what the operator may: "+renderErr.Error(), r.originOf(renderErr.Config))
	}
}

// keep leaves the pool on the config that it has.
func (f *poolForecast) keep() {
	f.target, f.listed, f.named, f.changed, f.approximate = f.actual(), nil, true, false, false
	if f.was != nil {
		f.listed = f.was.listed
	}
}

// setTarget sets the pool's target from the model's render. How much of that render it trusts depends on whether the model
// reproduced the pool's present config.
func (r *run) setTarget(f *poolForecast, merged *mcfgv1.MachineConfig) (err error) {
	same := func(other *mcfgv1.MachineConfig) bool {
		return other != nil && r.rollout.Digest(merged) == r.rollout.Digest(other)
	}
	basis, rendered := f.basis, f.actual() != nil
	switch {
	case same(f.actual()):
		return nil
	case basis == nil:
		f.target, f.named = merged, r.everyNameMatches()
	case basis.contentMatches:
		f.target, f.named, f.approximate = merged, basis.nameMatches, basis.absent
	case rendered && !r.touched(f) && !basis.held:
		return r.rollout.Accept(f.pool, f.actual(), merged)
	case basis.modelled == nil || basis.held || basis.degraded || basis.behind():
		// The operator has not rendered the pool's present sources yet, so its next render also includes those
		// changes.
		f.target, f.named, f.approximate = merged, false, true
	case rendered && same(basis.modelled):
		return nil
	default:
		f.named, f.approximate = false, true
		if f.target, err = r.rollout.Project(basis.actual, basis.modelled, merged); err != nil {
			return err
		}
	}
	f.changed = true
	if !f.named {
		r.reuseRenderedName(f)
	}
	return nil
}

func (r *run) everyNameMatches() bool {
	for _, current := range r.currentRenders {
		if current.actual != nil && !current.nameMatches {
			return false
		}
	}
	return true
}

// reuseRenderedName gives the target the name of an earlier render of the pool that has the same content. Without this,
// undoing a change in a scrubbed snapshot would predict an update for nodes that still run the old config.
func (r *run) reuseRenderedName(f *poolForecast) {
	for _, mc := range kube.MachineConfigs.List(r.before) {
		if kube.RenderedFor(mc.Name) == f.pool.Name && mc != f.actual() &&
			r.rollout.Digest(mc) == r.rollout.Digest(f.target) && len(r.rollout.Redacted(mc)) == 0 {
			f.target, f.named = mc, true
			return
		}
	}
}

// refuse reports a pool that does not render. That stops a plan only if the plan needs it to.
func (r *run) refuse(f *poolForecast, renderErr *mco.RenderError) {
	f.stuck = true
	finding := plan.Finding{
		Code: plan.CodeRenderDegraded, Severity: plan.Warning, Pools: []string{f.pool.Name},
		Summary: fmt.Sprintf("Pool %s does not render: %s", f.pool.Name, renderErr),
		Detail:  "No change reaches its nodes until that is fixed.",
	}
	if r.touched(f) {
		finding.Code, finding.Severity = plan.CodeRejected, plan.Error
		finding.Summary = fmt.Sprintf("The operator would not render pool %s: %s", f.pool.Name, renderErr)
		finding.Detail = "The pool keeps the config that it has, and nothing in its change goes out."
		finding.Source = r.refusalOrigin(f, renderErr.Config).Source
	}
	if renderErr.Config != "" {
		finding.Fix = "Correct or remove MachineConfig/" + renderErr.Config + "."
	}
	r.note(finding)
}

// store makes the state after the plan show the forecast, as the checks expect. It returns the pool as it is then.
func (r *run) store(f *poolForecast) *mcfgv1.MachineConfigPool {
	pool := f.pool.DeepCopy()
	pool.Spec.Paused, pool.Spec.Configuration = f.paused, mcfgv1.MachineConfigPoolStatusConfiguration{}
	if f.target != nil {
		pool.Spec.Configuration.Name = f.target.Name
		// The operator makes the config again if the plan deletes or edits it.
		if kube.MachineConfigs.Get(r.after, f.target.Name) != f.target {
			kube.MachineConfigs.Put(r.after, renamed(f.target, f.target.Name))
		}
	}
	for _, name := range f.listed {
		pool.Spec.Configuration.Source = append(pool.Spec.Configuration.Source,
			corev1.ObjectReference{APIVersion: kube.MachineConfigs.APIVersion(), Kind: kube.MachineConfigs.Name, Name: name})
	}
	kube.Pools.Put(r.after, pool)
	return pool
}

// config returns a rendered config that exists now and still will once the plan is written, or nil.
func (r *run) config(name string) *mcfgv1.MachineConfig {
	if mc := r.inferred[name]; mc != nil || kube.MachineConfigs.Get(r.after, name) == nil {
		return mc
	}
	return r.configNow(name)
}

// configNow returns a rendered config that exists before the plan, or nil.
func (r *run) configNow(name string) *mcfgv1.MachineConfig {
	if mc := kube.MachineConfigs.Get(r.before, name); mc != nil {
		return mc
	}
	return r.inferred[name]
}
