package sandbox_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// admin drives a sandbox as someone with oc would.
type admin struct {
	*sandbox.Sandbox
	t      *testing.T
	client *kubeclient.Client
}

type reboots = map[string]int

func twoWorkers() *kube.State { return fixture.Cluster(fixture.Options{Workers: 2}) }

func load(t *testing.T, state *kube.State, faults ...sandbox.Fault) admin {
	t.Helper()
	return drive(t, sandboxtest.Load(t, state, sandbox.Behaviour{Faults: faults}))
}

func drive(t *testing.T, sb *sandbox.Sandbox) admin {
	t.Helper()
	c, err := kubeclient.New(sb.Config())
	if err != nil {
		t.Fatal(err)
	}
	return admin{sb, t, c}
}

func (a admin) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a admin) create(o *kube.Object) *kube.Object {
	a.t.Helper()
	created, err := a.client.Create(a.t.Context(), o.Ref(), o.JSON, kubeclient.WriteOptions{FieldManager: "admin"})
	a.must(err)
	return created
}

func (a admin) patch(ref plan.Ref, format string, args ...any) *kube.Object {
	a.t.Helper()
	patched, err := a.client.Patch(a.t.Context(), ref, types.MergePatchType, fmt.Appendf(nil, format, args...), kubeclient.WriteOptions{FieldManager: "admin"})
	a.must(err)
	return patched
}

func (a admin) delete(ref plan.Ref) {
	a.t.Helper()
	a.must(a.client.Delete(a.t.Context(), ref, kubeclient.DeleteOptions{}))
}

func (a admin) pause(pool string, paused bool) *kube.Object {
	a.t.Helper()
	return a.patch(poolRef(pool), `{"spec":{"paused":%t}}`, paused)
}

func (a admin) role(node, role string, has bool) {
	a.t.Helper()
	a.patch(kube.Nodes.Ref("", node), `{"metadata":{"labels":{%q:%s}}}`, kube.NodeRolePrefix+role, map[bool]string{true: `""`, false: "null"}[has])
}

func (a admin) settle() *kube.State {
	a.t.Helper()
	return sandboxtest.Settle(a.t, a.Sandbox)
}

func (a admin) await(what string, holds func(*kube.State) bool) *kube.State {
	a.t.Helper()
	return sandboxtest.Await(a.t, a.Sandbox, what, holds)
}

// pool, node, target and has look at the cluster once it has settled.
func (a admin) pool(name string) *mcfgv1.MachineConfigPool { return kube.Pools.Get(a.settle(), name) }
func (a admin) node(name string) *corev1.Node              { return kube.Nodes.Get(a.settle(), name) }
func (a admin) target(pool string) string                  { return a.pool(pool).Spec.Configuration.Name }
func (a admin) has(config string) bool                     { return kube.MachineConfigs.Get(a.settle(), config) != nil }

func (a admin) wantReboots(want reboots) {
	a.t.Helper()
	a.settle()
	got, err := a.Reboots(a.t.Context())
	if a.must(err); !maps.Equal(got, want) {
		a.t.Fatalf("reboots are %v, want %v", got, want)
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

func poolRef(name string) plan.Ref   { return kube.Pools.Ref("", name) }
func configRef(name string) plan.Ref { return kube.MachineConfigs.Ref("", name) }

// file is a MachineConfig that reboots, unless a policy covers /etc/<name>.
func file(name, role string) *kube.Object {
	return kube.MachineConfigs.New(fixture.Config(name, role, fixture.File("/etc/"+name, name)))
}

func selecting(pool string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{kube.PoolLabelPrefix + pool: ""}}
}

func kubelet(name, pool, settings string, annotations map[string]string) *kube.Object {
	return kube.KubeletConfigs.New(&mcfgv1.KubeletConfig{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations},
		Spec:       mcfgv1.KubeletConfigSpec{MachineConfigPoolSelector: selecting(pool), KubeletConfig: &runtime.RawExtension{Raw: json.RawMessage(settings)}},
	})
}

func parse(t *testing.T, text string) *kube.Object {
	t.Helper()
	o, err := kube.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func newPool(name string, paused bool) *kube.Object {
	pool := fixture.Pool(name)
	pool.Spec.Paused = paused
	return kube.Pools.New(pool)
}

// withInfra is a cluster whose worker-1 runs the config of a custom pool with a file of its own.
func withInfra(t *testing.T) *kube.State {
	t.Helper()
	state := twoWorkers()
	state.Put(newPool("infra", false))
	state.Put(file("50-infra", "infra"))
	node := kube.Nodes.Get(state, "worker-1").DeepCopy()
	node.Labels[kube.NodeRolePrefix+"infra"] = ""
	kube.Nodes.Put(state, node)
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	return state
}

func lists(pool *mcfgv1.MachineConfigPool, source string) bool {
	return slices.ContainsFunc(pool.Spec.Configuration.Source, func(ref corev1.ObjectReference) bool { return ref.Name == source })
}

func condition(pool *mcfgv1.MachineConfigPool, kind mcfgv1.MachineConfigPoolConditionType) bool {
	return slices.ContainsFunc(pool.Status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func picked(node string) func(*kube.State) bool {
	return func(state *kube.State) bool { return mco.InFlight(kube.Nodes.Get(state, node)) }
}
