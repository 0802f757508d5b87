package generate_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

const (
	conf          = generate.KubeletConfPath
	workerKubelet = "99-worker-generated-kubelet"
)

func release(version string) *kube.State { return fixture.Cluster(fixture.Options{Release: version}) }

func selecting(pool string) string {
	return fmt.Sprintf(`machineConfigPoolSelector: {matchLabels: {%s%s: ""}}`, kube.PoolLabelPrefix, pool)
}

func mcoObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: machineconfiguration.openshift.io/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

func configObject(kind, spec string) string {
	return fmt.Sprintf("{apiVersion: config.openshift.io/v1, kind: %s, metadata: {name: cluster}, spec: {%s}}", kind, spec)
}

func kubeletConfig(name, pool, settings string) string {
	return mcoObject("KubeletConfig", name, selecting(pool)+", kubeletConfig: "+settings)
}

func runtimeConfig(settings string) string {
	return mcoObject("ContainerRuntimeConfig", "r", selecting("worker")+", containerRuntimeConfig: "+settings)
}

func object(t *testing.T, document string) *kube.Object {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	o, err := kube.Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// predict writes the documents whole, and runs the generators.
func predict(t *testing.T, before *kube.State, documents ...string) (*kube.State, generate.Result) {
	t.Helper()
	return edit(before, func(after *kube.State) {
		for _, document := range documents {
			after.Put(object(t, document))
		}
	})
}

func edit(before *kube.State, change func(*kube.State)) (*kube.State, generate.Result) {
	after := before.Clone()
	change(after)
	return after, generate.Predict(before, after.Mutable())
}

// applied writes the documents one after another.
func applied(t *testing.T, state *kube.State, documents ...string) *kube.State {
	t.Helper()
	for _, document := range documents {
		state, _ = predict(t, state, document)
	}
	return state
}

// text returns a file of a MachineConfig, or nothing if either is missing.
func text(t *testing.T, state *kube.State, config, path string) string {
	t.Helper()
	mc := kube.MachineConfigs.Get(state, config)
	if mc == nil {
		return ""
	}
	parsed, err := ignition.Parse(mc.Spec.Config.Raw, ignition.Newest)
	if err != nil {
		t.Fatal(err)
	}
	file := ignition.Find(parsed, path)
	if file == nil {
		return ""
	}
	data, err := ignition.Contents(*file)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); negated == strings.Contains(got, absent) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

// touched names the MachineConfigs that differ between two states.
func touched(before, after *kube.State) string {
	var names []string
	for _, mc := range slices.Concat(kube.MachineConfigs.List(before), kube.MachineConfigs.List(after)) {
		if kube.MachineConfigs.Get(before, mc.Name) != kube.MachineConfigs.Get(after, mc.Name) {
			names = append(names, mc.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

func poolsIn(reasons map[string]string) string {
	return strings.Join(slices.Sorted(maps.Keys(reasons)), " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func withInfra(state *kube.State) *kube.State {
	state = state.Clone()
	kube.Pools.Put(state, fixture.Pool("infra"))
	return state
}

// normalised gives a cluster whose 97- and 98- configs are as the model writes them.
func normalised(t *testing.T, version string) *kube.State {
	t.Helper()
	state, err := generate.Restart(release(version))
	if err != nil {
		t.Fatal(err)
	}
	return state
}
