package planner_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func TestASettledClusterStandsStill(t *testing.T) {
	state := lab()
	state.SetAccess(kube.Tuneds.KindInfo, kube.Listed)
	p := planned(t, state, &plan.Desired{}).acts(".......")
	worker := p.pool("worker")
	equal(t, "rendered", *worker.Rendered, worker.RenderedBefore)
	equal(t, "certainty", worker.Certainty, plan.Exact)
	equal(t, "findings", asJSON(t, p.Findings), "null")
	equal(t, "estimate", p.Estimate, 0)
}

func TestAFileRebootsItsPoolAndNamesItsLine(t *testing.T) {
	state, desired := lab(), manifests(t, config("50-a", "worker", file("/etc/a", "a\n")), workerFields("maxUnavailable: 3"))
	desired.Objects[0].Parts = []plan.DeclaredPart{{Part: plan.Part{Kind: plan.PartFile, Name: "/etc/a"}, Source: plan.Source{File: "input.yaml", Line: 7}}}
	p := planned(t, state, desired).acts("...rrrr")

	worker, reason := p.pool("worker"), p.node("worker-0").Reasons[0]
	equal(t, "reason", fmt.Sprint(reason.Part, reason.Config, reason.Origin.Source), "{file /etc/a}50-ainput.yaml:7")
	equal(t, "waves", fmt.Sprint(worker.Waves), "[[worker-0 worker-1 worker-2] [worker-3]]")
	equal(t, "estimate", p.Estimate, 20*time.Minute)
	equal(t, "diff", fmt.Sprint(len(worker.Diffs), worker.Diffs[0].After, worker.Diffs[0].Source.Line), "1a\n7")

	after := applied(t, state, desired)
	rendered := kube.MachineConfigs.Get(after, kube.Pools.Get(after, "worker").Spec.Configuration.Name)
	equal(t, "rendered", *worker.Rendered, rendered.Name)
	equal(t, "digest", worker.Digest, mco.Digest(rendered))
}

func TestAKubeletSettingIsTracedToItsField(t *testing.T) {
	desired := manifests(t, kubelet("dense", "worker", "maxPods: 500, systemReserved: {cpu: '2'}"))
	for line, field := range map[int]string{11: "maxPods", 12: "systemReserved.cpu"} {
		desired.Objects[0].Parts = append(desired.Objects[0].Parts, plan.DeclaredPart{
			Part: plan.Part{Kind: plan.PartField, Name: "spec.kubeletConfig." + field}, Source: plan.Source{File: "input.yaml", Line: line},
		})
	}
	got := ""
	for _, reason := range planned(t, lab(), desired).acts("...rrrr").node("worker-0").Reasons {
		got += fmt.Sprintln(reason.Part.Name, reason.Config, reason.Detail, reason.Origin.Source.Line)
	}
	equal(t, "reasons", got, "/etc/kubernetes/kubelet.conf 99-worker-generated-kubelet maxPods 11\n"+
		"/etc/node-sizing-enabled.env 99-worker-generated-kubelet systemReserved.cpu 12\n")
}

func TestRemovingAnOverrideBlamesTheOverride(t *testing.T) {
	state := with(t, lab(), config("50-a", "worker", file("/etc/a", "a")), config("60-b", "worker", file("/etc/a", "b")))
	p := planned(t, state, deleting(kube.MachineConfigs.KindInfo, "60-b")).acts("...rrrr")
	equal(t, "config", p.node("worker-0").Reasons[0].Config, "60-b")
	planned(t, state, manifests(t, config("50-a", "worker", file("/etc/a", "hidden")))).acts(".......")
}

func TestEveryConfigThatChangesAListIsAReason(t *testing.T) {
	state := with(t, lab(), config("50-a", "worker", "kernelArguments: [a]"), config("60-b", "worker", "kernelArguments: [b]"))
	desired := manifests(t, config("50-a", "worker", "kernelArguments: [c]"), config("70-d", "worker", "kernelArguments: [d]"))
	got := ""
	for _, reason := range planned(t, state, desired).node("worker-0").Reasons {
		got += fmt.Sprintln(reason.Config, reason.Origin.Source.Line)
	}
	equal(t, "reasons", got, "50-a 1\n70-d 2\n")
}

func TestAnOverriddenFileThatMovesInTheOrderGoesOutLive(t *testing.T) {
	state := with(t, lab(), config("50-a", "worker", file("/etc/a", "a")), config("60-b", "worker", file("/etc/b", "b")))
	p := planned(t, state, manifests(t, config("40-c", "worker", file("/etc/b", "hidden")))).acts("...llll")
	contains(t, p.node("worker-0").Reasons[0].Detail, "nothing changes on the node")
}

func TestNodesThatChangePool(t *testing.T) {
	state := with(t, lab(), customPool("other"))
	p := planned(t, state, manifests(t, customPool("infra"), role("worker-1", "infra"))).acts("....l..")
	moved := p.node("worker-1")
	equal(t, "move", fmt.Sprint(moved.PoolBefore, ">", moved.Pool, moved.LabelsGained, moved.Reasons[0].Part, moved.Reasons[0].Origin.Source.Line),
		"worker>infra[node-role.kubernetes.io/infra=] {pool infra} 2")
	equal(t, "diffs of a pool like its parent", len(p.pool("infra").Diffs), 0)
	equal(t, "changed", p.pool("infra").Changed, true)

	planned(t, state, manifests(t, role("worker-1", "other"), config("50-a", "other", "kernelArguments: [a]"))).acts("....r..")

	p = planned(t, with(t, state, role("worker-1", "other")), manifests(t, customPool("infra"), config("50-a", "worker", "kernelArguments: [a]"),
		"{apiVersion: v1, kind: Node, metadata: {name: worker-1, labels: {"+kube.NodeRolePrefix+"infra: '', "+kube.NodeRolePrefix+"other: ''}}}")).acts("...r.rr")
	equal(t, "pool of a node in two", p.node("worker-1").Pool, "")
}

func TestDeletingAPoolStrandsItsNodesUnlessApplyWaitsForThem(t *testing.T) {
	state := applied(t, lab(), configuration(t, customPool("infra"), role("worker-1", "infra"), config("50-a", "infra", "kernelArguments: [a]")))
	planned(t, state, configuration(t)).acts("....r..").lacks("blocked")

	editPool(state, "infra", func(pool *mcfgv1.MachineConfigPool) { delete(pool.Labels, kube.OwnerLabel) })
	p := planned(t, state, deleting(kube.Pools.KindInfo, "infra")).acts("....b..")
	contains(t, p.finds("blocked", plan.Error).Fix, "Move its nodes out")
	equal(t, "drain", p.node("worker-1").Drain, false)
	equal(t, "pools", len(p.Pools), 2)
}

func TestARefusedPoolKeepsItsConfigWhileOthersMove(t *testing.T) {
	state := with(t, lab(), customPool("infra"), role("worker-3", "infra"))
	p := planned(t, state, manifests(t, config("50-ok", "master", file("/etc/a", "")), config("50-bad", "worker", "fips: true"))).acts("rrr....")
	equal(t, "line", p.finds("rejected", plan.Error).Source.Line, 2)
	equal(t, "changed", p.pool("worker").Changed, false)
	equal(t, "sources", len(p.pool("worker").Sources), len(kube.Pools.Get(state, "worker").Spec.Configuration.Source))

	planned(t, state, manifests(t, kubelet("bad", "worker", "clusterDomain: a"), config("50-a", "worker", file("/etc/a", "")))).
		acts("......r").finds("rejected", plan.Error)
}

func TestRemovingWhatHoldsAPoolReleasesAllThatItMissed(t *testing.T) {
	missed := config("50-missed", "worker", "kernelArguments: [a]")
	for obstacle, kind := range map[string]*kube.KindInfo{
		kubelet("bad", "worker", "clusterDomain: a"): kube.KubeletConfigs.KindInfo,
		config("bad", "worker", "kernelType: fast"):  kube.MachineConfigs.KindInfo,
		config("bad", "worker", "fips: true"):        kube.MachineConfigs.KindInfo,
	} {
		state := pending(t, lab(), obstacle, missed)
		planned(t, state, &plan.Desired{}).acts(".......").lacks("rejected").finds("render-degraded", plan.Warning)
		planned(t, state, manifests(t, config("60-more", "worker", sshKey))).acts(".......").finds("rejected", plan.Error)
		planned(t, state, deleting(kind, "bad")).acts("...rrrr").lacks("rejected", "render-degraded")
	}
}

func TestADaemonsRefusalIsAnErrorThatCannotBeAllowed(t *testing.T) {
	desired := manifests(t, config("50-a", "worker", sourced("/etc/a", "https://example.com/a")))
	desired.Guard.Allow = []string{"blocked"}
	finding := planned(t, lab(), desired).acts("...bbbb").finds("blocked", plan.Error)
	equal(t, "finding", fmt.Sprint(len(finding.Nodes), finding.Pools, finding.Source.Line), "4 [worker] 1")
}

func TestAPolicyOutlivesItsFileOnlyInAConfiguration(t *testing.T) {
	both := []string{config("50-a", "worker", file("/etc/a", "")), policy("{path: /etc/a, actions: [{type: Restart, restart: {serviceName: a.service}}]}")}
	p := planned(t, lab(), manifests(t, both...)).acts("...llll")
	equal(t, "services", fmt.Sprint(p.node("worker-0").Services), "[restart a.service]")

	planned(t, applied(t, lab(), configuration(t, both...)), configuration(t)).acts("...llll")

	removal := manifests(t, policy(""))
	removal.Delete = []plan.Ref{kube.MachineConfigs.Ref("", "50-a")}
	planned(t, with(t, lab(), both...), removal).acts("...rrrr")
}

func TestPausedPoolsDeferAndTheirReleaseCounts(t *testing.T) {
	type flags struct{ deferred, pending, caused bool }
	for name, test := range map[string]struct {
		by    string
		input []string
		want  flags
	}{
		"an admin's pause stays":           {"", nil, flags{true, true, false}},
		"the input lifts it":               {"", []string{workerFields("paused: false")}, flags{false, true, true}},
		"the input adds to what it holds":  {"", []string{config("60-b", "worker", sshKey)}, flags{true, true, true}},
		"an interrupted apply's is lifted": {kube.PausedByApply, nil, flags{false, true, true}},
		"unless the input asks for one":    {kube.PausedByApply, []string{workerFields("paused: true")}, flags{true, true, false}},
		"only release lifts a hold":        {kube.PausedByHold, []string{workerFields("paused: false")}, flags{true, true, false}},
	} {
		state := pending(t, lab(), config("50-a", "worker", "kernelArguments: [a]"))
		pause(state, test.by)
		node := planned(t, state, manifests(t, test.input...)).acts("...rrrr").node("worker-0")
		equal(t, name, flags{node.Deferred, node.Pending, node.Caused}, test.want)
	}
}

func TestANodeInFlightTakesTheWorseOfItsTwoSteps(t *testing.T) {
	state := pending(t, lab(), config("50-a", "worker", "kernelArguments: [a]"))
	pick(state, mco.StateWorking)
	p := planned(t, state, &plan.Desired{}).acts("...rrrr").lacks("reboots-twice")
	equal(t, "supplier of a pending change", p.node("worker-1").Reasons[0].Config, "50-a")

	undo := deleting(kube.MachineConfigs.KindInfo, "50-a")
	equal(t, "twice", fmt.Sprint(planned(t, state, undo).acts("...r...").finds("reboots-twice", plan.Warning).Nodes), "[worker-0]")

	pick(state, mco.StateDegraded)
	planned(t, state, undo).acts(".......")
}

func TestAJoiningNodeStartsFromItsPoolsConfig(t *testing.T) {
	state := lab()
	editNode(state, "worker-0", func(n *corev1.Node) { n.Annotations = nil })
	planned(t, state, &plan.Desired{}).acts(".......")
	planned(t, state, manifests(t, config("50-a", "worker", sshKey))).acts("...llll")
}

func TestMarkersAreNoSources(t *testing.T) {
	state, marker := lab(), fixture.Config("99-marker", "worker")
	want := planned(t, state, &plan.Desired{})
	marker.Labels[kube.MarkerLabel] = "x"
	kube.MachineConfigs.Put(state, marker)
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	equal(t, "plan", asJSON(t, planned(t, state, &plan.Desired{}).Plan), asJSON(t, want.Plan))
}

func TestANewPoolWithAKubeletConfigMayRebootTwiceOnOldReleases(t *testing.T) {
	input := []string{customPool("infra"), role("worker-0", "infra"), kubelet("dense", "infra", "maxPods: 500")}
	old := fixture.Cluster(fixture.Options{Release: "4.18.0"})
	planned(t, old, manifests(t, input...)).acts("...r...").finds("reboots-twice", plan.Warning)
	planned(t, old, configuration(t, input...)).lacks("reboots-twice")
	planned(t, lab(), manifests(t, input...)).lacks("reboots-twice")
}

func TestAFailedKubeletConfigHoldsANewPoolOnlyOnNewReleases(t *testing.T) {
	desired := manifests(t, customPool("edge"), role("worker-1", "edge"),
		config("50-edge", "edge", "kernelArguments: [a]"), kubelet("edge", "edge", "clusterDomain: example.com"))
	for release, want := range map[string]string{"4.16.0": "....r..", "4.19.0": "....r..", "4.20.0": "......."} {
		planned(t, fixture.Cluster(fixture.Options{Release: release}), desired).acts(want).finds("rejected", plan.Error)
	}
}

func TestAClusterThatLacksTheEssentialsIsAMistake(t *testing.T) {
	for kind, want := range map[*kube.KindInfo]string{
		kube.Pools.KindInfo: "hosted control planes", kube.Nodes.KindInfo: "no nodes", kube.MachineConfigs.KindInfo: "no MachineConfigs",
	} {
		state := lab()
		for _, o := range state.List(kind) {
			state.Delete(o.Ref())
		}
		_, err := planner.Plan(&plan.Desired{}, state, planner.Options{})
		if !errors.As(err, new(plan.Diagnostics)) {
			t.Fatalf("without %s: got %v", kind.Name, err)
		}
		contains(t, err.Error(), want)
	}
}

func TestExplainTracesAFileThroughItsSuppliers(t *testing.T) {
	state := lab()
	desired := manifests(t, kubelet("dense", "worker", "maxPods: 500"), config("50-a", "worker", file("/etc/a", "")))
	whole, err := planner.Explain(desired, state, "worker-0", "")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "whole", fmt.Sprint(whole.Node.Action, len(whole.Diffs), whole.From != whole.To, whole.Part), "reboot2 true <nil>")

	one, err := planner.Explain(desired, state, "worker-0", "/etc/kubernetes/kubelet.conf")
	if err != nil {
		t.Fatal(err)
	}
	winner := one.Part.Suppliers[3]
	equal(t, "one", fmt.Sprint(len(one.Diffs), one.Part.Action, winner.Config, winner.GeneratedBy, winner.Origin.Source.Line),
		"1reboot99-worker-generated-kubeletKubeletConfig/dense1")

	unit, err := planner.Explain(desired, state, "master-0", "/etc/systemd/system/kubelet.service")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "unit", fmt.Sprint(unit.Part.Part, unit.Part.Suppliers[0].Config, len(unit.Diffs)), "{unit kubelet.service}00-master0")

	_, err = planner.Explain(desired, state, "wroker-0", "")
	contains(t, fmt.Sprint(err), `Did you mean "worker-0"?`)
}
