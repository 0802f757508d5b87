package planner

import (
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// Predicted returns the state that a plan predicts, before any node has moved.
func Predicted(desired *plan.Desired, state *kube.State) (*kube.State, error) {
	r, err := predict(desired, state)
	if err != nil {
		return nil, err
	}
	return r.after, nil
}
