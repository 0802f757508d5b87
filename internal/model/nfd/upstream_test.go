package nfd_test

import (
	"testing"

	"github.com/poolform/poolform/internal/testutil/fixture"
)

// The labels are what nodefeaturerule.Execute of Node Feature Discovery 0.18.3 gives for the same rules and features.
func TestRulesGiveTheLabelsThatTheRealRuleEngineGives(t *testing.T) {
	state := with(t, bare("4.20.0"), instance(""))
	for _, o := range fixture.Objects(t, "testdata/rules.yaml") {
		state.Put(o)
	}
	want(t, "labels", ruleLabels(state, "worker-0"), "any-of-two=true has-AVX2=true nic-15b3=0200 one-device=true part-of-value=true")
}
