package syntax

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/hcl/internal/meter"
)

// rigged passes the value of an expression through a check. It poses as a pair
// of parentheses, the one way to be a node of HCL's tree from outside.
type rigged struct {
	*hclsyntax.ParenthesesExpr
	meter *meter.Meter
	check func(cty.Value) cty.Value
}

// Value is unknown once the meter has run out. Whoever started the evaluation reports that.
func (r rigged) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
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
	return rigged{&hclsyntax.ParenthesesExpr{Expression: expr, SrcRange: expr.Range()}, p.Meter, check}
}

// rig makes the nodes that can multiply work or text charge for it.
func (p *Parser) rig(node hclsyntax.Node) {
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
		p.rigTemplate(node)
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

func (p *Parser) rigTemplate(template *hclsyntax.TemplateExpr) {
	inValue := false // the line so far has an equals sign
	for i, part := range template.Parts {
		if text, ok := part.(*hclsyntax.LiteralValueExpr); ok && text.Val.Type() == cty.String {
			literal := text.Val.AsString()
			end := strings.LastIndexByte(literal, '\n')
			inValue = inValue && end < 0 || strings.Contains(literal[end+1:], "=")
			continue
		}
		if isDirective(part) {
			inValue = false
		}
		watched := inValue
		template.Parts[i] = p.wrap(part, func(value cty.Value) cty.Value {
			switch plain, found := p.made(value).Unmark(); {
			case !plain.IsKnown() || plain.IsNull():
			case plain.Type() == cty.Number:
				// The same text as the template would make, without its slow search for the shortest decimal.
				if whole, accuracy := plain.AsBigFloat().Int64(); accuracy == big.Exact && whole > 0 && whole < 1<<53 {
					return cty.StringVal(strconv.FormatInt(whole, 10)).WithMarks(found)
				}
			case watched && plain.Type() == cty.String && runsOn.MatchString(plain.AsString()):
				return value.Mark(marks.LineBreak{At: part.Range()})
			}
			return value
		})
	}
}

// runsOn finds a line break with more to follow, unless a backslash continues the line.
var runsOn = regexp.MustCompile(`(^|[^\\])[\r\n]\s*\S`)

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
