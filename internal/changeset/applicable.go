package changeset

import (
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Applicable returns the part of the input that apply writes, with a finding that names the rest. That rest is the
// contents of wrappers, the kinds of other operators, and what cannot be predicted. If there is none, it returns desired.
func Applicable(desired *plan.Desired) *plan.Desired {
	var (
		names  []string
		source plan.Source
	)
	leave := func(name string, at plan.Source) {
		if names = append(names, name); len(names) == 1 {
			source = at
		}
	}
	for _, d := range desired.Deliveries {
		leave(d.Wrapper, d.Origin.Source)
	}
	for _, u := range desired.Unpredictable {
		leave(u.Origin.Address, u.Origin.Source)
	}
	for _, o := range desired.Objects {
		if kube.Foreign.Match(o.Ref) {
			leave(o.Ref.String(), o.Origin.Source)
		}
	}
	for _, ref := range lists.Filter(desired.Delete, kube.Foreign.Match) {
		leave(ref.String(), plan.Source{})
	}
	if len(names) == 0 {
		return desired
	}
	own := *desired
	own.Deliveries, own.Unpredictable = nil, nil
	own.Objects = lists.Filter(desired.Objects, func(o plan.Object) bool { return !kube.Foreign.Match(o.Ref) })
	own.Delete = slices.DeleteFunc(slices.Clone(desired.Delete), kube.Foreign.Match)
	own.Findings = append(lists.Filter(desired.Findings, func(f plan.Finding) bool { return f.Code != plan.CodePolicyInforms }), plan.Finding{
		Code: plan.CodeNotApplied, Severity: plan.Warning, Source: source,
		Summary: "poolform does not apply " + words.List(slices.Compact(slices.Sorted(slices.Values(names)))),
		Detail:  "It never writes the contents of a wrapper, or another operator's objects. This plan leaves out what they would do to the nodes.",
		Fix:     "Deliver them with your usual tool. `poolform plan` shows their effect.",
	})
	return &own
}
