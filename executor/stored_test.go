package executor

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/sandbox"
)

// The samples in testdata are whole clusters, each as the last release of its format left it. They are never written again.
var storedFormats = []string{"format-1", "format-2"}

func loadSample(t *testing.T, name string) *world {
	var objects []json.RawMessage
	if err := json.Unmarshal(must(os.ReadFile("testdata/"+name+".json")), &objects); err != nil {
		t.Fatal(err)
	}
	state := kube.NewState()
	for _, raw := range objects {
		state.Put(must(kube.Parse(raw)))
	}
	return load(t, state, sandbox.Behaviour{})
}

// The hold is of two applies. The first removed a block with a sensitive file and added /etc/a.conf, and the second edited that.
func TestAStoredHoldIsShownReleasedAndRolledBack(t *testing.T) {
	for _, format := range storedFormats {
		t.Run(format, func(t *testing.T) {
			w := loadSample(t, format+"-held")
			status := w.status()
			w.equal("applies and interruption", []any{len(status.Journal.Applies), status.Journal.Interrupted}, []any{2, false})
			w.hold(file("worker", "a", "2"), file("worker", "b", "1"))
			w.showsNo("made-up-value", w.release().Plan)
			w.rebooted(threeWorkers...)
			w.matches(file("worker", "a", "2"), file("worker", "b", "1"))

			w = loadSample(t, format+"-held")
			w.showsNo("made-up-value", w.ended(Done)(w.executor(Options{}).Rollback(t.Context(), RollbackRequest{})).Plan)
			w.rebooted()
			if state := w.tidy(); kube.MachineConfigs.Get(state, "99-worker-agent") == nil || kube.MachineConfigs.Get(state, "99-worker-a") != nil {
				t.Error("the objects are not as they were before the hold")
			}
		})
	}
}

// The saved plan edits /etc/a.conf, and its apply was stopped by a gate after worker-0.
func TestAStoredPlanWhoseApplyWasStoppedIsFinishedOrRolledBack(t *testing.T) {
	for _, format := range storedFormats {
		t.Run(format, func(t *testing.T) {
			desired, approved, err := planfile.Read("testdata/" + format + "-plan.json")
			if err != nil {
				t.Fatal(err)
			}
			request := Request{Desired: desired, Approved: approved}
			w := loadSample(t, format+"-stopped")
			_, err = w.executor(Options{GateCommand: "false"}).Apply(t.Context(), request)
			w.stopped(err, "after wave 1 of pool worker (worker-0)")
			w.rebooted()
			w.equal("ungated nodes", w.ended(Done)(w.executor(Options{GateCommand: "true"}).Apply(t.Context(), request)).Ungated, []string(nil))
			w.rebooted("worker-1", "worker-2")
			w.matches(file("worker", "a", "2"))

			w = loadSample(t, format+"-stopped")
			w.rollback()
			w.rebooted("worker-0")
			w.matches(file("worker", "a", "1"))

			// The plan holds for the cluster that it was made from, and not after another edit of its file.
			w.ended(Declined)(w.executor(Options{}).Apply(t.Context(), Request{Desired: desired, Approved: approved, Confirm: decline}))
			w.apply(file("worker", "a", "3"))
			if _, err := w.executor(Options{}).Apply(t.Context(), request); !errors.As(err, new(*StaleError)) {
				t.Errorf("got %v, want a StaleError", err)
			}
		})
	}
}
