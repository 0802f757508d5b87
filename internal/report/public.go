package report

import (
	"slices"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// forPublic returns a plan without the contents of the files that other users of a node may not read. A comment or a
// page gets published, and a secret in such a file need not have a form that poolform recognises.
func forPublic(p *plan.Plan) *plan.Plan {
	public := *p
	public.Changes, public.Pools = slices.Clone(p.Changes), slices.Clone(p.Pools)
	for i := range public.Changes {
		public.Changes[i].Diffs = lists.Map(p.Changes[i].Diffs, withheldIfPrivate)
	}
	for i := range public.Pools {
		public.Pools[i].Diffs = lists.Map(p.Pools[i].Diffs, withheldIfPrivate)
	}
	return &public
}

func withheldIfPrivate(d plan.Diff) plan.Diff {
	if d.Private && d.Before+d.After != "" {
		d.Before, d.After = "", ""
		d.Notes = slices.Concat([]string{"the contents are not shown, because others may not read this file on the node"}, d.Notes)
	}
	return d
}
