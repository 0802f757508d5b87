package tuning_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestATunedSelectsAPoolOnlyByLabelsThatItHas(t *testing.T) {
	pool := fixture.Pool("fast")
	// This selector also matches no labels at all.
	pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: kube.RoleLabel, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"master"}},
	}}
	for name, test := range map[string]struct {
		labels map[string]string
		want   bool
	}{
		"its role":     {map[string]string{kube.RoleLabel: "fast"}, true},
		"another role": {map[string]string{kube.RoleLabel: "master"}, false},
		"no labels":    {nil, false},
	} {
		tuned := &kube.Tuned{Spec: kube.TunedSpec{Recommend: []kube.TunedRecommend{{MachineConfigLabels: test.labels}}}}
		if got := tuning.SelectsPool(tuned, pool); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
