package syntax

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/poolform/poolform/hcl/internal/meter"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/schema"
)

// MaxSource bounds a configuration file or a template.
const MaxSource = 4 << 20

// Parser reads the files of one load.
type Parser struct {
	Meter *meter.Meter
	// Sources holds the text of each configuration file by name, for snippets.
	Sources map[string]Source
	// SensitiveKeys gathers the sensitive strings that expressions have used as keys.
	SensitiveKeys []string
	// values holds the interpolations that are part of a line.
	values map[hclsyntax.Expression]bool
}

// Source is the text of one file.
type Source struct {
	Text []byte
	// Broken is set when it did not parse, so that nothing tells its strings from its code.
	Broken bool
}

// NewParser makes a Parser with a meter of its own.
func NewParser() *Parser {
	return &Parser{Meter: new(meter.Meter), Sources: map[string]Source{}, values: map[hclsyntax.Expression]bool{}}
}

// Module reads the named files of a folder into one block. It is nil if a file
// did not parse, since the rest would then seem to have mistakes that it has not.
func (p *Parser) Module(folder Folder, files []string) (*Block, hcl.Diagnostics) {
	module := &Block{Schema: schema.File}
	var diags hcl.Diagnostics
	complete := true
	for _, name := range files {
		data, err := folder.Read(name)
		if err != nil {
			diags, complete = append(diags, unreadable(folder.Show(name), err)), false
			continue
		}
		body, problems := p.File(folder.Show(name), data, schema.File)
		if diags = append(diags, problems...); body == nil {
			complete = false
			continue
		}
		diags = append(diags, p.fill(module, body)...)
	}
	if !complete {
		return nil, diags
	}
	return module, diags
}

// Values reads a file of variable values.
func (p *Parser) Values(name string) ([]*Argument, hcl.Diagnostics) {
	values, diags := p.fileOfValues(name, &schema.Block{Open: schema.Any})
	if values == nil {
		return nil, diags
	}
	return values.Arguments, diags
}

// fileOfValues reads a file that no snippet may quote, because any line may be sensitive.
func (p *Parser) fileOfValues(name string, shape *schema.Block) (*Block, hcl.Diagnostics) {
	data, err := ReadFile(name)
	if err != nil {
		return nil, hcl.Diagnostics{unreadable(name, err)}
	}
	body, diags := p.File(name, data, shape)
	if delete(p.Sources, name); body == nil {
		return nil, diags
	}
	block := &Block{Schema: shape}
	return block, append(diags, p.fill(block, body)...)
}

func unreadable(name string, err error) *hcl.Diagnostic {
	return Errorf(hcl.Range{Filename: name}, "Cannot read the file", "%s: %s.", name, strings.TrimSuffix(err.Error(), "."))
}

// File parses one file of either syntax. The body is nil if it has errors.
func (p *Parser) File(name string, data []byte, shape *schema.Block) (*hclsyntax.Body, hcl.Diagnostics) {
	text, err := decode.Text(data)
	if err != nil {
		return nil, hcl.Diagnostics{unreadable(name, err)}
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(slices.Clip(text), '\n') // or a heredoc could not end on the last line
	}
	var body *hclsyntax.Body
	var diags hcl.Diagnostics
	if IsJSON(name) {
		body, diags = p.json(name, text, shape)
	} else if body, diags = configGrammar.read(text, name, hcl.InitialPos); diags.HasErrors() {
		diags = nameCause(name, text, diags)
	}
	p.Sources[name] = Source{Text: text, Broken: diags.HasErrors()}
	if diags.HasErrors() {
		return nil, diags
	}
	return body, nil
}

// Expression parses a value given on the command line.
func (p *Parser) Expression(name string, text []byte) (*Argument, hcl.Diagnostics) {
	return p.lone(name, text, expressionGrammar)
}

// Template parses the text of a template file.
func (p *Parser) Template(name string, text []byte) (*Argument, hcl.Diagnostics) {
	return p.lone(name, text, templateGrammar)
}

func (p *Parser) lone(name string, text []byte, g grammar[hclsyntax.Expression]) (*Argument, hcl.Diagnostics) {
	expr, diags := g.read(text, name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	return p.argument(&hclsyntax.Attribute{Expr: expr, NameRange: expr.Range()})
}

const strayReturn, strayReturnFix = "Stray carriage return", "Lines must end in LF or CRLF. Save the file again with one of those."

// invisibleFaults holds faults that no editor shows, and of which the parser reports only the consequences.
var invisibleFaults = []struct {
	pattern         *regexp.Regexp
	summary, detail string
}{
	{regexp.MustCompile(`\r`), strayReturn, strayReturnFix},
	{regexp.MustCompile(`<<-?\w+[ \t]+\n`), "Space after a heredoc's marker", "The line must end right after the marker. Remove the space."},
}

// nameCause replaces syntax errors by their cause, if the line of the first has an unseen fault.
func nameCause(name string, text []byte, diags hcl.Diagnostics) hcl.Diagnostics {
	if diags[0].Subject == nil {
		return diags
	}
	at := diags[0].Subject.Start
	line := bytes.SplitAfterN(text[min(at.Byte, len(text)):], []byte("\n"), 2)[0]
	for _, fault := range invisibleFaults {
		if fault.pattern.Match(line) {
			return hcl.Diagnostics{Errorf(hcl.Range{Filename: name, Start: at, End: at}, fault.summary, "%s", fault.detail)}
		}
	}
	return diags
}
