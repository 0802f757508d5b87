package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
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
