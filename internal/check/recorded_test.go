package check_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
	"github.com/poolform/poolform/plan"
)

func readRecorded(t *testing.T, elements ...string) *kube.State {
	t.Helper()
	state, err := cluster.ReadSnapshot(recorded.Path(t, elements...))
	if err != nil {
		t.Fatal(err)
	}
	return state
}

// alarms lists the codes of a plan's warnings and errors, each once.
func alarms(p *plan.Plan) string {
	var codes []string
	for _, finding := range p.Findings {
		if finding.Severity != plan.Info {
			codes = append(codes, string(finding.Code))
		}
	}
	slices.Sort(codes)
	return strings.Join(slices.Compact(codes), " ")
}

var rebootAll = slices.Concat(rebootMasters, rebootWorkers)

func TestRecordedClustersRaiseOnlyWhatIsTrueOfThem(t *testing.T) {
	for name, want := range map[string]string{
		"clusters/4.16-plain":        "",
		"clusters/4.18-plain":        "",
		"clusters/4.20-plain":        "",
		"clusters/4.20-compact":      "",
		"clusters/4.20-sno":          "",
		"clusters/4.22-plain":        "",
		"clusters/4.20-custom":       "latent-reboot setting-shadowed",
		"clusters/4.20-paused":       "latent-reboot",
		"real/4.16-single-node":      "upgrade-in-progress",
		"real/4.18-realtime-rollout": "reboots-twice",
		"real/4.20-degraded-upgrade": "node-degraded pool-stalled upgrade-in-progress",
	} {
		if got := alarms(planned(t, manifests(t, rebootAll, nil), readRecorded(t, name))); got != want {
			t.Errorf("%s raises %q, want %q", name, got, want)
		}
	}
}

func TestProductionManifestsRaiseOnlyWhatIsTrueOfThem(t *testing.T) {
	want := map[string]string{
		"51-master-rh-registry-trust.yaml": "generated-file-replaced", // policy.json
		"51-worker-rh-registry-trust.yaml": "generated-file-replaced",
	}
	state := readRecorded(t, "clusters", "4.20-plain")
	files := fixture.Glob(t, recorded.Path(t, "field", "*", "*.yaml"))
	for _, file := range files {
		desired, err := manifest.Read(manifest.Options{Paths: []string{file}})
		if err != nil {
			t.Fatal(err)
		}
		on := state
		if kube.PerformanceProfiles.Is(desired.Objects[0].Ref) {
			// It is written for larger machines than the recorded ones.
			on = state.Clone()
			onNodes("", func(n *corev1.Node) {
				n.Status.Capacity[corev1.ResourceCPU], n.Status.Capacity[corev1.ResourceMemory] = resource.MustParse("72"), resource.MustParse("256Gi")
			})(t, on)
			if p := planned(t, desired, on); p.Stopped() {
				t.Errorf("%s is stopped: %s", filepath.Base(file), alarms(p))
			}
		} else if got := alarms(planned(t, desired, on)); got != want[filepath.Base(file)] {
			t.Errorf("%s raises %q", filepath.Base(file), got)
		}
	}
}

// The expected values were counted in the must-gather's files, apart from this code.
func TestTheRealMustGathersDrainForecast(t *testing.T) {
	state := readRecorded(t, "real", "4.9-must-gather")
	p := planned(t, manifests(t, rebootAll, nil), state)
	// Each of its ten budgets allows one disruption, and every pod has an owner.
	if got := alarms(p); got != "release-unknown" || len(withCode(p, "drain-unchecked")) > 0 {
		t.Errorf("it raises %q", got)
	}
	for code, want := range map[string][]string{
		"pod-local-data": {"13 OpenShift pods", "image-registry-7947d8f685-k8kxx", "alertmanager-main-0"},
		// Four deployments have a pod on each of the three masters, and may not have two on one.
		"pod-nowhere-to-go": {"12 OpenShift pods", "openshift-apiserver/", "openshift-oauth-apiserver/", "oauth-openshift-", "etcd-quorum-guard-"},
	} {
		text := fmt.Sprint(withCode(p, code))
		for _, part := range want {
			if !strings.Contains(text, part) {
				t.Errorf("want %q in %s", part, text)
			}
		}
	}

	routers := kube.DisruptionBudgets.GetIn(state, "openshift-ingress", "router-default").DeepCopy()
	routers.Status.DesiredHealthy, routers.Status.DisruptionsAllowed = 2, 0
	kube.DisruptionBudgets.Put(state, routers)
	blocked := withCode(planned(t, manifests(t, rebootAll, nil), state), "drain-blocked")
	const want = "The disruption budget openshift-ingress/router-default allows no eviction of router-default-7b4b9bd57c-l9c2r and router-default-7b4b9bd57c-8rm5g"
	if len(blocked) != 1 || blocked[0].Summary != want || len(blocked[0].Nodes) != 2 {
		t.Errorf("with the routers' budget spent: %+v", blocked)
	}
}
