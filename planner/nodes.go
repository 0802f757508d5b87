package planner

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// nodePlan is what one node goes through.
type nodePlan struct {
	plan.Node

	node *corev1.Node   // after the plan
	was  *currentRender // its pool before the plan, or nil
	now  *poolForecast  // its pool after the plan, or nil
	// start is the config from which the node moves to its pool's target. That is the config that it runs or, if it
	// is updating now, the one that it is updating to.
	start *mcfgv1.MachineConfig
	// underway is the step that it is taking now, and next the one from start.
	underway, next mco.Step
}

// stepKey is all that the reasons for a step depend on.
type stepKey struct {
	from, to      *mcfgv1.MachineConfig
	before, after string // pools
	action        plan.NodeAction
	underway      bool
}

// nodePlanner works out what each node goes through, and caches the results that many nodes share.
type nodePlanner struct {
	*run

	reasons  map[stepKey][]plan.Reason
	redacted map[*mcfgv1.MachineConfig]bool
}

func (r *run) planNodes() {
	planner := nodePlanner{r, map[stepKey][]plan.Reason{}, map[*mcfgv1.MachineConfig]bool{}}
	before, after := mco.Membership(r.before), mco.Membership(r.after)
	for _, node := range kube.Nodes.List(r.after) {
		name := node.Name
		n := &nodePlan{node: node, was: r.currentRenders[before[name].Pool], now: r.forecasts[after[name].Pool]}
		n.Node = plan.Node{
			Name: name, Zone: node.Labels[corev1.LabelTopologyZone], PoolBefore: before[name].Pool, Pool: after[name].Pool,
			Added:     plan.Unchanged,
			Deferred:  n.now != nil && n.now.paused,
			Immediate: r.hidden(r.predicted.Immediate(name)),
		}
		// The daemon's annotations count as they are now, whatever a manifest says.
		running := node
		if old := kube.Nodes.Get(r.before, name); old != nil {
			running = old
			n.LabelsGained, n.LabelsLost = r.hidden(onlyIn(node.Labels, old.Labels)), r.hidden(onlyIn(old.Labels, node.Labels))
			if len(n.LabelsGained)+len(n.LabelsLost) > 0 {
				n.Labels = plan.Labels{Before: old.Labels, After: node.Labels}
			}
		}
		planner.planNode(n, running)
		r.nodePlans = append(r.nodePlans, n)
	}
}

func onlyIn(labels, other map[string]string) []string {
	var only []string
	for key, value := range labels {
		if otherValue, ok := other[key]; !ok || otherValue != value {
			only = append(only, key+"="+value)
		}
	}
	slices.Sort(only)
	return only
}

// planNode fills in a node's steps, and what the plan has to do with them.
func (r nodePlanner) planNode(n *nodePlan, node *corev1.Node) {
	start, image := mco.CurrentConfig(node), r.imagesBefore.Current(node).Image
	n.underway = mco.Step{Action: plan.Unchanged}
	var oldTarget, target *mcfgv1.MachineConfig
	if n.was != nil {
		oldTarget = n.was.actual
	}
	if n.now != nil {
		target = n.now.target
	}
	if first := cmp.Or(oldTarget, target); start == "" && first != nil {
		start = first.Name // a node that is joining boots with its pool's config
	}
	if desired := r.imagesBefore.Desired(node); mco.InFlight(node) {
		if desired.Config != start {
			n.underway = r.stepUnderway(n, node, r.configNow(start), r.configNow(desired.Config))
		}
		n.underway = r.present.WithImage(n.underway, node, image, desired.Image)
		start, image = desired.Config, desired.Image
	}
	n.start = r.configNow(start)
	baseline := r.step(r.present, node, start, n.start, oldTarget)
	n.next = r.step(r.rollout, node, start, r.config(start), target)
	n.next.Reasons = r.tracedReasons(n, n.next, n.start, target, false)
	if oldTarget != nil {
		baseline = r.present.WithImage(baseline, node, image, n.was.image)
	}
	if target != nil {
		n.next = r.withImage(n, n.next, node, image, n.now.image)
	}
	known := n.next
	for _, reason := range r.unknowns(n, node, target) {
		n.next = r.assumeReboot(n.next, node, reason)
	}
	n.next.Reasons = append(slices.Clip(n.next.Reasons), r.otherReasons(n)...)
	n.Pending = baseline.Action != plan.Unchanged || n.underway.Action != plan.Unchanged
	n.combine()
	if n.next.Action != plan.Unchanged {
		n.Added = r.addedCost(n, node, baseline, known)
		n.Caused = n.Added != plan.Unchanged || known.Action != baseline.Action || !slices.Equal(known.Services, baseline.Services)
	}
}

// addedCost returns what the plan itself costs a node that has a step to take. Without the plan the node would take the
// step baseline, now or when its pool is released. The argument known is its step before any reboot is assumed for
// what cannot be known.
func (r nodePlanner) addedCost(n *nodePlan, node *corev1.Node, baseline, known mco.Step) plan.NodeAction {
	released := n.was != nil && n.was.pool.Spec.Paused && !n.Deferred
	switch {
	case released || known.Action.WorseThan(baseline.Action) || r.predicted.Discovery.UnknownNodes[n.Name] != "" || len(n.now.unknown) > 0:
		return n.next.Action
	case n.was.image != n.now.image || n.now.builds() && r.imageOrigin(n.Pool) != (plan.Origin{}):
		return n.next.Action
	case nameOf(n.was.actual) == nameOf(n.now.target):
		return plan.Unchanged
	case known.Action != n.next.Action:
		return n.next.Action
	}
	// The node was due for as much anyway, so only the plan's own part counts.
	if own := r.rollout.Step(node, n.was.actual, n.now.target).Action; n.next.Action.WorseThan(own) {
		return own
	}
	return n.next.Action
}

// otherReasons explains a step where differences alone do not.
func (r nodePlanner) otherReasons(n *nodePlan) []plan.Reason {
	switch {
	case n.next.Action != plan.Unchanged && n.PoolBefore != n.Pool:
		move := plan.Reason{Part: plan.Part{Kind: plan.PartPool, Name: n.Pool}, Action: plan.Live, Origin: r.moveOrigin(n)}
		undeclared := func(reason plan.Reason) bool {
			return reason.Origin == (plan.Origin{}) && reason.Action == n.next.Action
		}
		if slices.ContainsFunc(n.next.Reasons, undeclared) {
			move.Action = n.next.Action // no line declares this difference, so the move is its cause
		}
		return []plan.Reason{move}
	case n.next.Action == plan.Live && len(n.next.Reasons) == 0:
		return []plan.Reason{{
			Part: plan.Part{Kind: plan.PartField, Name: "spec.configuration.name"}, Action: plan.Live,
			Detail: "the rendered config gets another name, and nothing changes on the node",
		}}
	default:
		return nil
	}
}

// step is the model's, except where the state does not hold the config named start.
func (r nodePlanner) step(model *mco.Model, node *corev1.Node, start string, from, to *mcfgv1.MachineConfig) mco.Step {
	switch {
	case to == nil || start == to.Name:
		return mco.Step{Action: plan.Unchanged}
	case r.configNow(start) == nil && (mco.Degraded(node) || mco.InFlight(node) || !r.holdsRenderedConfigs()):
		return r.assumeReboot(mco.Step{}, node, r.unknownReason("the config that the node runs", start+" is missing", plan.Origin{}))
	default:
		return model.Step(node, from, to)
	}
}

// holdsRenderedConfigs reports whether a rendered config that is missing from the state is missing from the cluster.
func (r *run) holdsRenderedConfigs() bool {
	return len(r.inferred) == 0 && r.before.Access(kube.MachineConfigs.KindInfo) == kube.Listed
}

func (r nodePlanner) stepUnderway(n *nodePlan, node *corev1.Node, from, to *mcfgv1.MachineConfig) mco.Step {
	if from == nil || to == nil || r.isRedacted(from) || mco.Layered(node) && !r.imagesBefore.Known {
		return r.assumeReboot(mco.Step{}, node, r.unknownReason("the update under way", "its configs or images cannot be compared", plan.Origin{}))
	}
	step := r.present.Step(node, from, to)
	step.Reasons = r.tracedReasons(n, step, from, to, true)
	return step
}

// unknowns lists what may reboot a node although no difference shows it.
func (r nodePlanner) unknowns(n *nodePlan, node *corev1.Node, target *mcfgv1.MachineConfig) []plan.Reason {
	var reasons []plan.Reason
	if n.now != nil {
		reasons = slices.Clip(n.now.unknown)
	}
	if why := r.predicted.Discovery.UnknownNodes[n.Name]; why != "" {
		reasons = append(reasons, r.unknownReason(model.Discovery.Product, why, r.firstChange(model.Discovery.Reads)))
		for _, pool := range r.predicted.Discovery.Pools[n.Name] {
			if f := r.forecasts[pool]; f != nil {
				f.certainty = plan.Unknown
			}
		}
	}
	if len(reasons) == 0 && n.next.Action != plan.Unchanged && n.next.Action != plan.Reboot && n.start != nil {
		switch basis := n.now.basis; {
		case !r.imagesBefore.Known && (mco.Layered(node) || r.imagesAfter.Config(n.Pool) != nil):
			reasons = append(reasons, r.unknownReason("the OS image", "the node runs, or is to run, an image built on the cluster", plan.Origin{}))
		case r.isRedacted(n.start) && hashOf(n.start) != hashOf(target) && (basis == nil || hashOf(n.start) != hashOf(basis.actual)):
			reasons = append(reasons, r.unknownReason("the contents of files and units", "the snapshot withholds them", plan.Origin{}))
		}
	}
	if len(reasons) > 0 && n.now != nil {
		n.now.certainty = plan.Unknown
	}
	return reasons
}

func (r nodePlanner) isRedacted(mc *mcfgv1.MachineConfig) bool {
	redacted, ok := r.redacted[mc]
	if !ok {
		redacted = len(r.present.Redacted(mc)) > 0
		r.redacted[mc] = redacted
	}
	return redacted
}

func (r nodePlanner) assumeReboot(step mco.Step, node *corev1.Node, why plan.Reason) mco.Step {
	step.Reasons = append(slices.Clip(step.Reasons), why)
	if step.Action != plan.Blocked {
		step.Action, step.Drain, step.Services = plan.Reboot, !r.present.SingleNode(node), nil
	}
	return step
}

// tracedReasons adds the config and the line to each of a step's reasons. Nodes that take the same step share the result.
func (r nodePlanner) tracedReasons(n *nodePlan, step mco.Step, from, to *mcfgv1.MachineConfig, underway bool) []plan.Reason {
	if from == nil || len(step.Reasons) == 0 {
		return step.Reasons
	}
	key := stepKey{from, to, n.PoolBefore, n.Pool, step.Action, underway}
	if _, ok := r.reasons[key]; !ok {
		was, now := n.suppliers()
		if underway {
			now = was
		}
		for _, reason := range step.Reasons {
			r.reasons[key] = append(r.reasons[key], r.trace(reason, from, was, now)...)
		}
	}
	return r.reasons[key]
}

// suppliers returns the sources of the node's pool before and after the plan.
func (n *nodePlan) suppliers() (was, now *suppliers) {
	was, now = &suppliers{}, &suppliers{}
	if n.was != nil {
		was = n.was.sources
	}
	if n.now != nil {
		now = n.now.sources
	}
	return was, now
}

// combine makes the worse of the node's two steps its action.
func (n *nodePlan) combine() {
	n.Action = worse(n.underway.Action, n.next.Action)
	n.Drain = n.underway.Drain || n.next.Drain
	n.Reasons = slices.Clone(n.next.Reasons)
	for _, reason := range n.underway.Reasons {
		if !slices.ContainsFunc(n.next.Reasons, func(next plan.Reason) bool { return next.Part == reason.Part && !reason.Action.WorseThan(next.Action) }) {
			n.Reasons = append(n.Reasons, reason)
		}
	}
	if !n.Action.WorseThan(plan.Drain) {
		n.Services = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.underway.Services, n.next.Services))))
	}
}

// moveOrigin finds the line that takes a node to another pool.
func (r *run) moveOrigin(n *nodePlan) plan.Origin {
	for _, ref := range slices.Concat(
		[]plan.Ref{kube.Nodes.Ref("", n.Name)}, r.predicted.LabelsFrom(n.Name),
		[]plan.Ref{kube.Pools.Ref("", n.Pool), kube.Pools.Ref("", n.PoolBefore)},
	) {
		if r.changes[ref] != nil {
			if origin := r.origin(ref, plan.Part{}); origin != (plan.Origin{}) {
				return origin
			}
		}
	}
	return plan.Origin{}
}

func worse(a, b plan.NodeAction) plan.NodeAction {
	if b.WorseThan(a) {
		return b
	}
	return a
}

func nameOf(mc *mcfgv1.MachineConfig) string {
	if mc == nil {
		return ""
	}
	return mc.Name
}

// hashOf is the end of a rendered config's name, which is the same for the same content in any pool.
func hashOf(mc *mcfgv1.MachineConfig) string { return kube.RenderedHash(nameOf(mc)) }
