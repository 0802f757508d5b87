package importer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/importer"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/recorded"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func TestAdoptingALiveClusterRebootsNothingAndAnEditThenPlansOneLine(t *testing.T) {
	snapshot := must(cluster.ReadSnapshot(recorded.Path(t, "clusters", "4.20-custom")))
	sb := sandboxtest.Load(t, snapshot, sandbox.Behaviour{})
	before := sandboxtest.Settle(t, sb)
	live := must(cluster.FromConfig(sb.Config()))
	dir := written(t, must(importer.FromState(must(live.Read(t.Context())), "prod")))
	planned := func() *plan.Plan {
		return must(planner.Plan(must(hcl.Load(dir, hcl.Options{})), must(live.Read(t.Context())), planner.Options{}))
	}

	result, err := must(executor.New(live, executor.Options{})).Apply(t.Context(), executor.Request{
		Desired: must(hcl.Load(dir, hcl.Options{})),
		Confirm: func(*plan.Plan) (bool, error) { return true, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	after := sandboxtest.Settle(t, sb)
	for _, pool := range kube.Pools.List(after) {
		if was := kube.Pools.Get(before, pool.Name); pool.Spec.Paused || pool.Spec.Configuration.Name != was.Spec.Configuration.Name {
			t.Errorf("the pool %s is paused or has a new config", pool.Name)
		}
	}
	if reboots := must(sb.Reboots(t.Context())); len(reboots)+len(result.Updated) > 0 {
		t.Errorf("reboots: %v; updated: %v", reboots, result.Updated)
	}
	if changes := planned().Changes; len(changes) > 0 {
		t.Fatalf("the second plan changes %s", changes[0].Ref)
	}

	path := filepath.Join(dir, "machine_configs.hcl")
	if err := os.WriteFile(path, []byte(strings.Replace(string(must(os.ReadFile(path))), "interval = 30", "interval = 60", 1)), 0o644); err != nil {
		t.Fatal(err)
	}
	changes := planned().Changes
	if len(changes) != 1 || len(changes[0].Diffs) != 1 || changes[0].Diffs[0].After != "interval = 60\n" || changes[0].Drift {
		t.Errorf("the edit plans %+v", changes)
	}
}
