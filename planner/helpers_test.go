package planner_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

const mcoKind = "apiVersion: machineconfiguration.openshift.io/v1, kind: "

// The functions below write manifests in YAML's flow style.

func config(name, role, spec string) string {
	return fmt.Sprintf("{%sMachineConfig, metadata: {name: %s, labels: {%s: %s}}, spec: {%s}}", mcoKind, name, kube.RoleLabel, role, spec)
}

func sourced(path, source string) string {
	return fmt.Sprintf("config: {ignition: {version: 3.4.0}, storage: {files: [{path: %q, mode: 420, contents: {source: %q}}]}}", path, source)
}

func file(path, contents string) string { return sourced(path, ignition.DataURL([]byte(contents))) }

const sshKey = "config: {ignition: {version: 3.4.0}, passwd: {users: [{name: core, sshAuthorizedKeys: [new]}]}}"

func kubelet(name, pool, settings string) string {
	return fmt.Sprintf("{%sKubeletConfig, metadata: {name: %s}, spec: {machineConfigPoolSelector: {matchLabels: {%s%s: ''}}, kubeletConfig: {%s}}}",
		mcoKind, name, kube.PoolLabelPrefix, pool, settings)
}

func workerFields(spec string) string {
	return fmt.Sprintf("{%sMachineConfigPool, metadata: {name: worker}, spec: {%s}}", mcoKind, spec)
}

func customPool(name string) string {
	return fmt.Sprintf("{%sMachineConfigPool, metadata: {name: %[2]s, labels: {%[3]s%[2]s: ''}}, spec: {nodeSelector: {matchLabels: {%[4]s%[2]s: ''}}, "+
		"machineConfigSelector: {matchExpressions: [{key: %[5]s, operator: In, values: [worker, %[2]s]}]}}}",
		mcoKind, name, kube.PoolLabelPrefix, kube.NodeRolePrefix, kube.RoleLabel)
}

func role(node, name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s%s: ''}}}", node, kube.NodeRolePrefix, name)
}

func policy(files string) string {
	return "{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, spec: {nodeDisruptionPolicy: {files: [" + files + "]}}}"
}

func parse(t testing.TB, manifest string) *kube.Object {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(manifest))
	if err != nil {
		t.Fatalf("%s: %v", manifest, err)
	}
	object, err := kube.Parse(raw)
	if err != nil {
		t.Fatalf("%s: %v", manifest, err)
	}
	return object
}

// manifests is the input of -f, with the nth document on line n of input.yaml.
func manifests(t testing.TB, documents ...string) *plan.Desired {
	t.Helper()
	desired := &plan.Desired{}
	for i, document := range documents {
		object := parse(t, document)
		desired.Objects = append(desired.Objects, plan.Object{
			Ref: object.Ref(), JSON: object.JSON, Form: plan.Literal,
			Origin: plan.Origin{Address: object.Ref().String(), Source: plan.Source{File: "input.yaml", Line: i + 1}},
		})
	}
	return desired
}

// configuration is the same objects as HCL would declare them.
func configuration(t testing.TB, documents ...string) *plan.Desired {
	t.Helper()
	desired := manifests(t, documents...)
	desired.Name = "lab"
	for i := range desired.Objects {
		object := &desired.Objects[i]
		if object.Form = plan.Whole; kube.Nodes.Is(object.Ref) || kube.MachineConfigurations.Is(object.Ref) || object.Ref == kube.Pools.Ref("", kube.WorkerPool) {
			object.Form = plan.Keys
		}
	}
	return desired
}

func deleting(kind *kube.KindInfo, name string) *plan.Desired {
	return &plan.Desired{Delete: []plan.Ref{kind.Ref("", name)}}
}

func lab() *kube.State { return fixture.Cluster(fixture.Options{}) }

// with adds objects to a cluster and lets all rollouts end.
func with(t testing.TB, state *kube.State, documents ...string) *kube.State {
	t.Helper()
	return applied(t, state, manifests(t, documents...))
}

// applied returns the cluster once desired is written and all rollouts have ended.
func applied(t testing.TB, state *kube.State, desired *plan.Desired) *kube.State {
	t.Helper()
	after, err := planner.Predicted(desired, state)
	if err == nil {
		err = fixture.Settle(after)
	}
	if err != nil {
		t.Fatal(err)
	}
	return after
}

// pending returns the cluster once desired is written and rendered, before any node has moved.
func pending(t testing.TB, state *kube.State, documents ...string) *kube.State {
	t.Helper()
	after, err := planner.Predicted(manifests(t, documents...), state)
	if err != nil {
		t.Fatal(err)
	}
	return after
}

func editNode(state *kube.State, name string, edit func(*corev1.Node)) {
	node := kube.Nodes.Get(state, name).DeepCopy()
	edit(node)
	kube.Nodes.Put(state, node)
}

func editPool(state *kube.State, name string, edit func(*mcfgv1.MachineConfigPool)) {
	pool := kube.Pools.Get(state, name).DeepCopy()
	edit(pool)
	kube.Pools.Put(state, pool)
}

// editRendered changes the worker pool's rendered config.
func editRendered(state *kube.State, edit func(*mcfgv1.MachineConfig)) {
	rendered := kube.MachineConfigs.Get(state, kube.Pools.Get(state, "worker").Spec.Configuration.Name).DeepCopy()
	edit(rendered)
	kube.MachineConfigs.Put(state, rendered)
}

// rename gives the worker pool's config a name that is not the hash of its content, as scrubbing does.
func rename(state *kube.State) string {
	const name = "rendered-worker-00000000000000000000000000000000"
	old := kube.Pools.Get(state, "worker").Spec.Configuration.Name
	editRendered(state, func(mc *mcfgv1.MachineConfig) { mc.Name = name })
	state.Delete(kube.MachineConfigs.Ref("", old))
	editPool(state, "worker", func(pool *mcfgv1.MachineConfigPool) { pool.Spec.Configuration.Name = name })
	for _, node := range kube.Nodes.List(state) {
		if node.Annotations[kube.CurrentConfigAnnotation] == old {
			editNode(state, node.Name, func(n *corev1.Node) {
				n.Annotations[kube.CurrentConfigAnnotation], n.Annotations[kube.DesiredConfigAnnotation] = name, name
			})
		}
	}
	return name
}

func pause(state *kube.State, by string) {
	editPool(state, "worker", func(pool *mcfgv1.MachineConfigPool) {
		if pool.Spec.Paused = true; by != "" {
			metav1.SetMetaDataAnnotation(&pool.ObjectMeta, kube.PauseAnnotation, by)
		}
	})
}

// pick sets worker-0 on its way to its pool's config.
func pick(state *kube.State, daemonState string) {
	editNode(state, "worker-0", func(n *corev1.Node) {
		n.Annotations[kube.DesiredConfigAnnotation] = kube.Pools.Get(state, "worker").Spec.Configuration.Name
		n.Annotations[kube.StateAnnotation] = daemonState
	})
}

type result struct {
	*plan.Plan

	t testing.TB
}

func planned(t testing.TB, state *kube.State, desired *plan.Desired) result {
	t.Helper()
	p, err := planner.Plan(desired, state, planner.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result{p, t}
}

func (r result) node(name string) plan.Node {
	return r.Nodes[slices.IndexFunc(r.Nodes, func(n plan.Node) bool { return n.Name == name })]
}

func (r result) pool(name string) plan.Pool {
	return r.Pools[slices.IndexFunc(r.Pools, func(p plan.Pool) bool { return p.Name == name })]
}

// acts checks every node's action: one letter each, masters first, with a dot for unchanged.
func (r result) acts(want string) result {
	r.t.Helper()
	got := ""
	for _, node := range r.Nodes {
		got += strings.Replace(string(node.Action[:1]), "u", ".", 1)
	}
	if got != want {
		r.t.Errorf("the nodes do %s, want %s; findings: %s", got, want, asJSON(r.t, r.Findings))
	}
	return r
}

func (r result) finds(code string, severity plan.Severity) plan.Finding {
	r.t.Helper()
	at := slices.IndexFunc(r.Findings, func(f plan.Finding) bool { return string(f.Code) == code && f.Severity == severity })
	if at < 0 {
		r.t.Fatalf("no %s %s among %s", severity, code, asJSON(r.t, r.Findings))
	}
	return r.Findings[at]
}

func (r result) lacks(codes ...string) result {
	r.t.Helper()
	for _, finding := range r.Findings {
		if slices.Contains(codes, string(finding.Code)) {
			r.t.Errorf("false alarm: %+v", finding)
		}
	}
	return r
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q lacks %q", text, want)
	}
}
