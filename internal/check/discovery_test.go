package check_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

const (
	nfdLabel       = "feature.node.kubernetes.io/special"
	crashingWorker = `{apiVersion: v1, kind: Pod, metadata: {namespace: openshift-nfd, name: nfd-worker-a, labels: {app: nfd-worker}}, spec: {nodeName: worker-0},
  status: {containerStatuses: [{restartCount: 9, state: {waiting: {reason: CrashLoopBackOff}}}]}}`
)

func nfdInstance(spec string) string {
	return "{apiVersion: nfd.openshift.io/v1, kind: NodeFeatureDiscovery, metadata: {namespace: openshift-nfd, name: nfd}, spec: {" + spec + "}}"
}

func featureRule(label, feature string) string {
	return fmt.Sprintf(`{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeatureRule, metadata: {namespace: openshift-nfd, name: special},
  spec: {rules: [{name: special, labels: {%s: ""}, matchFeatures: [{feature: %s, matchExpressions: {vendor: {op: Exists}}}]}]}}`, label, feature)
}

func poolOn(label string) string {
	return strings.Replace(customPool("special"), kube.NodeRolePrefix+"special", label, 1)
}

// discovering is an NFD whose workers have labelled their nodes, in a dump with no NodeFeatures.
func discovering(spec string) alteration {
	return all(having(nfdInstance(spec)), onNodes("worker", func(node *corev1.Node) {
		node.Labels["feature.node.kubernetes.io/cpu-cpuid.AVX"] = "true"
		node.Annotations["nfd.node.kubernetes.io/feature-labels"] = "cpu-cpuid.AVX"
	}))
}

func TestUnhealthyDiscovery(t *testing.T) {
	crashing := all(discovering(""), having(crashingWorker))
	expect(t, "discovery-unhealthy",
		scenario{name: "a worker crashes", then: crashing, want: plan.Warning, says: list("nfd-worker-a on worker-0")},
		scenario{name: "a new rule needs it", then: crashing, change: list(featureRule(nfdLabel, "pci.device")), want: plan.Error},
		scenario{name: "new settings may cure it", then: crashing, change: list(nfdInstance("operand: {image: fixed}"), featureRule(nfdLabel, "pci.device")), want: plan.Warning},
		scenario{name: "nodes lack its labels", then: having(nfdInstance("")), want: plan.Warning, says: list("worker-3", "!master-0")},
		scenario{name: "healthy", then: discovering("")},
		scenario{name: "the node is down anyway", then: all(crashing, onNodes("worker-0", notReady))},
		scenario{name: "being installed", change: list(nfdInstance(""))},
	)
}

func TestLabelsThatNFDDrops(t *testing.T) {
	role := kube.NodeRolePrefix + "special"
	noNFD := func(_ *testing.T, state *kube.State) {
		state.SetAccess(kube.Discoveries.KindInfo, kube.Listed)
		state.SetAccess(kube.NodeFeatures.KindInfo, kube.Listed)
	}
	expect(t, "label-dropped",
		scenario{name: "a role", then: discovering(""), change: list(featureRule(role, "pci.device")), want: plan.Warning, says: list("extraLabelNs")},
		scenario{name: "one that a pool needs", then: discovering(""), change: list(featureRule(role, "pci.device"), poolOn(role)), want: plan.Error},
		scenario{name: "the whitelist", then: discovering("labelWhiteList: ^cpu"), change: list(featureRule(nfdLabel, "pci.device")), want: plan.Warning},
		scenario{name: "nothing runs the rule", then: noNFD, change: list(featureRule(nfdLabel, "pci.device")), want: plan.Warning, says: list("not running")},
		scenario{name: "a role that is let through", then: discovering("extraLabelNs: [node-role.kubernetes.io]"), change: list(featureRule(role, "pci.device"))},
	)
}

func TestFeaturesThatNoNodeHas(t *testing.T) {
	expect(t, "feature-unknown",
		scenario{name: "misspelt", change: list(featureRule(nfdLabel, "pci.devices")), want: plan.Warning, says: list("Did you mean pci.device?")},
		scenario{name: "in capitals", change: list(featureRule(nfdLabel, "PCI.device"))},
	)
}

func TestPoolsOnLabelsThatCanFlap(t *testing.T) {
	onRule := func(feature string) []string { return list(featureRule(nfdLabel, feature), poolOn(nfdLabel)) }
	expect(t, "label-flapping",
		scenario{name: "a kernel module", change: onRule("kernel.loadedmodule"), want: plan.Warning, says: list("kernel.loadedmodule")},
		scenario{name: "a worker's own", change: list(poolOn("feature.node.kubernetes.io/cpu-hardware_multithreading")), want: plan.Warning},
		scenario{name: "a card on 4.17", cluster: fixture.Options{Release: "4.17.0"}, change: list(poolOn(nfdLabel)), want: plan.Warning, says: list("4.17")},
		scenario{name: "a card", change: onRule("pci.device")},
		scenario{name: "a role", cluster: fixture.Options{Release: "4.17.0"}, change: list(customPool("special"))},
	)
}

func TestLabelsThatCannotBeKnown(t *testing.T) {
	rule := featureRule(nfdLabel, "pci.device")
	expect(t, "labels-unknown",
		scenario{name: "nothing depends on them", then: discovering(""), change: list(rule), want: plan.Info},
		scenario{name: "a pool does", then: discovering(""), change: list(rule, poolOn(nfdLabel)), want: plan.Warning, says: list("no NodeFeature", "!master-0")},
		scenario{name: "no rule changes", then: all(discovering(""), having(rule)), change: list(poolOn(nfdLabel))},
	)
}

func TestWorkerSettingsThatWaitForARestart(t *testing.T) {
	edit := list(nfdInstance(`workerConfig: {configData: "core: {labelSources: [cpu]}"}`))
	expect(t, "discovery-deferred",
		scenario{name: "an edit", then: discovering(""), change: edit, want: plan.Warning},
		scenario{name: "on 4.17", cluster: fixture.Options{Release: "4.17.0"}, then: discovering(""), change: edit},
		scenario{name: "a comment", then: discovering(""), change: list(nfdInstance(`workerConfig: {configData: "# none"}`))},
		scenario{name: "a first install", change: edit},
	)
}
