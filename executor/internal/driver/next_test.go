package driver_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
)

// twoWorkers runs a gated apply on two nodes with those turns, until it has taken a step of the given type.
func twoWorkers[untilStep driver.Step](t *testing.T, turns ...int) *process {
	w := newWorld(t, 0, true, map[string]int{})
	workers := &pool{name: kube.WorkerPool, maxUnavailable: 1, content: old}
	workers.rendered = workers.wanted()
	w.cluster = &cluster{random: rand.New(rand.NewPCG(0, 0)), pools: []*pool{workers}}
	for _, turn := range turns {
		w.cluster.join(workers, workers.rendered).turn = turn
	}
	w.start(command{kind: apply, gated: true, usePolicy: true})
	p := w.process
	for reached := false; !reached; {
		w.cluster.sync(workers)
		_, reached = p.take().(untilStep)
	}
	return p
}

// take takes one whole step.
func (p *process) take() driver.Step {
	step := driver.Next(p.journal, p.observe(), p.run)
	for p.plan(step); len(p.parts) > 0; {
		p.advance()
	}
	return step
}

// decision returns the next step that is about more than bookkeeping.
func (p *process) decision() driver.Step {
	for {
		switch step := p.take().(type) {
		case driver.Record, driver.InstallPolicy:
		default:
			return step
		}
	}
}

func TestNothingIsWrittenUntilTheOperatorHasSeenThePause(t *testing.T) {
	p := twoWorkers[driver.Pause](t, 1, 2)
	if step, waits := p.decision().(driver.Wait); !waits || step.For[0].Event != driver.PauseSeen {
		t.Errorf("it waits for %v", step.For)
	}
	p.cluster.sync(p.cluster.pools[0])
	if step := p.decision(); step != (driver.Write{}) {
		t.Errorf("once the pause is seen, the step is %#v", step)
	}
}

func TestAPoolWhoseSourcesHaveChangedIsProvedAgainBeforeAWave(t *testing.T) {
	p := twoWorkers[driver.Verify](t, 1, 2)
	p.cluster.pools[0].revision++
	if step := p.decision(); step != (driver.ConfirmRender{Pool: kube.WorkerPool}) {
		t.Errorf("the step is %#v", step)
	}
}

func TestANodeThatFailedOnAnEarlierConfigIsCuredOrGatedBeforeAnotherMoves(t *testing.T) {
	const failed, earlier = "worker-02", "rendered-worker-earlier"
	for name, test := range map[string]struct {
		turns []int
		cured bool
	}{
		"the operator takes it first":  {[]int{2, 1}, true},
		"the operator may take either": {[]int{1, 1}, true},
		"the operator takes the other": {[]int{1, 2}, false},
	} {
		p := twoWorkers[driver.Verify](t, test.turns...)
		p.cluster.nodes[1].current, p.cluster.nodes[1].desired = earlier, earlier
		record := p.journal.Nodes[failed]
		record.Sent, record.Gate = earlier, journal.Failed
		p.journal.Nodes[failed] = record

		step := p.decision()
		released, _ := step.(driver.Label)
		gated, _ := step.(driver.RunGate)
		if slices.Equal(released.Nodes, []string{failed}) != test.cured || slices.Equal(gated.Nodes, []string{failed}) == test.cured {
			t.Errorf("%s: the step is %#v", name, step)
		}
	}
}
