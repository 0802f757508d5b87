package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/outcome"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// approve returns, under the lock, a fresh plan whose outcome was confirmed, or
// else how the run ends. Where no other run is about, it plans and asks before
// it locks, so that a run that goes no further writes nothing at all.
func (r *run) approve(ctx context.Context, request Request) (*plan.Plan, Outcome, error) {
	desired := request.Desired
	named := slices.Clone(desired.Delete)
	for _, o := range desired.Objects {
		named = append(named, o.Ref)
	}
	if err := r.read(ctx, named...); err != nil {
		return nil, "", err
	}
	r.hide(desired)
	idle, err := r.idle(ctx)
	if err != nil {
		return nil, "", err
	}
	var confirmed *plan.Plan
	if idle {
		if confirmed, err = r.plan(ctx, desired, r.base); err != nil {
			return nil, "", err
		}
		if ended, err := r.review(request, confirmed); ended != "" || err != nil {
			return nil, ended, err
		}
	} else if request.Approved != nil {
		// Do not so much as pause a pool on the wrong cluster.
		here, err := planner.Plan(&plan.Desired{}, opaque(r.base), planner.Options{})
		if err != nil {
			return nil, "", err
		}
		if other := outcome.OtherCluster(outcome.Cluster(request.Approved.Cluster), outcome.Cluster(here.Cluster)); other != "" {
			return nil, "", &StaleError{Differences: []string{other}}
		}
	}

	if err := r.take(ctx); err != nil {
		return nil, "", err
	}
	r.hide(desired)
	if err := r.recover(ctx, true); err != nil {
		return nil, "", err
	}
	for {
		if err := r.read(ctx, named...); err != nil {
			return nil, "", err
		}
		desired = r.leftToForget(desired)
		if confirmed != nil {
			// The pods were weighed a moment ago, and are most of what there is to read.
			p, err := planner.Plan(desired, opaque(r.base), planner.Options{NodeTime: r.options.NodeTime})
			if err != nil {
				return nil, "", err
			}
			if stands(confirmed, p) {
				return p, "", r.objections(request, p)
			}
		}
		p, err := r.plan(ctx, desired, r.base)
		switch {
		case err != nil:
			return nil, "", err
		case stands(confirmed, p): // a Tuned goes by the pods' labels
			return p, "", r.objections(request, p)
		case confirmed != nil:
			r.notice("", "The cluster has changed since the plan was shown")
		}
		confirmed = p
		asked := time.Now()
		if ended, err := r.review(request, confirmed); ended != "" || err != nil {
			return nil, ended, err
		}
		if time.Since(asked) < time.Second { // no person was asked, so the plan is as fresh as one can be
			return confirmed, "", nil
		}
	}
}

// plan plans against a state, with the pods if they matter.
func (r *run) plan(ctx context.Context, desired *plan.Desired, state *kube.State) (*plan.Plan, error) {
	return planner.Plan(desired, opaque(state), planner.Options{
		NodeTime:  r.options.NodeTime,
		Workloads: func(state *cluster.State) (*cluster.State, error) { return r.live.ReadWorkloads(ctx, state) },
	})
}

// stands reports whether a fresh plan has the outcome that was confirmed.
func stands(confirmed, fresh *plan.Plan) bool {
	return confirmed != nil && !fresh.Stopped() && len(outcome.Differences(outcome.Of(confirmed), outcome.Of(fresh))) == 0
}

// review decides whether a plan goes ahead. If so it returns neither an outcome nor an error.
func (r *run) review(request Request, p *plan.Plan) (Outcome, error) {
	shown := p
	if request.Hold {
		shown = onHold(p)
	}
	r.result.Plan = shown
	if request.Approved != nil {
		if differences := r.staleness(request.Approved, p); len(differences) > 0 {
			return "", &StaleError{Differences: differences}
		}
	}
	if p.Stopped() {
		return "", ErrFindings
	}
	if !r.hasWork(request, p) {
		r.result.Held = heldPools(r.base)
		return NothingToDo, nil
	}
	if err := r.objections(request, p); err != nil {
		return "", err
	}
	r.warnOfImmediate(request, shown)
	return ask(request.Confirm, shown)
}

func ask(confirm Confirm, p *plan.Plan) (Outcome, error) {
	if confirm == nil {
		return "", nil
	}
	if yes, err := confirm(p); err != nil || yes {
		return "", err
	}
	return Declined, nil
}

func (r *run) staleness(saved, now *plan.Plan) []string {
	approved := outcome.Of(saved)
	if r.journal != nil {
		fingerprint := approved.Fingerprint()
		if slices.ContainsFunc(r.journal.Applies, func(apply journal.Apply) bool { return apply.Saved == fingerprint }) {
			return outcome.Excess(approved, outcome.Of(now))
		}
	}
	return outcome.Differences(approved, outcome.Of(now))
}

func releases(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Nodes, func(node plan.Node) bool { return moves(node) && !node.Deferred })
}

func (r *run) hasWork(request Request, p *plan.Plan) bool {
	if len(p.Changes) > 0 || releases(p) {
		return true
	}
	return r.journal != nil && (r.resumed || r.spent() || request.Hold && slices.ContainsFunc(sortedKeys(r.journal.Pools), r.holdChanged))
}

// objections says why a plan that is in order must not be applied now.
func (r *run) objections(request Request, p *plan.Plan) error {
	if version := upgrade(r.base); version != "" && !r.resumed {
		return fmt.Errorf("the cluster is upgrading to %s, so nothing was written: apply when `oc adm upgrade` says that it is done", version)
	}
	if r.windowClosed() && !request.Hold && releases(p) && !r.resumed {
		return fmt.Errorf("%w at %s, so nothing was written: give a later --until, or use --hold", ErrWindowClosed, r.options.Until.Format(time.RFC3339))
	}
	return r.checkAbandoned(request.Desired, p)
}

// upgrade returns the release that the cluster is moving to, if any.
func upgrade(state *kube.State) string {
	version := kube.ClusterVersions.Get(state, "version")
	if version == nil {
		return ""
	}
	progressing := slices.ContainsFunc(version.Status.Conditions, func(c configv1.ClusterOperatorStatusCondition) bool {
		return c.Type == configv1.OperatorProgressing && c.Status == configv1.ConditionTrue
	})
	if history := version.Status.History; !progressing && (len(history) == 0 || history[0].State != configv1.PartialUpdate) {
		return ""
	}
	if version.Status.Desired.Version == "" {
		return "another release"
	}
	return version.Status.Desired.Version
}

// onHold returns the plan as --hold carries it out.
func onHold(p *plan.Plan) *plan.Plan {
	held, pools := *p, set{}
	held.Nodes, held.Pools, held.Estimate = slices.Clone(p.Nodes), slices.Clone(p.Pools), 0
	for _, node := range p.Nodes {
		if moves(node) {
			pools.add(node.Pool)
		}
	}
	for i, pool := range held.Pools {
		pools[pool.Name] = pools[pool.Name] || pool.Changed
		held.Pools[i].Paused = pool.Paused || pools[pool.Name]
	}
	for i, node := range held.Nodes {
		held.Nodes[i].Deferred = node.Deferred || pools[node.Pool]
	}
	return &held
}

func (r *run) warnOfImmediate(request Request, p *plan.Plan) {
	things, held := set{}, heldPools(r.base)
	var nodes []string
	for _, node := range p.Nodes {
		if len(node.Immediate) > 0 && (request.Hold || slices.Contains(held, node.Pool)) {
			things.add(node.Immediate...)
			nodes = append(nodes, node.Name)
		}
	}
	if len(nodes) > 0 {
		r.warn("", "A hold cannot hold %s: that takes effect on %s as soon as it is written", listed(things.sorted()), listed(nodes))
	}
}

func heldPools(state *kube.State) []string {
	return slices.DeleteFunc(markedPools(state), func(name string) bool { return pauseOf(kube.Pools.Get(state, name)) != PausedByHold })
}
