package planner

import (
	"cmp"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// course is what one node goes through.
type course struct {
	plan.Node

	node *corev1.Node // after the plan
	was  *standing    // its pool before the plan, or nil
	now  *forecast    // its pool after the plan, or nil
	// start is the config from which the node sets out for its pool's target: the
	// one that it runs or, if it is in flight, the one that it is on its way to.
	start *mcfgv1.MachineConfig
	// underway is the step that it is taking now, and next the one from start.
	underway, next mco.Step
	// added is what the plan itself costs the node, which is what guards count.
	added plan.NodeAction
}

// leg is all that the reasons for a step depend on.
type leg struct {
	from, to      *mcfgv1.MachineConfig
	before, after string // pools
	action        plan.NodeAction
	underway      bool
}

// router works out the nodes' courses, and remembers what many of them share.
type router struct {
	*run

	reasons  map[leg][]plan.Reason
	redacted map[*mcfgv1.MachineConfig]bool
}

func (r *run) planNodes() {
	router := router{r, map[leg][]plan.Reason{}, map[*mcfgv1.MachineConfig]bool{}}
	before, after := mco.Membership(r.before), mco.Membership(r.after)
	for _, node := range kube.Nodes.List(r.after) {
		name := node.Name
		c := &course{node: node, added: plan.Unchanged, was: r.standings[before[name].Pool], now: r.forecasts[after[name].Pool]}
		c.Node = plan.Node{
			Name: name, Zone: node.Labels[corev1.LabelTopologyZone], PoolBefore: before[name].Pool, Pool: after[name].Pool,
			Deferred:  c.now != nil && c.now.paused,
			Immediate: r.hidden(r.predicted.Immediate(name)),
		}
		// The daemon's annotations count as they are now, whatever a manifest says.
		running := node
		if old := kube.Nodes.Get(r.before, name); old != nil {
			running = old
			c.LabelsGained, c.LabelsLost = r.hidden(onlyIn(node.Labels, old.Labels)), r.hidden(onlyIn(old.Labels, node.Labels))
			if len(c.LabelsGained)+len(c.LabelsLost) > 0 {
				c.Labels = plan.Labels{Before: old.Labels, After: node.Labels}
			}
		}
		router.route(c, running)
		r.courses = append(r.courses, c)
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

// route fills in a node's steps, and what the plan has to do with them.
func (r router) route(c *course, node *corev1.Node) {
	var oldTarget, target *mcfgv1.MachineConfig
	if c.was != nil {
		oldTarget = c.was.real
	}
	if c.now != nil {
		target = c.now.target
	}
	start := mco.CurrentConfig(node)
	if first := cmp.Or(oldTarget, target); start == "" && first != nil {
		start = first.Name // a node that is joining boots with its pool's config
	}
	c.underway = mco.Step{Action: plan.Unchanged}
	if desired := mco.DesiredConfig(node); mco.InFlight(node) && desired != start {
		c.underway = r.stepUnderway(c, node, r.configNow(start), r.configNow(desired))
		start = desired
	}
	c.start = r.configNow(start)
	baseline := r.step(r.present, node, start, c.start, oldTarget)
	c.next = r.step(r.rollout, node, start, r.config(start), target)
	c.next.Reasons = r.traced(c, c.next, c.start, target, false)
	known := c.next
	for _, reason := range r.unknowns(c, node, target) {
		c.next = r.assumeReboot(c.next, node, reason)
	}
	c.next.Reasons = append(slices.Clip(c.next.Reasons), r.otherReasons(c)...)
	c.Pending = baseline.Action != plan.Unchanged || c.underway.Action != plan.Unchanged
	c.combine()
	if c.next.Action != plan.Unchanged {
		c.added = r.added(c, node, baseline, known)
		c.Caused = c.added != plan.Unchanged || known.Action != baseline.Action || !slices.Equal(known.Services, baseline.Services)
	}
}

// added returns what the plan itself costs a node that has a step to take.
// Without the plan it would take baseline, at once or when its pool is released. Known
// is its step before any reboot is assumed.
func (r router) added(c *course, node *corev1.Node, baseline, known mco.Step) plan.NodeAction {
	released := c.was != nil && c.was.pool.Spec.Paused && !c.Deferred
	switch {
	case released || known.Action.WorseThan(baseline.Action) || r.predicted.Discovery.UnknownNodes[c.Name] != "" || len(c.now.unknown) > 0:
		return c.next.Action
	case nameOf(c.was.real) == nameOf(c.now.target):
		return plan.Unchanged
	case known.Action != c.next.Action:
		return c.next.Action
	}
	// The node was due for as much anyway, so only the plan's own part counts.
	if own := r.rollout.Step(node, c.was.real, c.now.target).Action; c.next.Action.WorseThan(own) {
		return own
	}
	return c.next.Action
}

// otherReasons explains a step where differences alone do not.
func (r router) otherReasons(c *course) []plan.Reason {
	switch {
	case c.next.Action != plan.Unchanged && c.PoolBefore != c.Pool:
		move := plan.Reason{Part: plan.Part{Kind: plan.PartPool, Name: c.Pool}, Action: plan.Live, Origin: r.moveOrigin(c)}
		undeclared := func(reason plan.Reason) bool {
			return reason.Origin == (plan.Origin{}) && reason.Action == c.next.Action
		}
		if slices.ContainsFunc(c.next.Reasons, undeclared) {
			move.Action = c.next.Action // the move brings what no line declares
		}
		return []plan.Reason{move}
	case c.next.Action == plan.Live && len(c.next.Reasons) == 0:
		return []plan.Reason{{
			Part: plan.Part{Kind: plan.PartField, Name: "spec.configuration.name"}, Action: plan.Live,
			Detail: "the rendered config gets another name, and nothing changes on the node",
		}}
	default:
		return nil
	}
}

// step is the model's, except where the state does not hold the config named start.
func (r router) step(model *mco.Model, node *corev1.Node, start string, from, to *mcfgv1.MachineConfig) mco.Step {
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

func (r router) stepUnderway(c *course, node *corev1.Node, from, to *mcfgv1.MachineConfig) mco.Step {
	if from == nil || to == nil || r.isRedacted(from) || mco.Layered(node) {
		return r.assumeReboot(mco.Step{}, node, r.unknownReason("the update under way", "its configs or images cannot be compared", plan.Origin{}))
	}
	step := r.present.Step(node, from, to)
	step.Reasons = r.traced(c, step, from, to, true)
	return step
}

// unknowns lists what may reboot a node although no difference shows it.
func (r router) unknowns(c *course, node *corev1.Node, target *mcfgv1.MachineConfig) []plan.Reason {
	var reasons []plan.Reason
	if c.now != nil {
		reasons = slices.Clip(c.now.unknown)
	}
	if why := r.predicted.Discovery.UnknownNodes[c.Name]; why != "" {
		reasons = append(reasons, r.unknownReason(model.Discovery.Product, why, r.firstChange(model.Discovery.Reads)))
		for _, pool := range r.predicted.Discovery.Pools[c.Name] {
			if f := r.forecasts[pool]; f != nil {
				f.certainty = plan.Unknown
			}
		}
	}
	if len(reasons) == 0 && c.next.Action != plan.Unchanged && c.next.Action != plan.Reboot && c.start != nil {
		switch basis := c.now.basis; {
		case c.now.layered || mco.Layered(node):
			reasons = append(reasons, r.unknownReason("the OS image", "the node runs, or is to run, an image built on the cluster", plan.Origin{}))
		case r.isRedacted(c.start) && hashOf(c.start) != hashOf(target) && (basis == nil || hashOf(c.start) != hashOf(basis.real)):
			reasons = append(reasons, r.unknownReason("the contents of files and units", "the snapshot withholds them", plan.Origin{}))
		}
	}
	if len(reasons) > 0 && c.now != nil {
		c.now.certainty = plan.Unknown
	}
	return reasons
}

func (r router) isRedacted(mc *mcfgv1.MachineConfig) bool {
	redacted, ok := r.redacted[mc]
	if !ok {
		redacted = len(r.present.Redacted(mc)) > 0
		r.redacted[mc] = redacted
	}
	return redacted
}

func (r router) assumeReboot(step mco.Step, node *corev1.Node, why plan.Reason) mco.Step {
	step.Reasons = append(slices.Clip(step.Reasons), why)
	if step.Action != plan.Blocked {
		step.Action, step.Drain, step.Services = plan.Reboot, !r.present.SingleNode(node), nil
	}
	return step
}

// traced ties a step's reasons to configs and lines. Nodes on the same leg share the result.
func (r router) traced(c *course, step mco.Step, from, to *mcfgv1.MachineConfig, underway bool) []plan.Reason {
	if from == nil || len(step.Reasons) == 0 {
		return step.Reasons
	}
	key := leg{from, to, c.PoolBefore, c.Pool, step.Action, underway}
	if _, ok := r.reasons[key]; !ok {
		was, now := c.suppliers()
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
func (c *course) suppliers() (was, now *suppliers) {
	was, now = &suppliers{}, &suppliers{}
	if c.was != nil {
		was = c.was.sources
	}
	if c.now != nil {
		now = c.now.sources
	}
	return was, now
}

// combine makes the worse of the node's two steps its action.
func (c *course) combine() {
	c.Action = worse(c.underway.Action, c.next.Action)
	c.Drain = c.underway.Drain || c.next.Drain
	c.Reasons = slices.Clone(c.next.Reasons)
	for _, reason := range c.underway.Reasons {
		if !slices.ContainsFunc(c.next.Reasons, func(next plan.Reason) bool { return next.Part == reason.Part && !reason.Action.WorseThan(next.Action) }) {
			c.Reasons = append(c.Reasons, reason)
		}
	}
	if !c.Action.WorseThan(plan.Drain) {
		c.Services = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.underway.Services, c.next.Services))))
	}
}

// moveOrigin finds the line that takes a node to another pool.
func (r *run) moveOrigin(c *course) plan.Origin {
	for _, ref := range slices.Concat(
		[]plan.Ref{kube.Nodes.Ref("", c.Name)}, r.predicted.Discovery.LabelsFrom[c.Name],
		[]plan.Ref{kube.Pools.Ref("", c.Pool), kube.Pools.Ref("", c.PoolBefore)},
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
func hashOf(mc *mcfgv1.MachineConfig) string {
	name := nameOf(mc)
	return name[strings.LastIndex(name, "-")+1:]
}
