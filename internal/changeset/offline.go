package changeset

import (
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/plan"
)

// WithoutCluster returns the desired objects as if each were created in an empty cluster that accepts everything. Objects
// that do not decode are missing from After. The error is plan.Diagnostics.
func WithoutCluster(desired *plan.Desired) (Result, error) {
	r := newResolver(desired, nil)
	if r.gather(); len(r.diagnostics) == 0 {
		r.renderDeliveries()
	}
	if len(r.diagnostics) > 0 {
		return Result{}, r.sortedDiagnostics()
	}
	for _, w := range r.inWriteOrder() {
		raw := jsonobj.Encode(r.render(w))
		r.changes = append(r.changes, plan.Change{Action: plan.Create, Ref: w.ref, Origin: w.origin, Write: plan.Write{After: raw}})
		if stored, err := w.kind.Parse(raw); err == nil {
			r.after.Put(stored)
		}
	}
	return Result{Changes: r.changes, After: r.after, declared: r.wanted}, nil
}
