package executor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/plan"
)

func (w *world) runs() []runlog.Run { return must(runlog.Of(w.settled())).Runs }

func TestEachRunThatWritesIsRecordedWithItsNodesAndGates(t *testing.T) {
	w := plain(t)
	before := renders(w.settled())["worker"]
	w.ended(Declined)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.config(forWorkers), Confirm: decline}))
	w.equal("runs after a no", len(w.runs()), 0)

	desired := w.config(file("worker", "w", "made-up-contents"))
	desired.Sensitive = []string{"made-up-secret"}
	w.ended(Held)(w.executor(Options{Identity: "pipeline", Note: "CHG-1 made-up-secret"}).Apply(t.Context(), Request{Desired: desired, Hold: true}))
	id := w.heldIDs()[0]
	_, err := w.executor(Options{GateCommand: `echo made-up-output; test "$POOLFORM_NODES" = worker-0`}).Release(t.Context(), ReleaseRequest{})
	w.stopped(err, "gate command failed")
	w.ended(Done)(w.executor(Options{GateCommand: "true"}).Release(t.Context(), ReleaseRequest{}))

	state, runs := w.tidy(), w.runs()
	w.equal("runs", lists.Map(runs, func(run runlog.Run) string {
		return fmt.Sprint(run.Operation, " ", run.Outcome, " ", run.Objects, run.Gates, lists.Map(run.Nodes, func(n runlog.Node) string {
			return fmt.Sprint(n.Name, ":", n.Gate, ":", n.BootID == kube.Nodes.Get(state, n.Name).Status.NodeInfo.BootID)
		}))
	}), []string{
		"apply held [create MachineConfig/99-worker-w] [] []",
		"release stopped [] [--gate-command] [worker-0:passed:true worker-1:failed:true]",
		"release done [] [--gate-command] [worker-1:passed:false worker-2:passed:true worker-3:passed:true]",
	})
	first := runs[0]
	w.equal("the first run", []string{first.ID, first.By, first.Note, first.Pools[0].From, first.Pools[0].To},
		[]string{id, "pipeline", "CHG-1 (sensitive)", before, renders(state)["worker"]})
	if stored := string(state.Get(kube.RunLog).JSON); strings.Contains(stored, "made-up") {
		t.Errorf("the record holds contents, a secret or a command: %s", stored)
	}
}

func TestAPlanEstimatesFromTheRebootsOnRecordWithoutTheirSoak(t *testing.T) {
	w := plain(t)
	w.create(kube.ConfigMaps.New(runlog.Log{}.With(runlog.Run{Nodes: []runlog.Node{
		{Pool: "worker", Action: plan.Reboot, Gate: runlog.Passed, Seconds: 1200}, {Pool: "master", Action: plan.Reboot, Gate: runlog.Passed, Seconds: 300},
	}}).ConfigMap()))
	p := w.plan(w.config(forWorkers, forMasters))
	w.equal("estimate", []any{p.Estimate, p.Measured}, []any{4*20*time.Minute + 3*5*time.Minute, 2})

	const soak = time.Second
	result := w.ended(Done)(w.executor(Options{Soak: soak}).Apply(t.Context(), Request{Desired: w.config(forMasters)}))
	for i, node := range w.runs()[1].Nodes {
		if whole := result.Updated[i].Since.Sub(result.Updated[i].Started); node.Seconds > (whole - soak/2).Seconds() {
			t.Errorf("%s is recorded with %v s, and took %s with its soak", node.Name, node.Seconds, whole)
		}
	}
}

func TestARecordThatCannotBeReadStopsNoRunAndIsLeftAlone(t *testing.T) {
	w := plain(t)
	later := runlog.Log{Version: runlog.Version + 1}.ConfigMap()
	w.create(kube.ConfigMaps.New(later.DeepCopy()))
	w.says(strings.Join(w.hold(forWorkers).Warnings, "\n"), "could not be added to the record", "Upgrade poolform")
	w.equal("the record", kube.ConfigMaps.Of(w.settled().Get(kube.RunLog)).Data, later.Data)
}
