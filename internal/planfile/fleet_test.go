package planfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/plan"
)

const fleetSample = "testdata/fleet-approval-format-1.json"

func TestAFleetsApprovalHoldsEachOutcomeAndStage(t *testing.T) {
	var approval FleetApproval
	approval.Add("canary", new(1), approvedPlan())
	approval.Add("idle", nil, &plan.Plan{})
	path := filepath.Join(t.TempDir(), "approval")
	if err := approval.Write(path); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(path); err != nil || strings.Contains(string(text), "hunter2") {
		t.Errorf("the approval is %s (%v)", text, err)
	}
	for _, file := range []string{path, fleetSample} {
		got, err := ReadFleetApproval(file)
		if err != nil {
			t.Fatal(err)
		}
		canary, idle := got["canary"], got["idle"]
		if difference := cmp.Diff(Of(approvedPlan()), Of(canary.Plan)); difference != "" || canary.Plan.Changes[0].Write.Intent != "intent" {
			t.Errorf("%s: %s", file, difference)
		}
		if len(got) != 2 || *canary.Stage != 1 || idle.Stage != nil || idle.Plan == nil {
			t.Errorf("%s holds %+v", file, got)
		}
	}
}

func TestTheApprovalsOfAFleetAndOfAClusterAreNotTakenForEachOther(t *testing.T) {
	if _, err := ReadApproval(fleetSample); err == nil || !strings.Contains(err.Error(), "together with --fleet") {
		t.Errorf("got %v", err)
	}
	if _, err := ReadFleetApproval(approvalSample); err == nil || !strings.Contains(err.Error(), "is for one cluster") {
		t.Errorf("got %v", err)
	}
}
