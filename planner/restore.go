package planner

import (
	"slices"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/check"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// Restore is a list of writes that put objects back as they were.
type Restore struct {
	// Changes have their Action, Ref and Write, and are in the order of writing.
	Changes []plan.Change
	// Returns names, by pool, the rendered config that the pool had then. Such a pool stays paused unless that config returns.
	Returns map[string]string
	// Sensitive and Allow are as in [plan.Desired].
	Sensitive, Allow []string
}

// PlanRestore predicts what would come of the writes. What they bring back has been in the
// cluster before, so the findings are only about the rollout, and only if a node moves.
func PlanRestore(restore Restore, state *kube.State, options Options) (*plan.Plan, error) {
	r, err := options.predict(state, func(state *kube.State) (*run, error) {
		r := &run{desired: &plan.Desired{Sensitive: restore.Sensitive, Guard: plan.Guard{Allow: restore.Allow}}, restoring: &restore}
		return r, r.predict(state, func(before *kube.State) (changeset.Result, error) { return changeset.Replay(restore.Changes, before) })
	})
	if err != nil {
		return nil, err
	}
	p := r.outcome(options)
	if p.MovesNodes() {
		r.findings = nil
		r.noteBlocked()
		r.noteSecondReboots()
		r.note(check.Rollout(r.checkInput(p))...)
		p.Findings = slices.DeleteFunc(r.finish(), func(f plan.Finding) bool { return len(f.Nodes) == 0 && f.Severity != plan.Error })
	}
	return p, nil
}

// expectReturn applies Restore.Returns. Where the models are unsure, the old config is the best
// prediction, and it is a safe one: the pool is not unpaused for anything else.
func (r *run) expectReturn(f *poolForecast) {
	if r.restoring == nil || f.actual() == nil {
		return
	}
	switch old := r.configNow(r.restoring.Returns[f.pool.Name]); {
	case old == nil:
	case f.certainty == plan.Exact && !f.stuck && r.rollout.Digest(old) != r.rollout.Digest(f.target):
		f.paused = true
	default:
		f.target, f.named, f.changed, f.approximate, f.unknown = old, true, old != f.actual(), false, nil
		if f.certainty == plan.Unknown {
			f.certainty = plan.Likely
		}
	}
}
