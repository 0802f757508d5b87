package cluster_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

const oldConfig = "rendered-worker-0123456789abcdef0123456789abcdef"

type files = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func folder(t testing.TB, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range contents {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func jsonList(objects ...*kube.Object) string {
	items := []json.RawMessage{}
	for _, o := range objects {
		items = append(items, o.JSON)
	}
	return string(must(json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "", "    ")))
}

func asYAML(text string) string { return string(must(yaml.JSONToYAML([]byte(text)))) }

// gathered lays a state out as a must-gather does.
func gathered(state *kube.State) files {
	all := files{}
	for _, o := range state.All() {
		scope, group := "cluster-scoped-resources", o.Kind.Group
		if namespace := o.Meta.GetNamespace(); namespace != "" {
			scope = "namespaces/" + namespace
		}
		if group == "" {
			group = "core"
		}
		all[fmt.Sprintf("image/%s/%s/%s/%s.yaml", scope, group, o.Kind.Resource, o.Meta.GetName())] = asYAML(string(o.JSON))
	}
	return all
}

func pod(namespace, name string) *kube.Object {
	return kube.Pods.New(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
}

func readSnapshot(t *testing.T, path string) *kube.State {
	t.Helper()
	state, err := cluster.ReadSnapshot(path)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func codes(state *kube.State) []string {
	var all []string
	for _, note := range state.Notes() {
		all = append(all, string(note.Code))
	}
	return all
}

func TestEveryFormOfSnapshotGivesTheSameObjects(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	want := asYAML(jsonList(state.All()...))
	kube.MachineConfigs.Put(state, fixture.Config(oldConfig, ""))
	list := jsonList(state.All()...)

	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	if err := errors.Join(w.AddFS(os.DirFS(folder(t, gathered(state)))), w.Close()); err != nil {
		t.Fatal(err)
	}
	var documents string
	for _, o := range state.All() {
		documents += "---\n" + asYAML(string(o.JSON))
	}
	for name, path := range map[string]string{
		"JSON in a .yaml file": folder(t, files{"all.yaml": list, "notes.yaml": "to: do", "README": "{"}),
		"a YAML list":          filepath.Join(folder(t, files{"dump": asYAML(list)}), "dump"),
		"YAML documents":       folder(t, files{"all.yml": documents}),
		"PowerShell":           folder(t, files{"all.json": "\xff\xfe" + strings.Join(strings.Split(strings.ReplaceAll(list, "\n", "\r\n"), ""), "\x00") + "\x00"}),
		"a must-gather":        folder(t, gathered(state)),
		"a zip":                filepath.Join(folder(t, files{"a.zip": archive.String()}), "a.zip"),
	} {
		if got := asYAML(jsonList(readSnapshot(t, path).All()...)); got != want {
			t.Errorf("%s gives other objects", name)
		}
		ref := kube.MachineConfigs.Ref("", oldConfig)
		if must(cluster.ReadSnapshot(path, ref)).Get(ref) == nil {
			t.Errorf("%s: the old rendered config is missing though it was asked for", name)
		}
	}
}

func TestOnlyTheFilesThatMatterAreOpened(t *testing.T) {
	all := gathered(fixture.Cluster(fixture.Options{}))
	all["image/namespaces/openshift-dns/core/pods.yaml"] = jsonList(pod("openshift-dns", "a"))
	for _, name := range []string{
		"cluster-scoped-resources/machineconfiguration.openshift.io/machineconfigs/" + oldConfig + ".yaml",
		"cluster-scoped-resources/apiserver.openshift.io/apirequestcounts/nodes.v1.yaml",
		"namespaces/openshift-dns/pods/a/a.yaml", "namespaces/openshift-dns/pods/a/dns/dns/logs/current.log",
		"namespaces/openshift-dns/openshift-dns.yaml", "namespaces/openshift-dns/core/configmaps.yaml",
		"namespaces/openshift-config/core/secrets.yaml", "etcd_info/member_list.json", "aggregated-discovery-apis.yaml",
	} {
		all["image/"+name] = "\x00\x00\x00\x00 would be refused if it were read"
	}
	state := readSnapshot(t, folder(t, all))
	if state.Access(kube.Pods.KindInfo) != kube.Listed || !slices.Equal(codes(state), []string{"platform-pods-only"}) {
		t.Errorf("pods: %v, notes: %v", state.Access(kube.Pods.KindInfo), codes(state))
	}
}

func TestTheNewestOfTwoCopiesWinsWhereverItLies(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	copyAt := func(version string) string {
		node := kube.Nodes.Get(state, "worker-0").DeepCopy()
		node.ResourceVersion = version
		return jsonList(kube.Nodes.New(node))
	}
	got := readSnapshot(t, folder(t, files{"a.json": copyAt("9"), "b.json": copyAt("10"), "c.json": copyAt("8"), "d.json": jsonList(state.All()...)}))
	if version := kube.Nodes.Get(got, "worker-0").ResourceVersion; version != "10" {
		t.Errorf("got resourceVersion %s", version)
	}
}

func TestASnapshotVouchesOnlyForWhatItHas(t *testing.T) {
	all := files{
		"all.json":            jsonList(append(fixture.Cluster(fixture.Options{}).All(), pod(kube.EtcdNamespace, "etcd-0"), pod("openshift-nfd", "w"))...),
		"kubeletconfigs.json": jsonList(), "x.yaml": "apiVersion: tuned.openshift.io/v1\nkind: TunedList\nitems: []\n",
	}
	state := readSnapshot(t, folder(t, all))
	for kind, want := range map[*kube.KindInfo]kube.Access{
		kube.Nodes.KindInfo: kube.Listed, kube.KubeletConfigs.KindInfo: kube.Listed, kube.Tuneds.KindInfo: kube.Listed,
		kube.Pods.KindInfo: kube.Partial, kube.RuntimeConfigs.KindInfo: kube.Unread, kube.DisruptionBudgets.KindInfo: kube.Unread,
	} {
		if got := state.Access(kind); got != want {
			t.Errorf("%s: access %v, want %v", kind.Name, got, want)
		}
	}
	all["pods.json"] = jsonList(pod("shop", "web"))
	if got := readSnapshot(t, folder(t, all)).Access(kube.Pods.KindInfo); got != kube.Listed {
		t.Errorf("with an application's pod: access %v", got)
	}
}

const redacted = `apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: hidden}
spec:
  config:
    ignition: {version: 3.2.0}
    storage: {files: [{path: /etc/a, contents: &gone {_REDACTED: This field has been redacted, length: 42}}]}
    systemd: {units: [{name: a.service, contents: *gone, dropins: [{name: b.conf, contents: *gone}]}]}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: ControllerConfig
metadata: {name: other}
spec: {rootCAData: {_REDACTED: This field has been redacted, length: 7}}
`

func TestRedactedContentsBecomeStandInsAndAWarning(t *testing.T) {
	state := readSnapshot(t, folder(t, files{"all.json": jsonList(fixture.Cluster(fixture.Options{}).All()...), "hidden.yaml": redacted}))
	config := must(ignition.Parse(kube.MachineConfigs.Get(state, "hidden").Spec.Config.Raw, ignition.Newest))
	unit := config.Systemd.Units[0]
	for _, got := range []string{string(must(ignition.Contents(config.Storage.Files[0]))), *unit.Contents, *unit.Dropins[0].Contents} {
		if got != string(redact.Redacted(42)) {
			t.Errorf("got %q", got)
		}
	}
	if !slices.Equal(codes(state), []string{"redacted-snapshot"}) {
		t.Errorf("notes: %v", codes(state))
	}
}

func TestASnapshotThatCannotBePlannedAgainstGetsOneClearError(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	list, nodes := jsonList(state.All()...), jsonList(state.List(kube.Nodes.KindInfo)...)
	blanked := gathered(state)
	blanked[slices.Sorted(maps.Keys(blanked))[0]] = ""
	for want, contents := range map[string]files{
		"is empty": {"README": "hello"},
		"is incomplete: it has no MachineConfigPools and no MachineConfigs": {"nodes.json": nodes},
		"all.json:41: the file is cut off":                                  {"all.json": strings.Join(strings.Split(list, "\n")[:41], "\n")},
		"all.yaml: the file is cut off":                                     {"all.yaml": asYAML(list)[:len(list)/3]},
		"holds no Kubernetes object":                                        blanked,
		"tuneds.yaml: the file holds no Kubernetes object":                  {"all.json": list, "tuneds.yaml": "NAME      AGE\ndefault   3d\n"},
		"a.json:4: an item of the list lacks a valid apiVersion or kind":    {"a.json": strings.Replace(list, `"kind": "Node"`, `"kind": "Node "`, 1)},
		`there is no kind "NODE"`:                                           {"a.json": strings.Replace(list, `"kind": "Node"`, `"kind": "NODE"`, 1)},
		"mixes two clusters":                                                {"a.json": list, "b.json": strings.Replace(list, "00000000-0000", "11111111-1111", 1)},
		"is not a valid Node":                                               {"a.json": list, "b.yaml": "{apiVersion: v1, kind: Node, metadata: {name: a}, spec: []}"},
		"has a hosted control plane":                                        {"nodes.json": nodes, "i.yaml": "{apiVersion: config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster}, status: {controlPlaneTopology: External}}"},
		`has format "2"`:                                                    {"poolform-snapshot.json": `{"format_version": "2", "files": {}}`},
		"nodes.json is missing":                                             {"poolform-snapshot.json": `{"format_version": "1", "files": ["nodes.json"]}`},
	} {
		if _, err := cluster.ReadSnapshot(folder(t, contents)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzSnapshot(f *testing.F) {
	const small = `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}},` +
		`{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfigPool","metadata":{"name":"a"}},` +
		`{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfig","metadata":{"name":"a"},"spec":{"config":{"storage":{"files":[{"path":"/a.key","contents":{"source":"data:,a"}}]}}}}]}`
	for _, seed := range []string{small, asYAML(small), asYAML(small) + "---\n" + redacted} {
		f.Add([]byte(seed))
	}
	path, into := filepath.Join(f.TempDir(), "dump"), f.TempDir()
	f.Fuzz(func(t *testing.T, dump []byte) {
		if err := os.WriteFile(path, dump, 0o600); err != nil {
			t.Fatal(err)
		}
		state, err := cluster.ReadSnapshot(path)
		if err != nil {
			return
		}
		if err := cluster.WriteSnapshot(state, into); err != nil {
			t.Fatalf("what was read cannot be written: %v", err)
		}
	})
}

func TestListsThatWereAppendedToOneFileAreAllRead(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	var inJSON, inYAML string
	for _, kind := range kube.Kinds() {
		if list := jsonList(state.List(kind)...); state.Len(kind) > 0 {
			inJSON, inYAML = inJSON+list+"\n", inYAML+asYAML(list)
		}
	}
	single := asYAML(string(state.List(kube.Nodes.KindInfo)[0].JSON))
	for _, text := range []string{inJSON, inYAML, "# saved by hand\n" + inYAML + single, single + inYAML} {
		if got := readSnapshot(t, folder(t, files{"all.yaml": text})); len(got.All()) != len(state.All()) {
			t.Errorf("read %d of %d objects", len(got.All()), len(state.All()))
		}
	}
	if _, err := cluster.ReadSnapshot(folder(t, files{"all.yaml": "# saved by hand\n" + inJSON})); err == nil || !strings.Contains(err.Error(), "not valid YAML") {
		t.Errorf("JSON lists after a comment gave %v", err)
	}
}

func TestASnapshotSaysWhichNodesAndPodsItLacks(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	state.Put(pod("metallb-system", "speaker"))
	state.Delete(kube.Nodes.Ref("", "worker-3"))
	contents := gathered(state)
	if got := codes(readSnapshot(t, folder(t, contents))); !slices.Equal(got, []string{"platform-pods-only", "nodes-missing"}) {
		t.Errorf("got %v", got)
	}
	contents["pods.json"] = jsonList(pod("shop", "web"))
	if got := codes(readSnapshot(t, folder(t, contents))); !slices.Equal(got, []string{"nodes-missing"}) {
		t.Errorf("with pods added: %v", got)
	}
}
