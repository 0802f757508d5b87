package changeset_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

func TestAManifestRemovesOnlyWhatItsLastVersionHad(t *testing.T) {
	c := newCluster(t)
	c.apply(plain(object(plan.Literal, configs, "50-x", workerRole+"spec: {kernelArguments: [a], extensions: [usbguard]}")))
	c.edit(configs, "50-x", "realtime", "spec", "kernelType")
	c.apply(plain(object(plan.Literal, configs, "50-x", workerRole+"spec: {extensions: [usbguard]}")))
	c.want(c.get(configs, "50-x", "spec"), jsonobj.Map{"extensions": jsonobj.List{"usbguard"}, "kernelType": "realtime"})
	c.want(c.get(configs, "50-x", "metadata", "labels", kube.OwnerLabel), nil)
}

func TestOnceTheControllerHasWipedTheLastApplyOnlyANullRemovesAField(t *testing.T) {
	c := newCluster(t)
	settings := func(text string) *plan.Desired {
		return plain(object(plan.Literal, kubelets, "k", "spec: {"+selectsWorkers+", kubeletConfig: {"+text+"}}"))
	}
	c.apply(settings("maxPods: 300, podPidsLimit: 8192"))
	c.edit(kubelets, "k", nil, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	c.wantChanges(c.plan(settings("maxPods: 300")))
	c.apply(settings("maxPods: 300, podPidsLimit: null"))
	c.want(c.get(kubelets, "k", "spec", "kubeletConfig"), jsonobj.Map{"maxPods": int64(300)})
}

func TestAPartialNodeManifestChangesOnlyWhatItNames(t *testing.T) {
	c := newCluster(t)
	status := c.get(nodes, "worker-1", "status")
	c.apply(plain(object(plan.Literal, nodes, "worker-1", "metadata: {labels: {rack: a}}")))
	c.want(c.get(nodes, "worker-1", "metadata", "labels", "rack"), "a")
	c.want(c.get(nodes, "worker-1", "metadata", "labels", kube.NodeRolePrefix+"worker"), "")
	c.want(c.get(nodes, "worker-1", "status"), status)
	c.mistake(plain(object(plan.Literal, nodes, "wroker-1", "{}")), "main.hcl:1", `Did you mean "worker-1"?`)
}

func TestWhatTheServerOrAControllerRewritesIsNoChange(t *testing.T) {
	for _, form := range []plan.Form{plan.Literal, plan.Whole} {
		c := newCluster(t)
		desired := plain(
			object(form, runtimes, "r", "spec: {"+selectsWorkers+", containerRuntimeConfig: {logSizeMax: 10240Mi}}"),
			object(form, configs, "50-x", workerRole+"spec: {kernelArguments: [a]}"),
			object(form, kube.PerformanceProfiles.KindInfo, "p", `spec: {cpu: {isolated: "1", reserved: "0"}, nodeSelector: {a: b}, workloadHints: {}}`),
		)
		if form == plan.Whole {
			desired.Name = "prod"
		}
		c.apply(desired)
		c.edit(runtimes, "r", "10Gi", "spec", "containerRuntimeConfig", "logSizeMax")
		c.edit(configs, "50-x", false, "spec", "fips")
		c.edit(configs, "50-x", jsonobj.List{}, "spec", "extensions")
		c.edit(kube.PerformanceProfiles.KindInfo, "p", "4k", "spec", "kernelPageSize")
		c.edit(kube.PerformanceProfiles.KindInfo, "p", true, "spec", "workloadHints", "realTime")
		c.wantChanges(c.plan(desired))
	}
}

func TestAnObjectMayBeRepeatedButNotContradicted(t *testing.T) {
	c := newCluster(t)
	first := files(plan.Literal, "50-x", "/etc/a", "data:,a")
	c.wantChanges(c.plan(plain(first, at(first, "again", 9))), "create MachineConfig/50-x")
	c.mistake(plain(first, at(files(plan.Literal, "50-x", "/etc/a", "data:,b"), "other", 9)), "main.hcl:1", "main.hcl:9")
}

func TestNewKubeletConfigsAreNumberedByNameAndPastOneThatIsDeleted(t *testing.T) {
	c := newCluster(t)
	config := func(name string) plan.Object {
		return object(plan.Literal, kubelets, name, "spec: {"+selectsWorkers+", kubeletConfig: {maxPods: 300}}")
	}
	c.apply(plain(config("old")))
	desired := plain(config("b"), config("a"))
	desired.Delete = []plan.Ref{kubelets.Ref("", "old")}
	result := c.apply(desired)
	c.wantChanges(result, "create KubeletConfig/a", "create KubeletConfig/b", "delete KubeletConfig/old")
	c.wantFindings(result, "warning suffix-race")
	c.want(c.get(kubelets, "a", "metadata", "annotations", kube.SuffixAnnotation), "1")
	c.want(c.get(kubelets, "b", "metadata", "annotations", kube.SuffixAnnotation), "2")
	c.wantFindings(c.plan(desired), "warning already-absent")
}

func TestARefusedObjectIsLeftOutAndTheOthersGoOn(t *testing.T) {
	c := newCluster(t)
	result := c.plan(plain(
		object(plan.Literal, configs, "50-typo", workerRole+"spec: {kernelArgs: [a]}"),
		object(plan.Literal, configs, "50-type", workerRole+"spec: {kernelArguments: a}"),
		files(plan.Literal, "50-good", "/etc/a", "data:,a"),
	))
	c.wantFindings(result, "error rejected", "error rejected")
	for name, want := range map[string]bool{"50-typo": false, "50-type": false, "50-good": true} {
		c.want(kube.MachineConfigs.Get(result.After, name) != nil, want)
	}
}

func TestAManifestIsComparedWithAScrubbedSnapshotByItsEncodingToo(t *testing.T) {
	c := newCluster(t)
	c.put(files(plan.Literal, "50-x", "/etc/a.token", redact.ScrubSource("data:,abc", []byte("abc"), false)))
	c.wantChanges(c.plan(plain(files(plan.Literal, "50-x", "/etc/a.token", "data:,abc"))))
	c.wantChanges(c.plan(plain(files(plan.Literal, "50-x", "/etc/a.token", "data:;base64,YWJj"))), "update MachineConfig/50-x")
}

func TestAManifestThatEditsAnOwnedObjectIsWarnedOf(t *testing.T) {
	c := newCluster(t)
	c.apply(owned(files(plan.Whole, "50-x", "/etc/a", "data:,a")))
	c.wantFindings(c.plan(plain(files(plan.Literal, "50-x", "/etc/a", "data:,b"))), "warning owned-elsewhere")
}

func TestAnObjectCannotBeBothDeclaredAndDeleted(t *testing.T) {
	desired := plain(files(plan.Literal, "50-x", "/etc/a", "data:,a"))
	desired.Delete = []plan.Ref{configs.Ref("", "50-x")}
	newCluster(t).mistake(desired, "both declared and to be deleted")
}
