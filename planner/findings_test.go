package planner_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func TestARebootForNothingButSpellingIsNeedless(t *testing.T) {
	for _, test := range []struct {
		from, to string
		needless bool
	}{
		{file("/etc/a", "x"), sourced("/etc/a", "data:,x"), true},
		{file("/etc/a", "x"), sourced("/etc/a", "data:,y"), false},
		{file("/etc/a", "x"), strings.Replace(file("/etc/a", "x"), "420", "384", 1), false},
		{"kernelArguments: [a, b]", "kernelArguments: [b a]", true},
		{"kernelArguments: [a=1, a=2]", "kernelArguments: [a=2, a=1]", false},
		{"kernelArguments: [hugepagesz=1G, hugepages=2]", "kernelArguments: [hugepages=2, hugepagesz=1G]", false},
		{"extensions: [ipsec, usbguard]", "extensions: [usbguard, ipsec]", true},
		{file("/etc/a", "x"), "kernelType: realtime, " + sourced("/etc/a", "data:,x"), false},
	} {
		p := planned(t, with(t, lab(), config("50-a", "worker", test.from)), manifests(t, config("50-a", "worker", test.to))).acts("...rrrr")
		if test.needless {
			equal(t, "nodes", len(p.finds("needless-reboot", plan.Warning).Nodes), 4)
		} else {
			p.lacks("needless-reboot")
		}
	}
}

func TestAPolicyIsOfferedOnlyWhereItAvoidsTheReboot(t *testing.T) {
	chrony := config("50-a", "worker", file("/etc/chrony.conf", "pool a\n"))
	motd := config("50-b", "worker", file("/etc/motd.d/a", "hello\n"))
	equal(t, "block", planned(t, lab(), configuration(t, chrony, motd)).finds("policy-available", plan.Info).Snippet,
		"disruption_policy {\n  file \"/etc/chrony.conf\" {\n    restart = [\"chronyd.service\"]\n  }\n  file \"/etc/motd.d/a\" {}\n}\n")

	entries := planned(t, lab(), manifests(t, chrony, motd)).finds("policy-available", plan.Info).Snippet
	pasted := "apiVersion: operator.openshift.io/v1\nkind: MachineConfiguration\nmetadata: {name: cluster}\nspec:\n nodeDisruptionPolicy:\n  files:\n  " +
		strings.ReplaceAll(entries, "\n", "\n  ")
	planned(t, lab(), manifests(t, chrony, motd, pasted)).acts("...llll").lacks("policy-available")

	for _, p := range []result{
		planned(t, fixture.Cluster(fixture.Options{Release: "4.16.0"}), manifests(t, chrony)),
		planned(t, lab(), manifests(t, chrony, config("50-b", "worker", "kernelArguments: [a]"))),
		planned(t, lab(), manifests(t, chrony, policy("{path: /etc/chrony.conf, actions: [{type: Reboot}]}"))),
		planned(t, with(t, lab(), config("50-c", "worker", file("/etc/sysctl.d/a.conf", "a=1"))), deleting(kube.MachineConfigs.KindInfo, "50-c")),
	} {
		p.acts("...rrrr").lacks("policy-available")
	}
}

func TestGuardsCountOnlyWhatThePlanCausesOrReleases(t *testing.T) {
	guarded := func(limit int, documents ...string) *plan.Desired {
		desired := manifests(t, documents...)
		desired.Guard = plan.Guard{MaxReboots: &limit, ProtectedPools: []string{"master"}, Allow: []string{"guard"}}
		return desired
	}
	arguments := config("50-a", "worker", "kernelArguments: [a]")
	planned(t, lab(), guarded(4, arguments)).lacks("guard")
	equal(t, "nodes", len(planned(t, lab(), guarded(3, arguments)).finds("guard", plan.Error).Nodes), 4)

	underway := pending(t, lab(), arguments)
	planned(t, underway, guarded(0, config("60-b", "worker", sshKey))).acts("...rrrr").lacks("guard")
	planned(t, underway, guarded(0, config("60-b", "worker", "kernelArguments: [b]"))).finds("guard", plan.Error)
	pause(underway, "")
	planned(t, underway, guarded(0, workerFields("paused: false"))).finds("guard", plan.Error)

	planned(t, lab(), guarded(0, config("50-a", "master", sshKey))).lacks("guard")
	drain := guarded(0, config("50-a", "master", file("/etc/a", "")), policy("{path: /etc/a, actions: [{type: Drain}]}"))
	contains(t, planned(t, lab(), drain).acts("ddd....").finds("guard", plan.Error).Summary, "protected pool master")
}

func TestAMisspeltProtectedPoolIsAMistake(t *testing.T) {
	_, err := planner.Plan(&plan.Desired{Guard: plan.Guard{ProtectedPools: []string{"mastr"}}}, lab(), planner.Options{})
	contains(t, fmt.Sprint(err), `Did you mean "master"?`)
}

func TestAnAllowedErrorBecomesAWarning(t *testing.T) {
	state := lab()
	editNode(state, "master-1", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse })
	desired := manifests(t, config("50-a", "master", "kernelArguments: [a]"))
	p := planned(t, state, desired)
	equal(t, "stopped", p.Stopped(), true)
	for _, finding := range p.Findings {
		desired.Guard.Allow = append(desired.Guard.Allow, string(finding.Code))
	}
	p = planned(t, state, desired)
	equal(t, "stopped once allowed", p.Stopped(), false)
	equal(t, "allowed", p.finds("quorum-at-risk", plan.Warning).Allowed, true)
}

func TestSensitiveValuesAreInNothingThatIsShown(t *testing.T) {
	const value = "hunter2hunter2"
	for _, spec := range []string{"kernelArguments: [key=" + value + "], " + file("/etc/"+value, value), "kernelType: " + value, "extensions: [" + value + "]"} {
		desired := manifests(t, config("50-a", "worker", spec))
		desired.Sensitive = []string{value}
		p := planned(t, lab(), desired)
		p.Changes[0].Write = plan.Write{}
		if shown := asJSON(t, p.Plan); strings.Contains(shown, value) {
			t.Errorf("%s shows: %s", spec, shown)
		}
	}
}

func TestAQuotedMaxUnavailableStallsThePool(t *testing.T) {
	planned(t, lab(), manifests(t, workerFields("maxUnavailable: 2"))).lacks("pool-stalled")
	quoted := workerFields("maxUnavailable: '2'")
	planned(t, lab(), manifests(t, quoted)).finds("pool-stalled", plan.Error)
	planned(t, with(t, lab(), quoted), &plan.Desired{}).finds("pool-stalled", plan.Warning)
}
