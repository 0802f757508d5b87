package hcl_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/hcl/internal/funcs"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/modules"
)

const (
	languagePage = "../docs/language.md"
	kubeletPage  = "../docs/kubelet.md"
)

func readPage(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// argumentTables lists fields in Markdown. Fields with no Doc are derived from an
// upstream Go type, and go into a second table that gives their names in the API.
func argumentTables(fields []schema.Field) string {
	var documented, derived, parent string
	for _, field := range fields {
		row := fmt.Sprintf("| `%s` | `%s` | ", field.Name, field.Type)
		if field.Required {
			row += "Required. "
		}
		if field.Doc != "" {
			documented += row + field.Doc + " |\n"
			continue
		}
		dot := strings.LastIndexByte(field.Path, '.')
		parent = field.Path[:dot]
		derived += row + "`" + field.Path[dot+1:] + "` |\n"
	}
	var text string
	if documented != "" {
		text += "| Argument | Type | Meaning |\n|---|---|---|\n" + documented + "\n"
	}
	if derived != "" {
		text += "Each of the following arguments sets one field under `" + parent + "`.\n\n"
		text += "| Argument | Type | Field |\n|---|---|---|\n" + derived + "\n"
	}
	return text
}

// blockWriter describes one top-level block and the blocks nested in it.
// It describes each argument and nested block once, and refers back to it after that.
type blockWriter struct {
	strings.Builder
	// commonLink leads from the page being written to the table of common arguments.
	commonLink string
	seenFields map[schema.Field]bool
	seenBlocks map[*schema.Block]bool
}

func describeBlock(block *schema.Block, page string) string {
	w := blockWriter{commonLink: "#common-arguments", seenFields: map[schema.Field]bool{}, seenBlocks: map[*schema.Block]bool{}}
	if page != languagePage {
		w.commonLink = "language.md" + w.commonLink
	}
	w.writeBlock(block)
	return w.String()
}

func (w *blockWriter) writeBlock(block *schema.Block) {
	w.writeArguments(block.Fields)
	for _, nested := range block.Blocks {
		if nested == block {
			continue
		}
		header := nested.Type
		if nested.Label != "" {
			header += ` "<` + nested.Label + `>"`
		}
		fmt.Fprintf(w, "**`%s { }`** in `%s`\n\n", header, block.Type)
		if w.seenBlocks[nested] {
			fmt.Fprintf(w, "This is the same as the `%s` block described above.\n\n", nested.Type)
			continue
		}
		w.seenBlocks[nested] = true
		w.writeBlock(nested)
	}
}

func (w *blockWriter) writeArguments(fields []schema.Field) {
	var fresh []schema.Field
	var common, repeated []string
	for _, field := range fields {
		// The same argument can have different paths in different blocks.
		key := schema.Field{Name: field.Name, Doc: field.Doc}
		switch {
		case slices.Contains(schema.Common, field):
			common = append(common, field.Name)
		case w.seenFields[key]:
			repeated = append(repeated, field.Name)
		default:
			w.seenFields[key] = true
			fresh = append(fresh, field)
		}
	}
	w.WriteString(argumentTables(fresh))
	takes := "This block takes"
	if len(fresh) > 0 {
		takes = "This block also takes"
	}
	if len(fields) == 0 {
		w.WriteString("This block takes no arguments, only nested blocks.\n\n")
	}
	if len(repeated) > 0 {
		fmt.Fprintf(w, "%s %s, as described above.\n\n", takes, codeList(repeated))
	}
	if len(common) > 0 {
		fmt.Fprintf(w, "%s %s (see [common arguments](%s)).\n\n", takes, codeList(common), w.commonLink)
	}
}

// codeList formats names as "`a`, `b` and `c`".
func codeList(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return "`" + names[0] + "`"
	}
	return "`" + strings.Join(names[:last], "`, `") + "` and `" + names[last] + "`"
}

var generatedSection = regexp.MustCompile(`(?s)<!-- fields: (\w+) -->\n.*?<!-- end -->`)

func TestTheReferenceHasEveryBlockAndField(t *testing.T) {
	described := map[string]bool{}
	for _, page := range []string{languagePage, kubeletPage} {
		text := readPage(t, page)
		want := generatedSection.ReplaceAllStringFunc(text, func(section string) string {
			name := generatedSection.FindStringSubmatch(section)[1]
			described[name] = true
			body := argumentTables(schema.Common)
			if block := schema.File.Block(name); block != nil {
				body = describeBlock(block, page)
			}
			return "<!-- fields: " + name + " -->\n" + body + "<!-- end -->"
		})
		if *update {
			if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if difference := cmp.Diff(want, text); difference != "" {
			t.Errorf("%s is out of date: run go test ./hcl -run Reference -update (-want +got):\n%s", page, difference)
		}
	}
	for _, block := range schema.File.Blocks {
		if len(block.Fields) > 0 && !described[block.Type] {
			t.Errorf("the reference lacks the block %s", block.Type)
		}
	}
}

func TestTheReferenceHasEveryFunctionAndModule(t *testing.T) {
	text := readPage(t, languagePage)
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
	for i, example := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(readPage(t, languagePage), -1) {
		all[fmt.Sprintf("example%d.hcl", i)] = example[1]
	}
	if desired := load(t, all); len(desired.Objects) < len(schema.Resources()) {
		t.Errorf("the examples make only %d objects", len(desired.Objects))
	}
}
