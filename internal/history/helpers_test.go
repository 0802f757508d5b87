package history

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// day is long after the made-up cluster was installed.
var day = time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)

func at(minutes float64) time.Time { return day.Add(time.Duration(minutes * float64(time.Minute))) }

// past is a cluster that a test takes through changes. Its workers' configs are called by letters, from A for the first.
type past struct {
	*testing.T
	state   *kube.State
	configs []string
	runs    runlog.Log
}

func newPast(t *testing.T) *past {
	p := &past{T: t, state: fixture.Cluster(fixture.Options{})}
	p.configs = []string{p.target()}
	return p
}

func (p *past) target() string {
	return kube.Pools.Get(p.state, kube.WorkerPool).Spec.Configuration.Name
}

func (p *past) name(letter string) string { return p.configs[letter[0]-'A'] }

func (p *past) letter(name string) string {
	if name == "" {
		return ""
	}
	return string(rune('A' + slices.Index(p.configs, name)))
}

// render lets the pools render and the nodes take the result.
func (p *past) render(minutes float64) {
	p.Helper()
	before := p.state.Clone()
	if err := fixture.Settle(p.state); err != nil {
		p.Fatal(err)
	}
	for _, o := range before.List(kube.MachineConfigs.KindInfo) {
		if kube.IsRenderedName(o.Meta.GetName()) {
			p.state.Put(o)
		}
	}
	if name := p.target(); !slices.Contains(p.configs, name) {
		rendered := kube.MachineConfigs.Get(p.state, name).DeepCopy()
		rendered.CreationTimestamp.Time, p.configs = at(minutes), append(p.configs, name)
		kube.MachineConfigs.Put(p.state, rendered)
	}
}

func written(manager string, minutes float64, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: manager, Time: &metav1.Time{Time: at(minutes)}, FieldsV1: metav1.NewFieldsV1(fields)}
}

// write creates or replaces a config as a field manager does, and renders.
func (p *past) write(manager string, minutes float64, mc *mcfgv1.MachineConfig) {
	p.Helper()
	mc.CreationTimestamp.Time, mc.Generation = at(minutes), 1
	if old := kube.MachineConfigs.Get(p.state, mc.Name); old != nil {
		mc.CreationTimestamp, mc.Generation = old.CreationTimestamp, old.Generation+1
	}
	mc.ManagedFields = []metav1.ManagedFieldsEntry{written(manager, minutes, `{"f:spec":{"f:config":{},"f:kernelArguments":{}}}`)}
	kube.MachineConfigs.Put(p.state, mc)
	p.render(minutes)
}

func (p *past) remove(minutes float64, name string) {
	p.Helper()
	p.state.Delete(kube.MachineConfigs.Ref("", name))
	p.render(minutes)
}

func arguments(name string, values ...string) *mcfgv1.MachineConfig {
	mc := fixture.Config(name, kube.WorkerPool)
	mc.Spec.KernelArguments = values
	return mc
}

// withFile is a config with the file /etc/a.
func withFile(name, contents string) *mcfgv1.MachineConfig {
	return fixture.Config(name, kube.WorkerPool, fixture.File("/etc/a", contents))
}

func (p *past) event(minutes float64, kind *kube.KindInfo, name, reason, message string) {
	kube.Events.Put(p.state, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: kube.MCONamespace, Name: fmt.Sprint("event-", p.state.Len(kube.Events.KindInfo))},
		InvolvedObject: corev1.ObjectReference{Kind: kind.Name, Name: name}, Reason: reason, Message: message, LastTimestamp: metav1.Time{Time: at(minutes)},
	})
}

func (p *past) targeted(minutes float64, letter string) {
	p.event(minutes, kube.Pools.KindInfo, kube.WorkerPool, kube.EventTargeted, "Targeted node worker-0 to MachineConfig: "+p.name(letter))
}

func (p *past) run(id string, minutes float64, from, to string, nodes ...runlog.Node) {
	p.runs = p.runs.With(runlog.Run{
		ID: id, Operation: "apply", Started: at(minutes - 1), Ended: at(minutes + 1), Nodes: nodes,
		Pools: []runlog.Pool{{Name: kube.WorkerPool, From: p.name(from), To: p.name(to), At: at(minutes)}},
	})
	kube.ConfigMaps.Put(p.state, p.runs.ConfigMap())
}

func (p *past) editNode(edit func(*corev1.Node)) {
	node := kube.Nodes.Get(p.state, "worker-0").DeepCopy()
	edit(node)
	kube.Nodes.Put(p.state, node)
}

func (p *past) source() Source {
	source := Source{Label: "the cluster", State: p.state, Rendered: map[string][]string{}}
	configs := kube.MachineConfigs.List(p.state)
	slices.SortFunc(configs, func(a, b *mcfgv1.MachineConfig) int { return kube.CompareAge(a, b) })
	for _, mc := range configs {
		if pool := kube.RenderedFor(mc.Name); pool != "" {
			source.Rendered[pool] = append(source.Rendered[pool], mc.Name)
		}
	}
	return source
}

func (p *past) entries() []Entry {
	return Tell(p.source(), Subject{PoolSubject, kube.WorkerPool}, time.Time{}).Pools[0].Entries
}

// order gives the timeline as letters. A return has a < after it, a missing config a ?, and a run its id.
func (p *past) order() []string {
	return lists.Map(p.entries(), func(e Entry) string {
		text := p.letter(e.Config)
		if e.WentBack {
			text += "<"
		}
		if e.Missing {
			text += "?"
		}
		if e.Run != nil {
			text += " " + e.Run.ID
		}
		return text
	})
}

func (p *past) equal(what string, got, want any) {
	p.Helper()
	if difference := cmp.Diff(want, got, cmpopts.EquateEmpty()); difference != "" {
		p.Errorf("%s (-want +got):\n%s", what, difference)
	}
}
