package report_test

import (
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
)

func TestAClusterIsNotSettledIfTheUserCannotSeeAnUpgrade(t *testing.T) {
	for access, want := range map[kube.Access]string{kube.Listed: "", kube.Forbidden: "no permission to see whether an upgrade is under way"} {
		state := kube.NewState()
		state.SetAccess(kube.ClusterVersions.KindInfo, access)
		if got := strings.Join(report.Status{State: state, Current: &plan.Plan{}}.Concerns(), ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
