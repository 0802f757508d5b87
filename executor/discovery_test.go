package executor

import (
	"testing"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

const (
	discovery = "feature_discovery {\n pci_classes = [\"02\"]\n}"
	fastRule  = "feature_rule \"fast\" {\n labels = { \"feature.node.kubernetes.io/fast\" = \"true\" }\n match \"pci.device\" {\n vendor = [\"15b3\"]\n }\n}"
	fastPool  = "pool \"fast\" {\n node_selector = { \"feature.node.kubernetes.io/fast\" = \"true\" }\n}"
)

func TestARuleThatMovesNodesIntoAPoolRebootsEachOfThemOnce(t *testing.T) {
	w := load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Lags: map[sandbox.StandIn]time.Duration{sandbox.Discovery: 300 * time.Millisecond}})
	w.apply(discovery)
	w.rebooted()
	// The change to worker must not reach the two that are leaving it first.
	blocks := []string{discovery, fastRule, fastPool, file("fast", "nic", "1"), file("worker", "a", "1")}
	w.apply(blocks...)
	w.rebooted(workers...)
	w.equal("the pool's nodes", kube.Names(mco.NodesByPool(w.settled())["fast"]), []string{"worker-2", "worker-3"})
	w.matches(blocks...)
}

func TestLabelsThatDoNotComeAreNoSuccessAndTheCrashingWorkersAreNamed(t *testing.T) {
	w := plain(t, sandbox.DiscoveryCrash)
	_, err := w.executor(Options{QuietPeriod: 2 * time.Second, OperatorTimeout: 5 * time.Second, OnEvent: on("Checking what", func() { w.settled() })}).Apply(
		t.Context(), Request{Desired: w.config(discovery)})
	w.stopped(err, "nfd-worker", "CrashLoopBackOff")
	w.rebooted()
}
