package hcl

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
)

// Format gives a file in the canonical layout, as UTF-8 with no byte order mark.
// A file whose lines end in CRLF keeps them, and one in JSON is only checked.
// The error is [plan.Diagnostics].
func Format(name string, source []byte) ([]byte, error) {
	parser := syntax.NewParser()
	if _, diags := parser.File(name, source, schema.File); diags.HasErrors() {
		return nil, newDiagnostics(diags, parser.Sources, nil)
	}
	if syntax.IsJSON(name) || len(source) == 0 {
		return source, nil
	}
	formatted := hclwrite.Format(parser.Sources[name].Text)
	if end := bytes.IndexByte(source, '\n'); end > 0 && source[end-1] == '\r' {
		formatted = bytes.ReplaceAll(formatted, []byte("\n"), []byte("\r\n"))
	}
	return formatted, nil
}

// Censor gives the text of files, by name, in a form that is safe to show. As in the
// snippets of errors, *** stands for every literal wherever there may be a secret.
// Lines keep their numbers.
func Censor(files map[string][]byte) map[string]string {
	parser := syntax.NewParser()
	for name, source := range files {
		_, _ = parser.File(name, source, schema.File) // one that does not parse is hidden whole
	}
	snippets := newSnippets(parser.Sources, nil)
	censored := make(map[string]string, len(files))
	for name, source := range parser.Sources {
		// Nothing in a file of values says which of them are sensitive.
		literals := snippets.literalsOf(name, source, !strings.HasSuffix(name, ".hcl"))
		if len(literals) == 0 {
			censored[name] = string(files[name])
			continue
		}
		var text strings.Builder
		from := 0
		for _, literal := range literals {
			text.Write(source.Text[from:literal.Start.Byte])
			text.Write(lineText.ReplaceAll(source.Text[literal.Start.Byte:literal.End.Byte], []byte("***")))
			from = literal.End.Byte
		}
		censored[name] = text.String() + string(source.Text[from:])
	}
	return censored
}

var lineText = regexp.MustCompile(`.+`)
