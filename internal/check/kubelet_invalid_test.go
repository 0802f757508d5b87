package check_test

import (
	"testing"

	"github.com/poolform/poolform/plan"
)

func TestSettingsThatKeepTheKubeletFromStartingAreFound(t *testing.T) {
	set := func(settings string) []string { return list(kubeletConfig("a", "worker", "{"+settings+"}")) }
	expect(t, "kubelet-invalid",
		scenario{name: "negative", change: set("maxPods: -4"), want: plan.Error, says: list("maxPods", "worker-0", "!master-0")},
		scenario{name: "below the default low threshold", change: set("imageGCHighThresholdPercent: 75"), want: plan.Error},
		scenario{name: "both thresholds", change: set("imageGCHighThresholdPercent: 75, imageGCLowThresholdPercent: 70")},
		scenario{name: "one log file", change: set("containerLogMaxFiles: 1"), want: plan.Error},
		scenario{name: "serial and parallel", change: set("serializeImagePulls: true, maxParallelImagePulls: 3"), want: plan.Error},
		scenario{name: "critical pods outlast the rest", change: set("shutdownGracePeriod: 30s, shutdownGracePeriodCriticalPods: 1m"), want: plan.Error},
		scenario{name: "critical pods within", change: set("shutdownGracePeriod: 3m, shutdownGracePeriodCriticalPods: 1m")},
		scenario{name: "no grace period", change: set("evictionSoft: {memory.available: 1Gi}"), want: plan.Error, says: list("memory.available")},
		scenario{name: "a grace period", change: set("evictionSoft: {memory.available: 1Gi}, evictionSoftGracePeriod: {memory.available: 1m}")},
		scenario{name: "there already", given: set("maxPods: -4"), change: list(arguments("master", "a")), want: plan.Warning},
	)
}
