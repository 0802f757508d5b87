package madeup

import (
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
)

func TestEveryNodeRunsItsPoolsConfig(t *testing.T) {
	for options, workers := range map[Options]int32{{}: 4, {Release: "4.16.3", Masters: 3}: 0, {Release: "4.22.0", Masters: 1, Workers: 2}: 2} {
		state := Cluster(options)
		if got := kube.Pools.Get(state, kube.WorkerPool).Status.MachineCount; got != workers {
			t.Errorf("%+v: %d workers", options, got)
		}
		if options.Release != "" && mco.ReleaseOf(state).Version != options.Release {
			t.Errorf("%+v: release %s", options, mco.ReleaseOf(state).Version)
		}
		for name, member := range mco.Membership(state) {
			node, target := kube.Nodes.Get(state, name), kube.Pools.Get(state, member.Pool).Spec.Configuration.Name
			if mco.CurrentConfig(node) != target || mco.Unavailable(node) || kube.MachineConfigs.Get(state, target) == nil {
				t.Errorf("%+v: %s is not settled on %s", options, name, target)
			}
		}
	}
}
