package nfd_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/nfd"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestARuleMovesTheNodesThatMatchAndItsDeletionMovesThemBack(t *testing.T) {
	before := withPool(running(t, "4.20.0"), prefix+"fast")
	after := with(t, before, fastRule)
	outcome := nfd.Predict(before, after.Mutable())
	want(t, "immediate", fmt.Sprint(outcome.Immediate), "map[worker-1:[gains label "+prefix+"fast=true]]")
	want(t, "from", outcome.LabelsFrom["worker-1"][0], object(t, fastRule).Ref())
	want(t, "pool", mco.Membership(after)["worker-1"].Pool, "special")
	want(t, "unknown", unknown(outcome), "")
	want(t, "caught up", nfd.Settled(after), kube.Progress{Done: true})

	undone := after.Clone()
	undone.Delete(object(t, fastRule).Ref())
	want(t, "awaited", nfd.Settled(undone).Message, "worker-1 still has the label "+prefix+"fast")
	want(t, "immediate", fmt.Sprint(nfd.Predict(after, undone.Mutable()).Immediate), "map[worker-1:[loses label "+prefix+"fast]]")
	want(t, "pool", mco.Membership(undone)["worker-1"].Pool, "worker")
}

func TestALabelSetByHandIsOverwrittenButNeverRemoved(t *testing.T) {
	before := running(t, "4.20.0")
	for _, name := range []string{"worker-0", "worker-1"} {
		node := kube.Nodes.Get(before, name).DeepCopy()
		node.Labels[prefix+"fast"] = "by-hand"
		kube.Nodes.Put(before, node)
	}
	after := with(t, before, fastRule)
	nfd.Predict(before, after.Mutable())
	want(t, "where the rule matches", kube.Nodes.Get(after, "worker-1").Labels[prefix+"fast"], "true")
	want(t, "where it does not", kube.Nodes.Get(after, "worker-0").Labels[prefix+"fast"], "by-hand")
}

func TestUnknownLabelsCountOnlyWhereTheyCouldMoveANode(t *testing.T) {
	silent := func(documents ...string) *kube.State {
		state := running(t, "4.20.0", documents...)
		state.Delete(kube.NodeFeatures.Ref(kube.DiscoveryNamespace, "worker-0"))
		return state
	}
	tuned := func(match string) string {
		return "{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {name: t}, spec: {recommend: [{profile: p, priority: 9, match: [" + match + "]}]}}"
	}
	const fast, card = prefix + "fast", prefix + "pci-15b3.present"
	byVendor := settings(`sources: {pci: {deviceClassWhitelist: ["02"], deviceLabelFields: [vendor]}}`)
	for name, c := range map[string]struct {
		before  *kube.State
		change  []string
		unknown string
	}{
		"a first install that nothing selects on":   {bare("4.20.0"), []string{instance(""), fastRule}, ""},
		"a first install and a pool on its rule":    {withPool(bare("4.20.0"), fast), []string{instance(""), fastRule}, "worker-0 worker-1"},
		"a first install and a pool on its own":     {withPool(bare("4.20.0"), card), []string{instance("")}, "worker-0 worker-1"},
		"a first install with that source off":      {withPool(bare("4.20.0"), card), []string{settings("core: {labelSources: [all, -pci]}")}, ""},
		"a rule with no NFD to run it":              {withPool(bare("4.20.0"), fast), []string{fastRule}, ""},
		"a dump that lacks NFD's kinds":             {withPool(fixture.Cluster(fixture.Options{Masters: 1}), fast), []string{fastRule}, ""}, // master wins anyway
		"the same with workers":                     {withPool(fixture.Cluster(fixture.Options{Workers: 1}), fast), []string{fastRule}, "worker-0"},
		"a node with no NodeFeature":                {withPool(silent(), fast), []string{fastRule}, "worker-0"},
		"its old rules, when another is added":      {withPool(silent(fastRule), fast), []string{rules("other", "labels: {a: b}, "+hasMellanox)}, ""},
		"a value that the pool does not select":     {withPool(silent(), fast), []string{rules("r", `labels: {fast: "false"}, `+hasMellanox)}, ""},
		"a label that a template may still give":    {withPool(silent(fastRule, rules("a", "labelsTemplate: fast=true, "+hasMellanox)), fast), []string{rules("nic", "name: none")}, "worker-0"},
		"a value that is looked up":                 {withPool(silent(), fast), []string{rules("r", `labels: {fast: "@kernel.selinux.enabled"}`)}, "worker-0"},
		"a label that NFD drops":                    {withPool(silent(), "a.kubernetes.io/b"), []string{rules("r", `labels: {a.kubernetes.io/b: "true"}, `+hasMellanox)}, ""},
		"a tuning profile on the label":             {silent(tuned("{label: " + fast + "}")), []string{fastRule}, "worker-0"},
		"a profile that also needs something else":  {silent(tuned("{label: " + fast + ", match: [{label: absent}]}")), []string{fastRule}, ""},
		"settings that rename a card's label":       {withPool(running(t, "4.20.0"), card), []string{byVendor}, "worker-1"},
		"settings of another source":                {withPool(running(t, "4.20.0"), card), []string{settings("sources: {usb: {deviceLabelFields: [vendor]}}")}, ""},
		"settings that hide the rule's feature":     {withPool(running(t, "4.20.0", fastRule), fast), []string{settings("core: {featureSources: [cpu]}")}, "worker-0 worker-1"},
		"a selector that takes the workers away":    {withPool(running(t, "4.20.0", fastRule), fast), []string{instance("operand: {workerNodeSelector: {a: b}}")}, "worker-0 worker-1"},
		"an earlier rule that a later one looks at": {withPool(silent(rules("z", `labels: {fast: "true"}, `+when("rule.matched", "v: {op: Exists}"))), fast), []string{rules("a", "vars: {v: b}, "+hasMellanox)}, "worker-0"},
	} {
		outcome := nfd.Predict(c.before, with(t, c.before, c.change...).Mutable())
		want(t, name, unknown(outcome), c.unknown)
	}
}

func TestAnUnknownNodeListsThePoolsThatItMayEndUpIn(t *testing.T) {
	before := withPool(bare("4.20.0"), prefix+"fast")
	want(t, "pools", fmt.Sprint(nfd.Predict(before, with(t, before, instance(""), fastRule).Mutable()).Pools["worker-0"]), "[special worker]")
}

func TestRemovingNFDTakesItsLabelsForCertainOnlyIfItPrunes(t *testing.T) {
	for spec, doubtful := range map[string]string{"": "worker-1", "prunerOnDelete: true": ""} {
		before := withPool(running(t, "4.20.0", instance(spec), fastRule), prefix+"fast")
		after := before.Clone()
		after.Delete(kube.Discoveries.Ref(kube.DiscoveryNamespace, "nfd"))
		want(t, "unknown with "+spec, unknown(nfd.Predict(before, after.Mutable())), doubtful)
		want(t, "left the pool with "+spec, mco.Membership(after)["worker-1"].Pool == "worker", doubtful == "")
	}
}

func TestSettledSaysWhatIsAwaited(t *testing.T) {
	pod := func(restarts int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: openshift-nfd, name: nfd-worker-a, labels: {app: nfd-worker}}, spec: {nodeName: worker-0},
  status: {containerStatuses: [{restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}}}]}}`, restarts)
	}
	const (
		crashing = "nfd-worker-a on worker-0 (CrashLoopBackOff)"
		crashes  = "its pods crash, so labels do not come: " + crashing
		fast     = prefix + "fast"
	)
	settled := running(t, "4.20.0")
	for progress, state := range map[kube.Progress]*kube.State{
		{Done: true}:                    bare("4.20.0"),
		{Done: true, Unconfirmed: true}: with(t, settled, rules("r", `labelsTemplate: "{{ lower 1 }}", `+hasMellanox)),
		{Message: "no worker has reported from worker-0, worker-1", Key: "report:worker-0, worker-1"}:                        with(t, bare("4.20.0"), instance("")),
		{Message: "worker-1 does not have the label " + fast + "=true yet", Key: "add-label:worker-1," + fast + ",true"}:     with(t, settled, fastRule),
		{Message: "the operator has not yet copied the rule nic into nfd.k8s-sigs.io", Key: "copy-rule:nic,nfd.k8s-sigs.io"}: with(t, settled, inFork(fastRule)),
		{Message: crashes, Key: "start-pods:" + crashing}:                                                                    with(t, settled, pod(1)),
		{Message: crashes, Key: "start-pods:" + crashing, Failed: true}:                                                      with(t, settled, pod(9)),
	} {
		want(t, "progress", nfd.Settled(state), progress)
	}
}

// Whatever a silent node turns out to have, a plan that did not call it unknown has its pool right.
func TestANodeThatIsNotUnknownEndsInThePredictedPool(t *testing.T) {
	matchers := []string{"name: always", hasMellanox, when("usb.device", ""), when("rule.matched", "other: {op: Exists}"), when("rule.matched", "other: {op: DoesNotExist}")}
	outputs := []string{
		`labels: {fast: "true"}`, `labels: {fast: "false"}`, "vars: {other: a}", "labels: {other: a}",
		`labels: {fast: "@kernel.selinux.enabled"}`, "labelsTemplate: fast=true", "varsTemplate: other=a",
	}
	ruleSet := rapid.Custom(func(r *rapid.T) (documents []string) {
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 3, rapid.ID).Draw(r, "names") {
			documents = append(documents, rules(name, rapid.SampledFrom(outputs).Draw(r, "output")+", "+rapid.SampledFrom(matchers).Draw(r, "matcher")))
		}
		return documents
	})
	base := withPool(running(t, "4.20.0"), prefix+"fast")
	for seed := range 400 {
		before := caughtUp(with(t, base, ruleSet.Example(2*seed)...))
		change := ruleSet.Example(2*seed + 1)
		truth := mco.Membership(caughtUp(with(t, before, change...)))
		for _, node := range []string{"worker-0", "worker-1"} {
			before.Delete(kube.NodeFeatures.Ref(kube.DiscoveryNamespace, node))
		}
		after := with(t, before, change...)
		outcome := nfd.Predict(before, after.Mutable())
		for node, member := range mco.Membership(after) {
			if outcome.UnknownNodes[node] == "" && member.Pool != truth[node].Pool {
				t.Fatalf("%s is predicted in %s and ends in %s\ngiven %q\nchange %q", node, member.Pool, truth[node].Pool, ruleSet.Example(2*seed), change)
			}
		}
	}
}

func BenchmarkPredict(b *testing.B) {
	for _, workers := range []int{200, 2000} {
		documents := []string{instance("")}
		for i := range workers {
			documents = append(documents, report(fmt.Sprint("worker-", i), "15b3"))
		}
		before := withPool(caughtUp(with(b, fixture.Cluster(fixture.Options{Workers: workers}), documents...)), prefix+"fast")
		after := with(b, before, fastRule)
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			for b.Loop() {
				nfd.Predict(before, after.Clone().Mutable())
			}
		})
	}
}
