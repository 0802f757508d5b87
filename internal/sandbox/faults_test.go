package sandbox_test

import (
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func (a admin) etcdReady(node string) bool {
	return kube.PodReady(kube.Pods.GetIn(a.settle(), kube.EtcdNamespace, "etcd-"+node))
}

func hasAddress(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
}

var everyMaster = reboots{"master-0": 1, "master-1": 1, "master-2": 1}

func TestTheOperatorRollsOnThroughMastersThatLoseTheirAddress(t *testing.T) {
	a := load(t, twoWorkers(), sandbox.NoAddress)
	a.create(file("one", "master"))
	a.wantReboots(everyMaster)
	want(t, "has an address", hasAddress(a.node("master-0")), false)
	want(t, "etcd is ready", a.etcdReady("master-0"), false)
	a.SetFault(sandbox.NoAddress, false)
	want(t, "has an address once healed", hasAddress(a.node("master-0")), true)
	want(t, "etcd is ready once healed", a.etcdReady("master-0"), true)
}

func TestEtcdStaysUnreadyOnlyOnTheNamedNode(t *testing.T) {
	a := load(t, twoWorkers(), sandbox.EtcdUnready.On("master-1"))
	want(t, "ready before a reboot", a.etcdReady("master-1"), true)
	a.create(file("one", "master"))
	a.wantReboots(everyMaster)
	want(t, "master-0's etcd", a.etcdReady("master-0"), true)
	want(t, "master-1's etcd", a.etcdReady("master-1"), false)
}

func TestANodeIsDoneBeforeItsEtcdIsReady(t *testing.T) {
	a := load(t, fixture.Cluster(fixture.Options{Masters: 1}))
	thaw := a.Freeze(sandbox.Workloads)
	a.create(file("one", "master"))
	a.wantReboots(reboots{"master-0": 1})
	want(t, "available", mco.Unavailable(a.node("master-0")), false)
	want(t, "etcd is ready", a.etcdReady("master-0"), false)
	thaw()
	want(t, "etcd is ready later", a.etcdReady("master-0"), true)
}

func TestANodeThatNeverReturnsStaysNotReadyAndCordoned(t *testing.T) {
	a := load(t, twoWorkers(), sandbox.NeverReturns)
	a.create(file("one", "worker"))
	a.wantReboots(reboots{"worker-0": 1})
	node := a.node("worker-0")
	want(t, "Ready", node.Status.Conditions[0].Status, corev1.ConditionUnknown)
	want(t, "cordoned", node.Spec.Unschedulable, true)
	a.SetFault(sandbox.NeverReturns, false)
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 1})
}

func TestASurpriseRenderHasAnArgumentThatNoSourceHas(t *testing.T) {
	a := pausedWorkers(t)
	before := a.target("worker")
	a.SetFault(sandbox.SurpriseRender, true)
	want(t, "target before any change", a.target("worker"), before)
	a.create(file("one", "worker"))
	rendered := kube.MachineConfigs.Get(a.settle(), a.target("worker"))
	want(t, "has the argument", slices.Contains(rendered.Spec.KernelArguments, sandbox.SurpriseArgument), true)
	a.delete(configRef("one"))
	want(t, "target after an undo", a.target("worker"), before)
}

func TestWithNoWayBackAnUndoKeepsTheNewTarget(t *testing.T) {
	a := pausedWorkers(t)
	a.SetFault(sandbox.NoWayBack, true)
	before := a.target("worker")
	a.create(file("one", "worker"))
	changed := a.target("worker")
	a.delete(configRef("one"))
	want(t, "target after an undo", a.target("worker"), changed)
	a.SetFault(sandbox.NoWayBack, false)
	want(t, "target once healed", a.target("worker"), before)
}

func TestALostKubeletConfigStillSaysSuccess(t *testing.T) {
	a := load(t, twoWorkers(), sandbox.KubeletLost)
	ref := a.create(kubelet("dense", "worker", `{"maxPods":750}`, nil)).Ref()
	a.wantReboots(reboots{"worker-0": 2, "worker-1": 2})
	want(t, "capacity", a.node("worker-0").Status.Capacity.Pods().Value(), 250)
	want(t, "condition", a.lastCondition("dense").Type, mcfgv1.KubeletConfigSuccess)
	a.patch(ref, `{"metadata":{"annotations":{"wake":"1"}}}`)
	want(t, "an annotation brings the config back", a.has("99-worker-generated-kubelet"), false)
	a.patch(ref, `{"spec":{"kubeletConfig":{"maxPods":751}}}`)
	want(t, "capacity after a new spec", a.node("worker-0").Status.Capacity.Pods().Value(), 751)
}

func TestAFileThatCannotBeWrittenDegradesADrainedNode(t *testing.T) {
	a := load(t, twoWorkers())
	remote := fixture.File("/etc/remote", "")
	remote.Contents.Source = new("https://files.example.com/remote")
	a.create(kube.MachineConfigs.New(fixture.Config("remote", "worker", remote)))
	a.wantReboots(nil)
	node := a.node("worker-0")
	want(t, "state", node.Annotations[kube.StateAnnotation], mco.StateDegraded)
	want(t, "cordoned", node.Spec.Unschedulable, true)
	want(t, "the next node is untouched", mco.Done(a.node("worker-1")), true)
}

func TestADisruptionBudgetHoldsADrain(t *testing.T) {
	state := twoWorkers()
	state.Put(parse(t, `{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":"db-0","labels":{"app":"db"},
		"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"db","uid":"1","controller":true}]},
		"spec":{"nodeName":"worker-0","nodeSelector":{"node-role.kubernetes.io/worker":""},"containers":[{"name":"db","image":"db"}]},
		"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`))
	a := load(t, state)
	budget := a.create(parse(t, `{"apiVersion":"policy/v1","kind":"PodDisruptionBudget","metadata":{"namespace":"shop","name":"db"},
		"spec":{"minAvailable":1,"selector":{"matchLabels":{"app":"db"}}}}`))
	a.settle()
	a.create(file("one", "worker"))
	a.wantReboots(nil)
	want(t, "cordoned", a.node("worker-0").Spec.Unschedulable, true)

	a.patch(budget.Ref(), `{"spec":{"minAvailable":0}}`)
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 1})
	pods := slices.DeleteFunc(kube.Pods.List(a.settle()), func(pod *corev1.Pod) bool { return pod.Namespace != "shop" })
	want(t, "pods", len(pods), 1)
	want(t, "the pod is a ready replacement", pods[0].Name != "db-0" && kube.PodReady(pods[0]), true)
}

func TestAMisspeltFaultIsRefusedWithTheFix(t *testing.T) {
	for fault, hint := range map[sandbox.Fault]string{
		"no-addresses": "did you mean no-address?", "zzz": "the faults are", "surprise-render=worker-0": "leave out", "no-address=": "needs a node",
	} {
		if err := fault.Validate(); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("%s gave %v, want %q in it", fault, err, hint)
		}
	}
}
