package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/internal/mco/generate"
	"github.com/poolform/poolform/internal/nfd"
	"github.com/poolform/poolform/internal/outcome"
	"github.com/poolform/poolform/internal/tuning"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Rollback undoes every apply that is held or was interrupted. Nodes that have
// already moved go back, through the same gates as in an apply.
func (e *Executor) Rollback(ctx context.Context, request RollbackRequest) (Result, error) {
	return e.do(ctx, func(ctx context.Context, r *run) (Outcome, error) {
		if ended, err := r.resume(ctx, false); ended != "" || err != nil {
			return ended, err
		}
		if len(r.journal.Applies) == 0 && len(r.journal.Pools) > 0 {
			return "", errors.New("poolform has paused " + listed(sortedKeys(r.journal.Pools)) +
				", but has no journal of what to undo: `poolform release` shows what is pending there, and rolls it out")
		}
		return r.rollBack(ctx, request)
	})
}

// resume locks a cluster in which work may be held or unfinished, and ends the run if none is.
func (r *run) resume(ctx context.Context, catchUp bool) (Outcome, error) {
	if err := r.read(ctx); err != nil {
		return "", err
	}
	if idle, err := r.idle(ctx); err != nil || idle {
		return NothingToDo, err
	}
	if err := r.take(ctx); err != nil {
		return "", err
	}
	if err := r.recover(ctx, catchUp); err != nil {
		return "", err
	}
	if r.store.Summary() == nil && len(r.journal.Pools) == 0 {
		return NothingToDo, nil
	}
	return "", nil
}

func (r *run) rollBack(ctx context.Context, request RollbackRequest) (Outcome, error) {
	j := r.journal
	prior := priorPools(j.Applies)
	var named []plan.Ref
	for _, name := range sortedKeys(prior) {
		if config := prior[name].Rendered; config != "" {
			named = append(named, kube.MachineConfigs.Ref("", config))
		}
	}
	if err := r.read(ctx, named...); err != nil {
		return "", err
	}
	planned := r.base
	writes, later, err := r.inverse(ctx, j.Applies, slices.ContainsFunc(kube.Nodes.List(planned), r.moved) || r.partlyReleased())
	if err != nil {
		return "", err
	}
	r.later = later
	p, expected, err := r.planRollback(ctx, request, writes, prior)
	if err != nil {
		return "", err
	}
	if r.result.Plan = p; p.Stopped() {
		return "", ErrFindings
	}
	if ended, err := ask(request.Confirm, p); ended != "" || err != nil {
		return ended, err
	}

	scope, takeOver := scopeOf(p, writes, planned), set{}
	scope.add(sortedKeys(j.Pools)...)
	pools := scope.sorted()
	if err := r.dryRun(ctx, writes, pools); err != nil {
		return "", err
	}
	r.enter(StageJournal, "Noting the rollback in the journal")
	r.noteNodes(planned)
	for _, name := range pools {
		pool, was := j.Pools[name], prior[name]
		pool.StayPaused = was.Pause == string(PausedByOther)
		j.Pools[name], takeOver[name] = pool, was.PausedByInput && !pool.StayPaused
	}
	j.Operation, j.Unfinished, r.begun = journal.RollingBack, true, true
	if err := r.save(ctx); err != nil {
		return "", err
	}
	r.enter(StagePause, "Pausing %s", cmp.Or(listed(pools), "no pool"))
	// It does not wait for nodes in flight: one that never comes back may be why it runs.
	if err := r.pause(ctx, pools, takeOver); err != nil {
		return "", err
	}
	if err := r.awaitObserved(ctx, pools); err != nil {
		return "", err
	}
	r.earlier = r.state()
	r.enter(StageUndo, "Restoring %s", words.Count(len(writes), "object"))
	if _, err := r.write(ctx, writes); err != nil {
		return "", err
	}
	r.enter(StageVerify, "Waiting for the old configs to return")
	pools = r.surviving(pools)
	state, err := r.awaitReturn(ctx, pools, expected, planned)
	if err != nil {
		return "", err
	}
	if differences := nodeDifferences(outcome.Of(p).Nodes, stepsOf(state), pools, false); len(differences) > 0 {
		return "", surpriseError{differences}
	}
	// A hold's mark stays to the end, so that no routine apply takes over a rollback that was cut off.
	roll := slices.DeleteFunc(pools, func(name string) bool {
		return j.Pools[name].StayPaused || !pauseOf(kube.Pools.Get(state, name)).ours()
	})
	if err := r.rollOut(ctx, roll, p.NodeTime); err != nil {
		return "", err
	}
	r.unhold(sortedKeys(j.Pools))
	return Done, r.conclude(ctx)
}

// partlyReleased reports whether a pool has rolled out some of what the journal holds.
func (r *run) partlyReleased() bool {
	return slices.ContainsFunc(sortedKeys(priorPools(r.journal.Applies)), func(name string) bool {
		_, paused := r.journal.Pools[name]
		return !paused
	})
}

func (r *run) unhold(pools []string) {
	for _, name := range pools {
		pool := r.journal.Pools[name]
		pool.Held = false
		r.journal.Pools[name] = pool
	}
}

// planRollback says what going back costs, and which config each pool is expected to render.
func (r *run) planRollback(ctx context.Context, request RollbackRequest, writes []journal.Write, prior map[string]journal.PoolBefore) (*plan.Plan, map[string]*mcfgv1.MachineConfig, error) {
	before, after := r.base, r.base.Clone()
	for _, w := range writes {
		if err := imagine(after, w); err != nil {
			return nil, nil, err
		}
	}
	nfd.Predict(before, after)
	tuning.Predict(before, after)
	generate.Predict(before, after)

	present, restored := mco.NewModel(before), mco.NewModel(after)
	expected := map[string]*mcfgv1.MachineConfig{}
	for _, live := range kube.Pools.List(after) {
		pool, config := live.DeepCopy(), renderedOf(before, live.Name)
		was, journalled := prior[pool.Name]
		_, paused := r.journal.Pools[pool.Name]
		own, err := restored.Merge(pool)
		if old := kube.MachineConfigs.Get(before, was.Rendered); paused && old != nil {
			config = old
		} else if err == nil {
			// Since this pool was released other things may have changed in it, which stay.
			if now, err := present.Merge(pool); config == nil || err != nil || now.Config.Name != own.Config.Name {
				config = own.Config
				kube.MachineConfigs.Put(after, config)
			}
		}
		if config != nil {
			expected[pool.Name], pool.Spec.Configuration.Name, pool.Spec.Configuration.Source = config, config.Name, nil
			for _, source := range own.Sources {
				pool.Spec.Configuration.Source = append(pool.Spec.Configuration.Source, corev1.ObjectReference{Name: source})
			}
		}
		switch {
		case was.Pause == string(PausedByOther):
			setPause(pool, PausedByOther)
		case paused && pauseOf(pool) != PausedByOther || was.PausedByInput || journalled && !pool.Spec.Paused:
			setPause(pool, PausedByApply)
		}
		kube.Pools.Put(after, pool)
	}

	p, err := r.plan(ctx, &plan.Desired{Sensitive: r.journal.Sensitive, Guard: plan.Guard{Allow: merged(r.journal.Allow, request.Allow)}}, after)
	if err != nil {
		return nil, nil, err
	}
	// The planner saw the cluster with the writes made. Tell it from where the cluster is.
	members := mco.Membership(before)
	for i := range p.Nodes {
		p.Nodes[i].PoolBefore, p.Nodes[i].Pending = members[p.Nodes[i].Name].Pool, false
	}
	for i := range p.Pools {
		pool := &p.Pools[i]
		if now := renderedOf(before, pool.Name); now != nil && now.Name != pool.RenderedBefore {
			pool.RenderedBefore, pool.Changed, pool.Diffs = now.Name, true, r.configDiffs(now, expected[pool.Name])
		}
	}
	p.Findings = slices.DeleteFunc(p.Findings, func(f plan.Finding) bool { return !releases(p) || len(f.Nodes) == 0 && f.Severity != plan.Error })
	for _, w := range r.later {
		if err := imagine(after, w); err != nil {
			return nil, nil, err
		}
	}
	for _, w := range writes {
		p.Changes = append(p.Changes, r.changeOf(w, before.Get(w.Object()), after.Get(w.Object())))
	}
	return p, expected, nil
}

// changeOf shows a write of the journal's as a plan would.
func (r *run) changeOf(w journal.Write, before, after *kube.Object) plan.Change {
	bare := func(o *kube.Object) *kube.Object {
		if o == nil {
			return nil
		}
		content, _ := writable(o.Ref(), o.JSON) // it has been decoded before
		parsed, _ := o.Kind.Parse(content.JSON())
		return parsed
	}
	return plan.Change{Action: w.Action(), Ref: w.Object(), Diffs: diff.Objects(bare(before), bare(after), r.mask)}
}

// setPause edits a copy of a pool, to show the planner what a release would do.
func setPause(pool *mcfgv1.MachineConfigPool, kind PauseKind) {
	pool.Spec.Paused = true
	if pool.Annotations == nil {
		pool.Annotations = map[string]string{}
	}
	if pool.Annotations[kube.PauseAnnotation] = string(kind); kind == PausedByOther {
		delete(pool.Annotations, kube.PauseAnnotation)
	}
}
