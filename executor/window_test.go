package executor

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/plan"
)

func TestAWaveFitsIfItCanStartBeforeTheWindowCloses(t *testing.T) {
	now := time.Date(2027, time.January, 9, 2, 0, 0, 0, time.UTC)
	p := &plan.Plan{Pools: []plan.Pool{
		{Name: "held", Paused: true, NodeTime: time.Hour, Waves: [][]string{{"h"}}},
		{Name: "by-itself", NodeTime: time.Hour, Waves: [][]string{{"b"}}},
		{Name: "master", NodeTime: 10 * time.Minute, Waves: [][]string{{"m0"}, {"m1"}}},
		{Name: "worker", NodeTime: 20 * time.Minute, Waves: [][]string{{"w0", "w1"}, {"w2"}}},
	}}
	for _, name := range []string{"b", "h", "m0", "m1", "w0", "w1", "w2"} {
		p.Nodes = append(p.Nodes, plan.Node{Name: name, Action: plan.Reboot, Deferred: name == "h"})
	}
	for name, test := range map[string]struct {
		options  Options
		window   time.Duration
		fit      string
		severity plan.Severity
		late     []string
	}{
		"all":          {Options{}, 50 * time.Minute, "02:50:00Z: 4 of 4", plan.Info, nil},
		"masters last": {Options{}, 30 * time.Minute, "02:30:00Z: 2 of 4", plan.Warning, []string{"m0", "m1"}},
		"a soak":       {Options{Soak: 15 * time.Minute}, 30 * time.Minute, "02:30:00Z: 1 of 4", plan.Warning, []string{"w2", "m0", "m1"}},
		"side by side": {Options{Parallel: true}, 15 * time.Minute, "02:15:00Z: 3 of 4", plan.Warning, []string{"w2"}},
		"closed":       {Options{}, -time.Minute, "01:59:00Z: 0 of 4", plan.Warning, []string{"w0", "w1", "w2", "m0", "m1"}},
	} {
		test.options.now, test.options.Until = func() time.Time { return now }, now.Add(test.window)
		finding := test.options.wavesInWindow(p, []string{"held", "master", "worker"})[0]
		want := []any{"Waves that fit before 2027-01-09T" + test.fit, test.severity, test.late}
		if difference := cmp.Diff(want, []any{finding.Summary, finding.Severity, finding.Nodes}); difference != "" {
			t.Errorf("%s (-want +got):\n%s", name, difference)
		}
	}
}
