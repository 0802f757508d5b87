package executor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	udiff "github.com/aymanbagabas/go-udiff"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/internal/mco/generate"
	"github.com/poolform/poolform/internal/outcome"
	"github.com/poolform/poolform/internal/secret"
	"github.com/poolform/poolform/plan"
)

// verify waits for the operators, and holds what they made against the plan, which was made from planned.
func (r *run) verify(ctx context.Context, p *plan.Plan, planned *kube.State, pools []string) (*kube.State, error) {
	r.enter(StageVerify, "Checking what the operators make of it")
	predicted, ours := map[string]plan.Pool{}, map[plan.Ref]bool{}
	for _, pool := range p.Pools {
		predicted[pool.Name] = pool
	}
	for _, change := range p.Changes {
		ours[change.Ref] = true
	}
	want := expectation{
		pools: pools,
		untouched: func(state *kube.State, name string) bool {
			pool := predicted[name]
			return !pool.Changed && (stuck(planned, name) || pool.Certainty == plan.Exact && sameSources(planned, state, name))
		},
		awaits: r.awaitsEffects(p, planned),
		differences: func(state *kube.State) ([]string, error) {
			var lines []string
			for _, name := range pools {
				lines = append(lines, r.renderDifferences(predicted[name], planned, state, ours)...)
			}
			members := nodesByPool(state)
			for _, name := range pools {
				for _, node := range members[name] {
					// The only trace of a pause that was lifted and put back between two looks.
					if was := kube.Nodes.Get(r.earlier, node.Name); was != nil && mco.DesiredConfig(was) != "" && mco.DesiredConfig(was) != mco.DesiredConfig(node) {
						lines = append(lines, fmt.Sprintf("node %s was sent to %s while its pool was to be paused", node.Name, mco.DesiredConfig(node)))
					}
				}
			}
			return append(lines, nodeDifferences(outcome.Of(p).Nodes, stepsOf(state), pools, true)...), nil
		},
	}
	for _, name := range pools {
		if pool := predicted[name]; pool.Certainty == plan.Unknown {
			want.quiet = max(want.quiet, r.options.Quiet)
		}
	}
	if len(pools) > 0 && touches(r.journal.Unverified(), indirect) {
		want.quiet = min(3*r.options.Quiet, r.options.OperatorTimeout/2)
	}
	state, err := r.settle(ctx, want)
	if err != nil {
		return nil, err
	}
	r.aim(state, pools)
	for _, name := range pools {
		rendered := renderedOf(state, name)
		if predicted[name].KernelArguments.Unknown && rendered != nil {
			r.notice(name, "The kernel arguments of pool %s turn out to be: %s", name, arguments(rendered))
		}
		if rendered != nil && rendered.Name != predicted[name].RenderedBefore {
			r.notice(name, "Pool %s has rendered %s, within the plan", name, rendered.Name)
		}
	}
	return state, nil
}

func arguments(config *mcfgv1.MachineConfig) string {
	shown := slices.Clone(config.Spec.KernelArguments)
	for i, argument := range shown {
		if secret.InText(argument) {
			shown[i] = diff.Withheld
		}
	}
	if len(shown) == 0 {
		return "none"
	}
	return strings.Join(shown, " ")
}

func renderedOf(state *kube.State, name string) *mcfgv1.MachineConfig {
	if pool := kube.Pools.Get(state, name); pool != nil {
		return kube.MachineConfigs.Get(state, pool.Spec.Configuration.Name)
	}
	return nil
}

// stuck reports whether a pool does not render, so that no marker would ever show in it.
func stuck(state *kube.State, name string) bool {
	pool := kube.Pools.Get(state, name)
	return pool != nil && (renderFailure(pool) != "" || generate.Settled(state, name).Failed)
}

// sameSources reports whether a pool has had nothing to render between two states.
func sameSources(before, now *kube.State, name string) bool {
	was, is := kube.Pools.Get(before, name), kube.Pools.Get(now, name)
	return was != nil && is != nil && was.UID == is.UID && was.Spec.Configuration.Name == is.Spec.Configuration.Name &&
		maps.Equal(sourcesOf(before, was), sourcesOf(now, is))
}

// awaitsEffects waits for what a plan promises besides renders: labels, and disruption policies in force.
func (r *run) awaitsEffects(p *plan.Plan, planned *kube.State) func(*kube.State) string {
	started := time.Now()
	observed := func(state *kube.State) bool {
		config := kube.MachineConfigurations.Get(state, "cluster")
		return config == nil || config.Status.ObservedGeneration == config.Generation
	}
	return func(state *kube.State) string {
		for _, want := range p.Nodes {
			node := kube.Nodes.Get(state, want.Name)
			if node == nil {
				continue
			}
			has := func(label string) bool {
				key, value, _ := strings.Cut(label, "=")
				got, ok := node.Labels[key]
				return ok && (got == value || r.mask.Text(key+"="+got) == label)
			}
			for _, label := range want.LabelsGained {
				if !has(label) && !strings.Contains(label, diff.Withheld) {
					return fmt.Sprintf("%s to get the label %s", node.Name, label)
				}
			}
			if at := slices.IndexFunc(want.LabelsLost, has); at >= 0 && !slices.Contains(want.LabelsGained, want.LabelsLost[at]) {
				return fmt.Sprintf("%s to lose the label %s", node.Name, want.LabelsLost[at])
			}
		}
		// Where the model is unsure of a change, a render that lacks it may only be late.
		for _, pool := range p.Pools {
			if now := kube.Pools.Get(state, pool.Name); pool.Changed && pool.Certainty == plan.Likely && now != nil &&
				now.Spec.Configuration.Name == pool.RenderedBefore && time.Since(started) < r.options.Quiet {
				return "pool " + pool.Name + " to render the change"
			}
		}
		// A node's daemon itself waits for this status, so the wait here only spares it that.
		if releases(p) && observed(planned) && !observed(state) && time.Since(started) < r.options.Quiet/2 {
			return "the disruption policies to come into force"
		}
		return ""
	}
}

// renderDifferences says how a pool's real render is not the predicted one.
func (r *run) renderDifferences(predicted plan.Pool, planned, state *kube.State, ours map[plan.Ref]bool) []string {
	name := predicted.Name
	rendered := renderedOf(state, name)
	if rendered == nil {
		return nil // settle lets only a pool that was stuck before get here without one
	}
	exact := predicted.Certainty == plan.Exact && predicted.Digest != ""
	if exact && mco.Digest(rendered) == predicted.Digest {
		return nil
	}
	var lines []string
	for _, stranger := range strangers(planned, state, name, ours) {
		lines = append(lines, fmt.Sprintf("pool %s: someone else has changed %s", name, stranger))
	}
	if !exact && len(lines) == 0 {
		return nil // only the nodes' actions can be held against such a plan
	}
	lines = append(lines, fmt.Sprintf("pool %s has rendered %s, which is not what was planned", name, rendered.Name))
	before := kube.MachineConfigs.Get(planned, predicted.RenderedBefore)
	if before == nil {
		before = renderedOf(planned, kube.WorkerPool) // what a new pool is compared with
	}
	return append(lines, beyond(predicted.Diffs, r.configDiffs(before, rendered))...)
}

// strangers lists the inputs of a pool that changed between two states, and not by this apply or an operator.
func strangers(before, now *kube.State, name string, ours map[plan.Ref]bool) []plan.Ref {
	pool := kube.Pools.Get(now, name)
	var refs []plan.Ref
	for _, source := range sourcesOf(now, pool).changedSince(sourcesOf(before, pool)) {
		config := kube.MachineConfigs.Get(now, source)
		if config == nil {
			config = kube.MachineConfigs.Get(before, source)
		}
		if ref := kube.MachineConfigs.Ref("", source); !mco.MadeByOperator(config) && !ours[ref] {
			refs = append(refs, ref)
		}
	}
	for _, kind := range []*kube.KindInfo{kube.KubeletConfigs.KindInfo, kube.RuntimeConfigs.KindInfo} {
		for _, o := range now.List(kind) {
			was := before.Get(o.Ref())
			if !ours[o.Ref()] && len(o.Meta.GetOwnerReferences()) == 0 && mco.Selects(kube.PoolSelector(o), pool.Labels) &&
				(was == nil || was.Meta.GetGeneration() != o.Meta.GetGeneration()) {
				refs = append(refs, o.Ref())
			}
		}
	}
	return refs
}

// configDiffs compares the content of two rendered configs, safely to show.
func (r *run) configDiffs(from, to *mcfgv1.MachineConfig) []plan.Diff {
	if from == nil || to == nil {
		return nil
	}
	content := func(config *mcfgv1.MachineConfig) *kube.Object {
		return kube.MachineConfigs.New(&mcfgv1.MachineConfig{ObjectMeta: from.ObjectMeta, Spec: config.Spec})
	}
	return diff.Objects(content(from), content(to), r.mask)
}

// beyond says where the real differences depart from the planned ones.
func beyond(planned, actual []plan.Diff) []string {
	expected := map[plan.Part]plan.Diff{}
	for _, d := range planned {
		expected[d.Part] = d
	}
	var lines []string
	for _, d := range actual {
		want, foreseen := expected[d.Part]
		delete(expected, d.Part)
		heading, from := fmt.Sprintf("  %s: %s, not in the plan", outcome.Part(d.Part), d.Action), d.Before
		if foreseen {
			if want.After == d.After && want.Action == d.Action && slices.Equal(want.Notes, d.Notes) {
				continue
			}
			heading, from = fmt.Sprintf("  %s: planned (-) and rendered (+) differ", outcome.Part(d.Part)), want.After
		}
		lines = append(lines, heading)
		if !d.Secret && !want.Secret {
			lines = append(lines, changedLines(from, d.After)...)
		}
	}
	for _, d := range planned {
		if _, missing := expected[d.Part]; missing {
			lines = append(lines, fmt.Sprintf("  %s: planned, but not rendered", outcome.Part(d.Part)))
		}
	}
	return lines
}

func changedLines(before, after string) []string {
	whole := func(text string) string {
		if text == "" {
			return ""
		}
		return strings.TrimSuffix(text, "\n") + "\n"
	}
	var lines []string
	for i, line := range strings.Split(udiff.Unified("", "", whole(before), whole(after)), "\n") {
		if header := i < 2; !header && (strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-")) {
			lines = append(lines, "    "+line[:1]+" "+line[1:])
		}
	}
	if len(lines) > mostListed {
		lines = append(lines[:mostListed], "    ...")
	}
	return lines
}

// stepsOf works out what each node still has to go through, from the configs that the operator really made.
func stepsOf(state *kube.State) []outcome.Node {
	model, members := mco.NewModel(state), mco.Membership(state)
	var steps []outcome.Node
	for _, node := range kube.Nodes.List(state) {
		step := outcome.Node{Name: node.Name, Pool: members[node.Name].Pool, Action: plan.Unchanged}
		from := mco.CurrentConfig(node)
		if to := renderedOf(state, step.Pool); to != nil && from != "" {
			if mco.InFlight(node) && mco.DesiredConfig(node) != to.Name {
				from = mco.DesiredConfig(node)
			}
			running := kube.MachineConfigs.Get(state, from)
			switch {
			case from == to.Name:
			case running == nil && (mco.Degraded(node) || mco.InFlight(node)):
				step.Action, step.Drain = plan.Reboot, !model.SingleNode(node) // as the planner counts it
			default:
				next := model.Step(node, running, to)
				step.Action, step.Drain, step.Services = next.Action, next.Drain, next.Services
			}
		}
		steps = append(steps, step)
	}
	return steps
}

// nodeDifferences says which nodes of the pools would go through more than was
// approved. A node that has joined since may go through what its peers do.
func nodeDifferences(approved, actual []outcome.Node, pools []string, samePool bool) []string {
	byName, worst := map[string]outcome.Node{}, map[string]outcome.Node{}
	for _, node := range approved {
		byName[node.Name] = node
		if peer, ok := worst[node.Pool]; !ok || node.Action.WorseThan(peer.Action) {
			worst[node.Pool] = node
		}
	}
	var lines []string
	for _, node := range actual {
		want, known := byName[node.Name]
		if !known {
			want = worst[node.Pool]
			want.Pool = node.Pool
		}
		want.Immediate, want.Deferred = nil, false
		// Where the plan could not know a node's labels it counts a reboot, in whichever pool.
		strayed := samePool && want.Pool != node.Pool && (want.Action != plan.Reboot || !slices.Contains(pools, node.Pool))
		if (slices.Contains(pools, node.Pool) || slices.Contains(pools, want.Pool)) && (strayed || node.Action != plan.Unchanged && node.Exceeds(want)) {
			lines = append(lines, fmt.Sprintf("node %s: planned %s, but it would be %s", node.Name, want, node))
		}
	}
	return lines
}

// approvalOf says what a verified pool is to roll out, for a later release to check.
func approvalOf(state *kube.State, pool *mcfgv1.MachineConfigPool, steps []outcome.Node) *journal.Approval {
	approval := &journal.Approval{Rendered: pool.Spec.Configuration.Name, Sources: map[string]string{}}
	for name := range sourcesOf(state, pool) {
		// The templates carry what rotates by itself, such as certificates and the pull secret.
		config := kube.MachineConfigs.Get(state, name)
		if template := mco.MadeByOperator(config) && strings.HasPrefix(name, "0"); !template {
			approval.Sources[name] = mco.Digest(config)
		}
	}
	for _, step := range steps {
		if step.Pool == pool.Name {
			approval.Nodes = append(approval.Nodes, step)
		}
	}
	return approval
}
