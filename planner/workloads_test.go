package planner_test

import (
	"errors"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

const (
	guardedPod = `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: db-0, labels: {app: db}}, spec: {nodeName: worker-1},
		status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`
	strictBudget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: shop, name: db},
		spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}, status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1}}`
	tunedByPods = `{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {namespace: ` + kube.TuningNamespace + `, name: db}, spec: {
		profile: [{name: db, data: "[main]\ninclude=openshift-node\n[sysctl]\nvm.swappiness=1\n"}],
		recommend: [{profile: db, priority: 10, match: [{type: pod, label: app, value: db}]}]}}`
)

func TestWorkloadsAreReadOnlyIfTheyMatterAndGiveTheSamePlanAsIfReadFirst(t *testing.T) {
	add := func(state *kube.State) *kube.State {
		state = state.Clone()
		state.Put(parse(t, guardedPod))
		state.Put(parse(t, strictBudget))
		state.SetAccess(kube.Pods.KindInfo, kube.Listed)
		state.SetAccess(kube.DisruptionBudgets.KindInfo, kube.Listed)
		state.Note(plan.Finding{Code: "not-permitted", Severity: plan.Warning, Summary: "A note of the reader's"})
		return state
	}
	for _, c := range []struct {
		change, shows string
		reads         int
	}{
		{config("50-a", "worker", sshKey), "", 0},
		{config("50-a", "worker", file("/etc/a", "")), "drain-blocked", 1},
		{tunedByPods, "tuning profile db", 1},
	} {
		state, desired, reads := lab(), manifests(t, c.change), 0
		state.SetAccess(kube.Tuneds.KindInfo, kube.Listed)
		got, err := planner.Plan(desired, state, planner.Options{Workloads: func(read *kube.State) (*kube.State, error) {
			reads++
			return add(read), nil
		}})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "reads", reads, c.reads)
		if c.reads > 0 {
			equal(t, "plan", asJSON(t, got), asJSON(t, planned(t, add(state), desired).Plan))
			contains(t, asJSON(t, got), c.shows)
		}
	}
}

func TestAFailureToReadWorkloadsFailsThePlan(t *testing.T) {
	gone := errors.New("the server is gone")
	_, err := planner.Plan(manifests(t, config("50-a", "worker", file("/etc/a", ""))), lab(),
		planner.Options{Workloads: func(*kube.State) (*kube.State, error) { return nil, gone }})
	equal(t, "error", errors.Is(err, gone), true)
}
