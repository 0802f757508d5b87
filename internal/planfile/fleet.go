package planfile

import (
	"encoding/json"

	"github.com/poolform/poolform/plan"
)

// fleetApprovalFile is the format of a fleet's approval.
var fleetApprovalFile = fileFormat{
	name: "poolform-fleet-approval", version: 1, noun: "approval", remedy: "make one with `poolform plan --fleet FILE --approval FILE`",
}

// FleetApproval gathers an approval for each cluster of a fleet. The zero value is ready to use.
type FleetApproval struct {
	Clusters []clusterApproval `json:"clusters"`
}

type clusterApproval struct {
	Name  string `json:"name"`
	Stage *int   `json:"stage,omitempty"`
	approval
}

// Add takes the outcome of a cluster's plan. The stage is nil in a fleet without stages.
func (f *FleetApproval) Add(name string, stage *int, p *plan.Plan) {
	f.Clusters = append(f.Clusters, clusterApproval{name, stage, approvalOf(p)})
}

// Write saves the approval.
func (f *FleetApproval) Write(path string) error {
	body, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return fleetApprovalFile.write(path, body, 0o644)
}

// ApprovedCluster is one cluster's part of a fleet's approval.
type ApprovedCluster struct {
	Stage *int
	// Plan holds only the outcome and the intents.
	Plan *plan.Plan
}

// ReadFleetApproval opens a fleet's approval, and returns its clusters by name.
func ReadFleetApproval(path string) (map[string]ApprovedCluster, error) {
	body, err := fleetApprovalFile.read(path)
	if err != nil {
		return nil, err
	}
	var stored FleetApproval
	if json.Unmarshal(body, &stored) != nil {
		return nil, fleetApprovalFile.damaged(path)
	}
	clusters := map[string]ApprovedCluster{}
	for _, cluster := range stored.Clusters {
		approved := cluster.plan()
		if approved == nil {
			return nil, fleetApprovalFile.damaged(path)
		}
		clusters[cluster.Name] = ApprovedCluster{cluster.Stage, approved}
	}
	return clusters, nil
}
