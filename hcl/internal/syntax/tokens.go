package syntax

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/poolform/poolform/hcl/internal/meter"
)

const (
	// MaxOperators bounds the operators and template directives of one expression, over which the parser recurses.
	MaxOperators = 2000
	maxDigits    = 400
)

type lexer func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// level is one open bracket.
type level struct {
	operators int  // in the expression being read, and in those around it
	lines     bool // a line end finishes an expression
}

// checkedTokens gives the tokens of a text that is safe to parse.
func checkedTokens(name string, text []byte, start hcl.Pos, lex lexer) (hclsyntax.Tokens, hcl.Diagnostics) {
	if len(text) > MaxSource {
		return nil, hcl.Diagnostics{tooLarge(name)}
	}
	tokens, _ := lex(text, name, start)
	return tokens, checkTokens(tokens)
}

// checkTokens looks at the tokens, and refuses input that would overflow the parser's stack or whose strings the parser
// would change. It leaves other errors to the parser, which has better messages.
func checkTokens(tokens hclsyntax.Tokens) hcl.Diagnostics {
	levels := []level{{}, {lines: true}}
	for i, token := range tokens {
		top := &levels[len(levels)-1]
		switch token.Type {
		case hclsyntax.TokenTemplateControl, hclsyntax.TokenOBrack:
			top.operators++
			levels = append(levels, level{operators: top.operators})
		case hclsyntax.TokenOBrace:
			levels = append(levels, level{operators: top.operators, lines: !startsFor(tokens[i+1:])})
		case hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			levels = append(levels, level{operators: top.operators})
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			levels = levels[:max(2, len(levels)-1)]
		case hclsyntax.TokenComma:
			top.operators = levels[len(levels)-2].operators
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			// An editor shows what follows the carriage return as code, and the comment would swallow it.
			if !bytes.HasPrefix(token.Bytes, []byte("/*")) && bytes.ContainsRune(bytes.TrimSpace(token.Bytes), '\r') {
				return hcl.Diagnostics{Errorf(token.Range, strayReturn, strayReturnFix)}
			}
			if top.lines && bytes.HasSuffix(token.Bytes, []byte("\n")) {
				top.operators = levels[len(levels)-2].operators
			}
		case hclsyntax.TokenNumberLit:
			if _, err := strconv.ParseFloat(string(token.Bytes), 64); len(token.Bytes) > maxDigits || errors.Is(err, strconv.ErrRange) {
				return hcl.Diagnostics{Errorf(token.Range, "Number out of range", "A number may have %d digits and be as large as 1e308.", maxDigits)}
			}
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
			if err := Exact(literal(token)); err != nil {
				return hcl.Diagnostics{Errorf(token.Range, "Text that would change", "Here %s.", err)}
			}
		case hclsyntax.TokenIdent, hclsyntax.TokenEqual, hclsyntax.TokenOQuote, hclsyntax.TokenCQuote:
		default:
			top.operators++
		}
		if len(levels)-2 > meter.MaxNesting {
			return hcl.Diagnostics{tooDeep(token.Range)}
		}
		if levels[len(levels)-1].operators > MaxOperators {
			return hcl.Diagnostics{Errorf(token.Range, "Expression too long", "An expression may have %d operators. Split it into locals.", MaxOperators)}
		}
	}
	return nil
}

// startsFor tells a for expression, in which line ends mean nothing, from a body or an object.
func startsFor(tokens hclsyntax.Tokens) bool {
	first := slices.IndexFunc(tokens, func(t hclsyntax.Token) bool {
		return t.Type != hclsyntax.TokenNewline && t.Type != hclsyntax.TokenComment
	})
	return first >= 0 && string(tokens[first].Bytes) == "for"
}

// literal gives a piece of a string with its Unicode escapes resolved.
func literal(token hclsyntax.Token) string {
	if token.Type == hclsyntax.TokenQuotedLit && bytes.Contains(bytes.ToLower(token.Bytes), []byte(`\u`)) {
		if text, diags := hclsyntax.ParseStringLiteralToken(token); !diags.HasErrors() {
			return text
		}
	}
	return string(token.Bytes)
}

func tooLarge(name string) *hcl.Diagnostic {
	return Errorf(hcl.Range{Filename: name}, "File too large", "%s is larger than %d MiB. Split it, or move long texts into files of their own.", name, MaxSource>>20)
}

func tooDeep(at hcl.Range) *hcl.Diagnostic {
	return Errorf(at, "Nested too deeply", "Blocks and brackets may be nested %d deep.", meter.MaxNesting)
}
