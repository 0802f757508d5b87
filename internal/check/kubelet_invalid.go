package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

// kubeletInvalid finds settings that the operator passes on and the kubelet does not start with.
func kubeletInvalid(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, p := range v.pools {
		had := v.kubeletOf(p.from).faults()
		for _, fault := range v.kubeletOf(p.to).faults() {
			findings = append(findings, about(plan.Finding{
				Code: plan.CodeKubeletInvalid, Severity: errorIf(!slices.Contains(had, fault)),
				Source:  v.fileSource(p.winner(generate.KubeletConfPath), generate.KubeletConfPath),
				Summary: "The kubelet would not start: " + fault,
				Detail:  "The operator does not check this. The first node stays NotReady after its reboot, and has to be mended over SSH or replaced.",
				Fix:     "Correct the setting.",
			}, p))
		}
	}
	return merged(findings)
}

// faults quotes no value, which may be sensitive. Upstream: ValidateKubeletConfiguration and eviction.ParseThresholdConfig.
func (s kubeletSettings) faults() []string {
	var faults []string
	when := func(wrong bool, format string, args ...any) {
		if wrong {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	for _, key := range []string{
		"eventBurst", "eventRecordQPS", "kubeAPIBurst", "kubeAPIQPS", "maxOpenFiles", "maxPods", "podsPerCore", "registryBurst", "registryPullQPS",
	} {
		when(s.number(key) < 0, "%s is negative", key)
	}
	const lowKey, highKey = "imageGCLowThresholdPercent", "imageGCHighThresholdPercent"
	percent := func(key string, fallback int64) int64 {
		if s[key] == "" {
			return fallback
		}
		return s.number(key)
	}
	low, high := percent(lowKey, 80), percent(highKey, 85)
	when(low < 0 || high > 100 || low >= high, "%s (by default 80) must be below %s (by default 85), and both from 0 to 100", lowKey, highKey)
	when(cmp.Or(s.number("containerLogMaxFiles"), 5) < 2, "containerLogMaxFiles must be 2 or more")
	when(s["serializeImagePulls"] == "true" && s.number("maxParallelImagePulls") > 1, "maxParallelImagePulls cannot be above 1 with serializeImagePulls")
	when(s.duration("shutdownGracePeriodCriticalPods") > s.duration("shutdownGracePeriod"), "shutdownGracePeriodCriticalPods is longer than shutdownGracePeriod")
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if signal, soft := strings.CutPrefix(key, "evictionSoft."); soft && s.text(key) != "0%" && s.text(key) != "100%" {
			when(s["evictionSoftGracePeriod."+signal] == "", "evictionSoft has %s, and evictionSoftGracePeriod does not", signal)
		}
	}
	return faults
}

func (s kubeletSettings) duration(key string) time.Duration {
	duration, _ := time.ParseDuration(s.text(key)) // one that is missing is zero
	return duration
}
