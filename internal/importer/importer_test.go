package importer_test

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/importer"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

var update = flag.Bool("update", false, "rewrite the expected HCL")

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	sandboxtest.Main(m)
}

// must unwraps a result that a test cannot go on without.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func manifests(text string) *plan.Desired {
	return must(manifest.Read(manifest.Options{Paths: []string{"-"}, Stdin: strings.NewReader(text)}))
}

func everything() *plan.Desired {
	return must(manifest.Read(manifest.Options{Paths: []string{"testdata/everything.yaml"}}))
}

// written writes a tree, and checks that it is formatted and that its first plan only adopts.
func written(t *testing.T, tree *importer.Tree) string {
	t.Helper()
	dir := t.TempDir()
	if err := tree.Write(dir); err != nil {
		t.Fatal(err)
	}
	if differences, err := tree.Verify(dir); err != nil || len(differences) > 0 {
		t.Fatalf("reading it back: %v, %v\n%s", differences, err, allHCL(t, dir))
	}
	for _, name := range fixture.Glob(t, filepath.Join(dir, "*.hcl")) {
		if text := must(os.ReadFile(name)); string(must(hcl.Format(name, text))) != string(text) {
			t.Errorf("%s is not formatted", name)
		}
	}
	return dir
}

func allHCL(t testing.TB, dir string) string {
	var all strings.Builder
	for _, name := range fixture.Glob(t, filepath.Join(dir, "*.hcl")) {
		all.WriteString("-- " + filepath.Base(name) + " --\n" + string(must(os.ReadFile(name))))
	}
	return all.String()
}

func TestEveryKindGetsTypedBlocksWhetherFromManifestsOrFromACluster(t *testing.T) {
	const golden = "testdata/everything.txt"
	got := allHCL(t, written(t, must(importer.FromManifests(everything(), nil, "prod"))))
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(must(os.ReadFile(golden))), got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}

	state := must(changeset.Changes(everything(), fixture.Cluster(fixture.Options{}))).After
	desired := must(hcl.Load(written(t, must(importer.FromState(state, "prod"))), hcl.Options{}))
	result := must(changeset.Changes(desired, state))
	adopted := map[plan.Ref]bool{}
	for _, change := range result.Changes {
		adopted[change.Ref] = change.Action == plan.Adopt
	}
	for _, object := range everything().Objects {
		if !adopted[object.Ref] {
			t.Errorf("%s is not adopted", object.Ref)
		}
	}
	if len(result.Findings) > 0 {
		t.Errorf("findings: %v", result.Findings)
	}
}

func TestSecretsGoToPrivateFilesAndNowhereElse(t *testing.T) {
	tree := must(importer.FromManifests(everything(), nil, "prod"))
	dir, found := written(t, tree), 0
	for _, name := range tree.Files() {
		path := filepath.Join(dir, name)
		if !strings.Contains(string(must(os.ReadFile(path))), "HIDDEN") {
			continue
		}
		found++
		private := must(os.Stat(path)).Mode().Perm() == 0o600 || runtime.GOOS == "windows"
		if !private || !strings.HasPrefix(name, "secrets/") || !strings.Contains(strings.Join(tree.Notices, "\n"), name) {
			t.Errorf("%s holds a secret, and is not private or not pointed out", name)
		}
	}
	if found != 2 || strings.Contains(strings.Join(tree.Notices, "\n"), "HIDDEN") {
		t.Errorf("%d files hold secrets, want 2; notices: %q", found, tree.Notices)
	}
}

func TestWhatWasMarkedSensitiveStaysSo(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	config := fixture.Config("50-worker-site", "worker", fixture.File("/etc/site", "HIDDEN\r\n"))
	config.Annotations = map[string]string{kube.SensitiveAnnotation: `["file:/etc/site"]`}
	kube.MachineConfigs.Put(state, config)
	dir := written(t, must(importer.FromState(state, "prod")))
	after := must(changeset.Changes(must(hcl.Load(dir, hcl.Options{})), state)).After
	if kube.MachineConfigs.Get(after, config.Name).Annotations[kube.SensitiveAnnotation] == "" || strings.Contains(allHCL(t, dir), "HIDDEN") {
		t.Errorf("the file is no longer sensitive:\n%s", allHCL(t, dir))
	}
}

func TestWhatIsNotTheAdminsIsLeftOut(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	add := func(name, role string, labels map[string]string, files ...ignition.File) {
		config := fixture.Config(name, role, files...)
		for key, value := range labels {
			config.Labels[key] = value
		}
		kube.MachineConfigs.Put(state, config)
	}
	add("50-worker-mine", "worker", nil)
	add("50-worker-auto-sizing-disabled", "worker", nil)
	add("99-installer-ignition-worker", "worker", nil)
	add("50-worker-theirs", "worker", map[string]string{kube.OwnerLabel: "lab"})
	add("50-worker-argo", "worker", map[string]string{"argocd.argoproj.io/instance": "app"})
	add("50-nobody", "nobody", nil)
	add("50-worker-scrubbed", "worker", nil, fixture.File("/etc/a", string(redact.Scrub([]byte("a")))))
	tree := must(importer.FromState(state, "prod"))
	text, notices := allHCL(t, written(t, tree)), strings.Join(tree.Notices, "\n")
	for word, noticed := range map[string]bool{"auto-sizing": false, "generated": false, "installer-ignition": true, "theirs": true, "argo": true, "nobody": true, "scrubbed": true} {
		if strings.Contains(text, word) || strings.Contains(notices, word) != noticed {
			t.Errorf("%s:\n%s\n%s", word, notices, text)
		}
	}
	if !strings.Contains(text, `machine_config "mine"`) {
		t.Errorf("the admin's config is missing:\n%s", text)
	}
}

func TestANodeThatAMachineCanReplaceIsNotListed(t *testing.T) {
	state := must(changeset.Changes(everything(), fixture.Cluster(fixture.Options{}))).After
	node := kube.Nodes.Get(state, "worker-3").DeepCopy()
	node.Annotations["machine.openshift.io/machine"] = "openshift-machine-api/worker-3"
	kube.Nodes.Put(state, node)
	if text := allHCL(t, written(t, must(importer.FromState(state, "prod")))); strings.Contains(text, "worker-3") {
		t.Errorf("the node is listed:\n%s", text)
	}
}

const configHead = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\nmetadata: {name: odd}\n"

func TestWhatNoBlockCanSayGoesIntoRawIgnition(t *testing.T) {
	text := allHCL(t, written(t, must(importer.FromManifests(manifests(configHead+`spec:
  config:
    ignition: {version: 3.2.0}
    storage:
      disks: [{device: /dev/sdb, partitions: [{label: data, sizeMiB: 100}]}]
      files: [{path: /etc/remote, contents: {source: "https://example.com/a"}}, {path: /etc/decimal, mode: 644}]
`), nil, "prod"))))
	for _, want := range []string{"/dev/sdb", "https://example.com/a", `ignition_version = "3.2.0"`, `mode = "01204"`} {
		if !strings.Contains(text, want) {
			t.Errorf("%s is missing:\n%s", want, text)
		}
	}
}

func TestAManifestThatCannotBeImportedExactlyIsAMistake(t *testing.T) {
	for spec, want := range map[string]string{
		"{kernelArgs: [a]}":                      "spec.kernelArgs",
		"{kernelArguments: a}":                   "must be a list",
		"{config: {ignition: {version: 9.0.0}}}": "Ignition config is not valid",
	} {
		if _, err := importer.FromManifests(manifests(configHead+"spec: "+spec), nil, "prod"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestNoNameInAnObjectLeadsOutOfTheFolder(t *testing.T) {
	long := strings.Repeat("#\\n", 50)
	tree := must(importer.FromManifests(manifests(`apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: odd}
spec:
  profile: [{name: ../../up, data: "a`+long+`"}, {name: '..\..\UP', data: "b`+long+`"}, {name: /UP, data: "c`+long+`"}, {name: nul, data: "d`+long+`"}]
`), nil, "prod"))
	written(t, tree)
	want := []string{"files/.gitattributes", "files/odd/2-UP.conf", "files/odd/_.._UP.conf", "files/odd/file_nul.conf", "files/odd/up.conf", "poolform.hcl", "tuning.hcl"}
	if diff := cmp.Diff(want, tree.Files()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestNothingIsOverwrittenAndAFailureLeavesNoFile(t *testing.T) {
	tree, outside := must(importer.FromManifests(everything(), nil, "prod")), t.TempDir()
	for name, prepare := range map[string]func(path string) error{
		"main.hcl": func(path string) error { return os.WriteFile(path, nil, 0o644) },
		"secrets":  func(path string) error { return os.Symlink(outside, path) },
		"files/agent/blob": func(path string) error {
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			return os.WriteFile(path, nil, 0o644)
		},
	} {
		dir := t.TempDir()
		if err := prepare(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
		if tree.Write(dir) == nil {
			t.Errorf("wrote in spite of %s", name)
		}
		for _, root := range []string{dir, outside} {
			_ = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, _ error) error {
				if !entry.IsDir() && path != name {
					t.Errorf("%s was written in spite of %s", path, name)
				}
				return nil
			})
		}
	}
}

func TestVerifyingNoticesAFileThatDiffers(t *testing.T) {
	tree := must(importer.FromManifests(everything(), nil, "prod"))
	dir := written(t, tree)
	if err := os.WriteFile(filepath.Join(dir, "files/agent/blob"), []byte("other"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got := must(tree.Verify(dir)); len(got) != 1 || !strings.Contains(got[0], "MachineConfig/agent") {
		t.Errorf("got %q", got)
	}
}

func TestANameThatOwnsOtherObjectsInTheClusterIsRefused(t *testing.T) {
	dir := t.TempDir()
	text := "poolform {\n name = \"nodes\"\n}\nmachine_config \"a\" {\n pools = [\"worker\"]\n kernel_arguments = [\"a=1\"]\n}\n" +
		"pool \"rt\" {\n nodes = [\"worker-3\"]\n}\n"
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	state := must(changeset.Changes(must(hcl.Load(dir, hcl.Options{})), fixture.Cluster(fixture.Options{}))).After
	other := manifests(string(kube.MachineConfigs.New(fixture.Config("99-worker-b", "worker", fixture.File("/etc/b", "b"))).JSON))

	_, err := importer.FromManifests(other, state, "nodes")
	for _, thing := range []string{`"nodes" already owns`, "MachineConfig/99-worker-a", "MachineConfigPool/rt", "Node/worker-3", "--name"} {
		if err == nil || !strings.Contains(err.Error(), thing) {
			t.Errorf("got %v, want an error with %q", err, thing)
		}
	}
	if _, err := importer.FromManifests(other, state, "more"); err != nil {
		t.Errorf("under another name: %v", err)
	}
	if _, err := importer.FromState(state, "nodes"); err != nil {
		t.Errorf("importing again all that the name owns: %v", err)
	}

	unselected := kube.MachineConfigs.Get(state, "99-worker-a").DeepCopy()
	unselected.Labels[kube.RoleLabel] = "none"
	kube.MachineConfigs.Put(state, unselected)
	if _, err := importer.FromState(state, "nodes"); err == nil || !strings.Contains(err.Error(), "MachineConfig/99-worker-a") {
		t.Errorf("with an owned object left out: %v", err)
	}
}
