package check_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

var (
	rebootMasters = list(arguments("master", "audit=0"))
	rebootWorkers = list(arguments("worker", "audit=0"))
)

func TestANodeWithoutAnAddressStopsAControlPlaneReboot(t *testing.T) {
	bare := onNodes("master-1", func(n *corev1.Node) { n.Status.Addresses = nil })
	ipv6 := onNodes("", func(n *corev1.Node) { n.Status.Addresses[0].Address = "2001:db8::1" })
	expect(t, "node-address-missing",
		scenario{name: "masters reboot", then: bare, change: rebootMasters, want: plan.Error, says: list("master-1", ":2")},
		scenario{name: "workers reboot", then: bare, change: rebootWorkers, want: plan.Warning},
		scenario{name: "IPv6 only", then: ipv6, change: rebootMasters},
	)
}

func etcdPods(ready ...string) alteration {
	var pods []string
	for i, status := range ready {
		pods = append(pods, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: etcd-master-%d, namespace: openshift-etcd, labels: {app: etcd}},
  spec: {nodeName: master-%[1]d}, status: {conditions: [{type: Ready, status: %q}]}}`, i, status))
	}
	return having(pods...)
}

func TestQuorumIsAtRiskWhenMoreGoDownThanEtcdCanSpare(t *testing.T) {
	sick, five := onNodes("master-1", notReady), fixture.Options{Masters: 5, Workers: 1}
	twoAtOnce := poolSpec("master", "maxUnavailable: 2")
	expect(t, "quorum-at-risk",
		scenario{name: "another is not Ready", then: sick, change: rebootMasters, want: plan.Error, says: list("master-1 is not Ready", "[master-0 master-2]")},
		scenario{name: "an etcd pod is not ready", then: etcdPods("True", "False", "True"), change: rebootMasters, want: plan.Error, says: list("etcd pod of master-1")},
		scenario{name: "an etcd pod is gone", then: etcdPods("True", "True"), change: rebootMasters, want: plan.Error, says: list("master-2 has no etcd pod")},
		scenario{name: "the pool is paused", given: list(poolSpec("master", "paused: true")), then: sick, change: rebootMasters, want: plan.Warning},
		scenario{name: "the limit is raised", change: list(twoAtOnce), want: plan.Error},
		scenario{name: "a percentage", given: list(poolSpec("master", "maxUnavailable: 70%")), change: rebootMasters, want: plan.Error},
		scenario{name: "the limit was high", given: list(twoAtOnce), change: rebootWorkers, want: plan.Warning},
		scenario{name: "healthy", then: etcdPods("True", "True", "True"), change: rebootMasters},
		scenario{name: "only workers reboot", then: sick, change: rebootWorkers},
		scenario{name: "a live change", then: sick, change: list(machineConfig("50-key", "master", "config: {ignition: {version: 3.2.0}, passwd: {users: [{name: core, sshAuthorizedKeys: [k]}]}}"))},
		scenario{name: "five can spare two", cluster: five, then: sick, change: rebootMasters},
		scenario{name: "a single node", cluster: fixture.Options{Masters: 1}, change: rebootMasters},
	)
}

func TestAPoolThatGoesBackToAnOlderConfigIsFlapping(t *testing.T) {
	running := func(pool string, age time.Duration) alteration {
		return func(t *testing.T, state *kube.State) {
			other := kube.MachineConfigs.Get(state, kube.Pools.Get(state, "worker").Spec.Configuration.Name).DeepCopy()
			other.Name, other.CreationTimestamp = "rendered-"+pool+"-1234", metav1.NewTime(other.CreationTimestamp.Add(-age))
			kube.MachineConfigs.Put(state, other)
			onNodes("worker-1", func(n *corev1.Node) {
				n.Annotations[kube.CurrentConfigAnnotation], n.Annotations[kube.DesiredConfigAnnotation] = other.Name, other.Name
			})(t, state)
		}
	}
	expect(t, "config-flapping",
		scenario{name: "a node is ahead", then: running("worker", -time.Hour), want: plan.Warning, says: list("worker-1")},
		scenario{name: "a node is behind", then: running("worker", time.Hour)},
		scenario{name: "a node comes from another pool", then: running("worker-rt", -time.Hour)},
	)
}

func degraded(n *corev1.Node) {
	n.Annotations[kube.StateAnnotation], n.Annotations[kube.ReasonAnnotation] = mco.StateDegraded, "content mismatch for file /etc/x\nhunter2"
}

func TestUnavailableNodesStallTheirPool(t *testing.T) {
	updating := onNodes("worker-1", func(n *corev1.Node) { cordoned(n); n.Annotations[kube.StateAnnotation] = mco.StateWorking })
	expect(t, "pool-stalled",
		scenario{name: "cordoned", then: onNodes("worker-1", cordoned), change: rebootWorkers, want: plan.Error, says: list("worker-1 is cordoned")},
		scenario{name: "with room to spare", given: list(poolSpec("worker", "maxUnavailable: 2")), then: onNodes("worker-1", notReady), change: rebootWorkers, want: plan.Warning, says: list("will not finish")},
		scenario{name: "Degraded", then: onNodes("worker-1", degraded), change: rebootWorkers, want: plan.Warning, says: list("worker-1 is Degraded")},
		scenario{name: "in another pool", then: onNodes("worker-1", cordoned), change: rebootMasters},
		scenario{name: "only updating", then: updating, change: rebootWorkers},
	)
	expect(t, "node-degraded",
		scenario{name: "Degraded", then: onNodes("worker-1", degraded), want: plan.Warning, says: list("content mismatch", "!hunter2")},
		scenario{name: "healthy"},
	)
}

func TestAnUpgradeStopsAPlanThatMovesNodes(t *testing.T) {
	history := func(state string) alteration {
		return having("{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {history: [{state: " + state + ", version: 4.20.1}, {state: Completed}]}}")
	}
	expect(t, "upgrade-in-progress",
		scenario{name: "with a change", then: history("Partial"), change: rebootWorkers, want: plan.Error, says: list("4.20.1")},
		scenario{name: "without one", then: history("Partial"), want: plan.Warning},
		scenario{name: "completed", then: history("Completed"), change: rebootWorkers},
	)
}

const replicaSet = ", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]"

func pod(name, node, metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: shop, labels: {app: web}%s}, spec: {nodeName: %s%s},
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`, name, metadata, node, spec)
}

func budget(name, spec, status string) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: shop}, spec: {selector: {matchLabels: {app: web}}%s}, status: {%s}}", name, spec, status)
}

func TestABudgetThatAllowsNoEvictionBlocksTheDrain(t *testing.T) {
	const spent, roomy = "disruptionsAllowed: 0, expectedPods: 1, desiredHealthy: 1, currentHealthy: 1", "disruptionsAllowed: 1"
	web := pod("web-0", "worker-2", replicaSet, "")
	unready := strings.Replace(web, `"True"`, `"False"`, 1)
	expect(t, "drain-blocked",
		scenario{name: "spent", then: having(web, budget("strict", "", spent)), change: rebootWorkers, want: plan.Error, says: list("shop/strict", "shop/web-0", "[worker-2]")},
		scenario{name: "two budgets", then: having(web, budget("a", "", roomy), budget("b", "", roomy)), change: rebootWorkers, want: plan.Error, says: list("overlap")},
		scenario{name: "unready pod", then: having(unready, budget("strict", "", "desiredHealthy: 1")), change: rebootWorkers, want: plan.Error},
		scenario{name: "paused pool", given: list(poolSpec("worker", "paused: true")), then: having(web, budget("strict", "", spent)), change: rebootWorkers, want: plan.Warning},
		scenario{name: "unready pod that may always go", then: having(unready, budget("strict", ", unhealthyPodEvictionPolicy: AlwaysAllow", "desiredHealthy: 1")), change: rebootWorkers},
		scenario{name: "room left", then: having(web, budget("loose", "", roomy)), change: rebootWorkers},
		scenario{name: "its node does not drain", then: having(web, budget("strict", "", spent)), change: rebootMasters},
		scenario{name: "a DaemonSet's pod", then: having(strings.Replace(web, "ReplicaSet", "DaemonSet", 1), budget("strict", "", spent)), change: rebootWorkers},
		scenario{name: "a single node is not drained", cluster: fixture.Options{Masters: 1}, then: having(pod("web-0", "master-0", replicaSet, ""), budget("strict", "", spent)), change: rebootMasters},
	)
}

func TestTheForecastSaysWhenPodsWereNotRead(t *testing.T) {
	listed := func(_ *testing.T, state *kube.State) {
		state.SetAccess(kube.Pods.KindInfo, kube.Listed)
		state.SetAccess(kube.DisruptionBudgets.KindInfo, kube.Listed)
	}
	expect(t, "drain-unchecked",
		scenario{name: "unread", change: rebootWorkers, want: plan.Info, says: list("4 nodes")},
		scenario{name: "read", then: listed, change: rebootWorkers},
		scenario{name: "nothing drains"},
	)
}

func TestTheForecastNamesWhatADrainDestroys(t *testing.T) {
	expect(t, "pod-unmanaged",
		scenario{name: "bare", then: having(pod("job", "worker-0", "", "")), change: rebootWorkers, want: plan.Warning, says: list("shop/job")},
		scenario{name: "finished", then: having(strings.Replace(pod("job", "worker-0", "", ""), "Running", "Succeeded", 1)), change: rebootWorkers},
		scenario{name: "static", then: having(pod("job", "worker-0", ", annotations: {kubernetes.io/config.mirror: x}", "")), change: rebootWorkers},
		scenario{name: "managed", then: having(pod("web", "worker-0", replicaSet, "")), change: rebootWorkers},
	)
	onDisk := pod("web", "worker-0", replicaSet, ", volumes: [{name: d, emptyDir: {}}]")
	expect(t, "pod-local-data",
		scenario{name: "on disk", then: having(onDisk), change: rebootWorkers, want: plan.Warning, says: list("shop/web")},
		scenario{name: "OpenShift's own", then: having(strings.Replace(onDisk, "shop", "openshift-monitoring", 1)), change: rebootWorkers, want: plan.Info},
		scenario{name: "in memory", then: having(strings.Replace(onDisk, "{}", "{medium: Memory}", 1)), change: rebootWorkers},
	)
}

func TestTheForecastNamesPodsThatNoOtherNodeCanTake(t *testing.T) {
	asking := func(name, node, cpu string) string {
		return pod(name, node, replicaSet, ", containers: [{name: c, resources: {requests: {cpu: '"+cpu+"'}}}]")
	}
	apart := func(node string) string {
		return pod("on-"+node, node, replicaSet, ", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}")
	}
	two := fixture.Options{Masters: 3, Workers: 2}
	tainted := onNodes("master", func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "master", Effect: corev1.TaintEffectNoSchedule}}
	})
	with := func(name string, want plan.Severity, pods ...string) scenario {
		return scenario{name: name, cluster: two, then: all(tainted, having(pods...)), change: rebootWorkers, want: want}
	}
	expect(t, "pod-nowhere-to-go",
		with("pinned", plan.Warning, pod("web", "worker-0", replicaSet, ", nodeSelector: {kubernetes.io/hostname: worker-0}")),
		with("no room for the second", plan.Warning, asking("a", "worker-0", "6"), asking("b", "worker-0", "6"), asking("c", "worker-1", "6")),
		with("anti-affinity", plan.Warning, apart("worker-0"), apart("worker-1")),
		with("room for all", silent, asking("a", "worker-0", "5"), asking("b", "worker-0", "5"), asking("c", "worker-1", "5")),
		with("a node to spare", silent, apart("worker-0")),
		with("tolerates the masters", silent, pod("web", "worker-0", replicaSet, ", tolerations: [{operator: Exists}], nodeSelector: {topology.kubernetes.io/zone: zone-a}")),
	)
}
