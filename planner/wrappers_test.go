package planner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// revision reads documents as -f does, with those of base as --base.
func revision(t *testing.T, base []string, documents ...string) *plan.Desired {
	t.Helper()
	options := manifest.Options{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))}
	if base != nil {
		options.Base = []string{filepath.Join(t.TempDir(), "base.yaml")}
		if err := os.WriteFile(options.Base[0], []byte(strings.Join(base, "\n---\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	desired, err := manifest.Read(options)
	if err != nil {
		t.Fatal(err)
	}
	return desired
}

func enforced(name, complianceType, object string) string {
	return fmt.Sprintf("{apiVersion: policy.open-cluster-management.io/v1, kind: ConfigurationPolicy, metadata: {name: %s}, "+
		"spec: {remediationAction: enforce, object-templates: [{complianceType: %s, objectDefinition: %s}]}}", name, complianceType, object)
}

func synced(name, spec string) string {
	return fmt.Sprintf("{apiVersion: hive.openshift.io/v1, kind: SyncSet, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func arguments(list string) string { return config("50-site", "worker", "kernelArguments: ["+list+"]") }

func TestMusthaveKeepsWhatWasReplacedAndThePlanSaysSo(t *testing.T) {
	for _, c := range []struct{ live, edited, acts, kept string }{
		{arguments("hugepages=16"), arguments("hugepages=32"), "...rrrr", "the kernel argument hugepages=16"},
		{arguments("a, b"), arguments("a"), ".......", "the kernel argument b"},
		{config("50-site", "worker", file("/etc/a", "1")), config("50-site", "worker", file("/etc/a", "2")), ".......", "the old /etc/a beside the new one"},
		{config("50-site", "worker", sshKey), config("50-site", "worker", strings.Replace(sshKey, "new", "newer", 1)), "...llll", "1 old SSH key"},
	} {
		state := with(t, lab(), c.live)
		result := planned(t, state, revision(t, nil, enforced("p", "musthave", c.edited))).acts(c.acts)
		contains(t, result.finds("musthave-leftover", plan.Warning).Summary, c.kept)
		if strings.Contains(c.kept, "/etc/a") {
			result.finds("rejected", plan.Error)
		}
		replaced := planned(t, state, revision(t, nil, enforced("p", "mustonlyhave", c.edited))).lacks("musthave-leftover", "rejected")
		equal(t, "who applies it", replaced.Changes[0].AppliedBy, "ConfigurationPolicy/p")
		planned(t, state, revision(t, nil, enforced("p", "musthave", c.live))).acts(".......").lacks("musthave-leftover")
	}
	both, one := kubelet("k", "worker", "maxPods: 300, podPidsLimit: 5000"), kubelet("k", "worker", "maxPods: 300")
	removed := planned(t, with(t, lab(), both), revision(t, []string{enforced("p", "musthave", both)}, enforced("p", "musthave", one))).acts(".......")
	contains(t, removed.finds("musthave-leftover", plan.Warning).Summary, "spec.kubeletConfig.podPidsLimit")
}

func TestAPolicyMergesWithASnapshotAsWithItsCluster(t *testing.T) {
	secret := config("50-site", "worker", file("/etc/a", "password=hunter2"))
	dir := t.TempDir()
	if err := cluster.WriteSnapshot(with(t, lab(), secret), dir); err != nil {
		t.Fatal(err)
	}
	state, err := cluster.ReadSnapshot(dir)
	if err != nil {
		t.Fatal(err)
	}
	desired := revision(t, nil, enforced("p", "musthave", secret))
	equal(t, "changes", len(planned(t, state, desired).lacks("musthave-leftover").Changes), 0)
	rendered, err := planner.Render(desired, state)
	if err != nil || strings.Contains(string(rendered[0]), "poolform-source") {
		t.Errorf("rendered %s, %v", rendered, err)
	}
	if _, err := planner.Render(revision(t, nil, enforced("p", "musthave", arguments("a"))), state); err == nil {
		t.Error("a placeholder was rendered")
	}
}

func TestAPolicyThatReplacesAPausedPoolReleasesItsUpdate(t *testing.T) {
	state := pending(t, lab(), arguments("a"))
	pause(state, "")
	whole := workerFields("nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ''}}, machineConfigSelector: {matchLabels: {" + kube.RoleLabel + ": worker}}")
	for complianceType, released := range map[string]bool{"musthave": false, "mustonlyhave": true} {
		node := planned(t, state, revision(t, nil, enforced("p", complianceType, whole))).node("worker-0")
		equal(t, complianceType, node.Caused && !node.Deferred, released)
	}
}

func TestEachWrapperWritesInItsOwnWay(t *testing.T) {
	state := with(t, lab(), arguments("a"), kubelet("ours", "worker", "maxPods: 300"))
	remediation := func(scan, object string) string {
		return "{apiVersion: compliance.openshift.io/v1alpha1, kind: ComplianceRemediation, metadata: {name: r, labels: {compliance.openshift.io/scan-name: " + scan +
			"}}, spec: {apply: true, current: {object: {" + mcoKind + object + "}}}}"
	}
	patch := func(patchType, text string) string {
		return synced("s", fmt.Sprintf("patches: [{%sMachineConfig, name: 50-site, patchType: %s, patch: %q}]", mcoKind, patchType, text))
	}
	for document, want := range map[string]string{
		enforced("p", "mustnothave", arguments("other")):                                        "...rrrr delete MachineConfig/50-site",
		enforced("p", "mustnothave", config("absent", "worker", "")):                            "....... ",
		synced("s", "resources: ["+arguments("b")+"]"):                                          "...rrrr update MachineConfig/50-site",
		synced("s", "applyBehavior: CreateOnly, resources: ["+arguments("b")+"]"):               "....... ",
		patch("merge", "spec: {kernelArguments: [a]}"):                                          "....... ",
		patch("json", `[{"op": "replace", "path": "/spec/kernelArguments/0", "value": "b"}]`):   "...rrrr update MachineConfig/50-site",
		remediation("cis-master", "MachineConfig, spec: {kernelArguments: [audit=1]}"):          "rrr.... create MachineConfig/75-r",
		remediation("cis-worker", "KubeletConfig, spec: {kubeletConfig: {podPidsLimit: 5000}}"): "...rrrr update KubeletConfig/ours",
		remediation("cis-master", "KubeletConfig, spec: {kubeletConfig: {podPidsLimit: 5000}}"): "rrr.... create KubeletConfig/compliance-operator-kubelet-master",
	} {
		acts, change, _ := strings.Cut(want, " ")
		desired, got := revision(t, nil, document), ""
		for _, c := range planned(t, state, desired).acts(acts).lacks("unpredictable", "setting-shadowed", "already-absent").Changes {
			got += string(c.Action) + " " + c.Ref.String()
		}
		equal(t, document, got, change)
		own := planned(t, state, changeset.Applicable(desired)).acts(".......")
		own.finds("not-applied", plan.Warning)
		equal(t, "writes of an apply", len(own.Changes), 0)
	}
	planned(t, state, revision(t, nil, remediation("mine", "MachineConfig, spec: {}"))).acts("rrrrrrr").finds("unpredictable", plan.Warning)
}

func TestWritersThatUndoEachOtherAreUnpredictable(t *testing.T) {
	first, second := synced("a", "resources: ["+arguments("a")+"]"), synced("b", "resources: ["+arguments("b")+"]")
	state := with(t, lab(), arguments("b"))
	contains(t, planned(t, state, revision(t, nil, first, second)).acts("...rrrr").finds("unpredictable", plan.Warning).Detail, "SyncSet/a, SyncSet/b")
	planned(t, state, revision(t, nil, arguments("b"), first)).acts("...rrrr").finds("unpredictable", plan.Warning)
	planned(t, state, revision(t, []string{first, second}, first, second)).acts(".......").lacks("unpredictable")
	agreeing := planned(t, state, revision(t, nil, enforced("a", "musthave", arguments("a")), enforced("b", "musthave", arguments("b"))))
	agreeing.acts("...rrrr").lacks("unpredictable", "musthave-leftover")
}

func TestWhatCannotBePredictedRebootsOnlyTheNodesThatItMayReach(t *testing.T) {
	const blank = "'{{hub .X hub}}'"
	configMap := func(name string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: openshift-config}, data: {a: " + blank + "}}"
	}
	state := with(t, lab(), config("50-moves", "master", ""))
	for object, want := range map[string]string{
		arguments(blank): "...rrrr",
		config("50-moves", "worker", "kernelType: "+blank): "rrrrrrr",
		config("50-site", blank, ""):                       "rrrrrrr",
		config("50-site", "nobody", "kernelType: "+blank):  ".......",
		kubelet("k", "master", "maxPods: "+blank):          "rrr....",
		vfs("a", "mtu: "+blank):                            "...r...",
		configMap("user-ca-bundle"):                        "rrrrrrr",
		configMap("admin-acks"):                            ".......",
	} {
		desired := revision(t, nil, enforced("p", "musthave", object))
		desired.Guard.MaxReboots = new(0)
		result := planned(t, state, desired).acts(want)
		equal(t, "stopped", result.Stopped(), want != ".......")
		equal(t, "findings", strings.Count(asJSON(t, result.Findings), `"unpredictable"`), min(strings.Count(want, "r"), 1))
	}
}

func TestTheBasesShareIsToldApartAndCanBeAssumed(t *testing.T) {
	base := []string{arguments("a"), kubelet("k", "worker", "maxPods: 300")}
	onMasters := config("50-own", "master", file("/etc/a", "1"))
	desired := revision(t, base, append(base, onMasters)...)
	whole := planned(t, lab(), desired).acts("rrrrrrr")
	contains(t, whole.finds("base-pending", plan.Warning).Summary, "It reboots 4 nodes, and this change by itself reboots 3 nodes")
	equal(t, "owed", [2]bool{whole.node("worker-0").OwedByBase, whole.node("master-0").OwedByBase}, [2]bool{true, false})
	for _, change := range whole.Changes {
		equal(t, change.Ref.String()+" in the base", change.InBase, change.Ref.Name != "50-own")
	}

	desired.AssumeBase = true
	assumed := planned(t, lab(), desired).acts("rrr....").lacks("base-pending", "self-check", "setting-lost")
	assumed.finds("base-assumed", plan.Info)
	equal(t, "changes", len(assumed.Changes), 1)
	rolledOut := planned(t, with(t, lab(), base...), revision(t, base, append(base, onMasters)...)).acts("rrr....").lacks("base-pending")
	equal(t, "rendered", *assumed.pool("master").Rendered, *rolledOut.pool("master").Rendered)

	// Taking back what never went out costs nothing, unless it is assumed to have gone out.
	undo := revision(t, base, role("worker-0", "worker"))
	planned(t, lab(), undo).acts(".......").lacks("base-pending")
	undo.AssumeBase = true
	planned(t, lab(), undo).acts("...rrrr")

	broken := []string{config("50-broken", "worker", "fips: maybe")}
	same := revision(t, broken, broken...)
	same.AssumeBase = true
	planned(t, lab(), same).lacks("rejected")
}

func TestAnEditToABuiltInPoolsSelectorIsAnError(t *testing.T) {
	planned(t, lab(), manifests(t, workerFields("nodeSelector: {matchLabels: {a: b}}"))).finds("operator-config-edited", plan.Error)
	planned(t, lab(), manifests(t, workerFields("maxUnavailable: 2, nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ''}}"))).lacks("operator-config-edited")
}
