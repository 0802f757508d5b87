package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/plan"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func progressOf(name string, wave int, phase executor.Phase, started, since time.Duration) executor.NodeProgress {
	node := executor.NodeProgress{Name: name, Pool: "worker", Action: plan.Reboot, Phase: phase, Wave: wave, Waves: 4, Estimate: 10 * time.Minute}
	if phase != executor.PhaseWaiting {
		node.Started, node.Since = noon.Add(-started), noon.Add(-since)
	}
	return node
}

func TestTheLiveTableShowsPhaseElapsedAndRemainingTime(t *testing.T) {
	live := &liveProgress{height: func() int { return 40 }, end: noon.Add(25 * time.Minute), waiting: "waiting for worker-1", nodes: []executor.NodeProgress{
		progressOf("worker-0", 1, executor.PhaseDone, 20*time.Minute, 12*time.Minute),
		progressOf("worker-1", 2, executor.PhaseRebooting, 125*time.Second, time.Minute),
		progressOf("worker-2", 2, executor.PhaseDraining, 11*time.Minute, 11*time.Minute),
		progressOf("worker-3", 3, executor.PhaseWaiting, 0, 0),
	}}
	golden(t, "live.txt", live.table(noon))
}

func TestTheLiveTableFitsTheTerminalAndKeepsTheBusyNode(t *testing.T) {
	live := &liveProgress{height: func() int { return 12 }}
	for i := range 500 {
		live.nodes = append(live.nodes, progressOf(fmt.Sprint("worker-", i), 1, executor.PhaseDone, time.Hour, time.Minute))
	}
	live.nodes[400].Phase = executor.PhaseRebooting
	if table := live.table(noon); strings.Count(table, "\n") >= 12 || !strings.Contains(table, "worker-400") || !strings.Contains(table, "499 of 500") {
		t.Errorf("got:\n%s", table)
	}
}

func TestTheStreamHasOneObjectOnEachLineAndEndsWithTheResult(t *testing.T) {
	var out bytes.Buffer
	stream := NewStream(&out)
	stop := &executor.StoppedError{Stage: executor.StageRelease, Cause: errors.New("stuck"), Paused: []string{"worker"}}
	err := stream.Plan(sample())
	stream.Event(executor.Event{Time: noon, Kind: executor.EventNode, Node: new(progressOf("worker-0", 1, executor.PhaseDraining, 0, 0))})
	if err := errors.Join(err, stream.Result(executor.Result{}, stop)); err != nil {
		t.Fatal(err)
	}
	var events []eventJSON
	for text := range strings.Lines(out.String()) {
		var event eventJSON
		if err := json.Unmarshal([]byte(text), &event); err != nil {
			t.Fatal(err)
		}
		events = append(events, event)
	}
	if len(events) != 3 || events[0].Plan.Summary.Reboot != 2 || events[1].Node.Phase != executor.PhaseDraining ||
		events[2].Result.Outcome != "stopped" || events[2].Result.Stop.Paused[0] != "worker" {
		t.Errorf("got:\n%s", &out)
	}
}
