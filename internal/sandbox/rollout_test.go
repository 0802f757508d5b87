package sandbox_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestAnUnpausedPoolRollsOutEachChange(t *testing.T) {
	a := load(t, twoWorkers())
	before := a.node("worker-0")
	a.create(file("one", "worker"))
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 1})
	a.create(kubelet("dense", "worker", `{"maxPods":500}`, nil))
	a.wantReboots(reboots{"worker-0": 2, "worker-1": 2})

	pool, node := a.pool("worker"), a.node("worker-0")
	want(t, "the pool's finished config", pool.Status.Configuration.Name, pool.Spec.Configuration.Name)
	want(t, "ready machines", pool.Status.ReadyMachineCount, 2)
	want(t, "the node's config", mco.CurrentConfig(node), pool.Spec.Configuration.Name)
	want(t, "available", mco.Unavailable(node), false)
	want(t, "pod capacity", node.Status.Capacity.Pods().Value(), 500)
	want(t, "same bootID", node.Status.NodeInfo.BootID == before.Status.NodeInfo.BootID, false)
	want(t, "taints", len(node.Spec.Taints), 0)
}

func TestChangesWrittenUnderAPauseCostOneReboot(t *testing.T) {
	a := load(t, twoWorkers())
	a.pause("worker", true)
	targets := map[string]bool{a.target("worker"): true}
	for _, o := range []*kube.Object{file("one", "worker"), kubelet("dense", "worker", `{"maxPods":500}`, nil), runtimeConfig(t)} {
		a.create(o)
		targets[a.target("worker")] = true
	}
	want(t, "rendered configs", len(targets), 4)
	a.wantReboots(nil)
	a.pause("worker", false)
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 1})
}

// pending is a cluster whose paused worker pool has a reboot to roll out.
func pending(t *testing.T, workers int, behaviour sandbox.Behaviour) admin {
	t.Helper()
	a := drive(t, sandboxtest.Load(t, fixture.Cluster(fixture.Options{Workers: workers}), behaviour))
	a.pause("worker", true)
	a.settle()
	a.create(file("one", "worker"))
	a.settle()
	return a
}

func tainted(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "UpdateInProgress" })
}

func TestASyncUnderWayPicksANodeAfterThePause(t *testing.T) {
	// The pause has to land within a fifth of the lag. A busy machine gets a longer one.
	for lag := 400 * time.Millisecond; lag < time.Minute; lag *= 3 {
		a := pending(t, 1, sandbox.Behaviour{Lags: map[sandbox.StandIn]time.Duration{sandbox.NodeController: lag}})
		a.Freeze(sandbox.Daemon)
		a.pause("worker", false)
		a.await("the sync has begun", func(s *kube.State) bool { return tainted(kube.Nodes.Get(s, "worker-0")) })
		paused, _ := strconv.Atoi(a.pause("worker", true).Meta.GetResourceVersion())
		node := kube.Nodes.Get(a.await("a node is picked", picked("worker-0")), "worker-0")
		if pick, _ := strconv.Atoi(node.ResourceVersion); pick > paused {
			return
		}
	}
	t.Fatal("no node was ever picked after the pause")
}

func TestAPauseIsObservedOnlyByTheNodeController(t *testing.T) {
	a := load(t, twoWorkers())
	thaw := a.Freeze(sandbox.NodeController)
	generation := a.pause("worker", true).Meta.GetGeneration()
	want(t, "observedGeneration", a.pool("worker").Status.ObservedGeneration, generation-1)
	thaw()
	want(t, "observedGeneration", a.pool("worker").Status.ObservedGeneration, generation)
}

func TestAnObservedGenerationSaysNothingAboutRendering(t *testing.T) {
	a := load(t, twoWorkers())
	a.Freeze(sandbox.RenderController)
	a.create(file("one", "worker"))
	generation := a.pause("worker", true).Meta.GetGeneration()
	pool := a.pool("worker")
	want(t, "observedGeneration", pool.Status.ObservedGeneration, generation)
	want(t, "rendered", lists(pool, "one"), false)
}

func TestAWaveIsMaxUnavailableNodesAndFinishesWhilePaused(t *testing.T) {
	a := pending(t, 4, sandbox.Behaviour{})
	thaw := a.Freeze(sandbox.Daemon)
	a.patch(poolRef("worker"), `{"spec":{"paused":false,"maxUnavailable":2}}`)
	a.settle()
	a.pause("worker", true)
	a.settle()
	thaw()
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 1})
	want(t, "the picked node is done", mco.Done(a.node("worker-1")), true)

	// The pause is never repeated, so the rest go too.
	a.patch(poolRef("worker"), `{"spec":{"paused":false,"maxUnavailable":1}}`)
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 1, "worker-2": 1, "worker-3": 1})
}

func TestAPausedPoolRemovesNoTaint(t *testing.T) {
	a := pending(t, 1, sandbox.Behaviour{})
	thawDaemon := a.Freeze(sandbox.Daemon)
	thawNodes := a.Freeze(sandbox.NodeController)
	a.pause("worker", false)
	// The node is tainted, then picked by hand, as a pause just after the real pick leaves it.
	a.patch(kube.Nodes.Ref("", "worker-0"), `{"spec":{"taints":[{"key":"UpdateInProgress","effect":"PreferNoSchedule"}]},"metadata":{"annotations":{%q:%q}}}`,
		kube.DesiredConfigAnnotation, a.target("worker"))
	a.pause("worker", true)
	a.settle()
	thawNodes()
	thawDaemon()
	a.wantReboots(reboots{"worker-0": 1})
	want(t, "tainted while paused", tainted(a.node("worker-0")), true)
	a.pause("worker", false)
	want(t, "tainted after an unpause", tainted(a.node("worker-0")), false)
}

func TestOneCordonedNodeStallsThePoolAndLeavesItOpen(t *testing.T) {
	a := pending(t, 2, sandbox.Behaviour{})
	a.patch(kube.Nodes.Ref("", "worker-1"), `{"spec":{"unschedulable":true}}`)
	a.settle()
	a.pause("worker", false)
	a.wantReboots(nil)
	want(t, "the node that is due is tainted", tainted(a.node("worker-0")), true)
	a.patch(kube.Nodes.Ref("", "worker-1"), `{"spec":{"unschedulable":false}}`)
	a.wantReboots(reboots{"worker-0": 1, "worker-1": 1})
}

func TestPoolStatusSaysUpdatedJustAfterANewRender(t *testing.T) {
	a := load(t, twoWorkers())
	old := a.target("worker")
	a.Freeze(sandbox.NodeController)
	a.create(file("one", "worker"))
	pool := a.pool("worker")
	want(t, "same target", pool.Spec.Configuration.Name == old, false)
	want(t, "Updated", condition(pool, mcfgv1.MachineConfigPoolUpdated), true)
	want(t, "updated machines", pool.Status.UpdatedMachineCount, 2)
}

func TestANewPoolSaysUpdatedJustAfterItGetsNodes(t *testing.T) {
	a := load(t, twoWorkers())
	a.create(newPool("infra", true))
	a.settle()
	a.Freeze(sandbox.NodeController)
	a.role("worker-1", "infra", true)
	pool := a.pool("infra")
	want(t, "Updated", condition(pool, mcfgv1.MachineConfigPoolUpdated), true)
	want(t, "machines", pool.Status.MachineCount, 0)
	want(t, "finished config", pool.Status.Configuration.Name, pool.Spec.Configuration.Name)
}

// openBeforeTheRender unpauses workers while the render controller is behind, and lets it catch up once a node is picked.
func (a admin) openBeforeTheRender(write func()) {
	thawRender, thawDaemon := a.Freeze(sandbox.RenderController), a.Freeze(sandbox.Daemon)
	thawDrain := a.Freeze(sandbox.DrainController)
	write()
	a.pause("worker", false)
	a.await("a node is picked", picked("worker-0"))
	thawDaemon()
	a.settle()
	thawRender()
	a.settle()
	thawDrain()
}

func TestUnpausingBeforeTheRenderRebootsTheFirstNodeTwice(t *testing.T) {
	a := pending(t, 2, sandbox.Behaviour{})
	a.openBeforeTheRender(func() { a.create(file("two", "worker")) })
	a.wantReboots(reboots{"worker-0": 2, "worker-1": 1})
}

func TestUnpausingBeforeAnUndoHasRenderedRebootsTheFirstNodeTwice(t *testing.T) {
	a := pending(t, 2, sandbox.Behaviour{})
	a.openBeforeTheRender(func() { a.delete(configRef("one")) })
	a.wantReboots(reboots{"worker-0": 2})
}

func TestAnUndoUnderThePauseMovesNoNodeAndLeavesTheUnusedRender(t *testing.T) {
	a := pending(t, 2, sandbox.Behaviour{})
	unused := a.target("worker")
	a.delete(configRef("one"))
	want(t, "target", a.target("worker"), mco.CurrentConfig(a.node("worker-0")))
	a.pause("worker", false)
	a.wantReboots(nil)
	want(t, "the unused render stays", a.has(unused), true)
}

func TestAStrangersConfigGoesOutInPlaceOfTheVerifiedRender(t *testing.T) {
	a := pending(t, 1, sandbox.Behaviour{})
	verified := a.pool("worker")
	thawRender, thawNodes := a.Freeze(sandbox.RenderController), a.Freeze(sandbox.NodeController)
	a.create(file("strangers", "worker"))
	a.patch(poolRef("worker"), `{"metadata":{"resourceVersion":%q},"spec":{"paused":false}}`, verified.ResourceVersion)
	thawRender()
	a.settle()
	thawNodes()
	a.wantReboots(reboots{"worker-0": 1})
	want(t, "runs the verified config", mco.CurrentConfig(a.node("worker-0")) == verified.Spec.Configuration.Name, false)
}

func TestPausingByApplyNeedsForceAndAManagerOfItsOwn(t *testing.T) {
	a := load(t, twoWorkers())
	a.create(parse(t, `{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfigPool","metadata":{"name":"infra"},
		"spec":{"machineConfigSelector":{"matchLabels":{"machineconfiguration.openshift.io/role":"worker"}},"nodeSelector":{"matchLabels":{"a":"b"}}}}`))
	for _, name := range []string{"worker", "infra"} {
		apply := func(spec string, force bool) error {
			a.settle()
			body := `{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfigPool","metadata":{"name":"` + name + `"},"spec":` + spec + `}`
			_, err := a.client.Patch(t.Context(), poolRef(name), types.ApplyPatchType, []byte(body), kubeclient.WriteOptions{FieldManager: "tool", Force: force})
			return err
		}
		if err := apply(`{"paused":true}`, false); !apierrors.IsConflict(err) || !strings.Contains(err.Error(), "machine-config-controller") {
			t.Fatalf("an unforced pause of %s gave %v, want a conflict with the controller", name, err)
		}
		a.must(apply(`{"paused":true}`, true))
		a.create(kube.MachineConfigs.New(fixture.Config("empty-"+name, "worker")))
		want(t, "paused after the controller's update", a.pool(name).Spec.Paused, true)
		a.must(apply(`{"maxUnavailable":2}`, false))
		want(t, "paused after an apply that leaves it out", a.pool(name).Spec.Paused, false)
	}
}

func TestApplyingALabelToAMissingNodeCreatesIt(t *testing.T) {
	a := load(t, twoWorkers())
	body := `{"apiVersion":"v1","kind":"Node","metadata":{"name":"typo","labels":{"a":"b"}}}`
	_, err := a.client.Patch(t.Context(), kube.Nodes.Ref("", "typo"), types.ApplyPatchType, []byte(body), kubeclient.WriteOptions{FieldManager: "tool"})
	a.must(err)
	want(t, "the node exists", a.node("typo") != nil, true)
}

func (a admin) policy(files string) {
	a.t.Helper()
	a.patch(kube.MachineConfigurations.Ref("", "cluster"), `{"spec":{"nodeDisruptionPolicy":{"files":%s}}}`, files)
}

const livePolicy = `[{"path":"/etc/one","actions":[{"type":"None"}]}]`

func TestRemovingAFileTogetherWithItsPolicyReboots(t *testing.T) {
	for name, together := range map[string]bool{"together": true, "the file first": false} {
		t.Run(name, func(t *testing.T) {
			a := pending(t, 1, sandbox.Behaviour{})
			a.policy(livePolicy)
			a.settle()
			a.pause("worker", false)
			a.wantReboots(nil)
			want(t, "the file went out", mco.CurrentConfig(a.node("worker-0")), a.target("worker"))
			if together {
				a.policy("null")
				a.settle()
			}
			a.delete(configRef("one"))
			a.settle()
			a.policy("null")
			a.wantReboots(map[bool]reboots{true: {"worker-0": 1}}[together])
		})
	}
}

func TestADaemonWaitsForThePolicyStatus(t *testing.T) {
	a := pending(t, 1, sandbox.Behaviour{})
	thaw := a.Freeze(sandbox.PolicyController)
	a.policy(livePolicy)
	a.settle()
	a.pause("worker", false)
	want(t, "in flight", mco.InFlight(a.node("worker-0")), true)
	thaw()
	want(t, "done", mco.Done(a.node("worker-0")), true)
	a.wantReboots(nil)
}
