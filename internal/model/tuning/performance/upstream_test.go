package performance_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// The settings are what kubeletconfig.New of the Node Tuning Operator's 4.20 branch gives for the same profile, without its zero values.
func TestAProfileGivesTheKubeletSettingsThatTheRealOperatorGives(t *testing.T) {
	want := jsonobj.Of([]byte(`{
		"cpuManagerPolicy": "static", "cpuManagerPolicyOptions": {"full-pcpus-only": "true"}, "cpuManagerReconcilePeriod": "5s",
		"memoryManagerPolicy": "Static", "topologyManagerPolicy": "single-numa-node", "maxPods": 90, "reservedSystemCPUs": "1,0,8-9",
		"evictionHard": {"imagefs.available": "15%", "memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%"},
		"systemReserved": {"memory": "2Gi"}, "kubeReserved": {"memory": "500Mi"}, "reservedMemory": [{"numaNode": 0, "limits": {"memory": "2648Mi"}}]
	}`))
	profile := kube.PerformanceProfiles.Of(fixture.Objects(t, "testdata/profile.yaml")[0])
	products, err := performance.Make(profile, performance.Options{Rules: releases.For("4.20.0"), Pools: kube.Pools.List(fixture.Cluster(fixture.Options{}))})
	if err != nil {
		t.Fatal(err)
	}
	got := jsonobj.Of(products.Kubelet.Spec.KubeletConfig.Raw)
	delete(got, "apiVersion")
	delete(got, "kind")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}
