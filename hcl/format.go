package hcl

import (
	"bytes"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
)

// Format gives a file in the canonical layout, as UTF-8 with no byte order mark.
// A file whose lines end in CRLF keeps them, and one in JSON is only checked.
// The error is [Diagnostics].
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
