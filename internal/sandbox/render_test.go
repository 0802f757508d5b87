package sandbox_test

import (
	"net/http"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestAMarkerJoinsTheSourcesAndLeavesTheNameAlone(t *testing.T) {
	a := load(t, withInfra(t))
	before := a.target("worker")
	a.create(parse(t, `{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfig",
		"metadata":{"name":"marker","labels":{"machineconfiguration.openshift.io/role":"worker"}},"spec":{}}`))
	for pool, listed := range map[string]bool{"worker": true, "infra": true, "master": false} {
		want(t, pool+" lists the marker", lists(a.pool(pool), "marker"), listed)
	}
	want(t, "target", a.target("worker"), before)
	a.delete(configRef("marker"))
	want(t, "target", a.target("worker"), before)
	a.wantReboots(nil)
}

func TestRelabellingAConfigLeavesItsOldPoolsStaleUntilEachIsWoken(t *testing.T) {
	state := withInfra(t)
	state.Put(file("one", "worker"))
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	a := load(t, state)
	a.patch(configRef("one"), `{"metadata":{"labels":{%q:"elsewhere"}}}`, kube.RoleLabel)
	want(t, "worker is stale", lists(a.pool("worker"), "one"), true)
	a.patch(poolRef("worker"), `{"metadata":{"labels":{%q:""}}}`, kube.BuiltInLabel)
	want(t, "worker is stale after a write that changes nothing", lists(a.pool("worker"), "one"), true)
	a.patch(poolRef("worker"), `{"metadata":{"annotations":{"wake":"1"}}}`)
	want(t, "worker is stale once woken", lists(a.pool("worker"), "one"), false)
	want(t, "the inheriting pool is stale", lists(a.pool("infra"), "one"), true)
}

func TestAConfigThatCannotRenderDegradesThePoolAndPassesADryRun(t *testing.T) {
	a := load(t, twoWorkers())
	before := a.target("worker")
	relative := kube.MachineConfigs.New(fixture.Config("bad", "worker", fixture.File("etc/relative", "")))
	_, err := a.client.Create(t.Context(), relative.Ref(), relative.JSON, kubeclient.WriteOptions{DryRun: true, Strict: true})
	a.must(err)
	a.create(relative)
	pool := a.pool("worker")
	want(t, "RenderDegraded", condition(pool, mcfgv1.MachineConfigPoolRenderDegraded), true)
	want(t, "Degraded", condition(pool, mcfgv1.MachineConfigPoolDegraded), true)
	want(t, "target", pool.Spec.Configuration.Name, before)
	a.delete(relative.Ref())
	want(t, "Degraded once it is gone", condition(a.pool("worker"), mcfgv1.MachineConfigPoolDegraded), false)
}

func TestAPoolBornPausedKeepsItsNodesStillWhenWorkerIsReleased(t *testing.T) {
	a := load(t, twoWorkers())
	a.pause("worker", true)
	a.settle()
	a.create(newPool("infra", true))
	a.create(kubelet("infra", "infra", `{"maxPods":500}`, nil))
	a.role("worker-1", "infra", true)
	a.await("the pool has its KubeletConfig", func(s *kube.State) bool {
		pool := kube.Pools.Get(s, "infra")
		return pool != nil && lists(pool, "99-infra-generated-kubelet")
	})
	a.pause("worker", false)
	a.wantReboots(nil)
	a.pause("infra", false)
	a.wantReboots(reboots{"worker-1": 1})

	before := a.target("infra")
	a.RestartController()
	want(t, "has its own 98- config", a.has("98-infra-generated-kubelet"), true)
	want(t, "target after a restart", a.target("infra"), before)
}

func TestAControllerRestartDropsWhatACustomPoolInherited(t *testing.T) {
	a := load(t, withInfra(t))
	a.create(kubelet("dense", "worker", `{"maxPods":500}`, nil))
	want(t, "inherited capacity", a.node("worker-1").Status.Capacity.Pods().Value(), 500)
	a.RestartController()
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 2})
	want(t, "capacity after the restart", a.node("worker-1").Status.Capacity.Pods().Value(), 250)
}

func TestANewPoolsFirstRenderLacksItsKubeletConfigBefore420(t *testing.T) {
	for release, renders := range map[string]int{"4.18.0": 2, "4.20.0": 1} {
		a := load(t, fixture.Cluster(fixture.Options{Release: release, Workers: 1}))
		thaw := a.Freeze(sandbox.RenderController)
		a.create(newPool("infra", true))
		a.settle()
		a.create(kubelet("infra", "infra", `{"maxPods":500}`, nil))
		a.settle()
		thaw()
		state := a.await("the KubeletConfig is rendered", func(s *kube.State) bool { return lists(kube.Pools.Get(s, "infra"), "99-infra-generated-kubelet") })
		count := 0
		for _, mc := range kube.MachineConfigs.List(state) {
			if strings.HasPrefix(mc.Name, "rendered-infra-") {
				count++
			}
		}
		want(t, "renders on "+release, count, renders)
	}
}

func TestDeletingAPoolTooEarlyStrandsItsNodes(t *testing.T) {
	a := load(t, withInfra(t))
	running := a.target("infra")
	a.pause("worker", true)
	a.settle()
	a.role("worker-1", "infra", false)
	want(t, "machines of the pool whose config the node runs", a.pool("infra").Status.MachineCount, 0)
	a.delete(poolRef("infra"))
	want(t, "the rendered config is left", a.has(running), false)
	a.pause("worker", false)
	node := a.node("worker-1")
	want(t, "state", node.Annotations[kube.StateAnnotation], mco.StateDegraded)
	want(t, "the reason names the config", strings.Contains(node.Annotations[kube.ReasonAnnotation], running), true)
	want(t, "NodeDegraded", condition(a.pool("worker"), mcfgv1.MachineConfigPoolNodeDegraded), true)

	// The same sources bring the config back, and the node goes on.
	a.create(newPool("infra", true))
	a.wantReboots(reboots{"worker-1": 1})
}

func TestDeletingAPoolDoesNotWakeThePoolThatTakesItsNodes(t *testing.T) {
	a := load(t, withInfra(t))
	running := a.target("infra")
	a.RestartController()
	a.settle()
	_, err := a.client.Do(t.Context(), kubeclient.Request{
		Method: http.MethodDelete, Path: kubeclient.Path(kube.Pools.KindInfo, "") + "/infra", Body: []byte(`{"propagationPolicy":"Orphan"}`),
	})
	a.must(err)
	want(t, "the pool is gone", a.pool("infra") == nil, true)
	want(t, "an orphaned rendered config stays", a.has(running), true)
	want(t, "the pool's 98- config stays", a.has("98-infra-generated-kubelet"), true)
	a.wantReboots(nil)
	a.patch(poolRef("worker"), `{"metadata":{"annotations":{"wake":"1"}}}`)
	a.wantReboots(reboots{"worker-1": 1})
}

func TestAPoolMustInheritFromWorkerFrom418(t *testing.T) {
	pool := fixture.Pool("alone")
	pool.Spec.MachineConfigSelector.MatchExpressions[0].Values = []string{"alone"}
	for _, release := range []string{"4.16.0", "4.20.0"} {
		a := load(t, fixture.Cluster(fixture.Options{Release: release}))
		_, err := a.client.Create(t.Context(), poolRef("alone"), kube.Pools.New(pool).JSON, kubeclient.WriteOptions{DryRun: true})
		want(t, "refused on "+release, err != nil, release == "4.20.0")
	}
}
