package planfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/plan"
)

const approvalSample = "testdata/approval-format-1.json"

func approvedPlan() *plan.Plan {
	return &plan.Plan{
		Cluster: plan.Cluster{ID: "cluster-1"},
		Changes: []plan.Change{{
			Action: plan.Update, Ref: plan.Ref{Kind: "MachineConfig", Name: "99-worker-motd"},
			Diffs: []plan.Diff{{Part: plan.Part{Kind: plan.PartFile, Name: "/etc/motd"}, After: "hunter2"}},
			Write: plan.Write{After: []byte(`"hunter2"`), BeforeDigest: "before", AfterDigest: "after", Intent: "intent"},
		}},
		Nodes: []plan.Node{{Name: "worker-0", Pool: "worker", Action: plan.Reboot, Drain: true, Caused: true}},
	}
}

func TestAnApprovalHoldsTheOutcomeAndNoContents(t *testing.T) {
	path := filepath.Join(t.TempDir(), "approval")
	if err := WriteApproval(path, approvedPlan()); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(path); err != nil || strings.Contains(string(text), "hunter2") {
		t.Errorf("the approval is %s (%v)", text, err)
	}
	for _, file := range []string{path, approvalSample} {
		got, err := ReadApproval(file)
		if err != nil {
			t.Fatal(err)
		}
		if difference := cmp.Diff(Of(approvedPlan()), Of(got)); difference != "" || OtherWrites(got, approvedPlan()) != nil {
			t.Errorf("%s: %s", file, difference)
		}
		other := approvedPlan()
		if other.Changes[0].Write.Intent = "another"; len(OtherWrites(got, other)) != 1 {
			t.Errorf("%s lets other contents through", file)
		}
	}
}

func TestASavedPlanAndAnApprovalAreNotTakenForEachOther(t *testing.T) {
	if _, err := ReadApproval(sample); err == nil || !strings.Contains(err.Error(), "is a saved plan") {
		t.Errorf("got %v", err)
	}
	if _, _, err := Read(approvalSample); err == nil || !strings.Contains(err.Error(), "give it to --approval") {
		t.Errorf("got %v", err)
	}
}
