package manifest_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/poolform/poolform/internal/manifest"
)

func built(dir string) manifest.Options { return manifest.Options{Kustomizations: []string{dir}} }

func link(t *testing.T, target, name string) {
	t.Helper()
	if err := os.Symlink(target, name); err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, options manifest.Options, want string) {
	t.Helper()
	if _, err := manifest.Read(options); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestEachPartOfABuiltObjectNamesTheFileThatSetIt(t *testing.T) {
	inFolder(t, map[string]string{
		"base/kustomization.yaml": "resources: [motd.yaml]\n", "base/motd.yaml": config("99-worker") + "---\n" + motd,
		"prod/kustomization.yaml": `resources: [../base]
nameSuffix: -prod
patches:
  - path: type.yaml
  - target: {kind: MachineConfig, name: .*-motd}
    patch: '[{"op": "add", "path": "/spec/kernelArguments/-", "value": "nosmt"}]'
`,
		"prod/type.yaml": config("99-worker-motd") + "spec:\n  kernelType: realtime\n",
	})
	o := read(t, built("prod")).Objects[0]
	got := map[string]string{"": o.Ref.Name + " " + o.Origin.Source.String()}
	for _, part := range o.Parts {
		got[string(part.Part.Kind)] = part.Source.String()
	}
	want := map[string]string{
		"": "99-worker-motd-prod base/motd.yaml:6", "file": "base/motd.yaml:15", "unit": "base/motd.yaml:19",
		"kernel_type": "prod/type.yaml:6", "kernel_arguments": "prod/kustomization.yaml:5",
	}
	if !reflect.DeepEqual(got, want) || strings.Contains(string(o.JSON), "annotations") || !strings.Contains(string(o.JSON), `["quiet","nosmt"]`) {
		t.Errorf("got %v for %s", got, o.JSON)
	}
}

func TestABaseIsReadInTheSameWayAsTheInput(t *testing.T) {
	inFolder(t, map[string]string{
		"old/kustomization.yaml": "resources: [a.yaml]\nnamePrefix: x-\n", "old/a.yaml": config("a") + config("gone"),
		"new/kustomization.yaml": "resources: [a.yaml]\nnamePrefix: x-\n", "new/a.yaml": config("a"),
	})
	if got := contents(read(t, manifest.Options{Kustomizations: []string{"new"}, Base: []string{"old"}})); got != "delete MachineConfig/x-gone" {
		t.Errorf("with -k: %s", got)
	}
	if got := contents(read(t, manifest.Options{Paths: []string{"new"}, Base: []string{"old"}})); got != "? new/kustomization.yaml, delete MachineConfig/gone" {
		t.Errorf("with -f: %s", got)
	}
}

func TestAKustomizationFetchesAndRunsNothing(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	url := server.URL + "/a.yaml"
	for kustomization, want := range map[string]string{
		"resources:\n- " + url:                                    "top/kustomization.yaml:2: A remote resource is refused",
		"resources: [../inner]":                                   "inner/kustomization.yaml:1: A remote resource is refused",
		"components: ['file:///nowhere/repo']":                    "A remote resource is refused",
		"resources: [a.yaml]\npatches: [{path: '" + url + "'}]":   "A remote resource is refused",
		"resources: [a.yaml]\ntransformers: [transformer.yaml]":   "A remote resource is refused",
		"configMapGenerator: [{name: a, files: ['" + url + "']}]": "A remote resource is refused",
		"helmCharts: [{name: a}]":                                 "does not run Helm",
		"generators: [plugin.yaml]":                               "It uses a plugin",
		"resources: [missing.yaml]":                               "missing.yaml: no such file",
		"resources: [nameless.yaml]":                              "cannot build this: 'nameless.yaml': missing metadata.name",
		"resources: [tabs.yaml]":                                  "top/tabs.yaml:2: Not valid YAML: a line is indented with a tab",
		"resources: [aliases.yaml]":                               "Aliases expand to more than 32 MiB",
	} {
		aliases := "a0: &a0 [x]\n"
		for i := range 9 {
			aliases += strings.NewReplacer("N", string(rune('1'+i)), "P", string(rune('0'+i))).Replace("aN: &aN [" + strings.Repeat("*aP,", 9) + "]\n")
		}
		inFolder(t, map[string]string{
			"top/kustomization.yaml": kustomization, "top/a.yaml": motd, "top/tabs.yaml": "a:\n\tb: c\n", "top/aliases.yaml": aliases,
			"top/transformer.yaml":     object("builtin", "PatchTransformer", "", "p") + "path: " + url + "\n",
			"top/nameless.yaml":        "apiVersion: v1\nkind: Node\n",
			"top/plugin.yaml":          object("example.com/v1", "Maker", "", "m"),
			"inner/kustomization.yaml": "resources: ['git::" + server.URL + "/a/b']",
		})
		refused(t, built("top"), want)
	}
	if requests.Load() > 0 {
		t.Error("a build has sent a request")
	}
}

func TestAPolicyGeneratorIsTheSameOnlyIfItsSourcesAre(t *testing.T) {
	generator := object("policy.open-cluster-management.io/v1", "PolicyGenerator", "", "g") + "policies: [{manifests: [{path: crs}]}]\n"
	for source, want := range map[string]string{motd: "", strings.Replace(motd, "quiet", "nosmt", 1): "? PolicyGenerator/g"} {
		inFolder(t, map[string]string{
			"old/kustomization.yaml": "generators: [g.yaml]", "old/g.yaml": generator, "old/crs/a.yaml": motd,
			"new/kustomization.yaml": "generators: [g.yaml]", "new/g.yaml": generator, "new/crs/a.yaml": source,
		})
		if got := contents(read(t, manifest.Options{Kustomizations: []string{"new"}, Base: []string{"old"}})); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLinksAreFollowedInsideTheWorkTreeAndRefusedBeyondIt(t *testing.T) {
	inFolder(t, map[string]string{
		"repo/.git/HEAD": "", "repo/site/a.yaml": config("a"), "repo/common/b.yaml": config("b"),
		"repo/butane/motd.bu": butane, "repo/overlay/kustomization.yaml": "resources: [../../other]",
		"other/kustomization.yaml": "resources: [c.yaml]", "other/c.yaml": config("c"),
	})
	link(t, "../common", "repo/site/common")
	link(t, "../../other/c.yaml", "repo/butane/motd.txt")
	refused(t, manifest.Options{Paths: []string{"repo/butane"}}, "repo/butane/motd.bu:9: The local file cannot be read: It is outside")
	refused(t, built("repo/overlay"), "It is outside")
	link(t, "../site", "repo/common/loop")
	if got := read(t, manifest.Options{Paths: []string{"repo/site"}}).Objects; len(got) != 2 || got[1].Origin.Source.File != "repo/site/common/b.yaml" {
		t.Errorf("got %v", got)
	}
	link(t, "../../other", "repo/site/far")
	refused(t, manifest.Options{Paths: []string{"repo/site"}}, "repo/site/far: Cannot be read: It is outside")
	if got := read(t, manifest.Options{Paths: []string{"repo/site"}, Root: "."}).Objects; len(got) != 3 {
		t.Errorf("with a wider root: %v", got)
	}
	link(t, "nowhere", "repo/common/dangling")
	refused(t, manifest.Options{Paths: []string{"repo/common"}, Root: "."}, "repo/common/dangling: Cannot be read")
}
