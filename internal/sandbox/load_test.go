package sandbox_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
)

func TestNodesKeepTheirAgeAndSoTheirTurn(t *testing.T) {
	state := twoWorkers()
	oldest := kube.Nodes.Get(state, "worker-1").DeepCopy()
	oldest.Labels = kube.Nodes.Get(state, "worker-0").Labels
	oldest.CreationTimestamp = metav1.NewTime(time.Date(2020, time.March, 1, 0, 0, 0, 0, time.UTC))
	kube.Nodes.Put(state, oldest)
	a := load(t, state, sandbox.NeverReturns)
	a.create(file("one", "worker"))
	a.wantReboots(reboots{"worker-1": 1})
}

func TestALoadLeavesNothingOfTheLast(t *testing.T) {
	a := load(t, twoWorkers())
	a.create(kubelet("dense", "worker", `{"maxPods":500}`, nil))
	lock := a.create(parse(t, `{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"namespace":"`+kube.MCONamespace+`","name":"lock"}}`))
	a.await("a node is picked", func(s *kube.State) bool {
		return kube.Nodes.Get(s, "worker-0").Annotations[sandbox.RebootsAnnotation] != ""
	})

	a = load(t, twoWorkers())
	a.wantReboots(nil)
	want(t, "KubeletConfigs", len(kube.KubeletConfigs.List(a.settle())), 0)
	_, err := a.client.Get(t.Context(), lock.Ref())
	want(t, "the Lease is gone", apierrors.IsNotFound(err), true)
}

func TestALoadAddsWhatEveryClusterHas(t *testing.T) {
	full, bare := twoWorkers(), kube.NewState()
	for _, kind := range []*kube.KindInfo{kube.Nodes.KindInfo, kube.Pools.KindInfo, kube.MachineConfigs.KindInfo} {
		for _, o := range full.List(kind) {
			bare.Put(o)
		}
	}
	a := load(t, bare)
	state := a.settle()
	want(t, "default Tuned", kube.Tuneds.GetIn(state, kube.TuningNamespace, "default") != nil, true)
	want(t, "etcd is ready", a.etcdReady("master-2"), true)
	want(t, "has default policies", len(kube.MachineConfigurations.Get(state, "cluster").Status.NodeDisruptionPolicyStatus.ClusterPolicies.Files) > 0, true)
	want(t, "OS image", kube.ControllerConfigs.Get(state, mco.ControllerConfigName).Spec.BaseOSContainerImage,
		kube.ControllerConfigs.Get(full, mco.ControllerConfigName).Spec.BaseOSContainerImage)
	want(t, "the rendered config's owner", kube.MachineConfigs.Get(state, a.target("worker")).OwnerReferences[0].UID, a.pool("worker").UID)
	want(t, "the caller's state is untouched", len(kube.Tuneds.List(bare)), 0)
}

func TestARolloutUnderWayGoesOn(t *testing.T) {
	a := pending(t, 2, sandbox.Behaviour{})
	a.Freeze(sandbox.Daemon)
	a.pause("worker", false)
	load(t, a.settle()).wantReboots(reboots{"worker-0": 1, "worker-1": 1})
}

func readSnapshot(t *testing.T, path string) *kube.State {
	t.Helper()
	state, err := cluster.ReadSnapshot(path)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestRecordedClustersKeepTheirTargetsWhenLoadedAndWoken(t *testing.T) {
	dumps := fixture.Glob(t, recorded.Path(t, "real", "*"))
	settled := fixture.Glob(t, recorded.Path(t, "clusters", "*"))
	for _, path := range append(dumps, settled...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			state := readSnapshot(t, path)
			a := load(t, state)
			for _, pool := range kube.Pools.List(state) {
				a.patch(poolRef(pool.Name), `{"metadata":{"annotations":{"wake":"1"}}}`)
			}
			after := a.settle()
			for _, pool := range kube.Pools.List(state) {
				want(t, pool.Name+"'s target", kube.Pools.Get(after, pool.Name).Spec.Configuration.Name, pool.Spec.Configuration.Name)
				want(t, pool.Name+" is RenderDegraded", condition(kube.Pools.Get(after, pool.Name), mcfgv1.MachineConfigPoolRenderDegraded), false)
			}
			members := mco.Membership(state)
			for _, node := range kube.Nodes.List(state) {
				if pool := kube.Pools.Get(state, members[node.Name].Pool); mco.Done(node) && mco.CurrentConfig(node) == pool.Spec.Configuration.Name {
					want(t, node.Name+"'s config", mco.DesiredConfig(kube.Nodes.Get(after, node.Name)), mco.CurrentConfig(node))
				}
			}
		})
	}
}

func TestAChangeToARealDumpRollsOutAndItsUndoBringsTheOldNameBack(t *testing.T) {
	state := readSnapshot(t, recorded.Path(t, "real", "4.16-single-node"))
	node := kube.Nodes.List(state)[0]
	a := load(t, state)
	a.create(file("one", "master"))
	a.wantReboots(reboots{node.Name: 1})
	a.delete(configRef("one"))
	want(t, "the node's config", mco.CurrentConfig(a.node(node.Name)), mco.CurrentConfig(node))
}

func TestAUserMayDoOnlyWhatRBACGrants(t *testing.T) {
	a := load(t, twoWorkers())
	account, err := a.ServiceAccount("default", "reader")
	a.must(err)
	c, err := kubeclient.New(account.Config)
	a.must(err)
	_, err = c.Get(t.Context(), poolRef("worker"))
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "system:serviceaccount:default:reader") {
		t.Fatalf("got %v, want the service account to be refused", err)
	}
}

func TestMissingServersAreAnErrorThatSaysWhatToRun(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	if _, err := sandbox.Start(sandbox.Options{}); err == nil || !strings.Contains(err.Error(), "make tools") {
		t.Fatalf("got %v, want advice to run make tools", err)
	}
}

func TestAFaultOnAnUnknownNodeIsRefused(t *testing.T) {
	err := sandboxtest.Shared(t).Load(t.Context(), twoWorkers(), sandbox.Behaviour{Faults: []sandbox.Fault{sandbox.NoAddress.On("typo")}})
	if err == nil || !strings.Contains(err.Error(), "no-address=typo") {
		t.Fatalf("got %v, want the fault named", err)
	}
}

func BenchmarkLoad(b *testing.B) {
	sb, state := sandboxtest.Shared(b), fixture.Cluster(fixture.Options{})
	for b.Loop() {
		if err := sb.Load(b.Context(), state, sandbox.Behaviour{}); err != nil {
			b.Fatal(err)
		}
	}
}
