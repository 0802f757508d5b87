package hcl_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/hcl/internal/funcs"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/modules"
)

const reference = "../docs/language.md"

func readReference(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(reference)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func table(fields []schema.Field) string {
	if len(fields) == 0 {
		return ""
	}
	text := "| Argument | Type | Meaning |\n|---|---|---|\n"
	for _, field := range fields {
		doc := field.Doc
		if doc == "" {
			doc = "`" + field.Path[strings.LastIndexByte(field.Path, '.')+1:] + "`"
		}
		if field.Required {
			doc = "Required. " + doc
		}
		text += fmt.Sprintf("| `%s` | `%s` | %s |\n", field.Name, field.Type, doc)
	}
	return text + "\n"
}

// tables describes a block and those inside it. Arguments that were described before are only named.
func tables(block *schema.Block, path string, seen map[string]bool) string {
	var own []schema.Field
	var repeated []string
	for _, field := range block.Fields {
		if key := field.Name + field.Doc; seen[key] {
			repeated = append(repeated, "`"+field.Name+"`")
		} else {
			seen[key], own = true, append(own, field)
		}
	}
	text := table(own)
	if also := map[bool]string{true: "Also ", false: "It takes "}[own != nil]; repeated != nil {
		text += also + strings.Join(repeated, ", ") + ", as above.\n\n"
	}
	for _, nested := range block.Blocks {
		if nested == block {
			continue
		}
		header := nested.Type
		if nested.Label != "" {
			header += ` "<` + nested.Label + `>"`
		}
		text += fmt.Sprintf("**`%s { }`** in `%s`\n\n", header, path)
		if key := fmt.Sprintf("%p", nested); seen[key] {
			text += "As above.\n\n"
		} else {
			seen[key] = true
			text += tables(nested, nested.Type, seen)
		}
	}
	return text
}

var generated = regexp.MustCompile(`(?s)<!-- fields: (\w+) -->\n.*?<!-- end -->`)

func TestTheReferenceHasEveryBlockAndField(t *testing.T) {
	text, described := readReference(t), map[string]bool{}
	want := generated.ReplaceAllStringFunc(text, func(section string) string {
		name := generated.FindStringSubmatch(section)[1]
		described[name] = true
		body := table(schema.Common)
		if block := schema.File.Block(name); block != nil {
			seen := map[string]bool{}
			for _, field := range schema.Common {
				seen[field.Name+field.Doc] = true
			}
			body = tables(block, name, seen)
		}
		return "<!-- fields: " + name + " -->\n" + body + "<!-- end -->"
	})
	for _, block := range schema.File.Blocks {
		if len(block.Fields) > 0 && !described[block.Type] {
			t.Errorf("the reference lacks the block %s", block.Type)
		}
	}
	if *update {
		if err := os.WriteFile(reference, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if difference := cmp.Diff(want, text); difference != "" {
		t.Errorf("run go test ./hcl -update (-want +got):\n%s", difference)
	}
}

func TestTheReferenceHasEveryFunctionAndModule(t *testing.T) {
	text := readReference(t)
	for name := range funcs.Table(syntax.NewParser(), syntax.Folder{}) {
		if !strings.Contains(text, "`"+name+"`") && !strings.Contains(text, "`"+name+"(") {
			t.Errorf("the reference lacks the function %s", name)
		}
	}
	for _, name := range modules.Names() {
		if !strings.Contains(text, "(../modules/"+name+")") {
			t.Errorf("the reference lacks the module %s", name)
		}
	}
}

func TestTheReferencesExamplesLoadTogether(t *testing.T) {
	all := files{"poolform.hcl": ""}
	for i, example := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(readReference(t), -1) {
		all[fmt.Sprintf("example%d.hcl", i)] = example[1]
	}
	if desired := load(t, all); len(desired.Objects) < len(schema.Resources()) {
		t.Errorf("the examples make only %d objects", len(desired.Objects))
	}
}
