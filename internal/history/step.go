package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// view is one cluster, with what has been worked out about it. It is not safe for concurrent use.
type view struct {
	state *kube.State
	model *mco.Model
	mask  diff.Mask
	// redacted is set if a must-gather may have withheld contents.
	redacted bool
	holders  map[string]map[plan.Part][]holder // by pool, on first use
}

// newView withholds what is sensitive in any of the states, and describes the first.
func newView(states ...*kube.State) *view {
	return &view{
		state: states[0], model: mco.NewModel(states[0]), mask: diff.NewMask(nil, states...), holders: map[string]map[plan.Part][]holder{},
		redacted: slices.ContainsFunc(states, func(state *kube.State) bool { return plan.HasFinding(state.Notes(), plan.CodeRedactedSnapshot) }),
	}
}

// pair is two rendered configs, whole and narrowed to their differences.
type pair struct {
	from, to             *mcfgv1.MachineConfig
	narrowFrom, narrowTo *mcfgv1.MachineConfig
}

func newPair(from, to *mcfgv1.MachineConfig, fromOutline, toOutline *outline) pair {
	return pair{from, to, narrowed("from", from, fromOutline, toOutline), narrowed("to", to, toOutline, fromOutline)}
}

// step compares two configs for a node, which may be nil.
func (v *view) step(node *corev1.Node, p pair) Step {
	node = cmp.Or(node, &corev1.Node{})
	if v.redacted && kube.RenderedHash(p.from.Name) == kube.RenderedHash(p.to.Name) {
		return Step{Action: sameContents(p)}
	}
	var (
		modelled = v.model.Step(node, p.narrowFrom, p.narrowTo)
		step     = Step{Action: modelled.Action, Drain: modelled.Drain, Services: modelled.Services, Refusal: v.mask.Text(modelled.Refusal)}
		reasons  = map[plan.Part]plan.Reason{}
		unseen   = v.unseen(p)
		known    = plan.Live
	)
	for _, reason := range modelled.Reasons {
		reasons[plan.Part{Kind: reason.Part.Kind, Name: v.mask.Text(reason.Part.Name)}] = reason
		if !unseen.Has(reason.Part) && reason.Action.WorseThan(known) {
			known = reason.Action
		}
	}
	bare := func(mc *mcfgv1.MachineConfig) *kube.Object {
		return kube.MachineConfigs.New(&mcfgv1.MachineConfig{Spec: mc.Spec})
	}
	for _, d := range diff.Objects(bare(p.narrowFrom), bare(p.narrowTo), v.mask) {
		// A value and its placeholder are no difference, and only the model knows that of every part.
		reason, differs := reasons[d.Part]
		if unseen.Has(d.Part) || !differs && d.Part.Kind != plan.PartField && !maskedName(d.Part) {
			continue
		}
		if d.Secret && v.redacted && slices.Contains(slices.Concat(v.model.Redacted(p.narrowFrom), v.model.Redacted(p.narrowTo)), d.Part) {
			d.Secret, d.Notes = false, append(d.Notes, "the must-gather has redacted the contents")
		}
		step.Changes = append(step.Changes, Change{Diff: d, Cost: reason.Action, Detail: v.mask.Text(reason.Detail)})
	}
	step.Redacted = slices.SortedFunc(maps.Keys(unseen), func(a, b plan.Part) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	switch {
	case len(unseen) > 0 && known != plan.Reboot && (step.Action != plan.Blocked || len(step.Changes) == 0):
		step.Action, step.Drain, step.Services, step.Refusal, step.Assumed = plan.Reboot, !v.model.SingleNode(node), nil, "", true
	case len(step.Changes) == 0 && step.Action == plan.Live:
		step.Action = sameContents(p)
	}
	return step
}

func maskedName(part plan.Part) bool { return strings.Contains(part.Name, diff.Withheld) }

// sameContents is what a node does between two configs with the same contents. It takes another name without a reboot.
func sameContents(p pair) plan.NodeAction {
	if p.from.Name == p.to.Name {
		return plan.Unchanged
	}
	return plan.Live
}

// unseen returns the files and units that both configs have, and of which nothing says whether they differ. Two
// redacted ones of different lengths are known to differ.
func (v *view) unseen(p pair) sets.Set[plan.Part] {
	if !v.redacted {
		return nil
	}
	inFrom, inTo := sets.New(v.model.Redacted(p.from)...), sets.New(v.model.Redacted(p.to)...)
	inBoth := sets.New(v.model.Parts(p.from)...).Intersection(sets.New(v.model.Parts(p.to)...))
	differing := sets.New(v.model.Differences(p.from, p.to)...)
	return inFrom.Union(inTo).Intersection(inBoth).Difference(inFrom.Intersection(inTo).Intersection(differing))
}

// withImage adds to a step the move from one built image to another. Either is empty for the OS as it is shipped.
func (v *view) withImage(step Step, node *corev1.Node, from, to string) Step {
	if from == to && to != mco.Unbuilt {
		return step
	}
	moved := v.model.WithImage(mco.Step{}, cmp.Or(node, &corev1.Node{}), from, to)
	change := Change{Diff: plan.Diff{Part: plan.Part{Kind: plan.PartBuiltImage}, Action: plan.Update}, Cost: plan.Reboot, Detail: moved.Reasons[0].Detail}
	for _, side := range []struct {
		image string
		text  *string
	}{{from, &change.Before}, {to, &change.After}} {
		if *side.text = v.mask.Text(side.image); side.image == mco.Unbuilt {
			*side.text = "(not built yet)"
		}
	}
	if step.Changes = append(step.Changes, change); step.Action != plan.Blocked {
		step.Action, step.Drain, step.Services, step.Assumed = moved.Action, moved.Drain, nil, false
	}
	return step
}
