package generate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestEachNewObjectTakesTheNextSuffixUntilNoneIsLeft(t *testing.T) {
	state := release("4.20.0")
	for i := range 10 {
		state = applied(t, state, kubeletConfig(fmt.Sprint("k", i), "worker", fmt.Sprintf("{maxPods: %d}", 300+i)))
	}
	contains(t, text(t, state, workerKubelet, conf), "maxPods: 300")
	contains(t, text(t, state, workerKubelet+"-9", conf), "maxPods: 309")

	_, outcome := predict(t, state, kubeletConfig("eleventh", "worker", "{maxPods: 1}"))
	equal(t, "refusals", len(outcome.Refusals), 1)
	equal(t, "held", poolsIn(outcome.Held), "worker")
	suffix, err := generate.Suffix(state, object(t, kubeletConfig("other-pool", "master", "{}")))
	if suffix != "" || err != nil {
		t.Errorf("in another pool: %q, %v", suffix, err)
	}
}

func TestAnObjectThatIsDeletedInTheSameChangeStillHoldsItsSuffix(t *testing.T) {
	before := applied(t, release("4.20.0"), kubeletConfig("old", "worker", "{maxPods: 300}"))
	after, _ := edit(before, func(s *kube.State) {
		s.Delete(kube.KubeletConfigs.Ref("", "old"))
		s.Put(object(t, kubeletConfig("new", "worker", "{maxPods: 300}")))
	})
	equal(t, "old config", text(t, after, workerKubelet, conf), "")
	equal(t, "new config", text(t, after, workerKubelet+"-1", conf), text(t, before, workerKubelet, conf))
}

func TestAConfigWhoseObjectTheDumpLacksIsNotOverwritten(t *testing.T) {
	before := applied(t, release("4.20.0"), kubeletConfig("unread", "worker", "{maxPods: 300}"))
	before.Delete(kube.KubeletConfigs.Ref("", "unread"))
	before.SetAccess(kube.KubeletConfigs.KindInfo, kube.Unread)
	after, _ := predict(t, before, kubeletConfig("new", "worker", "{maxPods: 400}"))
	equal(t, "touched", touched(before, after), workerKubelet+"-1")
}

func TestTwoNewObjectsWithoutSuffixesCannotBePredicted(t *testing.T) {
	first := kubeletConfig("a", "worker", "{maxPods: 300}")
	_, outcome := predict(t, release("4.20.0"), first, kubeletConfig("b", "worker", "{maxPods: 400}"))
	equal(t, "one pool", poolsIn(outcome.Unknown), "worker")
	_, outcome = predict(t, release("4.20.0"), first, kubeletConfig("b", "master", "{maxPods: 400}"))
	equal(t, "two pools", poolsIn(outcome.Unknown), "")
}

func TestFailuresHoldThePoolsThatTheObjectSelects(t *testing.T) {
	spec := func(fields string) string { return mcoObject("KubeletConfig", "k", selecting("worker")+", "+fields) }
	for _, c := range []struct{ release, document, message, held string }{
		{"4.20.0", spec("logLevel: 0"), "logLevel", "worker"},
		{"4.22.0", spec("logLevel: 0"), "", ""},
		{"4.22.0", spec("logLevel: 11"), "logLevel", "worker"},
		{"4.20.0", spec("kubeletConfig: {maxPods: many}"), "maxPods", "worker"},
		{"4.20.0", spec("kubeletConfig: {CgroupDriver: cgroupfs}"), "cgroupDriver", "worker"},
		{"4.20.0", spec("kubeletConfig: {staticPodPath: /x}"), "staticPodPath", "worker"},
		{"4.20.0", spec("kubeletConfig: {featureGates: {}}"), "", ""},
		{"4.20.0", spec("autoSizingReserved: true, kubeletConfig: {systemReserved: {cpu: '1'}}"), "together", "worker"},
		{"4.20.0", spec("kubeletConfig: {failSwapOn: false}"), "", ""},
		{"4.21.0", spec("kubeletConfig: {memorySwap: {swapBehavior: LimitedSwap}}"), "swapBehavior", "worker"},
		{"4.22.0", spec("kubeletConfig: {systemCgroups: /a, systemReservedCgroup: /b}"), "must match", "worker"},
		{"4.16.0", spec("kubeletConfig: {failCgroupV1: not-yet-a-key}"), "", ""},
		{"4.20.0", kubeletConfig("k", "nowhere", "{}"), "no MachineConfigPool", ""},
		{"4.20.0", mcoObject("KubeletConfig", "k", "logLevel: 2"), "no MachineConfigPool", ""},
		{"4.20.0", mcoObject("KubeletConfig", "k", "machineConfigPoolSelector: {}"), "no MachineConfigPool", "infra master worker"},
		{"4.20.0", runtimeConfig("{pidsLimit: 19}"), "pidsLimit", "worker"},
		{"4.20.0", runtimeConfig("{pidsLimit: -1}"), "pidsLimit", "worker"},
		{"4.20.0", runtimeConfig("{logSizeMax: 8Ki}"), "logSizeMax", "worker"},
		{"4.20.0", runtimeConfig("{logSizeMax: '-1', pidsLimit: 0}"), "", ""},
		{"4.20.0", runtimeConfig("{overlaySize: -1G}"), "overlaySize", "worker"},
		{"4.20.0", runtimeConfig("{defaultRuntime: kata}"), "defaultRuntime", "worker"},
	} {
		t.Run(c.release+c.document, func(t *testing.T) {
			before := withInfra(release(c.release))
			after, outcome := predict(t, before, c.document)
			equal(t, "held", poolsIn(outcome.Held), c.held)
			equal(t, "refused", len(outcome.Refusals) == 1, c.message != "")
			equal(t, "nothing generated", touched(before, after) == "", c.message != "")
			equal(t, "failed", generate.Settled(after).Failed, c.held != "")
			contains(t, fmt.Sprint(outcome.Refusals), c.message)
		})
	}
}

func TestAnOldFailureHoldsItsPoolButIsNoRefusal(t *testing.T) {
	failed := applied(t, release("4.20.0"), kubeletConfig("bad", "worker", "{clusterDomain: x}"))
	_, outcome := predict(t, failed)
	equal(t, "held", poolsIn(outcome.Held), "worker")
	equal(t, "refusals", len(outcome.Refusals), 0)
	equal(t, "settled for master", generate.Settled(failed, "master").Done, true)

	_, outcome = edit(failed, func(s *kube.State) { s.Delete(kube.KubeletConfigs.Ref("", "bad")) })
	equal(t, "held once it is deleted", poolsIn(outcome.Held), "")
}

func TestAnObjectWrittenBeforeItsPoolRecovers(t *testing.T) {
	early := applied(t, release("4.20.0"), kubeletConfig("k", "infra", "{maxPods: 300}"))
	if progress := generate.Settled(withInfra(early)); progress.Done || progress.Failed {
		t.Errorf("while the retry is due: %+v", progress)
	}
	after, _ := edit(early, func(s *kube.State) { kube.Pools.Put(s, fixture.Pool("infra")) })
	contains(t, text(t, after, "99-infra-generated-kubelet", conf), "maxPods: 300")
	equal(t, "settled", generate.Settled(after).Done, true)
}

func TestAVanishedConfigComesBackOnlyWhenItsControllerIsWoken(t *testing.T) {
	document := kubeletConfig("k", "worker", "{maxPods: 750}")
	lost := applied(t, release("4.20.0"), document)
	equal(t, "broken at first", generate.Links(lost)[0].Broken(), false)
	lost.Delete(kube.MachineConfigs.Ref("", workerKubelet))
	equal(t, "broken", generate.Links(lost)[0].Broken(), true)

	after, _ := predict(t, lost)
	equal(t, "left alone", touched(lost, after), "")
	after, _ = predict(t, lost, document)
	contains(t, text(t, after, workerKubelet, conf), "maxPods: 750")
	after, _ = predict(t, lost, configObject("Node", "cgroupMode: v2"))
	contains(t, text(t, after, workerKubelet, conf), "maxPods: 750")
}

func TestAcceptingAnObjectRemovesConfigsThatAreOnlyNamedLikeGeneratedOnes(t *testing.T) {
	before := release("4.20.0")
	kube.MachineConfigs.Put(before, fixture.Config("99-master-generated-kubelet-copy", "master"))
	after, _ := predict(t, before, kubeletConfig("k", "worker", "{maxPods: 300}"))
	equal(t, "touched", touched(before, after), "99-master-generated-kubelet-copy "+workerKubelet)
	after, _ = predict(t, before, runtimeConfig("{logLevel: warn}"))
	equal(t, "touched by the other controller", touched(before, after), "99-worker-generated-containerruntime")
}

func TestAMismatchWithTheLiveConfigIsADoubtAndChangesNothing(t *testing.T) {
	before := withInfra(applied(t, release("4.20.0"), kubeletConfig("k", "worker", "{maxPods: 750}")))
	_, outcome := predict(t, before)
	equal(t, "doubts at first", poolsIn(outcome.Doubts), "")

	kube.MachineConfigs.Put(before, fixture.Config(workerKubelet, "worker", fixture.File(conf, text(t, before, workerKubelet, conf)+"# more\n")))
	after, outcome := predict(t, before)
	equal(t, "doubts", poolsIn(outcome.Doubts), "infra worker")
	equal(t, "touched", touched(before, after), "")
}

func TestKubeletConfFollowsTheReleasesOwnGoType(t *testing.T) {
	document := kubeletConfig("k", "worker", "{KubeAPIBurst: 30, podLogsDir: /logs, mergeDefaultEvictionSettings: true, defaultPodSysctls: {a: b}, syncFrequency: 90s}")
	for version, want := range map[string][]string{
		"4.16.0": {`"kubeAPIBurst": 30`, `"syncFrequency": "1m30s"`, "!podLogsDir", "!mergeDefault", "!defaultPodSysctls"},
		"4.18.0": {"kubeAPIBurst: 30", "podLogsDir: /logs", "!mergeDefault"},
		"4.22.0": {"mergeDefaultEvictionSettings: true", "!defaultPodSysctls"},
	} {
		contains(t, text(t, applied(t, release(version), document), workerKubelet, conf), want...)
	}

	newer := release("4.30.0")
	base := strings.Replace(text(t, newer, "98-worker-generated-kubelet", conf), "memorySwap: {}\n", "futureKey: {}\n", 1)
	kube.MachineConfigs.Put(newer, fixture.Config("98-worker-generated-kubelet", "worker", fixture.File(conf, base)))
	after, outcome := predict(t, newer, kubeletConfig("k", "worker", "{maxPods: 300}"))
	contains(t, text(t, after, workerKubelet, conf), "futureKey: {}", "!memorySwap")
	equal(t, "unknown", poolsIn(outcome.Unknown), "")
	_, outcome = predict(t, newer, kubeletConfig("k", "worker", "{anotherFutureKey: 1}"))
	equal(t, "unknown with a key that it may have", poolsIn(outcome.Unknown), "worker")
}

func TestReservationsMoveToTheSizingFile(t *testing.T) {
	after := applied(t, release("4.20.0"), kubeletConfig("k", "worker", "{systemReserved: {memory: 3Gi, pid: '1000'}}"))
	equal(t, "file", text(t, after, workerKubelet, generate.NodeSizingPath),
		"NODE_SIZING_ENABLED=false\nSYSTEM_RESERVED_MEMORY=3Gi\nSYSTEM_RESERVED_CPU=500m\nSYSTEM_RESERVED_ES=1Gi\n")
	contains(t, text(t, after, workerKubelet, conf), `pid: "1000"`, "!3Gi")
}

func TestEachRuntimeFieldGetsAFile(t *testing.T) {
	after := applied(t, release("4.20.0"), runtimeConfig("{pidsLimit: 0, logSizeMax: 50Mi, defaultRuntime: runc, overlaySize: 10240Mi}"))
	const name = "99-worker-generated-containerruntime"
	for field, line := range map[string]string{"pidsLimit": "pids_limit = 0", "logSizeMax": "log_size_max = 52428800", "defaultRuntime": `default_runtime = "runc"`} {
		equal(t, field, text(t, after, name, generate.RuntimeDropIn+field), "[crio]\n  [crio.runtime]\n    "+line+"\n")
	}
	equal(t, "logLevel", text(t, after, name, generate.RuntimeDropIn+"logLevel"), "")
	contains(t, text(t, after, name, generate.StoragePath), `size = "10Gi"`)
}

func TestMissingTemplatesMakeThePoolUnknown(t *testing.T) {
	before := release("4.20.0")
	before.Delete(kube.MachineConfigs.Ref("", "01-worker-kubelet"))
	_, outcome := predict(t, before, kubeletConfig("k", "worker", "{maxPods: 300}"))
	equal(t, "unknown", poolsIn(outcome.Unknown), "worker")
	equal(t, "refusals", len(outcome.Refusals), 0)
}

func TestIgnoredNamesTheKeysThatTheOperatorDrops(t *testing.T) {
	const settings = `{"maxPod":1,"KubeAPIQPS":15,"rotateCertificates":false,"protectKernelDefaults": false,"readOnlyPort":0,
		"evictionHard":{"any.thing":"1"},"logging":{"verbosty":2},"failCgroupV1":true,"kind":"KubeletConfiguration"}`
	for version, want := range map[string]string{
		"4.16.0": "maxPod rotateCertificates logging.verbosty failCgroupV1",
		"4.20.0": "maxPod rotateCertificates logging.verbosty",
	} {
		var paths []string
		ignored := generate.Ignored(releases.For(version), []byte(settings))
		for _, key := range ignored {
			paths = append(paths, key.Path)
		}
		equal(t, version, strings.Join(paths, " "), want)
		contains(t, ignored[0].Why, "did you mean maxPods?")
	}
}
