package syntax

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

var sources = flag.Int("sources", 5000, "how many seeded sources of each grammar to compare with HCL's own result")

// author writes random sources that are rich in what templates treat specially.
type author struct{ *rand.Rand }

func (a author) oneOf(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a author) sequence(sign, inside string) string {
	return sign + a.oneOf("{", "{", "{ ", "{~", "{~ ") + inside + a.oneOf("}", "}", " }", "~}", " ~}", "\n}", " /* é */}")
}

// template writes the inside of a template whose lines end in lineEnd.
func (a author) template(depth int, lineEnd string) string {
	var text strings.Builder
	for range a.IntN(10) {
		switch kind := a.IntN(16); {
		case kind < 5:
			text.WriteString(lineEnd + a.oneOf("  ", "  ", "  ", "   ", "    ", "\t\t", " \u00a0", "  \u0301", " ", ""))
		case kind < 13 || depth == 0:
			text.WriteString(a.oneOf("a", "b = c", " ", "\t", "é", "e\u0301", "👩‍👩‍👧", "$x", "5% ", "$$ ", "$${x}", "%%{x}", "$", "%", `\\`, `\u00e9`, ".", "~", "}", "EOT."))
		case kind == 13:
			text.WriteString(a.sequence("$", a.expression(depth-1)))
		case kind == 14:
			text.WriteString(a.sequence("%", "for k, v in "+a.expression(depth-1)) + a.template(depth-1, lineEnd) + a.sequence("%", "endfor"))
		default:
			text.WriteString(a.sequence("%", "if "+a.expression(depth-1)) + a.template(depth-1, lineEnd))
			if a.IntN(2) == 0 {
				text.WriteString(a.sequence("%", "else") + a.template(depth-1, lineEnd))
			}
			text.WriteString(a.sequence("%", "endif"))
		}
	}
	return text.String()
}

func (a author) expression(depth int) string {
	switch kind := a.IntN(8); {
	case kind < 3:
		lineEnd := a.oneOf("\n", "\n", "\r\n")
		return a.oneOf("<<", "<<-", "<<-") + "EOT" + lineEnd + a.oneOf("", "  ", "  ", "   ") + a.template(depth, lineEnd) + lineEnd + a.oneOf("", "  ") + "EOT" + lineEnd
	case kind == 3:
		return `"` + a.template(depth, `\n`) + `"`
	case kind < 6 && depth > 0:
		form := a.oneOf("f(%s, %s...)", "[%s, %s]", "{ (%s) = (%s) }", "(%s) ? (%s) : -1", "(%s) + !(%s)", "[for v in %s : v if %s]", "(%s)[*].a[%s].b")
		return fmt.Sprintf(form, a.expression(depth-1), a.expression(depth-1))
	}
	return a.oneOf("v", "var.a[0].b", "1", "true", `m["a$b"]`, "l.*.a.0", "l[*].a[*].b", "p::f()", "{ a = 1 }")
}

func (a author) config() string {
	return fmt.Sprintf("%sa = %s\nb %s {\n  c = %s\n}\n%s = 1\n", a.oneOf("", "", "\ufeff"), a.expression(2),
		a.oneOf("", "l", `"l"`, `"l"`, `"l" "m"`, `"l$m"`), a.expression(2), a.oneOf("d", "d", "d", "d", "a"))
}

// damaged gives every third source a mistake.
func (a author) damaged(source string) []byte {
	if at := a.IntN(len(source) + 1); a.IntN(3) == 0 {
		rest := source[min(at+a.IntN(3), len(source)):]
		source = source[:at] + a.oneOf("", `"`, "${", "%{", "}", "\n", "\r", `\q`, "\xff", "%{else}", "%{if a}", "%{\nfor a in b}") + a.oneOf(rest, rest, rest, "")
	}
	return []byte(source)
}

// agrees compares the abridged parse of each source with HCL's own, with all values, ranges and messages.
func agrees[Tree hclsyntax.Node](t *testing.T, g grammar[Tree], write func(author) string) {
	var abridged, refused int
	for seed := range uint64(*sources) {
		a := author{rand.New(rand.NewPCG(seed, 0))}
		text, start := a.damaged(write(a)), hcl.InitialPos
		if seed%2 == 0 {
			start = hcl.Pos{Line: 7, Column: 12, Byte: 90} // as for a string in a JSON file
		}
		tokens, _ := g.lex(text, "a.hcl", start)
		passages, parses := longPassages(tokens, a.IntN(4)), 0
		counted := grammar[Tree]{parse: func(text []byte, name string, start hcl.Pos) (Tree, hcl.Diagnostics) {
			parses++
			return g.parse(text, name, start)
		}}
		want, wantDiags := g.parse(text, "a.hcl", start)
		got, gotDiags := counted.parseAbridged(text, "a.hcl", start, passages)
		if !reflect.DeepEqual(wantDiags, gotDiags) {
			t.Fatalf("seed %d, %q (-want +got):\n%s", seed, text, cmp.Diff(wantDiags, gotDiags))
		}
		if !wantDiags.HasErrors() && !reflect.DeepEqual(want, got) {
			t.Fatalf("seed %d, %q (-want +got):\n%s", seed, text, cmp.Diff(want, got, cmp.Comparer(cty.Value.RawEquals),
				cmp.Comparer(func(a, b *hclsyntax.Operation) bool { return a == b }), cmp.Exporter(func(reflect.Type) bool { return true })))
		}
		switch {
		case len(passages) == 0 || parses > 1:
		case wantDiags.HasErrors():
			refused++
		default:
			abridged++
		}
	}
	if least := *sources / 20; abridged < least || refused < least {
		t.Errorf("only %d sound and %d faulty sources were abridged", abridged, refused)
	}
}

func TestAbridgingChangesNoValueNoPositionAndNoMessage(t *testing.T) {
	t.Run("config", func(t *testing.T) { agrees(t, configGrammar, author.config) })
	t.Run("expression", func(t *testing.T) { agrees(t, expressionGrammar, func(a author) string { return a.expression(3) }) })
	t.Run("template", func(t *testing.T) {
		agrees(t, templateGrammar, func(a author) string { return a.template(3, a.oneOf("\n", "\r\n")) })
	})
}

func TestTheParserGetsNoPiecesOfALongTemplateToJoin(t *testing.T) {
	lines := func(line string) string { return strings.Repeat(line, 2*manyJoins) }
	for name, source := range map[string]string{
		"plain":           "a = <<EOT\n" + lines("x\n") + "EOT\n",
		"indented":        "a = <<-EOT\r\n" + lines("  x\r\n") + "  EOT\r\n",
		"interpolations":  "a = <<-EOT\n" + lines("  ${x[*].y}\n") + "EOT\n",
		"in a directive":  "a = <<EOT\n%{for x in y~}\n" + lines("x\n") + "%{endfor}\nEOT\n",
		"nested":          "a = \"${f(<<EOT\n" + lines("x\n") + "EOT\n)}\"\n",
		"quoted":          `a = "` + lines("$x 5% ") + "\"\n",
		"never closed":    "a = <<EOT\n" + lines("x\n"),
		"with a stray CR": "a = <<EOT\n" + lines("x\n") + "x\ry\nEOT\n",
		"with a mistake":  "a = <<EOT\n" + lines("x\n") + "${HOME:-/}\nEOT\n",
	} {
		parses := 0
		watched := grammar[*hclsyntax.Body]{configGrammar.lex, func(text []byte, file string, start hcl.Pos) (*hclsyntax.Body, hcl.Diagnostics) {
			parses++
			if tokens, _ := configGrammar.lex(text, file, start); len(longPassages(tokens, 1)) > 0 {
				t.Errorf("%s: the parser got %.60q", name, text)
			}
			return configGrammar.parse(text, file, start)
		}}
		if _, _ = watched.read([]byte(source), "a.hcl", hcl.InitialPos); parses != 1 {
			t.Errorf("%s: parsed %d times", name, parses)
		}
	}
}
