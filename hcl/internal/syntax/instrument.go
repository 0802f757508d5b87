package syntax

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/hcl/internal/meter"
)

// meteredExpr passes the value of an expression through a check. It embeds a parenthesised expression, because HCL's
// syntax tree accepts no node types from other packages.
type meteredExpr struct {
	*hclsyntax.ParenthesesExpr
	meter *meter.Meter
	check func(cty.Value) cty.Value
}

// Value is unknown once the meter has run out. Whoever started the evaluation reports that.
func (r meteredExpr) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if r.meter.Spent() {
		return cty.DynamicVal, nil
	}
	value, diags := r.Expression.Value(ctx)
	if diags.HasErrors() {
		// A loop would repeat the mistake for every element.
		_ = r.meter.Step(len(diags))
		return value, diags[:1]
	}
	if value = r.check(value); r.meter.Spent() {
		return cty.DynamicVal, nil
	}
	return value, diags
}

func (p *Parser) wrap(expr hclsyntax.Expression, check func(cty.Value) cty.Value) hclsyntax.Expression {
	return meteredExpr{&hclsyntax.ParenthesesExpr{Expression: expr, SrcRange: expr.Range()}, p.Meter, check}
}

// instrument wraps the nodes that can multiply work or text, so that the meter counts them.
func (p *Parser) instrument(node hclsyntax.Node) {
	switch node := node.(type) {
	case *hclsyntax.ForExpr:
		cost := 3 + nodes(node.KeyExpr, node.ValExpr, node.CondExpr)/4
		node.CollExpr = p.wrap(node.CollExpr, func(value cty.Value) cty.Value {
			if plain, _ := value.Unmark(); plain.IsKnown() && !plain.IsNull() && plain.CanIterateElements() {
				_ = p.Meter.Step(cost * plain.LengthInt())
			}
			return value
		})
		node.ValExpr = p.wrap(node.ValExpr, p.made)
		if node.KeyExpr != nil {
			node.KeyExpr = p.wrap(node.KeyExpr, p.key)
		}
	case *hclsyntax.ObjectConsKeyExpr:
		switch node.Wrapped.(type) {
		case *hclsyntax.ScopeTraversalExpr, *hclsyntax.LiteralValueExpr: // a bare word is not evaluated
		default:
			node.Wrapped = p.wrap(node.Wrapped, p.key)
		}
	case *hclsyntax.BinaryOpExpr:
		node.LHS, node.RHS = p.wrap(node.LHS, p.operand(node.Op)), p.wrap(node.RHS, p.operand(node.Op))
	case *hclsyntax.FunctionCallExpr:
		// Arguments are converted before the function can refuse them. try and can take theirs unevaluated.
		for i, argument := range node.Args {
			if _, plain := argument.(*hclsyntax.LiteralValueExpr); !plain && node.Name != "try" && node.Name != "can" {
				node.Args[i] = p.wrap(argument, p.read)
			}
		}
	case *hclsyntax.TemplateExpr:
		p.instrumentTemplate(node)
	}
}

func nodes(exprs ...hclsyntax.Expression) (count int) {
	for _, expr := range exprs {
		if expr != nil {
			_ = hclsyntax.VisitAll(expr, func(hclsyntax.Node) hcl.Diagnostics { count++; return nil })
		}
	}
	return count
}

func (p *Parser) made(value cty.Value) cty.Value {
	_ = p.Meter.Made(value)
	return value
}

func (p *Parser) read(value cty.Value) cty.Value {
	_, _ = p.Meter.Read(value)
	return value
}

// key notes a sensitive key. Its mark moves to the whole object, which no longer says which key it was.
func (p *Parser) key(value cty.Value) cty.Value {
	p.SensitiveKeys = append(p.SensitiveKeys, marks.Secrets(value)...)
	return value
}

// operand checks a value as the operator will see it: "1e999999999" is a short string and a huge number.
func (p *Parser) operand(op *hclsyntax.Operation) func(cty.Value) cty.Value {
	want := op.Impl.Params()[0].Type
	return func(value cty.Value) cty.Value {
		if converted, err := convert.Convert(value, want); err == nil {
			p.read(converted)
		}
		return value
	}
}

func (p *Parser) instrumentTemplate(template *hclsyntax.TemplateExpr) {
	p.findValues(template, false)
	for i, part := range template.Parts {
		if _, isText := literalText(part); isText {
			continue
		}
		watched := p.values[part]
		template.Parts[i] = p.wrap(part, func(value cty.Value) cty.Value {
			switch plain, found := p.made(value).Unmark(); {
			case !plain.IsKnown() || plain.IsNull():
			case plain.Type() == cty.Number:
				// The same text as the template would make, without its slow search for the shortest decimal.
				if whole, accuracy := plain.AsBigFloat().Int64(); accuracy == big.Exact && whole > 0 && whole < 1<<53 {
					return cty.StringVal(strconv.FormatInt(whole, 10)).WithMarks(found)
				}
			case watched && plain.Type() == cty.String:
				if mark, broken := marks.LineBreakIn(plain.AsString(), part.Range()); broken {
					return value.Mark(mark)
				}
			}
			return value
		})
	}
}

// findValues notes the interpolations that are part of a line, not lines of their own,
// also inside directives. It reports whether a line has begun after expr.
func (p *Parser) findValues(expr hclsyntax.Expression, midLine bool) bool {
	if text, isText := literalText(expr); isText {
		return marks.MidLine(midLine, text)
	}
	switch expr := expr.(type) {
	case *hclsyntax.TemplateExpr:
		for i, part := range expr.Parts {
			_, isText := literalText(part)
			if isText || isDirective(part) {
				midLine = p.findValues(part, midLine)
			} else if midLine || i+1 < len(expr.Parts) && followsKey(expr.Parts[i+1]) {
				p.values[part] = true
			}
		}
	case *hclsyntax.TemplateJoinExpr:
		if loop, ok := expr.Tuple.(*hclsyntax.ForExpr); ok {
			return p.findValues(loop.ValExpr, midLine)
		}
	case *hclsyntax.ConditionalExpr:
		yes, no := p.findValues(expr.TrueResult, midLine), p.findValues(expr.FalseResult, midLine)
		return yes && no
	}
	return midLine
}

func literalText(expr hclsyntax.Expression) (string, bool) {
	if literal, ok := expr.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.String {
		return literal.Val.AsString(), true
	}
	return "", false
}

func followsKey(expr hclsyntax.Expression) bool {
	text, _ := literalText(expr)
	return strings.HasPrefix(strings.TrimLeft(text, " \t"), "=")
}

// isDirective tells %{for} and %{if}, whose line breaks the author wrote, from an interpolation.
func isDirective(part hclsyntax.Expression) bool {
	switch part := part.(type) {
	case *hclsyntax.TemplateJoinExpr:
		return true
	case *hclsyntax.ConditionalExpr:
		// Only a directive starts before its condition.
		return part.SrcRange.Start.Byte < part.Condition.Range().Start.Byte
	}
	return false
}
