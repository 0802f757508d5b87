package syntax

import (
	"encoding/json"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/poolform/poolform/hcl/internal/meter"
	"github.com/poolform/poolform/internal/schema"
)

// json turns a file in the JSON syntax into the native tree, so that all later steps and limits serve both.
func (p *Parser) json(name string, text []byte, shape *schema.Block) (*hclsyntax.Body, hcl.Diagnostics) {
	if len(text) > MaxSource {
		return nil, hcl.Diagnostics{tooLarge(name)}
	}
	if err := CheckJSON(text); err != nil {
		return nil, hcl.Diagnostics{unreadable(name, err)}
	}
	file, diags := hcljson.Parse(text, name)
	if diags.HasErrors() {
		return nil, diags
	}
	return p.jsonBody(file.Body, shape)
}

// CheckJSON refuses JSON that is nested too deeply or whose strings would change. It leaves syntax to the parser.
func CheckJSON(text []byte) error {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			if depth++; depth > meter.MaxNesting {
				return fmt.Errorf("it is nested more than %d deep", meter.MaxNesting)
			}
		case '}', ']':
			depth = max(0, depth-1)
		case '"':
			start := i
			for i++; i < len(text) && text[i] != '"' && text[i] != '\n'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			var value string
			if i < len(text) && json.Unmarshal(text[start:i+1], &value) == nil && Exact(value) != nil {
				return ErrNotNFC
			}
		}
	}
	return nil
}

func (p *Parser) jsonBody(body hcl.Body, shape *schema.Block) (*hclsyntax.Body, hcl.Diagnostics) {
	var wanted hcl.BodySchema
	for _, nested := range shape.Blocks {
		header := hcl.BlockHeaderSchema{Type: nested.Type}
		if nested.Label != "" {
			header.LabelNames = []string{nested.Label}
		}
		wanted.Blocks = append(wanted.Blocks, header)
	}
	if allowsDynamic(shape) && shape.Type != dynamicType {
		wanted.Blocks = append(wanted.Blocks, hcl.BlockHeaderSchema{Type: dynamicType, LabelNames: []string{"type"}})
	}
	content, rest, diags := body.PartialContent(&wanted)
	attributes, problems := rest.JustAttributes()
	diags = append(diags, problems...)

	native := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for name, attribute := range attributes {
		expr, problems := p.jsonExpression(attribute.Expr, readingOf(shape, name))
		diags = append(diags, problems...)
		native.Attributes[name] = &hclsyntax.Attribute{Name: name, Expr: expr, NameRange: attribute.NameRange}
	}
	for _, block := range content.Blocks {
		nested := shape.Block(block.Type)
		if block.Type == dynamicType {
			nested = dynamicShape(shape.Block(block.Labels[0]))
		}
		inner, problems := p.jsonBody(block.Body, nested)
		diags = append(diags, problems...)
		native.Blocks = append(native.Blocks, &hclsyntax.Block{
			Type: block.Type, Labels: block.Labels, Body: inner, TypeRange: block.DefRange, OpenBraceRange: block.DefRange,
		})
	}
	return native, diags
}

// reading says what a JSON string stands for.
type reading int

const (
	asTemplate reading = iota
	asText
	asExpression
)

// readingOf follows Terraform: what cannot refer to anything is plain text, and a type or an iterator is code.
func readingOf(shape *schema.Block, argument string) reading {
	switch {
	case shape == schema.Variable && argument == "type", shape.Type == dynamicType && argument == "iterator":
		return asExpression
	case shape == schema.Variable, shape.Type == "":
		return asText
	}
	return asTemplate
}

func (p *Parser) jsonExpression(expr hcl.Expression, how reading) (hclsyntax.Expression, hcl.Diagnostics) {
	var diags hcl.Diagnostics
	convert := func(inner hcl.Expression) hclsyntax.Expression {
		native, problems := p.jsonExpression(inner, how)
		diags = append(diags, problems...)
		return native
	}
	at := expr.Range()
	if elements, problems := hcl.ExprList(expr); problems == nil {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: at}
		for _, element := range elements {
			tuple.Exprs = append(tuple.Exprs, convert(element))
		}
		return tuple, diags
	}
	if pairs, problems := hcl.ExprMap(expr); problems == nil {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: at}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: convert(pair.Key), ValueExpr: convert(pair.Value)})
		}
		return object, diags
	}
	value, diags := expr.Value(nil)
	if how == asText || value.Type() != cty.String {
		return &hclsyntax.LiteralValueExpr{Val: value, SrcRange: at}, diags
	}
	text := []byte(value.AsString())
	if how == asTemplate {
		return templateGrammar.read(text, at.Filename, at.Start)
	}
	if _, diags = checkedTokens(at.Filename, text, at.Start, hclsyntax.LexTemplate); diags != nil {
		return nil, diags
	}
	return expressionGrammar.read(text, at.Filename, at.Start)
}
