package hcl_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
	"github.com/poolform/poolform/plan"
)

var update = flag.Bool("update", false, "rewrite the expected text in testdata and the tables in docs/language.md")

const named = "poolform {\n  name = \"lab\"\n}\n"

type files map[string]string

// write puts files in a new folder, with a configuration's name unless they bring a poolform.hcl.
func write(t testing.TB, all files) string {
	t.Helper()
	dir := t.TempDir()
	if _, own := all["poolform.hcl"]; !own {
		all["poolform.hcl"] = named
	}
	for name, text := range all {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t testing.TB, all files) *plan.Desired {
	t.Helper()
	desired, err := hcl.Load(write(t, all), hcl.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return desired
}

// shown gives the text that a person sees for an error.
func shown(t testing.TB, err error) string {
	t.Helper()
	diagnostics, ok := errors.AsType[plan.Diagnostics](err)
	if !ok {
		t.Fatalf("the error is %v, want diagnostics", err)
	}
	var text strings.Builder
	if err := report.Diagnostics(&text, diagnostics, report.Style{}); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func refusal(t testing.TB, all files) string {
	t.Helper()
	_, err := hcl.Load(write(t, all), hcl.Options{})
	return shown(t, err)
}

func describe(t *testing.T, desired *plan.Desired) string {
	t.Helper()
	var text strings.Builder
	for _, o := range desired.Objects {
		fmt.Fprintf(&text, "# %s at %s: %s, pools %v", o.Origin.Address, o.Origin.Source, o.Form, o.Pools)
		if o.PreventDestroy {
			text.WriteString(", protected")
		}
		for _, p := range o.Parts {
			if p.Sensitive {
				fmt.Fprintf(&text, "\n#   sensitive %s %s", p.Part.Kind, p.Part.Name)
			} else if p.Part.Kind != plan.PartField {
				fmt.Fprintf(&text, "\n#   %s at %s", strings.TrimSpace(string(p.Part.Kind)+" "+p.Part.Name), p.Source)
			}
		}
		object := jsonobj.Of(o.JSON)
		if jsonobj.StringAt(object, "kind") != o.Ref.Kind || jsonobj.StringAt(object, "metadata", "name") != o.Ref.Name {
			t.Errorf("%s does not name %s", o.Ref, o.JSON)
		}
		body, err := yaml.Marshal(object)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&text, "\n%s", body)
	}
	for _, output := range desired.Outputs {
		fmt.Fprintf(&text, "output %s = %s%s\n", output.Name, output.Value, map[bool]string{true: "(sensitive)"}[output.Sensitive])
	}
	if guard := desired.Guard; guard.MaxReboots != nil {
		fmt.Fprintf(&text, "guard at %s: %d reboots, protects %v, allows %v\n", guard.Source, *guard.MaxReboots, guard.ProtectedPools, guard.Allow)
	}
	if desired.Sensitive != nil {
		fmt.Fprintf(&text, "sensitive: %q\n", desired.Sensitive)
	}
	return text.String()
}

// Each archive holds a configuration, and in "want" its objects or the text of its
// mistakes. Its comment may have lines that start with --var, --var-file or env.
func TestConfigurationsGiveTheirObjectsOrTheirMistakes(t *testing.T) {
	archives := fixture.Glob(t, "testdata/*.txtar")
	for _, name := range archives {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			path, err := filepath.Abs(name)
			if err != nil {
				t.Fatal(err)
			}
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			all := files{}
			for _, file := range archive.Files {
				all[file.Name] = string(file.Data)
			}
			t.Chdir(write(t, all))
			var got string
			if desired, err := hcl.Load(".", optionsIn(string(archive.Comment))); err != nil {
				got = shown(t, err)
			} else {
				got = describe(t, desired)
			}
			if strings.Contains(got, "Error:") && strings.Contains(strings.ToLower(got), "hush") {
				t.Errorf("a secret is shown:\n%s", got)
			}
			if *update {
				archive.Files = slices.DeleteFunc(archive.Files, func(f txtar.File) bool { return f.Name == "want" })
				archive.Files = append(archive.Files, txtar.File{Name: "want", Data: []byte(got)})
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if difference := cmp.Diff(all["want"], got); difference != "" {
				t.Errorf("-want +got:\n%s", difference)
			}
		})
	}
}

func optionsIn(comment string) hcl.Options {
	options := hcl.Options{Version: "v1.4.2"}
	for line := range strings.SplitSeq(comment, "\n") {
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "--var":
			options.Vars = append(options.Vars, rest)
		case "--var-file":
			options.VarFiles = append(options.VarFiles, rest)
		case "env":
			options.Environ = append(options.Environ, rest)
		}
	}
	return options
}

func TestEveryRecordedConfigurationLoads(t *testing.T) {
	found := fixture.Glob(t, filepath.Join(filepath.Dir(recorded.Path(t, "first")), "*", "*", "main.hcl"))
	for _, file := range found {
		if _, err := hcl.Load(filepath.Dir(file), hcl.Options{}); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func BenchmarkThousandBlocksFromForEach(b *testing.B) {
	dir := write(b, files{"main.hcl": `
machine_config "site" {
  for_each = { for i in range(1000) : "n${i}" => i }
  pools    = ["worker"]
  file "/etc/site.conf" {
    content = "id=${each.value}\nname=${upper(each.key)}\n"
    mode    = "0644"
  }
}
`})
	for b.Loop() {
		if desired, err := hcl.Load(dir, hcl.Options{}); err != nil || len(desired.Objects) != 1000 {
			b.Fatal(err)
		}
	}
}
