package examples_test

import (
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func TestEachConfigurationPlansAsItsReadmeSays(t *testing.T) {
	state, err := cluster.ReadSnapshot("cluster")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		dir string
		// reboots holds the waves in which nodes reboot, and live how many update in place.
		reboots [][]string
		live    int
	}{
		{"quickstart", [][]string{{"worker-2"}, {"worker-3"}}, 5},
		{"telco", [][]string{{"worker-2"}, {"worker-3"}}, 0},
		{"environments/staging", [][]string{{"worker-0", "worker-1"}, {"worker-2", "worker-3"}}, 3},
		{"environments/production", [][]string{{"worker-0"}, {"worker-1"}, {"worker-2"}, {"worker-3"}}, 3},
	} {
		t.Run(c.dir, func(t *testing.T) {
			desired, err := hcl.Load(c.dir, hcl.Options{})
			if err != nil {
				t.Fatal(err)
			}
			p, err := planner.Plan(desired, state, planner.Options{})
			if err != nil {
				t.Fatal(err)
			}
			for _, finding := range p.Findings {
				// A PerformanceProfile's kernel arguments depend on the CPU's vendor, which no object tells.
				if finding.Severity != plan.Info && (finding.Code != "unpredictable" || !hasPerformanceProfile(desired)) {
					t.Errorf("%s %s: %s", finding.Severity, finding.Code, finding.Summary)
				}
			}
			if difference := cmp.Diff(c.reboots, rebootWaves(p)); difference != "" {
				t.Errorf("reboots (-want +got):\n%s", difference)
			}
			if live, drain := p.Count(plan.Live), p.Count(plan.Drain); live != c.live || drain != 0 {
				t.Errorf("%d nodes update live and %d drain, want %d and 0", live, drain, c.live)
			}
		})
	}
}

func rebootWaves(p *plan.Plan) [][]string {
	actions := map[string]plan.NodeAction{}
	for _, node := range p.Nodes {
		actions[node.Name] = node.Action
	}
	var waves [][]string
	for _, pool := range p.Pools {
		for _, wave := range pool.Waves {
			if actions[wave[0]] == plan.Reboot {
				waves = append(waves, wave)
			}
		}
	}
	return waves
}

func TestEachConfigurationIsFormatted(t *testing.T) {
	for _, dir := range []string{"quickstart", "telco", "environments/site", "environments/staging", "environments/production"} {
		source, err := os.ReadFile(dir + "/main.hcl")
		if err != nil {
			t.Fatal(err)
		}
		if formatted, err := hcl.Format("main.hcl", source); err != nil || string(formatted) != string(source) {
			t.Errorf("%s is not formatted: %v", dir, err)
		}
	}
}

func hasPerformanceProfile(desired *plan.Desired) bool {
	return slices.ContainsFunc(desired.Objects, func(o plan.Object) bool { return o.Ref.Kind == "PerformanceProfile" })
}
