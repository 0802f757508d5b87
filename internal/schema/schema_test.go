package schema

import (
	"reflect"
	"strings"
	"testing"

	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
)

func TestKeysGetTheirNamesInSnakeCase(t *testing.T) {
	for key, want := range map[string]string{
		"maxPods": "max_pods", "kubeAPIQPS": "kube_api_qps", "kubeAPIBurst": "kube_api_burst", "reservedSystemCPUs": "reserved_system_cpus",
		"cpuCFSQuotaPeriod": "cpu_cfs_quota_period", "makeIPTablesUtilChains": "make_iptables_util_chains", "failCgroupV1": "fail_cgroup_v1",
		"x509": "x509", "providerID": "provider_id", "imageGCHighThresholdPercent": "image_gc_high_threshold_percent",
	} {
		if got := SnakeCase(key); got != want {
			t.Errorf("%s gives %s, want %s", key, got, want)
		}
	}
}

func TestEveryKubeletFieldHasAnArgumentWithAType(t *testing.T) {
	for f := range reflect.TypeFor[kubeletv1beta1.KubeletConfiguration]().Fields() {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" {
			if field := Kubelet.Field(SnakeCase(key)); field == nil || field.Path != "spec.kubeletConfig."+key || strings.Contains(field.Type.String(), "= any") {
				t.Errorf("%s has the field %+v", key, field)
			}
		}
	}
}

func TestNoNameInABlockMeansTwoThings(t *testing.T) {
	seen := map[*Block]bool{}
	var check func(*Block)
	check = func(block *Block) {
		seen[block] = true
		names := Names(block.Fields)
		for _, nested := range block.Blocks {
			if names = append(names, nested.Type); !seen[nested] {
				check(nested)
			}
		}
		taken := map[string]bool{}
		for _, name := range names {
			if taken[name] {
				t.Errorf("%s has two of %s", block.Type, name)
			}
			taken[name] = true
		}
	}
	check(File)
}
