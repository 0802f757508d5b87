package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// applied is what the example cluster has had applied to it.
const applied = `poolform {
  name = "demo"
}

machine_config "chrony" {
  pools = ["master", "worker"]
  file "/etc/chrony.conf" {
    content = "server ntp1.example.com iburst\n"
    mode    = "0644"
  }
}
`

func exampleCluster(t *testing.T) *kube.State {
	t.Helper()
	dir := filepath.Dir(write(t, filepath.Join(t.TempDir(), "main.hcl"), []byte(applied)))
	state := must(changeset.Changes(must(hcl.Load(dir, hcl.Options{}))(t), fixture.Cluster(fixture.Options{})))(t).After
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	for _, node := range []string{"master-0", "master-1", "master-2"} {
		kube.Pods.Put(state, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: kube.EtcdNamespace, Name: "etcd-" + node, Labels: map[string]string{"app": "etcd", "k8s-app": "etcd"},
				Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "made-up"},
			},
			Spec:   corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "etcd", Image: "registry.example.com/etcd"}}},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	for _, kind := range kube.Kinds() {
		state.SetAccess(kind, kube.Listed)
	}
	return state
}

func TestTheExampleClusterIsUpToDate(t *testing.T) {
	committed, fresh := filepath.Join(repository, "examples", "cluster"), t.TempDir()
	if *update {
		fresh = committed
	}
	if err := cluster.WriteSnapshot(exampleCluster(t), fresh); err != nil {
		t.Fatal(err)
	}
	contents := func(dir string) map[string]string {
		files := map[string]string{}
		for _, path := range fixture.Glob(t, filepath.Join(dir, "*.json")) {
			files[filepath.Base(path)] = string(must(os.ReadFile(path))(t))
		}
		return files
	}
	if diff := cmp.Diff(contents(committed), contents(fresh)); diff != "" {
		t.Errorf("run `go test ./internal/e2e -run ExampleCluster -update`:\n%s", diff)
	}
}
