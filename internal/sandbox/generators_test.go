package sandbox_test

import (
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
)

func runtimeConfig(t *testing.T) *kube.Object {
	return parse(t, `{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"ContainerRuntimeConfig",
		"metadata":{"name":"logs","annotations":{"ours":"1"},"labels":{"ours":"1"}},
		"spec":{"containerRuntimeConfig":{"logSizeMax":"10240Mi"},
		"machineConfigPoolSelector":{"matchLabels":{"pools.operator.machineconfiguration.openshift.io/worker":""}}}}`)
}

// pausedWorkers is a cluster in which only the renders matter.
func pausedWorkers(t *testing.T) admin {
	t.Helper()
	a := load(t, twoWorkers())
	a.pause("worker", true)
	a.settle()
	return a
}

func (a admin) lastCondition(name string) mcfgv1.KubeletConfigCondition {
	conditions := kube.KubeletConfigs.Get(a.settle(), name).Status.Conditions
	return conditions[len(conditions)-1]
}

func TestRecordingASuffixWipesAnnotationsAndRespellsQuantities(t *testing.T) {
	a := pausedWorkers(t)
	ref := a.create(runtimeConfig(t)).Ref()
	stored := a.settle().Get(ref)
	want(t, "our annotation", stored.Meta.GetAnnotations()["ours"], "")
	want(t, "our label", stored.Meta.GetLabels()["ours"], "1")
	want(t, "respelt", strings.Contains(string(stored.JSON), `"10Gi"`), true)
	want(t, "observedGeneration", kube.RuntimeConfigs.Of(stored).Status.ObservedGeneration, stored.Meta.GetGeneration())
}

func TestASuppliedSuffixIsHonouredAndKeepsTheOtherAnnotations(t *testing.T) {
	a := pausedWorkers(t)
	a.create(kubelet("second", "worker", `{"maxPods":400}`, map[string]string{kube.SuffixAnnotation: "1"}))
	a.create(kubelet("first", "worker", `{"maxPods":300}`, map[string]string{kube.SuffixAnnotation: "", "ours": "1"}))
	first := kube.KubeletConfigs.Get(a.settle(), "first")
	want(t, "our annotation", first.Annotations["ours"], "1")
	want(t, "finalizers", strings.Join(first.Finalizers, " "), "99-worker-generated-kubelet")
}

func TestAKubeletConfigRestoredWithoutItsSuffixBecomesTheWinner(t *testing.T) {
	a := pausedWorkers(t)
	first := kubelet("first", "worker", `{"maxPods":300}`, nil)
	a.create(first)
	a.settle()
	a.create(kubelet("second", "worker", `{"maxPods":400}`, nil))
	before := a.target("worker")
	a.delete(first.Ref())
	want(t, "its MachineConfig is left", a.has("99-worker-generated-kubelet"), false)
	a.create(first)
	want(t, "it came back as -2", a.has("99-worker-generated-kubelet-2"), true)
	want(t, "same render", a.target("worker") == before, false)
}

func TestUndoingASelectorEditLeavesTheOtherPoolsConfig(t *testing.T) {
	a := pausedWorkers(t)
	a.pause("master", true)
	ref := a.create(kubelet("dense", "worker", `{"maxPods":300}`, nil)).Ref()
	for _, pools := range [][2]string{{"worker", "master"}, {"master", "worker"}} {
		a.settle()
		a.patch(ref, `{"spec":{"machineConfigPoolSelector":{"matchLabels":{%q:null,%q:""}}}}`, kube.PoolLabelPrefix+pools[0], kube.PoolLabelPrefix+pools[1])
	}
	want(t, "master's config stays", a.has("99-master-generated-kubelet"), true)
	a.delete(ref)
	want(t, "a config outlives the object", a.has("99-master-generated-kubelet") || a.has("99-worker-generated-kubelet"), false)
}

func TestAFailedKubeletConfigHoldsItsPoolWithoutASign(t *testing.T) {
	a := load(t, withInfra(t))
	ref := a.create(kubelet("forbidden", "worker", `{"clusterDomain":"other"}`, nil)).Ref()
	last := a.lastCondition("forbidden")
	want(t, "type", last.Type, mcfgv1.KubeletConfigFailure)
	want(t, "status", last.Status, corev1.ConditionFalse)
	a.create(file("one", "worker"))
	a.wantReboots(reboots{"worker-1": 1}) // the custom pool goes on
	want(t, "rendered", lists(a.pool("worker"), "one"), false)
	want(t, "Degraded", condition(a.pool("worker"), mcfgv1.MachineConfigPoolDegraded), false)

	a.delete(ref)
	a.await("the retry timer has rendered the pool", func(s *kube.State) bool { return lists(kube.Pools.Get(s, "worker"), "one") })
}

func TestAPoolDoesNotRenderWhileAKubeletConfigIsUnobserved(t *testing.T) {
	a := pausedWorkers(t)
	thaw := a.Freeze(sandbox.KubeletController)
	a.create(kubelet("dense", "worker", `{"maxPods":300}`, nil))
	a.settle()
	a.create(file("one", "worker"))
	want(t, "rendered", lists(a.pool("worker"), "one"), false)
	thaw()
	a.await("the pool has rendered", func(s *kube.State) bool { return lists(kube.Pools.Get(s, "worker"), "one") })
}

func TestSettleWaitsForARetryThatCanNowSucceed(t *testing.T) {
	a := pausedWorkers(t)
	ref := a.create(kubelet("forbidden", "worker", `{"clusterDomain":"other"}`, nil)).Ref()
	a.settle()
	a.create(file("one", "worker"))
	a.settle()
	a.delete(ref)
	want(t, "rendered", lists(a.pool("worker"), "one"), true)
}

func TestAKubeletConfigWrittenBeforeItsPoolFailsUntilItsRetry(t *testing.T) {
	a := load(t, twoWorkers())
	a.create(kubelet("early", "infra", `{"maxPods":300}`, nil))
	want(t, "type", a.lastCondition("early").Type, mcfgv1.KubeletConfigFailure)
	a.create(newPool("infra", true))
	a.await("the retry has generated its config", func(s *kube.State) bool { return kube.MachineConfigs.Get(s, "99-infra-generated-kubelet") != nil })
}

func TestADigestMirrorGoesOutLiveAndIsUndoneByItsDeletion(t *testing.T) {
	a := load(t, twoWorkers())
	before := a.target("worker")
	mirror := a.create(parse(t, `{"apiVersion":"config.openshift.io/v1","kind":"ImageDigestMirrorSet","metadata":{"name":"near"},
		"spec":{"imageDigestMirrors":[{"source":"far.example.com/app","mirrors":["near.example.com/app"]}]}}`))
	want(t, "the node runs the old config", mco.CurrentConfig(a.node("worker-1")) == before, false)
	a.delete(mirror.Ref())
	want(t, "the node's config", mco.CurrentConfig(a.node("worker-1")), before)
	a.wantReboots(nil)
}

func TestALatencyProfileReachesTheWorkers(t *testing.T) {
	a := load(t, twoWorkers())
	a.patch(kube.NodeConfigs.Ref("", "cluster"), `{"spec":{"workerLatencyProfile":"MediumUpdateAverageReaction"}}`)
	a.settle()
	got, err := a.Reboots(t.Context())
	a.must(err)
	want(t, "the last worker rebooted", got["worker-1"] > 0, true)
	want(t, "a master's reboots", got["master-0"], 0)
}
