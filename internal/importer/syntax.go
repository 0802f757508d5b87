package importer

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolform/poolform/internal/schema"
)

// expression is HCL source. Its later lines are indented as if it began in column one.
type expression string

type argument struct {
	name  string
	value expression
}

// block is HCL in the making.
type block struct {
	kind      string
	labels    []string
	comment   string
	arguments []argument
	blocks    []*block
}

func (b *block) set(name string, value expression) {
	b.arguments = append(b.arguments, argument{name, value})
}

func (b *block) add(kind string, labels ...string) *block {
	nested := &block{kind: kind, labels: labels}
	b.blocks = append(b.blocks, nested)
	return nested
}

func (b *block) empty() bool { return len(b.arguments)+len(b.blocks) == 0 }

func (b *block) format() []byte { return hclwrite.Format([]byte(b.String() + "\n")) }

func (b *block) String() string {
	head := b.kind
	if b.comment != "" {
		head = "# " + b.comment + "\n" + head
	}
	for _, label := range b.labels {
		head += " " + string(quote(label))
	}
	if b.empty() {
		return head + " {}"
	}
	var body []string
	for _, a := range b.arguments {
		body = append(body, a.name+" = "+string(a.value))
	}
	for _, nested := range b.blocks {
		if len(body) > 0 {
			body = append(body, "")
		}
		body = append(body, nested.String())
	}
	return head + " {\n" + indent(strings.Join(body, "\n")) + "\n}"
}

var lineStart = regexp.MustCompile(`(?m)^(.)`)

func indent(text string) string { return lineStart.ReplaceAllString(text, "  $1") }

// lineWidth is the length up to which a list or a map stays on one line.
const lineWidth = 72

func list(items []expression) expression {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	if line := strings.Join(texts, ", "); !strings.Contains(line, "\n") && (len(line) <= lineWidth || len(items) == 1) {
		return expression("[" + line + "]")
	}
	for i, text := range texts {
		if strings.HasPrefix(text, "<<") { // nothing may follow a heredoc's end on its line
			texts[i] += "\n"
		}
	}
	return expression("[\n" + indent(strings.Join(texts, ",\n")) + ",\n]")
}

var plainWord = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func isPlainWord(name string) bool {
	return plainWord.MatchString(name) && name != "for" && name != "null" && name != "true" && name != "false"
}

func object(entries []argument) expression {
	if len(entries) == 0 {
		return "{}"
	}
	texts := make([]string, len(entries))
	for i, entry := range entries {
		key := entry.name
		if !isPlainWord(key) {
			key = string(quote(key))
		}
		texts[i] = key + " = " + string(entry.value)
	}
	if line := strings.Join(texts, ", "); !strings.Contains(line, "\n") && len(line) <= lineWidth {
		return expression("{ " + line + " }")
	}
	return expression("{\n" + indent(strings.Join(texts, "\n")) + "\n}")
}

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// quote gives a string in quotes that means exactly text, if holdable(text).
func quote(text string) expression {
	// HCL misreads a doubled $ or % before one of its own escapes.
	tangled := strings.Contains(text, "$${") || strings.Contains(text, "%%{") || strings.Contains(text, "$%{") || strings.Contains(text, "%${")
	var quoted strings.Builder
	for _, r := range text {
		switch escape, ok := quoteEscapes[r]; {
		case ok:
			quoted.WriteString(escape)
		case r > 0xffff && !unicode.IsPrint(r):
			fmt.Fprintf(&quoted, `\U%08x`, r)
		case !unicode.IsPrint(r) || tangled && (r == '$' || r == '%'):
			fmt.Fprintf(&quoted, `\u%04x`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return expression(`"` + templateEscapes.Replace(quoted.String()) + `"`)
}

var quoteEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

// fitsInString reports whether an HCL string keeps these bytes. Each is normalised to Unicode's form C.
func fitsInString(text string) bool {
	return utf8.ValidString(text) && norm.NFC.IsNormalString(text) && (text == "" || norm.NFC.PropertiesString(text).BoundaryBefore())
}

// plainText reports whether text survives in a text file that people edit and git checks out.
func plainText(text string) bool {
	return fitsInString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' })
}

var blankWithSpace = regexp.MustCompile(`(?m)^[ \t]+$`)

// heredoc gives text as an indented heredoc, if one means exactly that.
func heredoc(text string) (expression, bool) {
	// A heredoc does not take the indentation off a line that is only white space.
	if !strings.HasSuffix(text, "\n") || !plainText(text) || blankWithSpace.MatchString(text) {
		return "", false
	}
	source := "<<-EOT\n" + indent(templateEscapes.Replace(text)) + "EOT"
	parsed, diags := hclsyntax.ParseExpression([]byte(source+"\n"), "", hcl.InitialPos)
	if diags.HasErrors() {
		return "", false
	}
	value, diags := parsed.Value(nil)
	return expression(source), !diags.HasErrors() && value.RawEquals(cty.StringVal(text))
}

// The size from which text is better kept in a file of its own.
const (
	longLines = 20
	longBytes = 2 << 10
)

func long(data []byte) bool {
	return len(data) > longBytes || bytes.Count(data, []byte("\n")) > longLines
}

var (
	notInFileName = regexp.MustCompile(`[^A-Za-z0-9._@+-]+`)
	deviceName    = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`) // on Windows
)

// NameFor suggests a configuration's name from that of its folder.
func NameFor(folder string) string {
	if name := schema.Slug(folder); validName(name) {
		return name
	}
	return "imported"
}

func validName(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// fileName gives one path element that is safe on every system, and is not hidden.
func fileName(hint string) string {
	const longest = 100
	name := notInFileName.ReplaceAllString(hint, "_")
	name = strings.Trim(name[max(0, len(name)-longest):], ".")
	if name == "" || deviceName.MatchString(name) {
		return "file_" + name
	}
	return name
}
