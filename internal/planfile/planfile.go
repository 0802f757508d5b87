// Package planfile saves a plan for a later apply. Start at [Write] and [Read], or at [WriteApproval].
//
// A saved plan holds the input and the [Outcome] that was approved, but none of the cluster's objects, because apply
// plans again and compares. It holds the bytes of every file and sensitive value, so Write makes it private. An
// approval holds only the outcome. Neither is signed.
package planfile

import (
	"encoding/json"

	"github.com/poolform/poolform/plan"
)

// planFile is the format of a saved plan. Format 2 adds the digests of the objects that the plan writes, and targets.
var planFile = fileFormat{name: "poolform-plan", version: 2, noun: "saved plan", remedy: "make one with `poolform plan --out FILE`"}

type contents struct {
	Desired desired `json:"desired"`
	Outcome Outcome `json:"outcome"`
}

// Write saves a plan with mode 0600. Of the input it keeps only what apply writes.
func Write(path string, d *plan.Desired, p *plan.Plan) error {
	body, err := json.Marshal(contents{Desired: store(d), Outcome: Of(p)})
	if err != nil {
		return err
	}
	return planFile.write(path, body, 0o600)
}

// Read opens a saved plan. The Plan that it returns holds only the outcome.
func Read(path string) (*plan.Desired, *plan.Plan, error) {
	body, err := planFile.read(path)
	if err != nil {
		return nil, nil, err
	}
	var saved contents
	if json.Unmarshal(body, &saved) != nil {
		return nil, nil, planFile.damaged(path)
	}
	return saved.Desired.load(), saved.Outcome.Plan(), nil
}
