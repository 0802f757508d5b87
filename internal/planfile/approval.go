package planfile

import (
	"encoding/json"
	"fmt"

	"github.com/poolform/poolform/plan"
)

// approvalFile is the format of an approval.
var approvalFile = fileFormat{name: "poolform-approval", version: 1, noun: "approval", remedy: "make one with `poolform plan --approval FILE`"}

// approval is a plan's outcome without its input. It holds names and digests, and no contents.
type approval struct {
	Outcome Outcome `json:"outcome"`
	// Intents has the plan.Write.Intent of each of the outcome's changes, in the same order.
	Intents []string `json:"intents"`
}

func approvalOf(p *plan.Plan) approval {
	stored, intents := approval{Outcome: Of(p), Intents: []string{}}, map[plan.Ref]string{}
	for _, change := range p.Changes {
		intents[change.Ref] = change.Write.Intent
	}
	for _, change := range stored.Outcome.Changes {
		stored.Intents = append(stored.Intents, intents[plan.Ref(change.Ref)])
	}
	return stored
}

// plan returns nil if the intents do not fit the changes.
func (a approval) plan() *plan.Plan {
	if len(a.Intents) != len(a.Outcome.Changes) {
		return nil
	}
	approved := a.Outcome.Plan()
	for i, intent := range a.Intents {
		approved.Changes[i].Write.Intent = intent
	}
	return approved
}

// WriteApproval saves what a plan does, so that an apply of the same input can be held to it.
func WriteApproval(path string, p *plan.Plan) error {
	body, err := json.Marshal(approvalOf(p))
	if err != nil {
		return err
	}
	return approvalFile.write(path, body, 0o644)
}

// ReadApproval opens an approval. The Plan that it returns holds only the outcome and the intents.
func ReadApproval(path string) (*plan.Plan, error) {
	body, err := approvalFile.read(path)
	if err != nil {
		return nil, err
	}
	var stored approval
	if json.Unmarshal(body, &stored) == nil {
		if approved := stored.plan(); approved != nil {
			return approved, nil
		}
	}
	return nil, approvalFile.damaged(path)
}

// OtherWrites has a line for each object that now would get something else than was approved. A saved plan brings its
// own input, and so has no intents to compare.
func OtherWrites(approved, now *plan.Plan) (lines []string) {
	pair(approved.Changes, now.Changes, func(c plan.Change) plan.Ref { return c.Ref }, func(was, is *plan.Change) {
		if was != nil && is != nil && was.Write.Intent != "" && was.Write.Intent != is.Write.Intent {
			lines = append(lines, fmt.Sprintf("%s would get other contents than were approved", is.Ref))
		}
	})
	return lines
}
