package executor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/plan"
)

const rackLabel = "apiVersion: v1\nkind: Node\nmetadata:\n  name: worker-1\n  labels: {rack: a}\n"

// failGate has the gate fail after worker-0.
func (w *world) failGate(desired *plan.Desired) {
	w.Helper()
	_, err := w.executor(Options{GateCommand: "false"}).Apply(w.Context(), Request{Desired: desired})
	w.stopped(err, "the gate command failed", "again with --gate-command")
	w.rebooted("worker-0")
}

func TestAfterAFailedGateNothingElseMovesThePool(t *testing.T) {
	w := plain(t)
	w.apply(policy("kept"), file("master", "kept", "1"))
	blocks := []string{policy("kept"), file("master", "kept", "1"), oneFile}
	w.failGate(w.config(blocks...))

	w.equal("nodes that a plan of other input moves", w.plan(w.manifests(rackLabel)).MovesNodes(), false)
	w.equal("nodes that a plan of the same input moves", w.plan(w.config(blocks...)).MovesNodes(), true)
	labelled := w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests(rackLabel)}))
	w.says(strings.Join(labelled.Warnings, "\n"), "Pool worker stays paused, because a gate has failed there")
	w.equal("label", kube.Nodes.Get(w.settled(), "worker-1").Labels["rack"], "a")
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), w.forgetting(blocks, "machine_config.kept")))
	// Another input's change to the pool is written, and waits.
	w.ended(Held)(w.executor(Options{GateCommand: "true"}).Apply(t.Context(), Request{Desired: w.manifests(string(stranger.JSON))}))

	_, err := w.executor(Options{}).Apply(t.Context(), Request{Desired: w.config(blocks...)})
	w.refused(err, "pool worker was begun with --gate-command, and a gate has failed there", "--drop-gates")
	_, err = w.executor(Options{Soak: time.Second}).Release(t.Context(), ReleaseRequest{})
	w.refused(err, "--gate-command")
	w.equal("status", w.status().Journal.Pools, []JournalPool{{"worker", "stopped", []string{"worker-0"}, []string{"--gate-command"}}})
	w.rebooted("worker-0")
	w.holdsNothingBack()
}

func TestARerunTakesTheFailedNodeThroughItsOwnGateFirstAndRunsNothingFromTheCluster(t *testing.T) {
	w := plain(t)
	log := filepath.Join(t.TempDir(), "log")
	request := Request{Desired: w.config(oneFile)}
	_, err := w.executor(Options{GateCommand: `echo "first $POOLFORM_NODES" >>` + log + `; [ "$POOLFORM_WAVE" = 1 ]`}).Apply(t.Context(), request)
	w.stopped(err)
	for _, kind := range []*kube.KindInfo{kube.ConfigMaps.KindInfo, kube.Pools.KindInfo} {
		for _, o := range must(w.client.List(t.Context(), kubeclient.Selection{Kind: kind})).Objects {
			if strings.Contains(string(o.JSON), log) {
				t.Errorf("%s holds the command", o.Ref())
			}
		}
	}
	_, err = w.executor(Options{GateCommand: `echo "second $POOLFORM_NODES" >>` + log + `; false`}).Apply(t.Context(), request)
	w.stopped(err)
	w.rebooted("worker-0", "worker-1")
	w.ended(Done)(w.executor(Options{GateCommand: `echo "third $POOLFORM_NODES" >>` + log}).Apply(t.Context(), request))
	w.equal("calls", string(must(os.ReadFile(log))), "first worker-0\nfirst worker-1\nsecond worker-1\nthird worker-1\nthird worker-2\nthird worker-3\n")
	w.rebooted(workers...)
	w.tidy()
}

func TestARerunWithoutItsSoakIsRefusedUnlessItDropsTheGates(t *testing.T) {
	w := plain(t)
	request := Request{Desired: w.manifests(string(stranger.JSON))}
	w.failGate(request.Desired)
	w.ended(Held)(w.executor(Options{}).Apply(t.Context(), Request{Desired: request.Desired, Hold: true}))
	_, err := w.executor(Options{}).Release(t.Context(), ReleaseRequest{})
	w.refused(err, "--gate-command")

	_, err = w.executor(Options{DropGates: true, Soak: time.Hour, Until: time.Now(), OnEvent: on("to soak", func() {
		w.patchStatus(kube.Nodes.Ref("", "worker-0"), `{"status":{"addresses":null}}`)
	})}).Release(t.Context(), ReleaseRequest{})
	w.stopped(err, "failed its soak")
	w.patchStatus(kube.Nodes.Ref("", "worker-0"), `{"status":{"addresses":[{"type":"InternalIP","address":"192.0.2.10"}]}}`)
	_, err = w.executor(Options{GateCommand: "true"}).Release(t.Context(), ReleaseRequest{})
	w.refused(err, "begun with --soak 1h0m0s")
	w.rebooted("worker-0")
	w.ended(Done)(w.executor(Options{DropGates: true}).Release(t.Context(), ReleaseRequest{}))
	w.rebooted(workers...)
	w.tidy()
}

func TestAFixGoesToTheFailedNodeBeforeAnyOther(t *testing.T) {
	w := plain(t)
	w.failGate(w.config(oneFile))
	_, err := w.executor(Options{GateCommand: "false"}).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "fixed"))})
	w.stopped(err)
	w.equal("reboots", w.reboots(), times(2, "worker-0"))
	w.rollback()
	w.equal("reboots", w.reboots(), times(3, "worker-0"))
	w.matches()
}

func TestForgetFinishesNoRolloutThoughItHasNoGates(t *testing.T) {
	w := plain(t)
	w.killWhileOpen(1, Options{}, oneFile)
	w.expireLock()
	result := w.ended(Done)(w.executor(Options{}).Apply(t.Context(), w.forgetting([]string{oneFile}, "machine_config.a")))
	w.equal("nodes that its plan moves", result.Plan.MovesNodes(), false)
	w.rebooted("worker-0")
	w.release()
	w.rebooted(workers...)
	w.tidy()
}

func TestAGateCommandThatTimesOutFailsItsNodes(t *testing.T) {
	w := plain(t)
	options := w.lockstep(Options{GateCommand: "sleep 600 & wait", NodeTimeout: 2 * time.Second})
	thaw := options.OnEvent
	options.OnEvent = func(event Event) {
		if thaw(event); event.Kind == EventWave {
			w.settled()
		}
	}
	_, err := w.executor(options).Apply(t.Context(), Request{Desired: w.config(oneFile)})
	w.stopped(err, "--node-timeout", "waiting for the gate command")
	w.equal("stopped", w.status().Journal.Pools[0].Stopped(), true)
}

func TestANodeThatIsDeletedWhileItRebootsStopsEveryRunUntilThatIsAllowed(t *testing.T) {
	w := plain(t, sandbox.NeverReturns)
	deleteWhenDown := func(event Event) {
		if event.Kind == EventNode && event.Node.Phase == PhaseRebooting {
			w.delete(kube.Nodes.Ref("", event.Node.Name))
		}
	}
	apply := func(allow ...string) (Result, error) {
		desired := w.config(oneFile)
		desired.Guard.Allow = allow
		return w.executor(Options{OnEvent: deleteWhenDown}).Apply(t.Context(), Request{Desired: desired})
	}
	result, err := apply()
	w.stopped(err, "worker-0 left the cluster", "--allow node-lost")
	w.equal("nodes updated", len(result.Updated), 0)
	if result, err = apply(); !errors.Is(err, ErrFindings) {
		t.Fatalf("a rerun gave %v", err)
	}
	w.equal("lost nodes", w.finding(result.Plan, "node-lost").Nodes, []string{"worker-0"})
	if _, err = w.executor(Options{}).Release(t.Context(), ReleaseRequest{}); !errors.Is(err, ErrFindings) {
		t.Fatalf("a release gave %v", err)
	}
	w.rebooted()

	// Allowing it accepts that node, and not the next.
	_, err = apply("node-lost")
	w.stopped(err, "worker-1 left the cluster")
	w.sb.SetFault(sandbox.NeverReturns, false)
	w.ended(Done)(w.executor(Options{}).Release(t.Context(), ReleaseRequest{Allow: []string{"node-lost"}}))
	w.rebooted("worker-2", "worker-3")
	w.tidy()
}

func TestANodeThatVanishesFromAPoolThatADeadRunLeftOpenIsLostUnlessThePolicyHeldIt(t *testing.T) {
	for _, bestEffort := range []bool{false, true} {
		w, options := plain(t), Options{NoAdmissionPolicy: bestEffort}
		w.killWhileOpen(1, options, oneFile)
		w.settled()
		w.delete(kube.Nodes.Ref("", "worker-3"))
		w.expireLock()
		result, err := w.executor(options).Apply(t.Context(), Request{Desired: w.config(oneFile), Confirm: decline})
		w.equal("stopped by a finding", errors.Is(err, ErrFindings), bestEffort)
		w.equal("node-lost", plan.HasFinding(result.Plan.Findings, "node-lost"), bestEffort)
	}
}

func TestANodeThatIsRegisteredAgainOrFailsAfterItsGateIsLostToo(t *testing.T) {
	for name, test := range map[string]struct {
		at  string
		act func(*world)
	}{
		"registered again": {"Pool worker, wave 1", func(w *world) {
			again := kube.Nodes.Get(w.settled(), "worker-0").DeepCopy()
			again.UID, again.ResourceVersion, again.ManagedFields = "", "", nil
			again.Annotations[kube.CurrentConfigAnnotation] = again.Annotations[kube.DesiredConfigAnnotation]
			w.delete(kube.Nodes.Ref("", "worker-0"))
			w.create(kube.Nodes.New(again))
		}},
		"deleted after it went NotReady": {"worker-0 is not Ready", func(w *world) { w.delete(kube.Nodes.Ref("", "worker-0")) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := plain(t)
			act, ail := on(test.at, func() { test.act(w) }), on("Pool worker, wave 2", func() {
				w.patchStatus(kube.Nodes.Ref("", "worker-0"), `{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`)
			})
			_, err := w.executor(w.lockstep(Options{OnEvent: func(event Event) { act(event); ail(event) }})).Apply(t.Context(), Request{Desired: w.config(oneFile)})
			w.stopped(err, "worker-0 left the cluster", "Nodes not started: ", "worker-2, worker-3")
		})
	}
}

func TestPlannedNodesThatLeaveWhileTheyWaitAreReportedAndNotCounted(t *testing.T) {
	w := plain(t)
	e := w.executor(w.lockstep(Options{OnEvent: on("Pool worker, wave 1", func() {
		w.patch(kube.Nodes.Ref("", "worker-2"), `{"metadata":{"labels":{"node-role.kubernetes.io/worker":null}}}`)
		w.delete(kube.Nodes.Ref("", "worker-3"))
	})}))
	result := w.ended(Done)(e.Apply(t.Context(), Request{Desired: w.config(oneFile)}))
	w.says(strings.Join(result.Warnings, "\n"), "worker-2 has left pool worker", "worker-3 has left the cluster")
	w.equal("nodes updated", len(result.Updated), 2)
	w.rebooted("worker-0", "worker-1")
}
