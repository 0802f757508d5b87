package cluster_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
)

func TestTheRealMustGatherIsReadInFull(t *testing.T) {
	read, err := cluster.ReadSnapshot(recorded.Path(t, "real", "4.9-must-gather"))
	if err != nil {
		t.Fatal(err)
	}
	state := read
	for kind, want := range map[*kube.KindInfo]int{
		kube.Nodes.KindInfo: 6, kube.Pools.KindInfo: 2, kube.MachineConfigs.KindInfo: 13,
		kube.ClusterVersions.KindInfo: 1, kube.Tuneds.KindInfo: 2, kube.TunedProfiles.KindInfo: 6,
	} {
		if got := len(state.List(kind)); got != want {
			t.Errorf("%d of %s, want %d", got, kind.Name, want)
		}
	}
	if state.Access(kube.Pods.KindInfo) != kube.Listed || state.Access(kube.KubeletConfigs.KindInfo) != kube.Unread {
		t.Error("pods should be listed, and KubeletConfigs unread")
	}
}

func TestSnapshotsOfRecordedClustersWithholdPrivateFilesAndNothingElse(t *testing.T) {
	dirs := fixture.Glob(t, recorded.Path(t, "[cr][le][ua]*", "4.*"))
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			original, err := cluster.ReadSnapshot(dir)
			if err != nil {
				t.Fatal(err)
			}
			into := t.TempDir()
			if err := cluster.WriteSnapshot(original, into); err != nil {
				t.Fatal(err)
			}
			files := fixture.Glob(t, filepath.Join(into, "*"))
			for _, file := range files {
				contents, err := os.ReadFile(file)
				if err != nil || bytes.Contains(contents, []byte("%22auths%22")) || bytes.Contains(contents, []byte("#poolform-secret")) {
					t.Errorf("%s holds the pull secret, or a plain string was taken for a secret (%v)", filepath.Base(file), err)
				}
			}
			copied, err := cluster.ReadSnapshot(into)
			if err != nil {
				t.Fatal(err)
			}
			for _, config := range kube.MachineConfigs.List(original) {
				scrubbed := kube.MachineConfigs.Get(copied, config.Name)
				if mco.Digest(scrubbed) != mco.Digest(config) {
					t.Errorf("the digest of %s changed", config.Name)
				}
				parsed, _ := ignition.Parse(scrubbed.Spec.Config.Raw, ignition.Newest) // the digest has shown that it is intact
				for _, file := range parsed.Storage.Files {
					// The second is the only other stock file with the mode 0600.
					private := file.Path == "/var/lib/kubelet/config.json" || file.Path == "/etc/docker/certs.d/.create"
					if contents, _ := ignition.Contents(file); redact.IsPlaceholder(contents) != private {
						t.Errorf("%s of %s: withheld is %t", file.Path, config.Name, !private)
					}
				}
			}
		})
	}
}
