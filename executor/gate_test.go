package executor

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// impatient makes an executor whose wait for its first wave times out, but only once the stand-ins have done all that they will.
func (w *world) impatient() *Executor {
	options := w.lockstep(Options{NodeTimeout: time.Second})
	thaw := options.OnEvent
	options.OnEvent = func(event Event) {
		if thaw(event); event.Kind == EventWave {
			w.settled()
		}
	}
	return w.executor(options)
}

func TestASickControlPlaneNodeKeepsTheNextFromStarting(t *testing.T) {
	for fault, says := range map[sandbox.Fault]string{
		sandbox.NoAddress:    "master-0 has no InternalIP address",
		sandbox.NeverReturns: "master-0 is rebooting",
		sandbox.EtcdUnready:  "the etcd pod of master-0",
	} {
		t.Run(string(fault), func(t *testing.T) {
			w := plain(t, fault)
			request := Request{Desired: w.config(file("master", "a", "1"))}
			_, err := w.impatient().Apply(t.Context(), request)
			stopped := w.stopped(err, "--node-timeout", says)
			w.equal("paused and waiting", [][]string{stopped.Paused, stopped.Waiting}, [][]string{{"master"}, {"master-1", "master-2"}})
			w.rebooted("master-0")
			if !w.status().Journal.Interrupted {
				t.Error("status does not show the interrupted apply")
			}

			// Nor does a rerun go on, even one that accepts what the plan says of it.
			for _, finding := range w.plan(request.Desired).Findings {
				request.Desired.Guard.Allow = append(request.Desired.Guard.Allow, string(finding.Code))
			}
			_, err = w.executor(Options{NodeTimeout: time.Second}).Apply(t.Context(), request)
			w.stopped(err, says)
			w.rebooted("master-0")

			w.sb.SetFault(fault, false)
			w.settled()
			w.apply(file("master", "a", "1"))
			w.rebooted("master-0", "master-1", "master-2")
			w.tidy()
		})
	}
}

func TestAClusterWithNoEtcdPodsNeedsNone(t *testing.T) {
	w := plain(t)
	w.Cleanup(w.sb.Freeze(sandbox.Workloads))
	for _, pod := range w.settled().List(kube.Pods.KindInfo) {
		w.check(w.client.Delete(w.Context(), pod.Ref(), kubeclient.DeleteOptions{Immediately: true}))
	}
	w.apply(file("master", "a", "1"))
	w.rebooted("master-0", "master-1", "master-2")
}

func TestTheGateCommandGetsItsValuesFromTheEnvironmentAndCanStopTheRollout(t *testing.T) {
	w := plain(t)
	log := filepath.Join(t.TempDir(), "log")
	script := `echo "$POOLFORM_POOL $POOLFORM_WAVE $POOLFORM_NODES ${POOLFORM_RENDERED_CONFIG%-*}" >> ` + log + `
		[ "$POOLFORM_WAVE" = 1 ] || { echo storage is degraded; exit 3; }`
	_, err := w.executor(w.lockstep(Options{GateCommand: script})).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})
	w.stopped(err, "after wave 2 of pool worker (worker-1)", "exit status 3", "storage is degraded")
	w.equal("calls", string(must(os.ReadFile(log))), "worker 1 worker-0 rendered-worker\nworker 2 worker-1 rendered-worker\n")
	w.rebooted("worker-0", "worker-1")

	if _, err := New(nil, Options{GateCommand: filepath.Join(t.TempDir(), "missing") + " $POOLFORM_NODES"}); err == nil {
		t.Error("a gate command that does not exist is accepted")
	}
}

func TestANodeThatFailsWhileItSoaksStopsTheRollout(t *testing.T) {
	w := plain(t)
	_, err := w.executor(w.lockstep(Options{Soak: time.Hour, OnEvent: on("to soak for 1h", func() {
		w.patchStatus(kube.Nodes.Ref("", "worker-0"), `{"status":{"addresses":null}}`)
	})})).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})
	w.stopped(err, "failed its soak", "worker-0 has no InternalIP")
	w.rebooted("worker-0")
}

func TestATimeoutNamesThePodAndTheBudgetThatBlockADrain(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	meta := metav1.ObjectMeta{Namespace: "shop", Name: "db", Labels: map[string]string{"app": "db"}}
	kube.Pods.Put(state, &corev1.Pod{
		ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "worker-0", Containers: []corev1.Container{{Name: "db", Image: "db"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	})
	meta.Name = "keep-db"
	kube.DisruptionBudgets.Put(state, &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
	}})
	w := load(t, state, sandbox.Behaviour{})
	_, err := w.impatient().Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"), "guard {\n allow = [\"drain-blocked\"]\n}")})
	w.stopped(err, "worker-0 is draining", "pod shop/db cannot be evicted, because disruption budget shop/keep-db allows no disruption")
	w.rebooted()
}

func TestAPoolWithNoRoomIsNeverUnpaused(t *testing.T) {
	w := plain(t)
	_, err := w.executor(Options{NodeTimeout: time.Second, OnEvent: on("Writing", func() {
		w.patch(kube.Nodes.Ref("", "worker-2"), `{"spec":{"unschedulable":true}}`)
		w.settled()
	})}).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})
	w.stopped(err, "room in pool worker", "worker-2 is cordoned")
	w.equal("taints, which any unpausing brings", kube.Nodes.Get(w.settled(), "worker-0").Spec.Taints, []corev1.Taint(nil))
}

func TestInterruptingStopsAtASafePoint(t *testing.T) {
	w := plain(t)
	request := Request{Desired: w.config(file("worker", "a", "1"))}
	interruptAt := func(text string, options Options) StoppedError {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		options.OnEvent = on(text, interrupt)
		_, err := w.executor(options).Apply(ctx, request)
		return w.stopped(err, "interrupted")
	}

	thaw := w.sb.Freeze(sandbox.NodeController)
	if stopped := interruptAt("to see that pool worker is paused", Options{}); !stopped.Undone {
		t.Errorf("before any write: %v", &stopped)
	}
	thaw()
	w.matches()

	// With the pool open and no node picked yet.
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	freeze, stop := on("Rolling out", func() { w.settled(); w.sb.Freeze(sandbox.NodeController) }), on("to pick a node", interrupt)
	_, err := w.executor(Options{OnEvent: func(event Event) { freeze(event); stop(event) }}).Apply(ctx, request)
	w.stopped(err, "stopped during release: interrupted while waiting for the Machine Config Operator to pick", "Pools left paused: worker", "Nodes not started: worker-0, worker-1, worker-2, worker-3")
	thaw()
	w.rebooted()

	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), request))
	w.rebooted(workers...)
	w.tidy()
}
