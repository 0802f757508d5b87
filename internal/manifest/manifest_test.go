package manifest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/plan"
)

const motd = `apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 99-worker-motd
spec:
  config:
    ignition: {version: 3.2.0}
    storage:
      files:
        - path: /etc/motd
          mode: 0644
    systemd:
      units:
        - name: a.service
          contents: |
            [Unit]
  kernelArguments: [quiet]
`

const motdJSON = `{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfig","metadata":{"name":"99-worker-motd"},` +
	`"spec":{"config":{"ignition":{"version":"3.2.0"},"storage":{"files":[{"mode":420,"path":"/etc/motd"}]},` +
	`"systemd":{"units":[{"contents":"[Unit]\n","name":"a.service"}]}},"kernelArguments":["quiet"]}}`

const butane = `variant: openshift
version: 4.18.0
metadata:
  name: 99-worker-motd
  labels: {machineconfiguration.openshift.io/role: worker}
storage:
  files:
    - path: /etc/motd
      contents: {local: motd.txt}
`

func object(apiVersion, kind, namespace, name string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %q, namespace: %q}\n", apiVersion, kind, name, namespace)
}

func config(name string) string {
	return object("machineconfiguration.openshift.io/v1", "MachineConfig", "", name)
}

func piped(text string) manifest.Options {
	return manifest.Options{Paths: []string{"-"}, Stdin: strings.NewReader(text)}
}

func read(t *testing.T, options manifest.Options) *plan.Desired {
	t.Helper()
	desired, err := manifest.Read(options)
	if err != nil {
		t.Fatal(err)
	}
	return desired
}

// inFolder makes the test run in a new folder that holds the files.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, contents := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(contents), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func findings(desired *plan.Desired) []string {
	var all []string
	for _, f := range desired.Findings {
		all = append(all, fmt.Sprintf("%s %s: %s", f.Severity, f.Code, f.Summary))
	}
	return all
}

func TestEveryWayOfWritingAnObjectGivesTheSameOne(t *testing.T) {
	indented := strings.ReplaceAll(strings.TrimSpace(motd), "\n", "\n  ") + "\n"
	for name, text := range map[string]string{
		"clean":             motd,
		"Windows":           "\ufeff" + strings.ReplaceAll(motd, "\n", "\r\n"),
		"UTF-16":            "\xff\xfe" + strings.Join(strings.Split(motd, ""), "\x00") + "\x00",
		"empty documents":   "# a comment\n---\n---\n" + motd + "---\nnull\n---\n",
		"decimal mode":      strings.Replace(motd, "0644", "420", 1),
		"YAML 1.2 octal":    strings.Replace(motd, "0644", "0o644", 1),
		"a merge key":       strings.Replace(motd, "mode: 0644", "<<: &plain {mode: 0644}", 1),
		"JSON":              motdJSON,
		"a List":            "apiVersion: v1\nkind: List\nitems:\n- " + indented,
		"a typed list":      `{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfigList","items":[{` + strings.SplitN(motdJSON, ",", 3)[2] + `]}`,
		"twice":             motd + "---\n" + motd,
		"a stray namespace": strings.Replace(motd, "metadata:\n", "metadata:\n  namespace: from-kustomize\n", 1),
	} {
		desired := read(t, piped(text))
		if len(desired.Objects) != 1 || string(desired.Objects[0].JSON) != motdJSON || len(desired.Findings) > 0 {
			t.Errorf("%s: got %+v", name, desired)
		} else if o := desired.Objects[0]; o.Ref != kube.MachineConfigs.Ref("", "99-worker-motd") || o.Form != plan.Literal {
			t.Errorf("%s: got %+v as %s", name, o.Ref, o.Form)
		}
	}
}

func lines(o plan.Object) map[string]int {
	found := map[string]int{"": o.Origin.Source.Line}
	for _, part := range o.Parts {
		found[string(part.Part.Kind)+":"+part.Part.Name] = part.Source.Line
	}
	return found
}

func TestFilesUnitsAndFieldsKnowTheirLines(t *testing.T) {
	kubelet := "{\"apiVersion\": \"machineconfiguration.openshift.io/v1\", \"kind\": \"KubeletConfig\",\n\"metadata\": {\"name\": \"a\"},\n\"spec\": {\"kubeletConfig\": {\n\t\"maxPods\": 500}}}"
	for text, want := range map[string]map[string]int{
		"# one\n---\n" + motd: {"": 3, "file:/etc/motd": 12, "unit:a.service": 16, "kernel_arguments:": 19},
		"\n" + kubelet:        {"": 2, "field:spec.kubeletConfig": 4, "field:spec.kubeletConfig.maxPods": 5},
	} {
		if got := lines(read(t, piped(text)).Objects[0]); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestButaneTakesLocalFilesFromItsOwnFolderByteForByte(t *testing.T) {
	inFolder(t, map[string]string{"repo/motd.bu": butane + "colour: blue\n", "repo/motd.txt": "hello\r\n"})
	desired := read(t, manifest.Options{Paths: []string{"repo"}})
	parsed, err := kube.Parse(desired.Objects[0].JSON)
	if err != nil {
		t.Fatal(err)
	}
	config, err := ignition.Parse(kube.MachineConfigs.Of(parsed).Spec.Config.Raw, ignition.Newest)
	if err != nil {
		t.Fatal(err)
	}
	if contents, _ := ignition.Contents(config.Storage.Files[0]); string(contents) != "hello\r\n" || lines(desired.Objects[0])["file:/etc/motd"] != 8 {
		t.Errorf("got %q at %v", contents, lines(desired.Objects[0]))
	}
	if len(desired.Findings) != 1 || desired.Findings[0].Code != "butane-warning" || desired.Findings[0].Source.Line != 10 {
		t.Errorf("the unused key gave %+v", desired.Findings)
	}
	t.Chdir("repo")
	if got := read(t, piped(butane)).Objects[0].JSON; string(got) != string(desired.Objects[0].JSON) {
		t.Errorf("on standard input: %s", got)
	}
}

func TestTheManifestWinsOverAButaneSourceThatDiffers(t *testing.T) {
	inFolder(t, map[string]string{"z.bu": butane, "motd.txt": "hello", "motd.yaml": motd})
	desired := read(t, manifest.Options{Paths: []string{"."}})
	want := []string{"warning defined-twice: MachineConfig/99-worker-motd is also defined at z.bu:1, which is ignored"}
	if string(desired.Objects[0].JSON) != motdJSON || !slices.Equal(findings(desired), want) {
		t.Errorf("got %s and %q", desired.Objects[0].JSON, findings(desired))
	}
}

func TestWhatDoesNotReachNodesIsListedAsNotConsidered(t *testing.T) {
	inFolder(t, map[string]string{
		"kustomization.yaml": "resources: [a.yaml]\n", "values.yaml": "replicas: 2\n", ".git/x.yaml": "{", "README.md": "{",
		"template.yaml": object("template.openshift.io/v1", "Template", "", "t") + "objects: [" + motdJSON + "]\n",
		"deep/er/a.yaml": object("v1", "Secret", "app", "a") + object("v1", "Pod", "app", "b") + object("longhorn.io/v1", "Node", "", "c") +
			object("machineconfiguration.openshift.io/v1", "MachineConfigNode", "", "d") + object("tuned.openshift.io/v1", "Tuned", "", "e") +
			object("v1", "ConfigMap", "openshift-config", "user-ca-bundle") +
			object("v1", "Secret", "openshift-config", "pull-secret") + "data: {.dockerconfigjson: aHVudGVyMg==}\n",
	})
	desired := read(t, manifest.Options{Paths: []string{"."}})
	var refs []string
	for _, o := range desired.Objects {
		refs = append(refs, o.Ref.Namespace+"/"+o.Ref.String())
	}
	if want := []string{"openshift-config/ConfigMap/user-ca-bundle", "openshift-config/Secret/pull-secret", kube.TuningNamespace + "/Tuned/e"}; !slices.Equal(refs, want) {
		t.Errorf("got %q", refs)
	}
	want := []string{
		"info namespace-assumed: Tuned/e has no namespace, and goes into " + kube.TuningNamespace,
		"warning not-considered: The kustomization is not considered",
		"info not-considered: Not considered: 5 objects that reach no node",
	}
	if !slices.Equal(findings(desired), want) || !slices.Contains(desired.Sensitive, "hunter2") {
		t.Errorf("got %q, hiding %q", findings(desired), desired.Sensitive)
	}
}

func TestTheOrderOfPathsChangesNothing(t *testing.T) {
	inFolder(t, map[string]string{"a.yaml": config("z"), "b.yaml": config("y") + config("z"), "c/d.json": motdJSON})
	first, second := read(t, manifest.Options{Paths: []string{"a.yaml", "b.yaml", "c"}}), read(t, manifest.Options{Paths: []string{"c", "b.yaml", "c/d.json", "a.yaml"}})
	if len(first.Objects) != 3 || !reflect.DeepEqual(first, second) {
		t.Errorf("got %+v and %+v", first, second)
	}
}

func TestARepeatedKeyCountsLastAndIsPointedOut(t *testing.T) {
	desired := read(t, piped(strings.Replace(motd, "spec:\n", "spec:\n  kernelArguments: [lost]\n", 1)))
	if string(desired.Objects[0].JSON) != motdJSON || len(desired.Findings) != 1 || desired.Findings[0].Source.Line != 18 {
		t.Errorf("got %s and %+v", desired.Objects[0].JSON, desired.Findings)
	}
}

func TestDeleteTakesKindsAsOcDoes(t *testing.T) {
	for argument, want := range map[string]plan.Ref{
		"MachineConfig/a": kube.MachineConfigs.Ref("", "a"), "MC/a": kube.MachineConfigs.Ref("", "a"),
		"machineconfigs.machineconfiguration.openshift.io/a": kube.MachineConfigs.Ref("", "a"),
		"mcp/a": kube.Pools.Ref("", "a"), "ctrcfg/a": kube.RuntimeConfigs.Ref("", "a"), "node/a": kube.Nodes.Ref("", "a"),
		"nodes.config/cluster": kube.NodeConfigs.Ref("", "cluster"), "tuned/ns/a": kube.Tuneds.Ref("ns", "a"),
		"nodefeaturerule.nfd.openshift.io/a": kube.ForkFeatureRules.Ref("", "a"),
	} {
		if got := read(t, manifest.Options{Delete: []string{argument}}).Delete; !slices.Equal(got, []plan.Ref{want}) {
			t.Errorf("%s: got %+v", argument, got)
		}
	}
}

func TestWhatOnlyTheBaseHasIsDeletedButNeverANode(t *testing.T) {
	inFolder(t, map[string]string{
		"old/a.yaml": config("gone") + config("moved") + object("v1", "Node", "", "worker-0") + object("v1", "Pod", "app", "p"),
		"new/b.yaml": config("moved"),
	})
	desired := read(t, manifest.Options{Paths: []string{"new"}, Base: []string{"old"}})
	if !slices.Equal(desired.Delete, []plan.Ref{kube.MachineConfigs.Ref("", "gone")}) || len(desired.Findings) != 1 {
		t.Errorf("deletes %v, with %q", desired.Delete, findings(desired))
	}
}

func TestMistakesSayWhereAndWhatAndQuoteNoValue(t *testing.T) {
	inFolder(t, map[string]string{"a.yaml": motd, "b.yaml": strings.Replace(motd, "quiet", "hunter2", 1), "huge.yaml": "", "empty/README": ""})
	if err := os.Truncate("huge.yaml", 65<<20); err != nil {
		t.Fatal(err)
	}
	emptyPipe := piped("")
	emptyPipe.Base = []string{"a.yaml"}
	for want, options := range map[string]manifest.Options{
		"b.yaml:1: MachineConfig/99-worker-motd is defined twice, with different content: The other is at a.yaml:1": {Paths: []string{"b.yaml", "a.yaml"}},
		"missing.yaml: Cannot be read":                                       {Paths: []string{"missing.yaml"}},
		"huge.yaml: The file is larger than 64 MiB":                          {Paths: []string{"huge.yaml"}},
		"empty: The input holds no objects":                                  {Paths: []string{"empty"}},
		"a.yaml:1: MachineConfig/99-worker-motd is both applied and deleted": {Paths: []string{"a.yaml"}, Delete: []string{"mc/99-worker-motd"}},
		`Did you mean "MachineConfig"?`:                                      {Delete: []string{"MachineConfg/a"}},
		"Write it as Kind/name":                                              {Delete: []string{"99-worker-motd"}},
		"<stdin>: The input holds no objects":                                emptyPipe,
		"<stdin>:18: Two objects run together":                               piped(motd + motd),
		"<stdin>:4: Two objects run together":                                piped(strings.Repeat("apiVersion: v1\nitems: ["+motdJSON+"]\nkind: List\n", 2)),
		"<stdin>:3: Not valid YAML":                                          piped("---\n" + motdJSON + "\n# and\n" + motdJSON),
		"<stdin>:1: The file is a template":                                  piped("{{/* about */}}\n{{- if .Values.on }}\n" + motd + "{{- end }}\n"),
		"<stdin>:2: The file is a template":                                  piped("{\"kind\":\n{{ .Kind }}}"),
		`Cannot exclude "mc/"`:                                               {Paths: []string{"a.yaml"}, Exclude: []string{"mc/"}},
		"<stdin>:1: Not a Kubernetes object":                                 piped("hunter2"),
		"<stdin>:1: The object has no kind":                                  piped("apiVersion: v1\n"),
		"<stdin>:1: The MachineConfig has no apiVersion":                     piped("kind: MachineConfig\n"),
		"<stdin>:2: The MachineConfig has no name":                           piped(config("")),
		"There is no kind Machineconfig in":                                  piped(strings.Replace(motd, "MachineConfig", "Machineconfig", 1)),
		`There is no kind "MachineConfig" in "\uff4d`:                        piped(strings.Replace(motd, "machineconfiguration", "\uff4dachineconfiguration", 1)),
		"There is no kind MachineConfig in v1":                               piped(object("v1", "MachineConfig", "", "a")),
		"<stdin>:9: Butane refuses $.storage.files.0.contents.local":         piped(butane),
		"<stdin>:10: A value has the wrong type":                             piped(butane + "      mode: hunter2\n"),
		"<stdin>:1: Butane refuses the config":                               piped(strings.Replace(butane, "4.18.0", "9.9.0", 1)),
		"<stdin>:1: Only Butane's openshift variant":                         piped("variant: fcos\nversion: 1.5.0\n"),
	} {
		_, err := manifest.Read(options)
		var diagnostics plan.Diagnostics
		if !errors.As(err, &diagnostics) || len(diagnostics) != 1 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzManifest(f *testing.F) {
	for _, seed := range []string{motd, motdJSON, strings.Replace(butane, "local", "inline", 1), config("a") + "spec: &a {b: [1]}\nstatus: {<<: *a}\n", "kind: List\napiVersion: v1\nitems: [" + motdJSON + "]",
		policy("a", "", mustHave(motdJSON)), syncSet("a", "resources: ["+motdJSON+"], patches: [{kind: Node, apiVersion: v1, name: a, patch: '{}'}]"),
		template("[{name: A, value: b}]", motdJSON), rawPolicy("{{ if .A }}\n- objectDefinition: " + motdJSON + "\n{{ end }}"),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		desired, err := manifest.Read(piped(text))
		if err != nil {
			if !errors.As(err, new(plan.Diagnostics)) {
				t.Fatalf("%v is no list of mistakes", err)
			}
			return
		}
		for _, o := range desired.Objects {
			if !json.Valid(o.JSON) || kube.Lookup(o.Ref.Group, o.Ref.Kind) == nil || o.Origin.Source.Line < 1 {
				t.Errorf("got %+v", o)
			}
		}
	})
}
