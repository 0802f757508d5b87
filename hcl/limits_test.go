package hcl_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// chain gives locals l0 to ln, each made by step from the one before it.
func chain(n int, first, step string) files {
	var text strings.Builder
	text.WriteString("locals {\n")
	for i := n; i > 0; i-- {
		fmt.Fprintf(&text, "l%d = %s\n", i, strings.ReplaceAll(step, "@", fmt.Sprintf("local.l%d", i-1)))
	}
	return files{"main.hcl": text.String() + "l0 = " + first + "\n}\n"}
}

// nestedModules gives n folders, each calling the next with these further arguments.
func nestedModules(n int, arguments string) files {
	all, dir := files{}, ""
	for range n {
		all[dir+"main.hcl"] = "module \"m\" {\nsource = \"./m\"\n" + arguments + "\n}\n"
		dir += "m/"
	}
	all[dir+"main.hcl"] = "locals {}\n"
	return all
}

func TestRunawayConfigurationsAreRefusedAtTheStatedLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out this slow test")
	}
	const (
		text, elements = "more than 16 MiB of text", "more than 250000 elements"
		steps, number  = "more than 2000000 steps", "a number is beyond 1e308"
		deep, long     = "100 deep", "2000 operators"
	)
	laughs := "a0: &a0 [x, x]\\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\\n", i, i-1)
	}
	self := output(`templatefile("self.tpl", {})`)
	self["self.tpl"] = `${templatefile("self.tpl", {})}${templatefile("self.tpl", {})}`

	for name, c := range map[string]struct {
		files
		want string
	}{
		"a string that doubles":   {chain(60, `"ab"`, `"${@}${@}"`), text},
		"a list that doubles":     {chain(60, `[1]`, `[@, @]`), elements},
		"a value that deepens":    {chain(200, `1`, `[@]`), deep},
		"a number that squares":   {chain(60, `7`, `@ * @`), number},
		"a set of mixed types":    {output(`toset(concat(["a", true], [for i in range(30000) : i]))`), steps},
		"a long chain":            {chain(3000, `1`, `@`), "more than 1000 references"},
		"a number as a string":    {output(`"${"1e999999999" % 7} "`), number},
		"a number in a format":    {output(`format("%d", "1e999999999")`), number},
		"a number as an argument": {output(`floor("1e999999999")`), number},
		"a number as an index":    {output(`[1]["1e99999999"]`), "Invalid index"},
		"a number in JSON":        {output(`tostring(jsondecode("1e99999999"))`), number},
		"a huge literal":          {output(`1e999999999`), "Number out of range"},
		"a tiny literal":          {output(`"${1e-99999999} "`), number},
		"a long range":            {output(`range(1e12)`), "a range may have 65536 elements"},
		"nested loops":            {output(`[for r in [range(1000)] : [for a in r : [for b in r : [for c in r : 1 if false]]]]`), steps},
		"a product":               {output(`setproduct(range(999), range(999), range(999))`), elements},
		"a product inside try":    {output(`try(setproduct(range(999), range(999), range(999)), 1)`), elements},
		"a wide format":           {output(`format("%999999999999d", 1)`), text},
		"a wide format of a list": {output(`formatlist("%9999999s", range(999))`), text},
		"a wide indent":           {output(`indent(1e12, "a\nb")`), text},
		"a square replacement":    {output(`replace(format("%99999s", ""), " ", format("%99999s", ""))`), text},
		"a square join":           {output(`join(format("%999999s", ""), range(9999))`), text},
		"a square comparison":     {output(`distinct(range(60000))`), steps},
		"YAML aliases":            {output(`yamldecode("` + laughs + `")`), elements},
		"deep JSON":               {output(`jsondecode(replace(format("%999999s", ""), " ", "["))`), deep},
		"a template's recursion":  {self, "templatefile more than 16 deep"},
		"brackets":                {output(strings.Repeat("(", 50_000)), deep},
		"signs":                   {output(strings.Repeat("!", 50_000) + "true"), long},
		"a sum over many lines":   {output("(" + strings.Repeat("1 +\n", 5000) + "1)"), long},
		"directives":              {output(`"` + strings.Repeat("%{ if true }", 5000) + `"`), long},
		"a deep JSON file":        {files{"main.hcl.json": strings.Repeat("[", 50_000)}, deep},
		"a large file":            {files{"main.hcl": strings.Repeat(" ", 5<<20)}, "larger than 4 MiB"},
		"deep modules":            {nestedModules(20, ""), "16 deep"},
		"modules that fan out":    {nestedModules(12, `for_each = { a = 1, b = 1, c = 1, d = 1, e = 1 }`), "more than 10000 instances of modules"},
		"too many blocks":         {files{"main.hcl": "pool \"p\" {\nfor_each = { for i in range(60000) : \"p${i}\" => i }\n}\n"}, "more than 50000 instances of blocks"},
	} {
		t.Run(name, func(t *testing.T) {
			got := oneLine(refusal(t, c.files))
			if !strings.Contains(got, c.want) || strings.Count(got, "Error:") != 1 {
				t.Errorf("got %.600s\nwant one error with %q", got, c.want)
			}
		})
	}
}

func TestLargeButOrdinaryConfigurationsLoad(t *testing.T) {
	var list strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&list, "  n%d = local.base + %[1]d\n", i)
	}
	desired := load(t, files{"main.hcl": "locals {\nbase = 1\nnodes = {\n" + list.String() + `}
}
machine_config "site" {
  for_each = local.nodes
  pools    = ["worker"]
  file "/etc/site" {
    content = "id=${local.nodes[each.key]}\n"
  }
}
`})
	if len(desired.Objects) != 3000 {
		t.Errorf("got %d objects, want 3000", len(desired.Objects))
	}
}

func FuzzLoad(f *testing.F) {
	archives := fixture.Glob(f, "testdata/*.txtar")
	for _, name := range archives {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(archive.Files[0].Data, strings.HasSuffix(archive.Files[0].Name, ".json"))
	}
	dir := write(f, files{})
	f.Fuzz(func(t *testing.T, source []byte, isJSON bool) {
		name := filepath.Join(dir, map[bool]string{false: "main.hcl", true: "main.hcl.json"}[isJSON])
		if err := os.WriteFile(name, source, 0o644); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = os.Remove(name) }()
		if _, err := hcl.Load(dir, hcl.Options{}); err != nil && !strings.HasPrefix(shown(t, err), "Error: ") {
			t.Errorf("the error says nothing: %v", err)
		}
		if _, err := hcl.Format(name, source); err != nil {
			shown(t, err)
		}
	})
}
