package changeset_test

import (
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func motd(text string) plan.Object { return files(plan.Whole, "50-motd", "/etc/motd", "data:,"+text) }

func TestRemovingABlockDeletesItsObjectAndNoOther(t *testing.T) {
	c := newCluster(t)
	c.apply(&plan.Desired{Name: "other", Objects: []plan.Object{files(plan.Whole, "50-other", "/etc/b", "data:,b")}})
	c.wantChanges(c.apply(owned(motd("a"))), "create MachineConfig/50-motd")
	c.wantChanges(c.plan(plain()))
	result := c.apply(owned())
	c.wantChanges(result, "delete MachineConfig/50-motd")
	c.want(result.Changes[0].Origin.Address, "block.50-motd")
}

func TestPreventDestroyOutlivesItsBlockUntilItIsLifted(t *testing.T) {
	c := newCluster(t)
	config, label := motd("a"), role("worker-1", "edge")
	config.PreventDestroy, label.PreventDestroy = true, true
	c.apply(owned(config, label))
	result := c.plan(owned())
	c.wantChanges(result)
	c.wantFindings(result, "error prevent-destroy", "error prevent-destroy")
	c.apply(owned(motd("a"), role("worker-1", "edge")))
	c.wantChanges(c.apply(owned()), "update Node/worker-1", "delete MachineConfig/50-motd")
}

func TestForgettingLeavesObjectsAndKeysInPlaceAndDoesNothingElse(t *testing.T) {
	c := newCluster(t)
	c.apply(owned(at(motd("a"), `module.m.machine_config.motd["x"]`, 1), at(role("worker-1", "edge"), "pool.edge", 2)))
	desired := owned(files(plan.Whole, "50-new", "/etc/b", "data:,b"))
	desired.Forget = []string{"pool.egde"}
	c.mistake(desired, `Did you mean "pool.edge"?`)
	desired.Forget = []string{"module.m", "pool.edge"}
	c.wantChanges(c.apply(desired), "forget MachineConfig/50-motd", "forget Node/worker-1")
	c.wantChanges(c.plan(owned()))
	c.want(c.get(nodes, "worker-1", "metadata", "labels", kube.NodeRolePrefix+"edge"), "")
	c.want(c.get(configs, "50-motd", "metadata", "annotations"), nil)
}

func TestAnObjectWithTheSameContentIsAdoptedAndOneWithOtherContentTakesTheFlag(t *testing.T) {
	c := newCluster(t)
	c.apply(plain(files(plan.Literal, "50-motd", "/etc/motd", "data:;base64,YQ==")))
	same := c.plan(owned(motd("a")))
	c.wantChanges(same, "adopt MachineConfig/50-motd")
	c.wantFindings(same)
	other := owned(motd("b"))
	c.wantFindings(c.plan(other), "error adopt-required")
	other.Adopt = true
	c.wantChanges(c.apply(other), "adopt MachineConfig/50-motd")
}

func TestAnObjectThatSomeoneElseManagesIsRefusedEvenWithTheFlag(t *testing.T) {
	for holder, mark := range map[string]struct {
		value jsonobj.Value
		path  []string
	}{
		`configuration "lab"`: {"lab", []string{"metadata", "labels", kube.OwnerLabel}},
		"Argo CD":             {"app:x", []string{"metadata", "annotations", "argocd.argoproj.io/tracking-id"}},
		"to Argo CD":          {"app", []string{"metadata", "labels", "app.kubernetes.io/instance"}},
		"PerformanceProfile":  {jsonobj.List{jsonobj.Map{"kind": "PerformanceProfile", "name": "p"}}, []string{"metadata", "ownerReferences"}},
	} {
		c := newCluster(t)
		c.put(motd("a"))
		c.edit(configs, "50-motd", mark.value, mark.path...)
		desired := owned(motd("a"))
		desired.Adopt = true
		result := c.plan(desired)
		c.wantChanges(result)
		c.wantFindings(result, "error owned-elsewhere")
		c.want(strings.Contains(result.Findings[0].Summary, holder), true)
	}
}

func TestMarksOfALaterFormatAreNotMisread(t *testing.T) {
	c := newCluster(t)
	c.apply(owned(motd("a")))
	c.edit(configs, "50-motd", "2", "metadata", "annotations", kube.FormatAnnotation)
	c.mistake(owned(), "newer poolform")
}

func TestAnEditByHandIsDriftAndAnEditOfTheBlockIsNot(t *testing.T) {
	c := newCluster(t)
	limit := func(n string) plan.Object { return object(plan.Keys, pools, "worker", "spec: {maxUnavailable: "+n+"}") }
	c.apply(owned(motd("a"), limit("2")))
	for _, change := range c.apply(owned(motd("b"), limit("3"))).Changes {
		c.want(change.Drift, false)
	}
	c.edit(configs, "50-motd", jsonobj.List{"nosmt"}, "spec", "kernelArguments")
	c.edit(configs, "50-motd", "kept", "metadata", "annotations", "note")
	c.edit(pools, "worker", int64(9), "spec", "maxUnavailable")
	result := c.apply(owned(motd("b"), limit("3")))
	c.wantChanges(result, "update MachineConfigPool/worker", "update MachineConfig/50-motd")
	c.want(result.Changes[0].Drift && result.Changes[1].Drift, true)
	c.want(c.get(configs, "50-motd", "spec", "kernelArguments"), nil)
	c.want(c.get(configs, "50-motd", "metadata", "annotations", "note"), "kept")
}

func TestAKeyGetsItsEarlierValueBackOrGoes(t *testing.T) {
	c := newCluster(t)
	c.edit(pools, "worker", int64(2), "spec", "maxUnavailable")
	c.edit(nodes, "worker-2", "", "metadata", "labels", kube.NodeRolePrefix+"edge")
	before := c.get(nodes, "worker-1")
	c.wantChanges(c.apply(owned(
		object(plan.Keys, pools, "worker", `spec: {maxUnavailable: "10%"}`),
		role("worker-1", "edge"), role("worker-2", "edge"), role("worker-2", "worker"),
	)), "update MachineConfigPool/worker", "update Node/worker-1", "adopt Node/worker-2")
	c.apply(owned())
	c.want(c.get(pools, "worker", "spec", "maxUnavailable"), int64(2))
	c.want(c.get(nodes, "worker-1"), before)
	c.want(c.get(nodes, "worker-2", "metadata", "labels", kube.NodeRolePrefix+"edge"), nil)
	c.want(c.get(nodes, "worker-2", "metadata", "labels", kube.NodeRolePrefix+"worker"), "")
}

func TestTwoConfigurationsShareAnObjectButNoKey(t *testing.T) {
	c := newCluster(t)
	c.apply(owned(role("worker-1", "edge")))
	c.apply(&plan.Desired{Name: "lab", Objects: []plan.Object{role("worker-1", "lab")}})
	c.wantFindings(c.plan(owned(role("worker-1", "edge"), role("worker-1", "lab"))), "error owned-elsewhere")
	c.apply(owned())
	c.want(c.get(nodes, "worker-1", "metadata", "labels", kube.NodeRolePrefix+"lab"), "")
}

func TestASecretsEarlierValueIsNeverCopiedIntoItsMarks(t *testing.T) {
	c := newCluster(t)
	secrets := kube.Secrets.KindInfo
	c.put(object(plan.Literal, secrets, "s", "metadata: {namespace: ns}\ndata: {k: b2xkLXZhbHVl}"))
	result := c.apply(owned(object(plan.Keys, secrets, "s", "metadata: {namespace: ns}\nstringData: {k: new}")))
	c.want(strings.Contains(string(result.Changes[0].Write.After), "b2xkLXZhbHVl"), false)
}

func policy(paths ...string) plan.Object {
	var entries []string
	for _, path := range paths {
		entries = append(entries, "{path: "+path+", actions: [{type: None}]}")
	}
	return object(plan.Keys, policies, "cluster", "spec: {nodeDisruptionPolicy: {files: ["+strings.Join(entries, ",")+"]}}")
}

func TestAPolicyComesFirstAndGoesLast(t *testing.T) {
	c := newCluster(t)
	paths := func(raw []byte) (all []string) {
		for _, entry := range jsonobj.ListAt(jsonobj.Of(raw), "spec", "nodeDisruptionPolicy", "files") {
			all = append(all, jsonobj.StringAt(entry, "path"))
		}
		return all
	}
	theirs := policy("/etc/theirs")
	theirs.Form = plan.Literal
	c.apply(plain(theirs))
	result := c.apply(owned(motd("a"), policy("/etc/old")))
	c.wantChanges(result, "update MachineConfiguration/cluster", "create MachineConfig/50-motd")
	c.want(result.Changes[0].Write.Interim == nil, true)

	write := c.plan(owned(policy("/etc/new"))).Changes[0].Write
	c.want(paths(write.Interim), []string{"/etc/theirs", "/etc/new", "/etc/old"})
	c.want(paths(write.After), []string{"/etc/theirs", "/etc/new"})
	c.put(plan.Object{JSON: write.Interim}) // the apply stops here
	c.want(paths(c.apply(owned(policy("/etc/new"))).Changes[0].Write.After), []string{"/etc/theirs", "/etc/new"})
}

func TestAPolicyIsRefusedWhereTheReleaseHasNone(t *testing.T) {
	c := &cluster{t, fixture.Cluster(fixture.Options{Release: "4.16.0"})}
	c.wantFindings(c.plan(owned(policy("/etc/motd"))), "error rejected")
}

func TestAPauseThatTheBlockDoesNotMentionStays(t *testing.T) {
	for _, mark := range []jsonobj.Value{nil, kube.PausedByApply, kube.PausedByHold} {
		c := newCluster(t)
		c.apply(owned(customPool("edge", "")))
		c.edit(pools, "edge", true, "spec", "paused")
		c.edit(pools, "edge", mark, "metadata", "annotations", kube.PauseAnnotation)
		c.wantChanges(c.plan(owned(customPool("edge", ""))))
	}
}

func TestOurOwnPauseIsNeitherLiftedByTheInputNorLostToIt(t *testing.T) {
	c := newCluster(t)
	paused := func(value string) *plan.Desired {
		return owned(object(plan.Keys, pools, "worker", "spec: {paused: "+value+"}"))
	}
	c.apply(paused("false"))
	c.edit(pools, "worker", true, "spec", "paused")
	c.edit(pools, "worker", kube.PausedByApply, "metadata", "annotations", kube.PauseAnnotation)
	c.wantChanges(c.plan(paused("false")))
	c.apply(paused("true"))
	c.want(c.get(pools, "worker", "spec", "paused"), true)
	c.want(c.get(pools, "worker", "metadata", "annotations", kube.PauseAnnotation), nil)
	c.apply(owned())
	c.want(kube.Pools.Get(c.state, "worker").Spec.Paused, false)
}

func TestRemovingAPoolMovesItsNodesOutBeforeItGoes(t *testing.T) {
	c := newCluster(t)
	c.wantChanges(c.apply(owned(role("worker-1", "edge"), motd("a"), customPool("edge", ""))),
		"create MachineConfigPool/edge", "create MachineConfig/50-motd", "update Node/worker-1")
	result := c.plan(owned())
	c.wantChanges(result, "update Node/worker-1", "delete MachineConfig/50-motd", "delete MachineConfigPool/edge")
	c.want(result.Changes[2].Write.Interim == nil, true)

	c.edit(nodes, "worker-2", "", "metadata", "labels", kube.NodeRolePrefix+"edge")
	interim := jsonobj.Of(c.plan(owned()).Changes[2].Write.Interim)
	c.want(jsonobj.Get(interim, "spec", "nodeSelector", "matchLabels"), jsonobj.Map{"poolform.io/retiring-pool": ""})
}

func TestABlockMayNameOnlyAPoolThatWillBeThere(t *testing.T) {
	c := newCluster(t)
	c.mistake(owned(fragment(7, "maxPods: 1", "wroker")), "main.hcl:7", `Did you mean "worker"?`)
	c.apply(owned(customPool("edge", "")))
	c.mistake(owned(fragment(7, "maxPods: 1", "edge")), "this plan would delete it")
}

func TestSensitivePartsAreMarkedOnTheObjectAndHaveTheirLines(t *testing.T) {
	c := newCluster(t)
	config, file := motd("a"), plan.Part{Kind: plan.PartFile, Name: "/etc/motd"}
	config.Parts = []plan.DeclaredPart{{Part: file, Source: plan.Source{File: "main.hcl", Line: 4}, Sensitive: true}}
	result := c.apply(owned(config))
	c.want(c.get(configs, "50-motd", "metadata", "annotations", kube.SensitiveAnnotation), `["file:/etc/motd"]`)
	c.want(result.Origin(config.Ref, file).Source.Line, 4)
	c.want(result.Origin(config.Ref, plan.Part{Kind: plan.PartKernelType}).Source.Line, 1)
	c.want(result.Origin(configs.Ref("", "00-worker"), file), plan.Origin{})
}

func TestAFeatureRuleGoesWhereTheClusterServesIt(t *testing.T) {
	upstream, fork := kube.FeatureRules.KindInfo, kube.ForkFeatureRules.KindInfo
	rule := owned(object(plan.Whole, upstream, "nic", "spec: {rules: [{name: nic}]}"))
	for _, test := range []struct {
		upstream, fork kube.Access
		namespaced     bool
		want           plan.Ref
	}{
		{kube.NotServed, kube.Listed, true, fork.Ref(kube.DiscoveryNamespace, "nic")},
		{kube.Listed, kube.Listed, true, upstream.Ref(kube.DiscoveryNamespace, "nic")},
		{kube.Listed, kube.NotServed, false, upstream.Ref("", "nic")},
		{kube.Unread, kube.Unread, true, upstream.Ref(kube.DiscoveryNamespace, "nic")},
	} {
		c := newCluster(t)
		c.state.SetAccess(upstream, test.upstream)
		c.state.SetAccess(fork, test.fork)
		c.state.SetNamespaced(upstream, test.namespaced)
		c.want(c.apply(rule).Changes[0].Ref, test.want)
	}
	c := newCluster(t)
	for _, kind := range []*kube.KindInfo{upstream, fork, kube.Tuneds.KindInfo} {
		c.state.SetAccess(kind, kube.NotServed)
	}
	c.mistake(rule, "Install the Node Feature Discovery Operator")
	c.mistake(owned(object(plan.Whole, kube.Tuneds.KindInfo, "t", "spec: {}")), "Install the Node Tuning Operator")
}

func TestAPoolListedBesideWorkerMustTakeTheWorkersConfigs(t *testing.T) {
	c := newCluster(t)
	config := motd("a")
	config.Pools = []string{"worker", "edge"}
	c.put(customPool("edge", ""))
	c.wantChanges(c.plan(owned(config)), "create MachineConfig/50-motd")
	c.edit(pools, "edge", jsonobj.Map{"matchLabels": jsonobj.Map{kube.RoleLabel: "edge"}}, "spec", "machineConfigSelector")
	c.mistake(owned(config), `would not reach the pool "edge"`)
}
