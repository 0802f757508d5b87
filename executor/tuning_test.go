package executor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func tuningProfile(pool, settings string) string {
	return fmt.Sprintf("tuning_profile \"realtime\" {\n pools = [%q]\n include = [\"openshift-node\", \"realtime\"]\n%s\n}", pool, settings)
}

func realtime(pool string) string {
	return tuningProfile(pool, `variables = { isolated_cores = "4-15" }`)
}

var slowTuning = sandbox.Behaviour{Lags: map[sandbox.StandIn]time.Duration{sandbox.Tuning: 400 * time.Millisecond}}

func TestANewTunedPoolRebootsItsNodesOnceUnderALaggingOperator(t *testing.T) {
	w := load(t, fixture.Cluster(fixture.Options{}), slowTuning)
	blocks := []string{
		pool("worker-rt", "worker-2", "worker-3"), file("worker", "chrony", "1"), policy("chrony"),
		maxPods("worker-rt", 500), realtime("worker-rt"),
	}
	w.apply(blocks...)
	w.rebooted("worker-2", "worker-3")
	w.matches(blocks...)
	if arguments := renderedOf(w.settled(), "worker-rt").Spec.KernelArguments; !slices.Contains(arguments, "isolcpus=managed_irq,domain,4-15") {
		t.Errorf("the pool's arguments are %v", arguments)
	}
}

func TestANodeThatJoinsATunedPoolRebootsAloneThoughTheOperatorFlips(t *testing.T) {
	w := plain(t)
	w.apply(pool("rt", "worker-2", "worker-3"), realtime("rt"))
	flipping := slowTuning
	flipping.Faults = []sandbox.Fault{sandbox.TuningFlip}
	w = load(t, w.snapshot(), flipping)
	before := kube.MachineConfigs.Get(w.settled(), tuning.ConfigName("rt")).Generation

	w.apply(pool("rt", "worker-1", "worker-2", "worker-3"), realtime("rt"))
	w.rebooted("worker-1")
	if kube.MachineConfigs.Get(w.tidy(), tuning.ConfigName("rt")).Generation == before {
		t.Error("the arguments never flipped, so this proves nothing")
	}
}

func TestArgumentsThatCouldNotBeKnownAreShownBeforeAnyNodeMoves(t *testing.T) {
	w := plain(t)
	desired := w.config(pool("rt", "worker-3"), tuningProfile("rt", `variables = { isolated_cores = "$${f:calc_isolated_cores:2}" }`))
	w.ended(Done)(w.executor(Options{QuietPeriod: 3 * time.Second}).Apply(t.Context(), Request{Desired: desired}))
	before, _, _ := strings.Cut(w.log(), "Rolling out")
	w.says(before, "The kernel arguments of pool rt turn out to be: ", "isolcpus=")
	w.rebooted("worker-3")
}

func TestAHoldWarnsOfWhatItCannotHold(t *testing.T) {
	w := plain(t)
	result := w.hold(file("worker", "a", "1"), "tuning_profile \"swap\" {\n pools = [\"worker\"]\n sysctl = { \"vm.swappiness\" = 10 }\n}")
	w.says(strings.Join(result.Warnings, "\n"), "--hold does not delay tuning profile", "worker-0")
}
