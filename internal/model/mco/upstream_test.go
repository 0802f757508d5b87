package mco_test

import (
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// The names are what render.RunBootstrap of the Machine Config Operator's 4.20 branch gives for the same file.
// A name is a hash of the whole rendered config, so it shows any difference in the merge.
func TestPoolsRenderToTheNamesThatTheRealOperatorGives(t *testing.T) {
	state := kube.NewState(fixture.Objects(t, "testdata/render.yaml")...)
	for pool, want := range map[string]string{
		"master": "rendered-master-7021dc668a3e63942c1ca33becb8867d",
		"worker": "rendered-worker-3f5948d49ad0aa1c455b002223835878",
		"edge":   "rendered-edge-e188e94aff96b0a7dc5bd53e96de42f0",
	} {
		rendered, err := mco.NewModel(state).Render(kube.Pools.Get(state, pool))
		if err != nil {
			t.Errorf("%s: %v", pool, err)
		} else if rendered.Config.Name != want {
			t.Errorf("got %s, want %s", rendered.Config.Name, want)
		}
	}
}
