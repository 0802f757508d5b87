package runlog

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

func stored(text string) *kube.Object {
	object := Log{}.ConfigMap()
	object.Data[dataKey] = text
	return kube.ConfigMaps.New(object)
}

func TestTheSampleOfFormatOneOpensWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	log, err := Parse(stored(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	if difference := cmp.Diff(strings.Join(strings.Fields(string(text)), ""), strings.ReplaceAll(log.encode(), " ", "")); difference != "" {
		t.Error(difference)
	}
}

func TestARecordThatIsDamagedOrFromALaterReleaseIsRefused(t *testing.T) {
	for text, want := range map[string]string{"": "is damaged", `{"runs":[]}`: "is damaged", `{"format_version":2,"runs":7}`: "has format 2"} {
		if _, err := Parse(stored(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheRecordStaysWithinItsBoundsAndKeepsTheNewestRunAndItsFailedGate(t *testing.T) {
	for _, size := range []int{1, 5000} {
		var log Log
		for id := range MaxRuns + 3 {
			run, longest := Run{ID: fmt.Sprint(id)}, strings.Repeat("n", 253)
			for range size {
				run.Objects, run.Nodes = append(run.Objects, longest), append(run.Nodes, Node{Name: longest, Gate: Passed})
			}
			run.Nodes[size-1].Gate = Failed
			log = log.With(run)
			newest := log.Runs[len(log.Runs)-1]
			if len(log.Runs) > MaxRuns || len(log.encode()) > MaxBytes || newest.ID != run.ID || newest.Nodes[0].Gate != Failed ||
				len(newest.Nodes)+newest.MoreNodes != size || len(newest.Objects)+newest.MoreObjects != size {
				t.Fatalf("after run %d of %d nodes, the record has %d runs in %d bytes", id, size, len(log.Runs), len(log.encode()))
			}
		}
	}
}

func TestRebootTimesAreTheMedianOfRecentWholeReboots(t *testing.T) {
	var run Run
	add := func(count int, node Node) {
		for range count {
			run.Nodes = append(run.Nodes, node)
		}
	}
	add(100, Node{Pool: "worker", Action: plan.Reboot, Gate: Passed, Seconds: 9000})
	add(20, Node{Pool: "worker", Action: plan.Reboot, Gate: Passed, Seconds: 600})
	add(3, Node{Pool: "master", Action: plan.Reboot, Gate: Passed, Seconds: 300})
	add(9, Node{Pool: "master", Action: plan.Reboot, Gate: Failed, Seconds: 1})
	add(9, Node{Pool: "master", Action: plan.Live, Gate: Passed, Seconds: 1})
	add(9, Node{Pool: "master", Action: plan.Reboot, Gate: Passed})
	times := Log{Runs: []Run{run}}.RebootTimes()
	got := []time.Duration{times.Pool("worker"), times.Pool("master"), times.Pool("infra"), times.Cluster()}
	if difference := cmp.Diff([]time.Duration{10 * time.Minute, 5 * time.Minute, 0, 10 * time.Minute}, got); difference != "" {
		t.Error(difference)
	}
}
