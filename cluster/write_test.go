package cluster_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

const canary = "hunter2"

func gzipURL(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return "data:;base64," + base64.StdEncoding.EncodeToString(packed.Bytes())
}

// withSecrets returns a cluster that has the canary everywhere that a secret can be.
func withSecrets(t *testing.T) *kube.State {
	const (
		head  = `{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfig","metadata":{"name":%q,"labels":{"machineconfiguration.openshift.io/role":"worker"},"annotations":%s},"spec":%s}`
		proxy = "http://bob:" + canary + "@proxy.example.com"
	)
	modern := fmt.Sprintf(`{"kernelArguments":["licence=%[1]s"],"config":{"ignition":{"version":"3.2.0"},
		"passwd":{"users":[{"name":"core","passwordHash":%[1]q}]},
		"storage":{"files":[
			{"path":"/etc/zipped","contents":{"compression":"gzip","source":%[2]q}},
			{"path":"/etc/declared","contents":{"source":"data:,%[1]s"}},
			{"path":"/etc/motd","contents":{"source":"data:,welcome"}}]},
		"systemd":{"units":[
			{"name":"a.service","enabled":true,"dropins":[{"name":"a.conf","contents":"[Service]\nEnvironment=HTTP_PROXY=%[3]s"}]},
			{"name":"declared.service","contents":"[Service]\nExecStart=/bin/a %[1]s"}]}}}`,
		canary, gzipURL(`{"auths":{"r":{"auth":"`+canary+`"}}}`), proxy)
	annotations := must(json.Marshal(map[string]string{
		kube.SensitiveAnnotation:                           `["file:/etc/declared","unit:declared.service","kernel_arguments:"]`,
		"kubectl.kubernetes.io/last-applied-configuration": fmt.Sprintf(head, "50-modern", "{}", modern),
	}))
	state := fixture.Cluster(fixture.Options{})
	for _, raw := range []string{
		fmt.Sprintf(head, "50-modern", annotations, modern),
		fmt.Sprintf(head, "50-legacy", "{}", `{"config":{"ignition":{"version":"2.2.0"},"storage":{"files":[{"filesystem":"root","path":"/etc/chrony.keys","contents":{"source":"data:,1%20`+canary+`"}}]}}}`),
		`{"apiVersion":"config.openshift.io/v1","kind":"Proxy","metadata":{"name":"cluster"},"spec":{"httpProxy":"` + proxy + `"}}`,
		`{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"ControllerConfig","metadata":{"name":"other"},"spec":{"cloudProviderConfig":"` + canary + `","internalRegistryPullSecret":"aHVudGVyMg=="}}`,
		`{"apiVersion":"tuned.openshift.io/v1","kind":"Tuned","metadata":{"name":"a","namespace":"n","annotations":{"poolform.io/sensitive":"[\"field:spec.profile\"]"}},"spec":{"profile":[{"name":"worker","data":"` + canary + `"}]}}`,
		`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"pull-secret","namespace":"openshift-config"},"stringData":{"a":"` + canary + `"}}`,
		`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","namespace":"shop","annotations":{"a":"` + canary + `"}},"spec":{"containers":[{"name":"a","args":["` + canary + `"],"env":[{"name":"A","value":"` + canary + `"}]}]}}`,
	} {
		object := must(kube.Parse([]byte(raw)))
		state.Put(object)
		state.SetAccess(object.Kind, kube.Listed)
	}
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	return state
}

func write(t *testing.T, state *kube.State, dir string) files {
	t.Helper()
	if err := cluster.WriteSnapshot(state, dir); err != nil {
		t.Fatal(err)
	}
	return contentsOf(dir)
}

func contentsOf(dir string) files {
	all := files{}
	for _, entry := range must(os.ReadDir(dir)) {
		all[entry.Name()] = string(must(os.ReadFile(filepath.Join(dir, entry.Name()))))
	}
	return all
}

// shows reports whether text holds word, be it inside base64, gzip or URL escapes.
func shows(text, word string) bool {
	if unescaped, err := url.PathUnescape(text); strings.Contains(text, word) || err == nil && strings.Contains(unescaped, word) {
		return true
	}
	for _, run := range regexp.MustCompile(`[A-Za-z0-9+/]{8,}=*`).FindAllString(text, -1) {
		decoded, _ := base64.StdEncoding.DecodeString(run)
		var unzipped bytes.Buffer
		if r, err := gzip.NewReader(bytes.NewReader(decoded)); err == nil {
			must(unzipped.ReadFrom(r))
		}
		if bytes.Contains(decoded, []byte(word)) || strings.Contains(unzipped.String(), word) {
			return true
		}
	}
	return false
}

func TestASnapshotHoldsNoSecretAndStillRendersTheSame(t *testing.T) {
	state, dir := withSecrets(t), t.TempDir()
	if !shows(gzipURL(canary), canary) {
		t.Fatal("the search for secrets is blind")
	}
	written := write(t, state, dir)
	for name, text := range written {
		if shows(text, canary) {
			t.Errorf("%s holds the secret", name)
		}
	}
	if !shows(written["machineconfigs.machineconfiguration.openshift.io.json"], "welcome") {
		t.Error("a file that is no secret was hidden")
	}

	scrubbed := readSnapshot(t, dir)
	pool := kube.Pools.Get(scrubbed, kube.WorkerPool)
	stored := mco.Digest(kube.MachineConfigs.Get(scrubbed, pool.Spec.Configuration.Name))
	if got := mco.Digest(must(mco.NewModel(scrubbed).Merge(pool)).Config); got != stored {
		t.Error("the scrubbed sources no longer merge into the scrubbed rendered config")
	}
	if again := write(t, scrubbed, t.TempDir()); !maps.Equal(again, written) {
		t.Error("a snapshot of a snapshot differs from it")
	}
}

func TestASnapshotKeepsWhatItsReaderKnew(t *testing.T) {
	state, dir := fixture.Cluster(fixture.Options{}), t.TempDir()
	state.Put(pod(kube.EtcdNamespace, "etcd-0"))
	state.SetAccess(kube.Pods.KindInfo, kube.Listed)
	state.SetAccess(kube.Tuneds.KindInfo, kube.Forbidden)
	state.SetAccess(kube.FeatureRules.KindInfo, kube.Listed)
	state.SetNamespaced(kube.FeatureRules.KindInfo, false)
	state.SetAccess(kube.Discoveries.KindInfo, kube.NotServed)
	state.Note(plan.Finding{Code: "not-permitted"})
	write(t, state, dir)
	got := readSnapshot(t, dir)
	for _, kind := range kube.Kinds() {
		if got.Access(kind) != state.Access(kind) || got.Namespaced(kind) != state.Namespaced(kind) {
			t.Errorf("%s: access %v, namespaced %v", kind.Name, got.Access(kind), got.Namespaced(kind))
		}
	}
	if len(got.Notes()) != 1 {
		t.Errorf("notes: %v", codes(got))
	}
}

func TestASnapshotReplacesAnEarlierOneAndNothingElse(t *testing.T) {
	state, dir := fixture.Cluster(fixture.Options{}), folder(t, files{"README.md": "ours"})
	withPod := state.Clone()
	withPod.Put(pod("shop", "web"))
	if write(t, withPod, dir)["pods.json"] == "" {
		t.Fatal("the pod was not written")
	}
	if written := write(t, state, dir); written["pods.json"] != "" || written["README.md"] != "ours" {
		t.Error("the earlier snapshot's pods must go, and the README stay")
	}

	for _, dir := range []string{dir, t.TempDir()} {
		if err := os.WriteFile(filepath.Join(dir, "pods.json"), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		before := contentsOf(dir)
		err := cluster.WriteSnapshot(withPod, dir)
		if err == nil || !strings.Contains(err.Error(), "pods.json is not part of an earlier snapshot") || !maps.Equal(contentsOf(dir), before) {
			t.Errorf("got %v", err)
		}
	}
}

func TestASnapshotHidesWhatOperatorsMadeOfAShortSensitiveValue(t *testing.T) {
	const head = `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"annotations":{"poolform.io/sensitive":%q}},"spec":%s}`
	const group = "machineconfiguration.openshift.io/v1"
	state := fixture.Cluster(fixture.Options{})
	for _, raw := range []string{
		fmt.Sprintf(head, "tuned.openshift.io/v1", "Tuned", "a", `["field:spec.profile"]`, `{"profile":[{"name":"a","data":"[bootloader]\ncmdline=+a=q~"}]}`),
		fmt.Sprintf(head, group, "MachineConfig", "50-nto-worker", "", `{"kernelArguments":["a=q~"]}`),
		fmt.Sprintf(head, group, "KubeletConfig", "a", `["field:spec.kubeletConfig.providerID"]`, `{"kubeletConfig":{"providerID":"q~"}}`),
		fmt.Sprintf(head, group, "MachineConfig", "99-worker-generated-kubelet", "",
			`{"config":{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/etc/kubernetes/kubelet.conf","contents":{"source":"data:,providerID:%20q~"}}]}}}`),
	} {
		object := must(kube.Parse([]byte(raw)))
		state.Put(object)
		state.SetAccess(object.Kind, kube.Listed)
	}
	written := write(t, state, t.TempDir())
	for name, text := range written {
		if shows(text, "q~") {
			t.Errorf("%s holds the secret", name)
		}
	}
	if !shows(written["machineconfigs.machineconfiguration.openshift.io.json"], "maxPods") {
		t.Error("the template's kubelet.conf was hidden")
	}
}

func TestASnapshotWithholdsPrivateFilesEvenWhereTheModeIsInherited(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	key, replaced, script := fixture.File("/etc/data", "firstword"), fixture.File("/etc/data", "secondword"), fixture.File("/etc/run", "#!/bin/sh\nthirdword")
	key.Mode, replaced.Mode, script.Mode = new(0o600), nil, new(0o700)
	kube.MachineConfigs.Put(state, fixture.Config("50-a", "worker", key, script))
	kube.MachineConfigs.Put(state, fixture.Config("51-b", "worker", replaced))
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	text := strings.Join(slices.Collect(maps.Values(write(t, state, t.TempDir()))), "")
	if shows(text, "firstword") || shows(text, "secondword") || !shows(text, "thirdword") {
		t.Error("the snapshot withholds the wrong files")
	}
}
