package report

import (
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

type targetingJSON struct {
	Targets []string      `json:"targets"`
	Needed  []string      `json:"needed"`
	LeftOut []leftOutJSON `json:"left_out"`
}

type leftOutJSON struct {
	Action    plan.ChangeAction `json:"action"`
	Group     string            `json:"group"`
	Kind      string            `json:"kind"`
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Address   string            `json:"address"`
	Partly    bool              `json:"partly"`
}

func targetingToJSON(t *plan.Targeting) *targetingJSON {
	if t == nil {
		return nil
	}
	return &targetingJSON{list(t.Targets), list(t.Needed), lists.Map(t.LeftOut, func(l plan.LeftOut) leftOutJSON {
		return leftOutJSON{l.Action, l.Ref.Group, l.Ref.Kind, l.Ref.Namespace, l.Ref.Name, l.Address, l.Partly}
	})}
}
