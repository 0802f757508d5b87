package mco_test

import (
	"fmt"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", " ")), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// section is a spec with one section of an Ignition config, in YAML's flow style.
func section(text string) string { return "config: {ignition: {version: 3.4.0}, " + text + "}" }

func file(path, contents string) string {
	return section(fmt.Sprintf("storage: {files: [{path: %q, contents: {source: %q}}]}", path, ignition.DataURL([]byte(contents))))
}

func put(t *testing.T, state *kube.State, name, role, spec string) {
	t.Helper()
	config := fixture.Config(name, role)
	config.Spec = decode[mcfgv1.MachineConfigSpec](t, "{"+spec+"}")
	kube.MachineConfigs.Put(state, config)
}

func setPolicy(t *testing.T, state *kube.State, policy string) {
	t.Helper()
	operator := kube.MachineConfigurations.Get(state, "cluster").DeepCopy()
	operator.Spec.NodeDisruptionPolicy = decode[operatorv1.NodeDisruptionPolicyConfig](t, "{"+policy+"}")
	kube.MachineConfigurations.Put(state, mco.NewModel(state).Observe(operator))
}

func merged(t *testing.T, state *kube.State, pool string) *mcfgv1.MachineConfig {
	t.Helper()
	rendered, err := mco.NewModel(state).Merge(fixture.Pool(pool))
	if err != nil {
		t.Fatal(err)
	}
	return rendered.Config
}

// stepBetween returns a node's step when one of its pool's configs goes from one spec to another.
func stepBetween(t *testing.T, state *kube.State, from, to string) mco.Step {
	t.Helper()
	old, next := state.Clone(), state.Clone()
	put(t, old, "99-z", "master", from)
	put(t, next, "99-z", "master", to)
	return mco.NewModel(state).Step(kube.Nodes.Get(state, "master-0"), merged(t, old, "master"), merged(t, next, "master"))
}

func release(version string) *kube.State { return fixture.Cluster(fixture.Options{Release: version}) }
