package check_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

const workerKubelet = "99-worker-generated-kubelet"

var densePods = kubeletConfig("dense", "worker", "{maxPods: 750, KubeAPIBurst: 30}")

func TestALostSettingNamesTheLinkThatBroke(t *testing.T) {
	dense, arrived := list(densePods), onNodes("worker", holding("750"))
	pids := list(selecting("ContainerRuntimeConfig", "pids", "worker", "containerRuntimeConfig: {pidsLimit: 4096}"))
	edited := func(t *testing.T, state *kube.State) {
		kube.MachineConfigs.Put(state, fixture.Config(workerKubelet, "worker", fixture.File(generate.KubeletConfPath, "maxPods: 250\nkubeAPIBurst: 30\n")))
		settled(t, state)
	}
	unrendered := func(t *testing.T, state *kube.State) {
		generated := state.Get(kube.MachineConfigs.Ref("", workerKubelet))
		without(workerKubelet)(t, state)
		state.Put(generated)
	}
	expect(t, "setting-lost",
		scenario{name: "the config vanished", given: dense, then: without(workerKubelet), want: plan.Warning, says: list("declared -> generated", "maxPods 750", "holds 250")},
		scenario{name: "the config was edited", given: dense, then: edited, want: plan.Warning, says: list("declared maxPods.")},
		scenario{name: "a runtime config vanished", given: pids, then: without("99-worker-generated-containerruntime"), want: plan.Warning, says: list("ContainerRuntimeConfig/pids")},
		scenario{name: "the plan repairs it", given: dense, then: without(workerKubelet), change: list(kubeletConfig("dense", "worker", "{maxPods: 700}")), want: plan.Warning, says: list("repairs it")},
		scenario{name: "the plan deletes the config", given: dense, then: arrived, delete: list("MachineConfig/" + workerKubelet), want: plan.Error},
		scenario{name: "the object has failed", given: list(kubeletConfig("bad", "worker", "{clusterDomain: x}")), want: plan.Warning, says: list("has failed")},
		scenario{name: "not rendered", given: dense, then: unrendered, want: plan.Warning, says: list("generated -> rendered")},
		scenario{name: "not observed", given: dense, then: all(arrived, onNodes("worker-3", holding("250"))), want: plan.Warning, says: list("rendered -> observed", "[worker-3]")},
		scenario{name: "it arrived", given: dense, then: arrived},
		scenario{name: "it is on its way", change: dense},
		scenario{name: "podsPerCore caps it", given: list(kubeletConfig("dense", "worker", "{maxPods: 750, podsPerCore: 10}")), then: onNodes("worker", holding("160"))},
		scenario{name: "the object is deleted", given: dense, then: arrived, delete: list("KubeletConfig/dense")},
	)
}

func TestKeysThatTheOperatorDropsArePointedOut(t *testing.T) {
	expect(t, "setting-ignored",
		scenario{name: "misspelt", change: list(kubeletConfig("k", "worker", "{maxPod: 500}")), want: plan.Warning, says: list("did you mean maxPods?")},
		scenario{name: "a lost false", given: list(kubeletConfig("k", "worker", "{rotateCertificates: false}")), want: plan.Warning, says: list("rotateCertificates")},
		scenario{name: "an Ignition key", change: list(machineConfig("50-x", "worker", "config: {ignition: {version: 3.2.0}, storage: {file: []}}")), want: plan.Warning, says: list("config.storage.file")},
		scenario{name: "another case", change: list(densePods)},
		scenario{name: "the one false that works", change: list(kubeletConfig("k", "worker", "{protectKernelDefaults: false}"))},
	)
}

func TestWhatALaterConfigOverridesIsNamedWithTheWinner(t *testing.T) {
	second := kubeletConfig("second", "worker", "{podPidsLimit: 8192}")
	motd := func(name, role, text string) string { return machineConfig(name, role, contents("/etc/motd", text)) }
	infra := list(customPool("infra"), withRoles("worker-0", "infra"))
	expect(t, "setting-shadowed",
		scenario{name: "a second KubeletConfig", given: list(densePods), change: list(second), want: plan.Error, says: list("Lost: kubeAPIBurst, maxPods.", "KubeletConfig/second")},
		scenario{name: "as it stands", given: list(densePods, second), want: plan.Warning, says: list("maxPods")},
		scenario{name: "a raw kubelet.conf", given: list(densePods), change: list(machineConfig("99-zz", "worker", contents(generate.KubeletConfPath, "maxPods: 1"))), want: plan.Error, says: list("MachineConfig/99-zz")},
		scenario{name: "a file", given: list(motd("55-a", "worker", "a")), change: list(motd("100-b", "worker", "b")), want: plan.Warning, says: list("MachineConfig/100-b is overridden by MachineConfig/55-a")},
		scenario{name: "the second repeats the first", given: list(densePods), change: list(kubeletConfig("second", "worker", "{maxPods: 750, kubeAPIBurst: 30, podPidsLimit: 1}"))},
		scenario{name: "reservations come through", given: list(kubeletConfig("k", "worker", "{systemReserved: {cpu: '1'}}")), change: list(second)},
		scenario{name: "a custom pool chooses otherwise", given: append(infra, kubeletConfig("k", "worker", "{maxPods: 300}")), change: list(kubeletConfig("own", "infra", "{maxPods: 100}"))},
		scenario{name: "a custom pool's own file", given: append(infra, motd("55-a", "worker", "a")), change: list(motd("10-b", "infra", "b"))},
		scenario{name: "the same bytes", given: list(motd("55-a", "worker", "a")), change: list(motd("60-b", "worker", "a"))},
	)
}

func TestASelectorEditLeavesAConfigBehind(t *testing.T) {
	moved := func(t *testing.T, state *kube.State) {
		kc := kube.KubeletConfigs.Get(state, "dense").DeepCopy()
		kc.Spec.MachineConfigPoolSelector.MatchLabels = map[string]string{kube.PoolLabelPrefix + "master": ""}
		before := state.Clone()
		kube.KubeletConfigs.Put(state, kc)
		generate.Predict(before, state.Mutable())
		settled(t, state)
	}
	expect(t, "config-left-behind",
		scenario{name: "moved to master", given: list(densePods), then: moved, want: plan.Warning, says: list("Pool worker", workerKubelet)},
		scenario{name: "not moved", given: list(densePods)},
	)
}

func TestAPoolThatInheritsKubeletSettingsWillRebootByItself(t *testing.T) {
	infra := list(customPool("infra"), withRoles("worker-0", "infra"))
	expect(t, "latent-reboot",
		scenario{name: "a new pool", given: list(densePods), change: infra, want: plan.Warning, says: list("maxPods", "[worker-0]")},
		scenario{name: "with its own object", given: list(densePods), change: append(infra, kubeletConfig("own", "infra", "{maxPods: 750, kubeAPIBurst: 30}"))},
		scenario{name: "nothing to inherit", change: infra},
		scenario{name: "no nodes", given: list(densePods), change: infra[:1]},
	)
}

func TestEditsToAnOperatorsConfigsAreStopped(t *testing.T) {
	running := kube.Pools.Get(fixture.Cluster(fixture.Options{}), "worker").Spec.Configuration.Name
	expect(t, "operator-config-edited",
		scenario{name: "a generated one", given: list(densePods), change: list(machineConfig(workerKubelet, "worker", "kernelArguments: [a]")), want: plan.Error, says: list("Change KubeletConfig/dense instead")},
		scenario{name: "deleting a rendered one in use", delete: list("MachineConfig/" + running), want: plan.Error, says: list("worker-0")},
		scenario{name: "deleting an old rendered one", given: rebootWorkers, delete: list("MachineConfig/" + running)},
		scenario{name: "deleting it with its object", given: list(densePods), delete: list("KubeletConfig/dense", "MachineConfig/"+workerKubelet)},
		scenario{name: "the admin's own", delete: list("MachineConfig/99-worker-ssh")},
	)
}

func TestWhatFallsBetweenPoolsIsPointedOut(t *testing.T) {
	pools := list(customPool("a"), customPool("b"))
	roleless := func(n *corev1.Node) { delete(n.Labels, kube.NodeRolePrefix+"worker") }
	expect(t, "node-without-pool",
		scenario{name: "two custom pools", given: pools, change: list(withRoles("worker-1", "a", "b")), want: plan.Error, says: list("a and b", "[worker-1]")},
		scenario{name: "no role", then: onNodes("worker-1", roleless), want: plan.Warning},
		scenario{name: "Windows", then: onNodes("worker-1", func(n *corev1.Node) { n.Labels[corev1.LabelOSStable] = "windows" })},
		scenario{name: "one custom pool", given: pools, change: list(withRoles("worker-1", "a"))},
	)
	expect(t, "matches-no-pool",
		scenario{name: "a misspelt role", change: list(arguments("wroker", "a")), want: plan.Warning, says: list("Did you mean worker?")},
		scenario{name: "a pool in the same change", change: list(arguments("a", "a"), pools[0])},
	)
}

func TestNodesMustHaveWhatIsReserved(t *testing.T) {
	reserving := func(settings string) []string { return list(kubeletConfig("k", "worker", settings)) }
	expect(t, "exceeds-node",
		scenario{name: "memory", change: reserving("{systemReserved: {memory: 40Gi}, kubeReserved: {memory: 30Gi}}"), want: plan.Error, says: list("70.0 GiB", "64.0 GiB")},
		scenario{name: "CPUs", change: reserving("{systemReserved: {cpu: '17'}}"), want: plan.Error},
		scenario{name: "a CPU number", change: reserving("{reservedSystemCPUs: '0-1,16'}"), want: plan.Error, says: list("CPU 16")},
		scenario{name: "huge pages", change: list(arguments("worker", "'hugepagesz=1G hugepages=64'")), want: plan.Error},
		scenario{name: "huge pages by NUMA node", change: list(arguments("worker", "default_hugepagesz=1G, 'hugepages=0:40,1:40'")), want: plan.Error, says: list("80.0 GiB")},
		scenario{name: "all fits", change: append(reserving("{systemReserved: {memory: 30Gi}, reservedSystemCPUs: 0-15, evictionHard: {memory.available: 5%}}"), arguments("worker", "hugepages=1024"))},
	)
	subnet := func(prefix string) alteration {
		return onNodes("", func(n *corev1.Node) { n.Annotations["k8s.ovn.org/node-subnets"] = `{"default":["` + prefix + `"]}` })
	}
	network := having("{apiVersion: config.openshift.io/v1, kind: Network, metadata: {name: cluster}, spec: {clusterNetwork: [{cidr: 10.128.0.0/14, hostPrefix: 23}]}}")
	expect(t, "pods-exceed-addresses",
		scenario{name: "by the node's range", then: subnet("10.128.0.0/23"), change: list(densePods), want: plan.Warning, says: list("750", "508")},
		scenario{name: "by the cluster's", then: network, change: list(densePods), want: plan.Warning},
		scenario{name: "a larger range", then: subnet("10.128.0.0/22"), change: list(densePods)},
		scenario{name: "IPv6", then: subnet("fd01::/64"), change: list(densePods)},
	)
}
