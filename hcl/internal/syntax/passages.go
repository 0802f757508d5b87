package syntax

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/apparentlymart/go-textseg/v15/textseg"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// passage is the text of a template between two interpolations or directives. HCL's scanner cuts it into pieces at
// every line end, $ and %.
type passage struct {
	// from and to give the pieces, as indexes of tokens.
	from, to int
	// written is where the passage is in the source, and first is where its first piece is.
	written, first hcl.Range
	// value and valueRange are those of the literal that HCL's parser would make of it.
	value      string
	valueRange hcl.Range
}

// template is a quoted string, a heredoc or a template file.
type template struct {
	// start is the index of the first token after the opening quote or marker.
	start    int
	indented bool // it starts with <<-
	passages []passage
	// joins counts the pieces that follow another piece.
	joins int
}

// longPassages gives the passages of every template that has more than so many joins, in the order of the source.
func longPassages(tokens hclsyntax.Tokens, joins int) (found []passage) {
	open := []template{{}}
	finish := func() {
		if last := &open[len(open)-1]; last.joins > joins && last.read(tokens) {
			for _, p := range last.passages {
				if p.spareFaultyLine(tokens); p.from < p.to {
					found = append(found, p)
				}
			}
		}
		open = open[:len(open)-1]
	}
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			open = append(open, template{start: i + 1, indented: strings.HasPrefix(string(token.Bytes), "<<-")})
		case hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
			finish()
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
			t := &open[len(open)-1]
			if last := len(t.passages) - 1; last >= 0 && t.passages[last].to == i {
				t.passages[last].to++
				t.joins++
			} else {
				t.passages = append(t.passages, passage{from: i, to: i + 1})
			}
		default:
		}
	}
	for len(open) > 0 {
		finish()
	}
	slices.SortFunc(found, func(a, b passage) int { return cmp.Compare(a.from, b.from) })
	return found
}

// read works out the passages' values, as hclsyntax's parseTemplateParts does. It reports false if the text has a
// bad escape, which the parser must then see for itself.
func (t *template) read(tokens hclsyntax.Tokens) bool {
	pieces := make([][]string, len(t.passages))
	for i := range t.passages {
		p := &t.passages[i]
		p.first = tokens[p.from].Range
		p.written = hcl.RangeBetween(p.first, tokens[p.to-1].Range)
		p.valueRange = p.written
		own := make([]string, p.to-p.from)
		for j, token := range tokens[p.from:p.to] {
			var diags hcl.Diagnostics
			if own[j], diags = hclsyntax.ParseStringLiteralToken(token); diags != nil {
				return false
			}
		}
		// A ~ strips the white space of one piece only, so it never reaches past a line end.
		if p.from > t.start && string(tokens[p.from-1].Bytes) == "~}" {
			own[0] = strings.TrimLeftFunc(own[0], unicode.IsSpace)
		}
		if next := tokens[p.to]; opensSequence(next) && strings.HasSuffix(string(next.Bytes), "~") {
			own[len(own)-1] = strings.TrimRightFunc(own[len(own)-1], unicode.IsSpace)
		}
		pieces[i] = own
	}
	if t.indented {
		t.unindent(tokens, pieces)
	}
	for i := range t.passages {
		t.passages[i].value = strings.Join(pieces[i], "")
	}
	return true
}

// spareFaultyLine takes the last line out of a passage at whose end the scanner gave up, so that it gives up again.
// The value is then wrong, but the source has an error.
func (p *passage) spareFaultyLine(tokens hclsyntax.Tokens) {
	if next := tokens[p.to].Type; next != hclsyntax.TokenInvalid && next != hclsyntax.TokenBadUTF8 {
		return
	}
	for p.from < p.to && !bytes.HasSuffix(tokens[p.to-1].Bytes, []byte("\n")) {
		p.to--
	}
	p.written.End = tokens[p.to].Range.Start
}

func opensSequence(token hclsyntax.Token) bool {
	return token.Type == hclsyntax.TokenTemplateInterp || token.Type == hclsyntax.TokenTemplateControl
}

// unindent takes the smallest indentation off every line that is not blank, as hclsyntax's flushHeredocTemplateParts does.
func (t *template) unindent(tokens hclsyntax.Tokens, pieces [][]string) {
	if opensSequence(tokens[t.start]) {
		return
	}
	var lines []*string
	least := math.MaxInt
	for i, own := range pieces {
		startsLine := i == 0
		for j, piece := range own {
			text, endsLine := strings.TrimLeftFunc(piece, unicode.IsSpace), strings.HasSuffix(piece, "\n")
			if startsLine && (text != "" || !endsLine) {
				indent, _ := textseg.TokenCount([]byte(piece[:len(piece)-len(text)]), textseg.ScanGraphemeClusters)
				lines, least = append(lines, &own[j]), min(least, indent)
			}
			startsLine = endsLine
		}
		if startsLine && opensSequence(tokens[t.passages[i].to]) {
			return
		}
	}
	for _, line := range lines {
		text, cut := []byte(*line), 0
		for range least {
			size, _, _ := textseg.ScanGraphemeClusters(text[cut:], true)
			cut += size
		}
		if *line = (*line)[cut:]; line == &pieces[0][0] {
			start := &t.passages[0].valueRange.Start
			start.Column, start.Byte = start.Column+least, start.Byte+cut
		}
	}
}
