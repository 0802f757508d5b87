package changeset

import (
	"fmt"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// Replay is like [Changes], for writes that have already been worked out, as in a rollback.
func Replay(changes []plan.Change, state *kube.State) (Result, error) {
	r := newResolver(&plan.Desired{}, state)
	for _, change := range changes {
		if live := state.Get(change.Ref); live != nil && change.Write.Recreate {
			r.dropGenerated(live)
		}
		if change.Write.After == nil {
			r.after.Delete(change.Ref)
			continue
		}
		object, err := kube.Parse(change.Write.After)
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", change.Ref, err)
		}
		r.after.Put(object)
	}
	return Result{Changes: slices.Clone(changes), After: r.after}, nil
}
