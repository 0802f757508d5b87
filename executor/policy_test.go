package executor

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/executor/internal/admission"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

var oneFile = file("worker", "a", "1")

func TestThePolicyRefusesOnlyTheControllerAndOnlyNodesThatAreNotReleased(t *testing.T) {
	w := load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Still: true})
	policy := admission.New(w.client, "test")
	w.check(policy.Install(t.Context(), []string{"worker"}))
	for !must(policy.InForce(t.Context(), "master-0")) {
		time.Sleep(50 * time.Millisecond)
	}
	must(policy.Label(t.Context(), "worker-1", "abc"))
	controller := must(kubeclient.New(must(w.sb.User(kube.ControllerUser, "system:masters")).Config))
	for _, test := range []struct {
		by               *kubeclient.Client
		node, key, value string
		refused          bool
	}{
		{controller, "worker-0", kube.DesiredConfigAnnotation, "rendered-worker-abc", true},
		{controller, "worker-0", kube.DesiredImageAnnotation, "registry.example.com/os", true},
		{controller, "worker-1", kube.DesiredConfigAnnotation, "rendered-worker-abc", false},
		{controller, "worker-1", kube.DesiredConfigAnnotation, "rendered-worker-0abc", true},
		{controller, "worker-0", kube.DesiredConfigAnnotation, "rendered-worker-rt-abc", false},
		{controller, "master-0", kube.DesiredConfigAnnotation, "rendered-master-abc", false},
		{controller, "worker-0", "note", "anything else", false},
		{w.client, "worker-0", kube.DesiredConfigAnnotation, "rendered-worker-abc", false},
	} {
		patch := `{"metadata":{"annotations":{"` + test.key + `":"` + test.value + `"}}}`
		_, err := test.by.Patch(t.Context(), kube.Nodes.Ref("", test.node), types.MergePatchType, []byte(patch), kubeclient.WriteOptions{DryRun: true})
		if apierrors.IsInvalid(err) != test.refused || err != nil && !test.refused {
			t.Errorf("%s on %s, by the controller: %t: got %v", patch, test.node, test.by == controller, err)
		}
	}
}

func TestStatusShowsTheLeftPolicyAndAnyCommandThatWritesRemovesIt(t *testing.T) {
	w := plain(t)
	w.killWhileOpen(1, Options{Identity: "dead", GateCommand: "false"}, oneFile)
	w.rebooted("worker-0")
	policy := w.status().Policy
	w.equal("the policy", []any{policy.Pools, policy.By, policy.Partial}, []any{[]string{"worker"}, "dead", false})
	w.says(policy.RemoveCommand, "oc delete ", kube.GatePolicy)

	// Not even a journal is needed for that.
	w.expireLock()
	w.delete(kube.ConfigMaps.Ref(namespace, journal.Name))
	w.ended(Declined)(w.executor(Options{}).Release(t.Context(), ReleaseRequest{Confirm: decline}))
	w.holdsNothingBack()
	w.equal("pauses", w.pauses(), map[string]PauseKind{"worker": PausedByApply})
	w.rebooted("worker-0")
}

func TestNoPolicyIsLeftByAHoldAFailedGateOrAClosedWindow(t *testing.T) {
	w := plain(t)
	w.hold(oneFile)
	w.holdsNothingBack()
	_, err := w.executor(Options{Until: time.Now()}).Release(t.Context(), ReleaseRequest{})
	w.stopped(err, "window has closed")
	w.holdsNothingBack()
	_, err = w.executor(Options{GateCommand: "false"}).Release(t.Context(), ReleaseRequest{})
	w.equal("policy left", w.stopped(err, "the gate command failed").PolicyLeft, false)
	w.holdsNothingBack()
	w.rebooted("worker-0")
}

func TestAnOutageWhileAPoolIsOpenLetsNoNodeThroughOrSaysWhichWent(t *testing.T) {
	for _, bestEffort := range []bool{false, true} {
		w := plain(t)
		var down atomic.Bool
		away := make(chan struct{})
		config := w.afterOpening(1, func() { down.Store(true); close(away) }, func(*http.Request) (*http.Response, error) {
			if down.Load() {
				return nil, errors.New("the connection is cut")
			}
			return nil, nil
		})
		var during map[string]int
		go func() {
			<-away
			during = w.reboots()
			down.Store(false)
		}()
		result, err := w.via(config, Options{GateCommand: "false", NoAdmissionPolicy: bestEffort}).Apply(t.Context(), Request{Desired: w.config(oneFile)})
		if w.stopped(err, "the gate command failed"); bestEffort {
			w.equal("ungated nodes", result.Ungated, workers[1:])
			w.says(strings.Join(result.Warnings, "\n"), "worker-1, worker-2, worker-3 moved ungated")
		} else {
			w.equal("reboots during the outage", during, times(1, "worker-0"))
			w.rebooted("worker-0")
		}
	}
}

func TestAStrangersConfigAtTheMomentOfOpeningReachesNoNode(t *testing.T) {
	w := plain(t)
	var thaw func()
	frozen := on("holds back the nodes", func() { thaw = w.sb.Freeze(sandbox.NodeController) })
	config := w.afterOpening(1, func() {
		w.create(stranger)
		w.settled()
		thaw()
		w.settled()
	}, func(*http.Request) (*http.Response, error) { return nil, nil })
	_, err := w.via(config, Options{OnEvent: frozen}).Apply(t.Context(), Request{Desired: w.config(oneFile)})
	w.stopped(err, "someone else has changed MachineConfig 99-worker-stranger")
	w.rebooted()
}

func TestTheControlPlaneStaysUnpausedBetweenWavesAndIsPausedByAFailedGate(t *testing.T) {
	w := plain(t)
	var paused []bool
	watch := func(event Event) {
		if event.Kind == EventNode && event.Node.Phase == PhaseDone {
			// Long enough for the operator to take the next node, if it could.
			paused = append(paused, kube.Pools.Get(w.settled(), "master").Spec.Paused)
			w.equal("reboots so far", len(w.reboots()), len(paused))
		}
	}
	w.ended(Done)(w.executor(Options{OnEvent: watch}).Apply(t.Context(), Request{Desired: w.config(file("master", "m", "1"))}))
	w.equal("paused after each wave", paused, []bool{false, false, false})

	w = load(t, w.snapshot(), sandbox.Behaviour{})
	_, err := w.executor(Options{GateCommand: "false"}).Apply(t.Context(), Request{Desired: w.config()})
	w.stopped(err, "Pools left paused: master", "machine-config is Degraded")
	w.rebooted("master-0")
	w.holdsNothingBack()
}

func TestAHoldOnTheControlPlaneWarnsOfTheClusterOperator(t *testing.T) {
	w := plain(t)
	w.equal("warned for workers", plan.HasFinding(w.hold(oneFile).Plan.Findings, "master-paused"), false)
	w.says(w.finding(w.hold(oneFile, file("master", "m", "1")).Plan, "master-paused").Summary, "machine-config will be Degraded")
}

func TestAPolicyThatSomeoneRemovesStopsTheRunWithItsPoolPaused(t *testing.T) {
	w := plain(t)
	// The first node stays down, so the pool is open with no room when the policy goes.
	w.Cleanup(w.sb.Freeze(sandbox.Daemon))
	e := w.executor(Options{OnEvent: on("Pool master, wave 1", func() { w.check(admission.New(w.client, "").Remove(t.Context())) })})
	_, err := e.Apply(t.Context(), Request{Desired: w.config(file("master", "m", "1"))})
	w.stopped(err, "someone else has removed or changed the admission policy", "Pools left paused: master")
	w.thaw()
	w.rebooted("master-0")
}

func TestABestEffortGateIsAnnouncedBeforeTheQuestion(t *testing.T) {
	announced := func(w *world, e *Executor) (said string) {
		w.ended(Declined)(e.Apply(t.Context(), Request{Desired: w.config(oneFile), Confirm: func(p *plan.Plan) (bool, error) {
			if plan.HasFinding(p.Findings, "gate-best-effort") {
				said = w.finding(p, "gate-best-effort").Summary
			}
			return false, nil
		}}))
		return said
	}
	w := load(t, fixture.Cluster(fixture.Options{Release: "4.16.0"}), sandbox.Behaviour{})
	w.says(announced(w, w.executor(Options{})), "best effort", "4.16.0 has no ValidatingAdmissionPolicy")

	w = plain(t)
	w.equal("with the policy", announced(w, w.executor(Options{})), "")
	w.says(announced(w, w.executor(Options{NoAdmissionPolicy: true})), "--no-admission-policy")

	config := w.sb.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return answering{next, http.StatusForbidden, func(r *http.Request) bool { return strings.Contains(r.URL.Path, "admissionregistration") }}
	})
	w.says(announced(w, w.via(config, Options{})), "you may not manage the admission policy")
	w.ended(Done)(w.via(config, w.lockstep(Options{})).Apply(t.Context(), Request{Desired: w.config(oneFile)}))
	w.thaw()
	w.rebooted(workers...)
}

func TestWithNoPolicyARerunPausesBeforeItWaitsForTheDeadRunsLockAndReportsWhatSlipped(t *testing.T) {
	w := plain(t)
	thaw, options := w.sb.Freeze(sandbox.Daemon), Options{GateCommand: "true", NoAdmissionPolicy: true}
	w.killWhileOpen(1, options, oneFile)
	// One more node gets through before anyone notices.
	w.settled()
	picks := w.sb.Freeze(sandbox.NodeController)
	thaw()
	w.settled()
	w.sb.Freeze(sandbox.Daemon)
	picks()
	w.settled()

	options.OnEvent = on("Waiting for the lock", func() {
		w.thaw()
		w.equal("pauses while it waits", w.pauses(), map[string]PauseKind{"worker": PausedByApply})
		w.rebooted("worker-0", "worker-1")
		w.expireLock()
	})
	result := w.ended(Declined)(w.executor(options).Apply(t.Context(), Request{Desired: w.config(oneFile), Confirm: decline}))
	w.says(w.log(), "Waiting for the lock")
	w.equal("ungated nodes", result.Ungated, []string{"worker-1"})
}

func TestARunThatWaitsForTheLockDoesNotStallABestEffortRollout(t *testing.T) {
	w := plain(t)
	thaw, done := w.sb.Freeze(sandbox.NodeController), make(chan error, 1)
	thaw()
	first := w.executor(w.lockstep(Options{NoAdmissionPolicy: true, OnEvent: on("Rolling out", func() { w.settled(); w.sb.Freeze(sandbox.NodeController) })}))
	go func() {
		_, err := first.Apply(t.Context(), Request{Desired: w.config(oneFile)})
		done <- err
	}()
	sandboxtest.Await(t, w.sb, "the pool opens", func(state *kube.State) bool {
		return strings.Contains(w.log(), "Rolling out") && !kube.Pools.Get(state, "worker").Spec.Paused
	})
	_, err := w.executor(Options{LockTimeout: 100 * time.Millisecond}).Apply(t.Context(), Request{Desired: w.config(oneFile)})
	w.refused(err, "--lock-timeout")
	w.says(w.log(), "Paused pool worker")
	thaw()
	w.check(<-done)
	w.thaw()
	w.rebooted(workers...)
}

func TestWhenSafeWaitsForTheSecondPauseOnlyWithNoPolicy(t *testing.T) {
	for _, bestEffort := range []bool{false, true} {
		w := plain(t)
		ctx, interrupt := context.WithCancel(t.Context())
		var (
			e      *Executor
			paused = make(chan bool, 1)
		)
		look := func() {
			e.WhenSafe(func() {
				paused <- kube.Pools.Of(must(w.client.Get(t.Context(), kube.Pools.Ref("", "worker")))).Spec.Paused
			})
			interrupt()
		}
		opened := look
		if bestEffort {
			opened = func() { go look() }
		}
		e = w.via(w.afterOpening(1, opened, func(*http.Request) (*http.Response, error) { return nil, nil }), Options{NoAdmissionPolicy: bestEffort, Soak: time.Hour})
		_, err := e.Apply(ctx, Request{Desired: w.config(oneFile)})
		w.stopped(err, "interrupted")
		w.equal("paused when it was safe", <-paused, bestEffort)
	}
}

func TestPoolformNeverSendsADesiredConfig(t *testing.T) {
	w := plain(t)
	p := w.proxy(proxy.Options{})
	w.ended(Done)(w.via(p.Config(), Options{}).Apply(t.Context(), Request{Desired: w.config(oneFile)}))
	patches := slices.DeleteFunc(p.Requests(), func(r proxy.Request) bool {
		return r.Method != http.MethodPatch || !strings.Contains(r.Path, "/nodes/")
	})
	if len(patches) == 0 || slices.ContainsFunc(patches, func(r proxy.Request) bool { return strings.Contains(string(r.Body), "desiredConfig") }) {
		t.Errorf("the patches of nodes are %q", patches)
	}
}
