package cluster_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// Four old configs hold versions of a sensitive file. Only the oldest marks it, and the snapshot leaves that one out.
func TestASnapshotWithHistoryKeepsTheLastConfigsAndNoSecretOfAnyOfThem(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	for i := range 4 {
		old := fixture.Config(fmt.Sprintf("rendered-worker-%032d", i), "", fixture.File("/etc/agent.conf", fmt.Sprint("licence-", i)))
		old.Labels, old.CreationTimestamp.Time = nil, old.CreationTimestamp.Add(time.Duration(i-10)*time.Hour)
		if i == 0 {
			old.Annotations = map[string]string{kube.SensitiveAnnotation: `["file:/etc/agent.conf"]`}
		}
		kube.MachineConfigs.Put(state, old)
	}
	for _, reason := range []string{kube.EventReboot, "ConfigDriftDetected"} {
		kube.Events.Put(state, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: kube.MCONamespace, Name: strings.ToLower(reason)},
			InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: "worker-0"}, Reason: reason, Message: "the message of " + reason,
		})
	}
	live, err := cluster.FromConfig(sandboxtest.Load(t, state, sandbox.Behaviour{Still: true}).Config())
	if err == nil {
		state, err = live.Read(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	past, err := live.ReadPast(t.Context(), state, 3)
	if err == nil {
		err = past.WriteSnapshot(dir, 3)
	}
	if err == nil {
		past, err = cluster.ReadPast(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(len(past.Rendered["worker"]), past.Gaps), "3 [The snapshot keeps 3 of the 5 rendered configs of pool worker.]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, name := range past.Rendered["worker"][:2] {
		config, _ := ignition.Parse(kube.MachineConfigs.Get(past.State, name).Spec.Config.Raw, ignition.Newest)
		if contents, _ := ignition.Contents(*ignition.Find(config, "/etc/agent.conf")); strings.Contains(string(contents), "licence") {
			t.Errorf("%s shows %q", name, contents)
		}
	}
	if events, _ := os.ReadFile(filepath.Join(dir, "events.json")); !strings.Contains(string(events), "of Reboot") || strings.Contains(string(events), "Drift") {
		t.Errorf("the events are %s", events)
	}
}

func TestAMustGatherGivesItsOldConfigsAndEventsOnlyToHistory(t *testing.T) {
	dir, old := t.TempDir(), fixture.Config(fmt.Sprintf("rendered-worker-%032d", 0), "")
	files := map[string]string{
		"namespaces/default/core/events.yaml": `apiVersion: v1
items:
- {apiVersion: v1, kind: Event, metadata: {name: a, namespace: default}, involvedObject: {kind: Node, name: worker-0}, reason: Rebooted, eventTime: null}
kind: EventList
`,
		"namespaces/other/core/events.yaml": "not even YAML: [",
	}
	for _, o := range append(fixture.Cluster(fixture.Options{}).All(), kube.MachineConfigs.New(old)) {
		if slices.Contains(kube.Essential, o.Kind) {
			files[path.Join("cluster-scoped-resources", cmp.Or(o.Kind.Group, "core"), o.Kind.Resource, o.Meta.GetName()+".yaml")] = string(o.JSON)
		}
	}
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	present, err := cluster.ReadSnapshot(dir)
	if err != nil {
		t.Fatal(err)
	}
	past, err := cluster.ReadPast(dir)
	if err != nil {
		t.Fatal(err)
	}
	for state, want := range map[*kube.State]string{present: "0 false", past.State: "1 true"} {
		if got := fmt.Sprint(state.Len(kube.Events.KindInfo), kube.MachineConfigs.Get(state, old.Name) != nil); got != want {
			t.Errorf("events and the old config: got %s, want %s", got, want)
		}
	}
}
