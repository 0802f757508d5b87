package tuning_test

import (
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// The profiles are what calculateProfile of the Node Tuning Operator's 4.20 branch gives for the same file.
func TestNodesGetTheProfilesThatTheRealOperatorChooses(t *testing.T) {
	state := kube.NewState(fixture.Objects(t, "testdata/choice.yaml")...)
	operator, got := tuning.NewOperator(state), map[string]string{}
	for _, node := range kube.Nodes.List(state) {
		choice, _ := operator.Choose(node)
		got[node.Name] = choice.Profile
	}
	equal(t, "profiles", got, map[string]string{
		"plain": "all-workers", "edge": "edge-pool", "rack-1": "fast-disk-in-rack-1",
		"rack-2": "all-workers", "fpga": "gpu-or-fpga", "no-pool": "fallback",
	})
}
