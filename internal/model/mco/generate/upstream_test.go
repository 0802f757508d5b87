package generate_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// Each digest is the start of the SHA-256 of a file that the Machine Config Operator's 4.20 branch generates from the
// same objects and templates, with RunKubeletBootstrap, RunContainerRuntimeBootstrap and RunImageBootstrap.
func TestGeneratedFilesHaveTheBytesThatTheRealOperatorWrites(t *testing.T) {
	after, result := edit(kube.NewState(fixture.Objects(t, "testdata/cluster.yaml")...), func(state *kube.State) {
		for _, o := range fixture.Objects(t, "testdata/writes.yaml") {
			state.Put(o)
		}
	})
	equal(t, "refusals", fmt.Sprint(result.Refusals), "[]")
	for _, want := range []struct{ config, path, digest string }{
		{"99-worker-generated-kubelet", "/etc/node-sizing-enabled.env", "31b0e25aa06ecda9"},
		{"99-worker-generated-kubelet", "/etc/systemd/system/kubelet.service.d/20-logging.conf", "ffc5994befe5c7ea"},
		{"99-worker-generated-kubelet", "/etc/kubernetes/kubelet.conf", "12f1e4c9813eaf44"},
		{"99-edge-generated-kubelet", "/etc/node-sizing-enabled.env", "d2ddc26cf5cee20c"},
		{"99-edge-generated-kubelet", "/etc/kubernetes/kubelet.conf", "a63854d5ef4267b1"},
		{"99-worker-generated-containerruntime", "/etc/containers/storage.conf", "736d345ffaab3384"},
		{"99-worker-generated-containerruntime", "/etc/crio/crio.conf.d/01-ctrcfg-logLevel", "583c0f2ab20d44c3"},
		{"99-worker-generated-containerruntime", "/etc/crio/crio.conf.d/01-ctrcfg-pidsLimit", "532d7b6601cd3eba"},
		{"99-worker-generated-containerruntime", "/etc/crio/crio.conf.d/01-ctrcfg-logSizeMax", "31c0da854fd21998"},
		{"99-worker-generated-containerruntime", "/etc/crio/crio.conf.d/01-ctrcfg-defaultRuntime", "2746c1ae9380e074"},
		{"99-worker-generated-registries", "/etc/containers/registries.conf", "0219767b9605a938"},
		{"99-worker-generated-registries", "/etc/containers/policy.json", "12fcdc3163813bc1"},
		{"99-worker-generated-registries", "/etc/containers/registries.conf.d/01-image-searchRegistries.conf", "f08949cf2fe1759e"},
	} {
		got := text(t, after, want.config, want.path)
		if !strings.HasPrefix(fmt.Sprintf("%x", sha256.Sum256([]byte(got))), want.digest) {
			t.Errorf("%s of %s differs from the operator's:\n%s", want.path, want.config, got)
		}
	}
}
