package nfd_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/nfd"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

const prefix = "feature.node.kubernetes.io/"

func object(t testing.TB, text string) *kube.Object {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	o, err := kube.Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func with(t testing.TB, state *kube.State, documents ...string) *kube.State {
	t.Helper()
	state = state.Clone()
	for _, document := range documents {
		state.Put(object(t, document))
	}
	return state
}

func instance(spec string) string {
	return "{apiVersion: nfd.openshift.io/v1, kind: NodeFeatureDiscovery, metadata: {namespace: openshift-nfd, name: nfd}, spec: {" + spec + "}}"
}

func settings(configData string) string {
	return instance(fmt.Sprintf("workerConfig: {configData: %q}", configData))
}

func rules(name string, each ...string) string {
	return fmt.Sprintf("{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeatureRule, metadata: {namespace: openshift-nfd, name: %s}, spec: {rules: [{%s}]}}",
		name, strings.Join(each, "}, {"))
}

func inFork(document string) string {
	return strings.Replace(document, "nfd.k8s-sigs.io", "nfd.openshift.io", 1)
}

func when(feature, expressions string) string {
	return fmt.Sprintf("matchFeatures: [{feature: %s, matchExpressions: {%s}}]", feature, expressions)
}

var (
	hasMellanox = when("pci.device", "vendor: {op: In, value: [15b3]}")
	fastRule    = rules("nic", `labels: {fast: "true"}, `+hasMellanox)
)

func report(node, vendor string) string {
	return fmt.Sprintf(`{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeature,
  metadata: {namespace: openshift-nfd, name: %s, labels: {nfd.node.kubernetes.io/node-name: %[1]s}},
  spec: {labels: {cpu-cpuid.AVX: "true"}, features: {
    flags: {cpu.cpuid: {elements: {AVX: {}, AVX2: {}}}},
    attributes: {kernel.version: {elements: {major: "5", full: 5.14.0-570}}, kernel.selinux: {elements: {enabled: "true"}}},
    instances: {pci.device: {elements: [{attributes: {class: "0300", vendor: 102b}}, {attributes: {class: "0200", vendor: %q}}]}}}}}`, node, vendor)
}

// bare is a cluster with two workers, whose NFD operator has nothing to run yet.
func bare(release string) *kube.State {
	state := fixture.Cluster(fixture.Options{Release: release, Workers: 2})
	for _, kind := range kube.Kinds() {
		if strings.HasPrefix(kind.Group, "nfd.") {
			state.SetAccess(kind, kube.Listed)
		}
	}
	return state
}

// running is a cluster on which NFD has caught up with the documents. Only worker-1 has a Mellanox card.
func running(t testing.TB, release string, documents ...string) *kube.State {
	t.Helper()
	return caughtUp(with(t, bare(release), append([]string{instance(""), report("worker-0", "8086"), report("worker-1", "15b3")}, documents...)...))
}

func caughtUp(state *kube.State) *kube.State {
	master := nfd.Read(state)
	for _, node := range kube.Nodes.List(state) {
		kube.Nodes.Put(state, nfd.Relabel(node, master.Labels(node)))
	}
	return state
}

func withPool(state *kube.State, key string) *kube.State {
	pool := fixture.Pool("special")
	pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{key: "true"}}
	kube.Pools.Put(state, pool)
	return state
}

// ruleLabels lists what the rules give a node, without the default namespace.
func ruleLabels(state *kube.State, node string) string {
	var pairs []string
	for key, value := range nfd.Read(state).Labels(kube.Nodes.Get(state, node)) {
		if pair := strings.TrimPrefix(key, prefix) + "=" + value; pair != "cpu-cpuid.AVX=true" {
			pairs = append(pairs, pair)
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " ")
}

func unknown(outcome nfd.Result) string {
	return strings.Join(slices.Sorted(maps.Keys(outcome.UnknownNodes)), " ")
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}
