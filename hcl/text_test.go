package hcl_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/model/ignition"
)

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func utf16(order unicode.Endianness) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text))
		return encoded
	}
}

func TestHowFilesWereSavedChangesNothing(t *testing.T) {
	clean := files{"motd.txt": "é\ntwo\n", "unit.tpl": "[Service]\nNice=${n}\n", "more.hcl.json": "{\n\"locals\": {\"n\": 1}\n}\n", "main.hcl": `
machine_config "m" {
  pools = ["worker"]
  file "/etc/heredoc" {
    content = <<-EOT
      one
        two
    EOT
  }
  file "/etc/motd" {
    content = file("motd.txt")
  }
  unit "a.service" {
    content = templatefile("unit.tpl", { n = local.n })
  }
}
`}
	want := load(t, clean)
	for name, save := range map[string]func(string) string{
		"CRLF": crlf, "byte order mark": func(text string) string { return "\ufeff" + text },
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	} {
		saved := files{}
		for file, text := range clean {
			saved[file] = save(text)
		}
		if difference := cmp.Diff(want, load(t, saved)); difference != "" {
			t.Errorf("%s (-want +got):\n%s", name, difference)
		}
	}
}

func withFile(argument string) string {
	return "machine_config \"m\" {\npools = [\"worker\"]\nfile \"/etc/f\" {\n" + argument + "\n}\n}\n"
}

func TestSourceKeepsEveryByte(t *testing.T) {
	for _, data := range []string{"", "a\r\n", "\ufeffe\u0301", "\x00\xff", strings.Repeat("large\n", 50_000)} {
		object := load(t, files{"main.hcl": withFile(`source = "data"`), "data": data}).Objects[0].JSON
		config, err := ignition.Parse(jsonobj.Encode(jsonobj.Get(jsonobj.Of(object), "spec", "config")), ignition.Newest)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := ignition.Contents(config.Storage.Files[0]); err != nil || string(got) != data {
			t.Errorf("%.20q came out as %.20q, %v", data, got, err)
		}
		if len(object) > 10_000 {
			t.Errorf("%.20q takes %d bytes: it is not compressed", data, len(object))
		}
	}
}

func TestTextThatAStringWouldNormaliseIsRefused(t *testing.T) {
	const decomposed = "e\u0301"
	for _, argument := range []string{
		`content = "` + decomposed + `"`, `content = "e\u0301"`, `content = "${"e"}\u0301"`, "content = <<EOT\n" + decomposed + "\nEOT",
		`content = file("data")`, `content = templatefile("data", {})`, `content = base64decode("ZcyB")`,
		`content = jsondecode("\"e\\u0301\"")`, `content = yamldecode("\"e\\u0301\"")`,
	} {
		if got := oneLine(refusal(t, files{"main.hcl": withFile(argument), "data": decomposed})); !strings.Contains(got, "not in Unicode normal form C") {
			t.Errorf("%s: got %s", argument, got)
		}
	}
	_, err := hcl.Load(write(t, files{"main.hcl": `variable "v" {}`}), hcl.Options{Vars: []string{"v=" + decomposed}})
	if got := oneLine(shown(t, err)); !strings.Contains(got, "not in Unicode normal form C") {
		t.Errorf("--var: got %s", got)
	}
}

func TestAFolderWithNoConfigurationIsAnError(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"README.md", ".hidden.hcl", "._main.hcl"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(named), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{dir: "Error: No configuration\n", dir + "/none": "Error: Cannot read the configuration\n"} {
		if _, err := hcl.Load(path, hcl.Options{}); !strings.HasPrefix(shown(t, err), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestFilesListsOnlyTheFoldersOwnConfiguration(t *testing.T) {
	dir := write(t, files{"b.hcl.json": "{}", "a.hcl": "", "prod.pfvars": "", "x.json": "", "m/main.hcl": ""})
	got, err := hcl.Files(dir)
	if want := []string{filepath.Join(dir, "a.hcl"), filepath.Join(dir, "b.hcl.json"), filepath.Join(dir, "poolform.hcl")}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func TestFormatAlignsAndKeepsHeredocsAndLineEnds(t *testing.T) {
	const (
		rough = "pool \"a\" {\npaused=true\n    max_unavailable=<<E\n  x=1\nE\n}"
		tidy  = "pool \"a\" {\n  paused          = true\n  max_unavailable = <<E\n  x=1\nE\n}\n"
	)
	for source, want := range map[string]string{rough: tidy, tidy: tidy, crlf(rough): crlf(tidy), "\ufeff" + rough: tidy, "": ""} {
		if got, err := hcl.Format("a.hcl", []byte(source)); err != nil || string(got) != want {
			t.Errorf("%q gives %q, %v, want %q", source, got, err, want)
		}
	}
	if _, err := hcl.Format("a.hcl", []byte("pool {")); !strings.Contains(shown(t, err), "a.hcl:1") {
		t.Errorf("got %v, want a mistake on line 1", err)
	}
}

func TestOnlyColourPutsControlCodesOnTheTerminal(t *testing.T) {
	_, err := hcl.Load(write(t, files{"main.hcl": "pool \"a\" {\n\tpaused = \"\x1b[2J\"\n}\n"}), hcl.Options{})
	want := "Error: Invalid value for paused\n  main.hcl:2\n  2 |  paused = \"\ufffd[2J\"\n    |           ^^^^^^\n  It must be true or false, not \"\\x1b[2J\".\n"
	if got := shown(t, err); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRequiredVersionFollowsTerraformsOperators(t *testing.T) {
	for _, c := range []struct {
		constraint, version string
		fits                bool
	}{
		{"1.2.0", "v1.2.0", true}, {"!= 1.2", "1.2.0", false}, {">= 1.2, < 2", "v1.10.0", true}, {">= 1.2, < 2", "v2.0.0", false},
		{"~> 1.2", "v1.9.0", true}, {"~> 1.2", "v2.0.0", false}, {"~> 1.2.3", "v1.3.0", false}, {"> 1", "v1.0.1", true}, {"<= 1", "v1.0.1", false},
		{">= 9", "(devel)", true}, {">= 9", "v0.0.0-20260101000000-abcdef123456", true}, {"newest", "(devel)", false},
	} {
		dir := write(t, files{"main.hcl": "poolform {\nrequired_version = \"" + c.constraint + "\"\n}\n"})
		if _, err := hcl.Load(dir, hcl.Options{Version: c.version}); (err == nil) != c.fits {
			t.Errorf("%q with %s: got %v", c.constraint, c.version, err)
		}
	}
}

func TestFaultsThatNoEditorShowsAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		"locals {\r  a = 1\r}\r":               "Error: Stray carriage return\n  main.hcl:1\n",
		"# a\rlocals {\r  a = 1\r}\r":          "Error: Stray carriage return\n  main.hcl:1\n",
		"locals {\n  // a\r  a = 1\n}\n":       "Error: Stray carriage return\n  main.hcl:2\n",
		"locals {\n  a = <<-EOT \nx\nEOT\n}\n": "Error: Space after a heredoc's marker\n  main.hcl:2\n",
	} {
		if got := refusal(t, files{"main.hcl": source}); !strings.HasPrefix(got, want) || strings.Count(got, "Error:") != 1 {
			t.Errorf("%q: got %s", source, got)
		}
	}
}

func TestWellKnownSecretsAreHiddenThoughNobodyDeclaredThem(t *testing.T) {
	const key = "-----BEGIN OPENSSH PRIVATE KEY-----\nHUSH\n"
	for _, source := range []string{
		`machine_config "m" { ssh_keys = file("key") }`, `locals { a = tonumber(file("key")) }`,
		"locals {\nk = file(\"key\")\na = { for i in [1, 2] : local.k => i }\n}",
	} {
		if got := refusal(t, files{"main.hcl": source, "key": key}); strings.Contains(got, "HUSH") {
			t.Errorf("%s: got %s", source, got)
		}
	}
	if got := load(t, files{"main.hcl": `output "o" { value = [file("key")] }`, "key": key}).Outputs[0]; !got.Sensitive || got.Value != nil {
		t.Errorf("the output is %+v", got)
	}
}

func TestAValueAddsNoLineHoweverItIsPutIn(t *testing.T) {
	const values = "locals {\nv = \"x\\nB=2\"\ncontinued = \"x \\\\\\ny\"\nescaped = \"x \\\\\\\\\\nB=2\"\n}\n"
	inUnit := func(expression string) string {
		return values + "machine_config \"m\" {\npools = [\"worker\"]\nunit \"a.service\" {\ncontent = " + expression + "\n}\n}\n"
	}
	for _, source := range []string{
		inUnit(`format("[Service]\nA=%s\n", local.v)`), inUnit(`join("=", ["A", local.v])`), inUnit(`join(" ", toset(["A=1", local.v]))`),
		inUnit(`join("\n", formatlist("A=%s", ["a", local.v]))`), inUnit(`replace("A=@V@", "@V@", local.v)`),
		inUnit(`"A=%{if true}${local.v}%{endif}"`), inUnit(`"A=%{for v in [local.v]}${v}%{endfor}"`), inUnit(`"A=%{if true}1%{endif}${local.v}"`),
		inUnit(`"# ${local.v}"`), inUnit(`"${local.v}=1"`), inUnit(`"A=1 \\\n  --b ${local.v}"`), inUnit(`"A=${local.escaped}"`),
		values + "tuning_profile \"t\" {\npools = [\"worker\"]\ndata = \"[main]\\nsummary=${local.continued}\"\n}\n",
	} {
		if _, err := hcl.Load(write(t, files{"main.hcl": source}), hcl.Options{}); err == nil || !strings.Contains(err.Error(), "Line break in a value") {
			t.Errorf("%s: got %v", source, err)
		}
	}
	for _, expression := range []string{
		`format("[Service]\n%s\n", local.v)`, `format("A=%q", local.v)`, `format("A=%s", local.continued)`, `join("\n", ["A=1", local.v, local.v])`,
		`"A=${sha256("B=${local.v}")}"`, `"A=1\n%{if true}${local.v}%{endif}"`, `replace(local.v, "B", "C")`,
	} {
		load(t, files{"main.hcl": inUnit(expression)})
	}
}

func TestCheckNeedsNoValuesAndStillFindsMistakes(t *testing.T) {
	const source = "variable \"n\" {}\npool \"a\" {}\nkubelet \"k\" {\npools = [\"worker\"]\nmax_pods = var.n\n"
	dir := write(t, files{"main.hcl": source + "}\n"})
	if _, err := hcl.Load(dir, hcl.Options{}); err == nil {
		t.Error("Load does without a value")
	}
	desired, err := hcl.Check(dir, hcl.Options{})
	if err != nil || len(desired.Objects) != 1 || len(desired.Findings) != 1 || !strings.Contains(desired.Findings[0].Summary, "var.n") {
		t.Errorf("got %+v, %v", desired, err)
	}
	if _, err := hcl.Check(write(t, files{"main.hcl": source + "port = true\n}\n"}), hcl.Options{}); !strings.Contains(shown(t, err), "Invalid value for port") {
		t.Errorf("got %v", err)
	}
}

func TestANameThatIsCutShortGetsASuggestion(t *testing.T) {
	if got := refusal(t, files{"main.hcl": `machine_config "m" { kernel_args = [] }`}); !strings.Contains(oneLine(got), `Did you mean "kernel_arguments"?`) {
		t.Errorf("got %s", got)
	}
}
