package planner_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

// randomInput returns objects that the cluster accepts, and that often meet in a name, a path or a pool.
func randomInput(random *rand.Rand) []string {
	one := func(options ...string) string { return options[random.IntN(len(options))] }
	input := []string{customPool("infra"), role(one("worker-0", "worker-1"), "infra")}
	for _, name := range []string{"10-a", "50-b", "60-c", "99-d"} {
		path, text := one("/etc/a", "/etc/b", "/etc/nmstate/openshift/a", "/etc/containers/registries.d/a"), one("p", "q")
		spec := one(file(path, text), file(path, text), sourced(path, "data:,"+text), sshKey, "kernelArguments: ["+text+"]", "kernelType: realtime")
		if random.IntN(3) > 0 {
			input = append(input, config(name, one("master", "worker", "worker", "infra"), spec))
		}
	}
	if pool := one("worker", "infra", "", ""); pool != "" {
		input = append(input, kubelet(pool, pool, "maxPods: "+one("250", "300", "400")))
	}
	if action := one("None", "Drain", ""); action != "" {
		input = append(input, policy("{path: /etc/a, actions: [{type: "+action+"}]}"))
	}
	return input
}

// forRandomChanges runs a property on clusters that hold one random input and are given another.
func forRandomChanges(t *testing.T, property func(*testing.T, *rand.Rand, *kube.State, *plan.Desired)) {
	t.Helper()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, declare := rand.New(rand.NewPCG(seed, 0)), manifests
			if seed%2 == 0 {
				declare = configuration
			}
			state := fixture.Cluster(fixture.Options{Release: fmt.Sprintf("4.%d.0", 17+seed/2%6)})
			property(t, random, applied(t, state, declare(t, randomInput(random)...)), declare(t, randomInput(random)...))
		})
	}
}

func TestTheSameInputInAnyOrderGivesTheSamePlanAndIsLeftAlone(t *testing.T) {
	forRandomChanges(t, func(t *testing.T, random *rand.Rand, state *kube.State, desired *plan.Desired) {
		input := asJSON(t, []any{desired, state.All()})
		want := asJSON(t, planned(t, state, desired).Plan)
		equal(t, "the input afterwards", asJSON(t, []any{desired, state.All()}), input)
		equal(t, "a second plan", asJSON(t, planned(t, state, desired).Plan), want)
		random.Shuffle(len(desired.Objects), func(i, j int) { desired.Objects[i], desired.Objects[j] = desired.Objects[j], desired.Objects[i] })
		equal(t, "a plan of the shuffled input", asJSON(t, planned(t, state, desired).Plan), want)
	})
}

func TestPlanningThePredictedStateChangesNothing(t *testing.T) {
	forRandomChanges(t, func(t *testing.T, _ *rand.Rand, state *kube.State, desired *plan.Desired) {
		first, second := planned(t, state, desired), planned(t, applied(t, state, desired), desired).acts(".......")
		equal(t, "changes", asJSON(t, second.Changes), "null")
		for _, pool := range second.Pools {
			equal(t, "the config of "+pool.Name, pool.RenderedBefore, *first.pool(pool.Name).Rendered)
			equal(t, "the certainty of "+pool.Name, pool.Certainty, plan.Exact)
		}
	})
}

func TestExactlyTheNodesWhoseConfigChangesAreInAWave(t *testing.T) {
	forRandomChanges(t, func(t *testing.T, _ *rand.Rand, state *kube.State, desired *plan.Desired) {
		p, after := planned(t, state, desired), applied(t, state, desired)
		for _, node := range p.Nodes {
			moves := mco.CurrentConfig(kube.Nodes.Get(state, node.Name)) != mco.CurrentConfig(kube.Nodes.Get(after, node.Name))
			equal(t, node.Name+" acts", node.Action != plan.Unchanged, moves)
			equal(t, node.Name+" is caused to", node.Caused, moves)
			equal(t, node.Name+" is in a wave", slices.Contains(slices.Concat(p.pool(node.Pool).Waves...), node.Name), moves)
			explained := slices.ContainsFunc(node.Reasons, func(r plan.Reason) bool { return r.Action == node.Action && r.Config != "" })
			equal(t, node.Name+" has a reason", explained || !node.Drain, true)
		}
	})
}

func BenchmarkPlan(b *testing.B) {
	for _, size := range []struct{ nodes, configs, pools int }{{200, 50, 3}, {2000, 50, 3}, {200, 500, 3}, {200, 50, 30}} {
		var input []string
		for i := range size.configs {
			input = append(input, config(fmt.Sprint("50-", i), "worker", file(fmt.Sprint("/etc/file-", i), "text")))
		}
		for i := range size.pools {
			name := fmt.Sprint("pool-", i)
			input = append(input, customPool(name), role(fmt.Sprint("worker-", i), name), config("60-"+name, name, "kernelArguments: ["+name+"]"))
		}
		state, desired := fixture.Cluster(fixture.Options{Masters: 3, Workers: size.nodes}), manifests(b, input...)
		b.Run(fmt.Sprintf("%d nodes, %d configs, %d pools", size.nodes, size.configs, size.pools), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				planned(b, state, desired)
			}
		})
	}
}
