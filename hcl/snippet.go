package hcl

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

// snippets cuts lines out of files, for diagnostics. After an error, it is not known which literals would have
// become sensitive values. So in a file that may have any, a snippet shows the line's code and hides all of its
// literals.
type snippets struct {
	sources map[string]syntax.Source
	// anywhere is set when the configuration has sensitive values, which may come from any file.
	anywhere bool
	literals map[string][]hcl.Range // by file; nil for a file with nothing to hide
}

var (
	declaresSensitive = regexp.MustCompile(`\bsensitive"?\s*[=:(]`)
	hintsAtSecret     = regexp.MustCompile(`(?i)passw|secret|token|credential`)
)

func newSnippets(sources map[string]syntax.Source, sensitive []string) *snippets {
	s := &snippets{sources: sources, anywhere: len(sensitive) > 0, literals: map[string][]hcl.Range{}}
	for _, source := range sources {
		s.anywhere = s.anywhere || declaresSensitive.Match(source.Text)
	}
	return s
}

func (s *snippets) at(subject hcl.Range) plan.Snippet {
	source, known := s.sources[subject.Filename]
	from, text := subject.Start.Byte, source.Text
	if !known || subject.Start.Line == 0 || from >= len(text) {
		return plan.Snippet{}
	}
	start := bytes.LastIndexByte(text[:from], '\n') + 1
	end := from + bytes.IndexByte(text[from:], '\n') // the text ends in a line break
	to := min(max(subject.End.Byte, from), end)

	// Each piece is shown with its literals hidden, so that the carets stay under the subject.
	literals := s.literalsOf(subject.Filename, source, false)
	show := func(from, to int) string {
		var shown strings.Builder
		for _, literal := range literals {
			if literal.End.Byte > from && literal.Start.Byte < to && from < to {
				shown.Write(text[from:max(from, literal.Start.Byte)])
				shown.WriteString("***")
				from = min(to, literal.End.Byte)
			}
		}
		return printable(shown.String() + string(text[from:to]))
	}
	before, marked, after := []rune(show(start, from)), []rune(show(from, to)), []rune(show(to, end))
	const context = 60
	if len(before) > context {
		before = slices.Concat([]rune("..."), before[len(before)-context:])
	}
	line := slices.Concat(before, marked, after)
	if limit := len(before) + context; len(line) > limit+3 {
		line = append(line[:limit], []rune("...")...)
	}
	if strings.Trim(string(line), "* ") == "" {
		return plan.Snippet{}
	}
	return plan.Snippet{Text: strings.TrimRight(string(line), " "), Column: len(before), Width: min(max(1, len(marked)), context)}
}

// literalsOf lists the stretches of a file that a snippet must not show.
func (s *snippets) literalsOf(name string, source syntax.Source, always bool) []hcl.Range {
	literals, done := s.literals[name]
	switch {
	case done:
	case !always && !s.anywhere && !hintsAtSecret.Match(source.Text) && !redact.InText(string(source.Text)) && !namesSecretFile(source.Text):
	case source.Broken || syntax.IsJSON(name):
		literals = []hcl.Range{{End: hcl.Pos{Byte: len(source.Text)}}}
	default:
		tokens, _ := hclsyntax.LexConfig(source.Text, name, hcl.InitialPos)
		for i, token := range tokens {
			switch token.Type {
			case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit, hclsyntax.TokenNumberLit, hclsyntax.TokenComment:
				if last := len(literals) - 1; last >= 0 && literals[last].End.Byte == token.Range.Start.Byte {
					literals[last].End = token.Range.End
				} else if !isLabel(tokens, i) {
					literals = append(literals, token.Range)
				}
			default:
			}
		}
	}
	s.literals[name] = literals
	return literals
}

// isLabel reports whether a token is the label in a header like file "/etc/motd" {.
func isLabel(tokens hclsyntax.Tokens, i int) bool {
	return i >= 2 && i+2 < len(tokens) && tokens[i-2].Type == hclsyntax.TokenIdent && tokens[i+2].Type == hclsyntax.TokenOBrace
}

var nodePath = regexp.MustCompile(`"(/[^"\s]+)"`)

// namesSecretFile reports whether a file names a path on the node that is secret whatever it holds.
func namesSecretFile(text []byte) bool {
	return slices.ContainsFunc(nodePath.FindAllSubmatch(text, -1), func(found [][]byte) bool { return redact.InFile(string(found[1]), []byte("x")) })
}
