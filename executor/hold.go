package executor

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// onHold returns the plan as it looks with --hold: each node's update is deferred to the release.
func onHold(p *plan.Plan) *plan.Plan {
	held, pools := *p, movedPools(p)
	held.Nodes, held.Pools, held.Estimate = slices.Clone(p.Nodes), slices.Clone(p.Pools), 0
	for i, pool := range held.Pools {
		held.Pools[i].Paused = pool.Paused || pools.Has(pool.Name)
	}
	for i, node := range held.Nodes {
		held.Nodes[i].Deferred = node.Deferred || pools.Has(node.Pool)
	}
	return &held
}

// movedPools has the pools whose config a plan changes, or in which it moves a node, now or at a release.
func movedPools(p *plan.Plan) sets.Set[string] {
	pools := sets.New[string]()
	for _, pool := range p.Pools {
		if pool.Changed {
			pools.Insert(pool.Name)
		}
	}
	for _, node := range p.Nodes {
		if node.Moves() {
			pools.Insert(node.Pool)
		}
	}
	return pools.Delete("") // a node may be in no pool
}

// unapproved returns what has changed in a pool since it was verified. What the operator rotates by itself counts only if it costs a node more.
func unapproved(state *kube.State, name string, approved *journal.Approval) (changes journal.Unreviewed, lines []string) {
	pool := kube.Pools.Get(state, name)
	if pool == nil || approved == nil {
		return changes, nil
	}
	steps, now := stepsOf(state), approvalOf(state, pool, nil)
	if changes.Sources = sources(now.Sources).changedSince(approved.Sources); len(changes.Sources) > 0 {
		lines = append(lines, "Someone else has changed MachineConfig "+words.List(changes.Sources)+".")
	}
	if changes.OS = approved.OS != "" && now.OS != approved.OS; changes.OS {
		lines = append(lines, "The pool no longer has the OS image that was verified.")
	}
	for _, excess := range nodeExcesses(approved.Nodes, steps, []string{name}, false) {
		changes.Nodes, lines = append(changes.Nodes, excess.now.Name), append(lines, excess.String())
	}
	return changes, lines
}

// unreviewed returns what others have changed in a paused pool, except for what the joining apply's own plan covers.
func unreviewed(state *kube.State, name string, entry journal.Pool, desired *plan.Desired, p *plan.Plan) journal.Unreviewed {
	if plan.CodeHoldChanged.AllowedBy(desired.Guard.Allow) {
		return journal.Unreviewed{}
	}
	changes, _ := unapproved(state, name, entry.Approved)
	configs, nodes := map[string]bool{}, map[string]bool{}
	for _, o := range desired.Objects {
		configs[o.Ref.Name] = configs[o.Ref.Name] || kube.MachineConfigs.Is(o.Ref)
	}
	for _, change := range p.Changes {
		configs[change.Ref.Name] = configs[change.Ref.Name] || kube.MachineConfigs.Is(change.Ref)
	}
	for _, node := range p.Nodes {
		nodes[node.Name] = node.Moves()
	}
	changes.Sources = slices.DeleteFunc(changes.Sources, func(config string) bool { return configs[config] })
	// Only an input that changes the pool's OS again has shown what it will be.
	changes.OS = changes.OS && !slices.ContainsFunc(p.Pools, func(pool plan.Pool) bool {
		return pool.Name == name && (pool.BuildsImage && slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return kube.MachineOSConfigs.Is(c.Ref) }) ||
			slices.ContainsFunc(pool.Diffs, func(d plan.Diff) bool { return d.Part.Kind == plan.PartOSImage }))
	})
	changes.Nodes = slices.DeleteFunc(changes.Nodes, func(node string) bool { return nodes[node] })
	return changes
}

// keepUnreviewed copies the old approval's entries for the unreviewed changes into the new approval, so that a
// release still detects those changes.
func keepUnreviewed(entry journal.Pool, approval *journal.Approval) {
	if entry.Approved == nil || approval == nil {
		return
	}
	for _, name := range entry.Unreviewed.Sources {
		if digest, known := entry.Approved.Sources[name]; known {
			approval.Sources[name] = digest
		} else {
			delete(approval.Sources, name)
		}
	}
	if entry.Unreviewed.OS {
		approval.OS = entry.Approved.OS
	}
	old, unreviewed := map[string]planfile.Node{}, sets.New(entry.Unreviewed.Nodes...)
	for _, node := range entry.Approved.Nodes {
		old[node.Name] = node
	}
	for i, node := range approval.Nodes {
		if was, known := old[node.Name]; known && unreviewed.Has(node.Name) {
			approval.Nodes[i] = was
		} else if unreviewed.Has(node.Name) {
			approval.Nodes[i] = planfile.Node{Name: node.Name, Pool: node.Pool, Action: plan.Unchanged}
		}
	}
}

// costOf counts what a plan costs by itself in each pool, whatever else waits there.
func costOf(p *plan.Plan) map[string]journal.Cost {
	costs := map[string]journal.Cost{}
	for _, node := range p.Nodes {
		if node.Pool == "" || node.Added == plan.Unchanged {
			continue
		}
		if costs[node.Pool] == nil {
			costs[node.Pool] = journal.Cost{}
		}
		costs[node.Pool][node.Added]++
	}
	return costs
}

// withoutHeldBack returns a plan that does not count the updates in pools that stay paused. A node that is updating
// already still counts, because no pause stops it.
func withoutHeldBack(p *plan.Plan, state *kube.State) *plan.Plan {
	shown, waiting := *p, sets.New[string]()
	shown.Nodes, shown.Pools = slices.Clone(p.Nodes), slices.Clone(p.Pools)
	for i, node := range p.Nodes {
		if live := kube.Nodes.Get(state, node.Name); node.Deferred && node.Action != plan.Unchanged && node.Outside == nil && (live == nil || !mco.InFlight(live)) {
			node.HeldBack, node.Action, node.Drain, node.Services, node.Reasons = node.Action, plan.Unchanged, false, nil, nil
			shown.Nodes[i] = node
			waiting.Insert(node.Name)
		}
	}
	for i, pool := range p.Pools {
		shown.Pools[i].Waves = slices.DeleteFunc(slices.Clone(pool.Waves), func(wave []string) bool { return waiting.HasAll(wave...) })
	}
	return &shown
}
