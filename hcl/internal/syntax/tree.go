package syntax

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/internal/words"
)

// Block is a block as written, with only the arguments and blocks that its schema has.
type Block struct {
	Schema    *schema.Block
	Label     string
	Range     hcl.Range   // of the header
	Arguments []*Argument // in the order written
	Blocks    []*Block
	// Dynamic is set when the block is the content of a dynamic block.
	Dynamic *Dynamic
	// Broken is set when a mistake was reported and something left out.
	Broken bool
}

// Dynamic says how a dynamic block repeats.
type Dynamic struct {
	ForEach  *Argument
	Labels   *Argument // nil for a block that takes no label
	Iterator string
}

// Argument is one name = expression.
type Argument struct {
	Name       string
	NameRange  hcl.Range
	Expr       hclsyntax.Expression
	References []hcl.Traversal
	Calls      []*hclsyntax.FunctionCallExpr
	// Cost is the size of the expression, in the meter's steps.
	Cost int
	// Broken is set once a mistake in the expression has been reported.
	Broken bool
}

// Argument finds an argument, or returns nil.
func (b *Block) Argument(name string) *Argument {
	for _, argument := range b.Arguments {
		if argument.Name == name {
			return argument
		}
	}
	return nil
}

func (p *Parser) argument(attribute *hclsyntax.Attribute) (*Argument, hcl.Diagnostics) {
	argument := &Argument{
		Name: attribute.Name, NameRange: attribute.NameRange, Expr: attribute.Expr,
		References: attribute.Expr.Variables(), Cost: 1 + nodes(attribute.Expr)/4,
	}
	diags := hclsyntax.VisitAll(attribute.Expr, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			argument.Calls = append(argument.Calls, node)
		case *hclsyntax.LiteralValueExpr:
			if node.Val.Type() == cty.Number {
				_ = p.Meter.Made(node.Val)
			}
		case *hclsyntax.ObjectConsExpr:
			return repeatedKeys(node)
		}
		p.instrument(node)
		return nil
	})
	argument.Broken = diags.HasErrors()
	return argument, diags
}

// repeatedKeys refuses a key written twice, of which HCL would silently keep the last.
func repeatedKeys(object *hclsyntax.ObjectConsExpr) (diags hcl.Diagnostics) {
	seen := map[string]hcl.Range{}
	for _, item := range object.Items {
		name, ok := plainKey(item.KeyExpr)
		if first, repeated := seen[name]; ok && repeated {
			diags = append(diags, Errorf(item.KeyExpr.Range(), "Duplicate key", "This key is already set at %s. Remove one of them.", Line(first)))
		} else if ok {
			seen[name] = item.KeyExpr.Range()
		}
	}
	return diags
}

func plainKey(expr hclsyntax.Expression) (string, bool) {
	if key, ok := expr.(*hclsyntax.ObjectConsKeyExpr); ok {
		if word := hcl.ExprAsKeyword(key.Wrapped); word != "" && !key.ForceNonLiteral {
			return word, true
		}
		expr = key.Wrapped
	}
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok && template.IsStringLiteral() {
		expr = template.Parts[0]
	}
	if text, ok := expr.(*hclsyntax.LiteralValueExpr); ok && text.Val.Type() == cty.String {
		return text.Val.AsString(), true
	}
	return "", false
}

// fill adds a body's arguments and blocks to block.
func (p *Parser) fill(block *Block, body *hclsyntax.Body) (diags hcl.Diagnostics) {
	shape := block.Schema
	attributes := slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.NameRange.Start.Byte, b.NameRange.Start.Byte)
	})
	for _, attribute := range attributes {
		if shape.Open == nil && shape.Field(attribute.Name) == nil {
			diags = append(diags, unknownArgument(shape, attribute))
			continue
		}
		if shape == schema.Variable && attribute.Name == "type" { // this is not a value, so the meter does not count it
			block.Arguments = append(block.Arguments, &Argument{Name: attribute.Name, NameRange: attribute.NameRange, Expr: attribute.Expr})
			p.instrumentDefaults(attribute.Expr)
			continue
		}
		argument, problems := p.argument(attribute)
		block.Arguments, diags = append(block.Arguments, argument), append(diags, problems...)
	}
	for _, field := range shape.Fields {
		misspelt := func(a *hclsyntax.Attribute) bool {
			return shape.Open == nil && words.Closest(a.Name, schema.Names(shape.Fields)) == field.Name
		}
		if field.Required && body.Attributes[field.Name] == nil && !slices.ContainsFunc(attributes, misspelt) {
			diags = append(diags, Errorf(block.Range, "Missing argument", "A %s block needs %q.", shape.Type, field.Name))
		}
	}
	for _, written := range body.Blocks {
		nested, problems := p.block(shape, written)
		if diags = append(diags, problems...); nested != nil {
			block.Blocks = append(block.Blocks, nested)
		}
	}
	block.Broken = block.Broken || diags.HasErrors()
	return diags
}

// instrumentDefaults rigs the only values in a type constraint: the defaults of optional attributes.
func (p *Parser) instrumentDefaults(constraint hclsyntax.Expression) {
	_ = hclsyntax.VisitAll(constraint, func(node hclsyntax.Node) hcl.Diagnostics {
		if _, isCall := node.(*hclsyntax.FunctionCallExpr); !isCall {
			p.instrument(node)
		}
		return nil
	})
}

const dynamicType = "dynamic"

func allowsDynamic(shape *schema.Block) bool {
	return len(shape.Blocks) > 0 && shape != schema.File && shape != schema.Variable
}

// dynamicShape gives the schema of a dynamic block that makes blocks like made, which may be nil.
func dynamicShape(made *schema.Block) *schema.Block {
	content := schema.Block{Open: schema.Any}
	if made != nil {
		content = *made
	}
	shape := &schema.Block{Type: dynamicType, Label: "type", Blocks: []*schema.Block{&content}, Fields: []schema.Field{
		{Name: "for_each", Required: true}, {Name: "iterator"},
	}}
	if content.Label != "" {
		shape.Fields = append(shape.Fields, schema.Field{Name: "labels", Required: true})
	}
	content.Type, content.Label = "content", ""
	return shape
}

func (p *Parser) block(parent *schema.Block, written *hclsyntax.Block) (*Block, hcl.Diagnostics) {
	if written.Type == dynamicType && allowsDynamic(parent) {
		return p.dynamic(parent, written)
	}
	shape := parent.Block(written.Type)
	if shape == nil {
		return nil, hcl.Diagnostics{unknownBlock(parent, written.Type, written.TypeRange)}
	}
	block := &Block{Schema: shape, Range: written.DefRange()}
	diags := p.fill(block, written.Body)
	switch {
	case shape.Label == "" && len(written.Labels) > 0:
		return nil, append(diags, Errorf(block.Range, "Unexpected label", "A %s block takes no label: write %s { ... }.", shape.Type, shape.Type))
	case shape.Label != "" && len(written.Labels) != 1:
		return nil, append(diags, Errorf(block.Range, "Wrong number of labels", "A %s block takes one label: write %s \"<%s>\" { ... }.", shape.Type, shape.Type, shape.Label))
	case shape.Label != "":
		block.Label = written.Labels[0]
	}
	return block, diags
}

func (p *Parser) dynamic(parent *schema.Block, written *hclsyntax.Block) (*Block, hcl.Diagnostics) {
	at := written.DefRange()
	if len(written.Labels) != 1 {
		return nil, hcl.Diagnostics{Errorf(at, "Wrong number of labels", "The label of a dynamic block is the type of block to make: dynamic %q { ... }.", parent.Blocks[0].Type)}
	}
	made := parent.Block(written.Labels[0])
	if made == nil {
		return nil, hcl.Diagnostics{unknownBlock(parent, written.Labels[0], at)}
	}
	outer := &Block{Schema: dynamicShape(made), Range: at}
	diags := p.fill(outer, written.Body)
	if len(outer.Blocks) != 1 && !diags.HasErrors() {
		diags = append(diags, Errorf(at, "Invalid dynamic block", "A dynamic block needs exactly one content block."))
	}
	repeat := &Dynamic{ForEach: outer.Argument("for_each"), Labels: outer.Argument("labels"), Iterator: made.Type}
	if iterator := outer.Argument("iterator"); iterator != nil {
		if repeat.Iterator = hcl.ExprAsKeyword(iterator.Expr); repeat.Iterator == "" {
			diags = append(diags, Errorf(iterator.Expr.Range(), "Invalid iterator", "The iterator is a name without quotes."))
		}
	}
	if diags.HasErrors() {
		return nil, diags
	}
	block := outer.Blocks[0]
	block.Schema, block.Range, block.Dynamic = made, at, repeat
	return block, nil
}

// fromTerraform holds hints for Terraform's arguments and blocks that are written differently here.
var fromTerraform = map[string]string{
	"count":      ` Use for_each; for none or one, for_each = toset(var.enabled ? ["on"] : []).`,
	"depends_on": " poolform orders its writes itself: remove it.",
	"lifecycle":  " Set prevent_destroy = true in the block itself.",
	"terraform":  ` The settings are in poolform { name = "..." }.`,
	"resource":   ` The type is the block's own: machine_config "<name>" { ... }.`,
	"provider":   " The cluster is chosen on the command line, with --kubeconfig and --context.",
}

func place(shape *schema.Block) string {
	if shape.Type == "" {
		return "The top level of a file"
	}
	return "A " + shape.Type + " block"
}

func unknownArgument(shape *schema.Block, attribute *hclsyntax.Attribute) *hcl.Diagnostic {
	hint := cmp.Or(fromTerraform[attribute.Name], DidYouMean(attribute.Name, shape.Fields))
	switch {
	case shape.Block(attribute.Name) != nil:
		hint = " It is a block: leave out the equals sign."
	case shape == schema.File && IsJSON(attribute.NameRange.Filename):
		return unknownBlock(shape, attribute.Name, attribute.NameRange)
	case shape == schema.File:
		hint = " If this file holds the values of variables, end its name in .pfvars and pass it with --var-file."
	}
	return Errorf(attribute.NameRange, "Unknown argument", "%s has no argument %q.%s", place(shape), attribute.Name, hint)
}

// DidYouMean gives a "did you mean" for a field, also from the key that it has in JSON.
func DidYouMean(name string, fields []schema.Field) string {
	for _, field := range fields {
		if key := field.Path[strings.LastIndexByte(field.Path, '.')+1:]; strings.EqualFold(key, name) {
			return ` Did you mean "` + field.Name + `"?`
		}
	}
	// A name that is cut short, such as kernel_args, is too many edits away.
	var longer string
	if stem := strings.TrimSuffix(schema.SnakeCase(name), "s"); len(stem) >= 6 {
		if at := slices.IndexFunc(fields, func(field schema.Field) bool { return strings.HasPrefix(field.Name, stem) }); at >= 0 {
			longer = ` Did you mean "` + fields[at].Name + `"?`
		}
	}
	return cmp.Or(words.DidYouMean(name, schema.Names(fields)), words.DidYouMean(schema.SnakeCase(name), schema.Names(fields)), longer)
}

func unknownBlock(parent *schema.Block, name string, at hcl.Range) *hcl.Diagnostic {
	var known []string
	for _, nested := range parent.Blocks {
		known = append(known, nested.Type)
	}
	hint := cmp.Or(fromTerraform[name], words.DidYouMean(name, known))
	switch {
	case parent.Field(name) != nil:
		hint = " It is an argument: write " + name + " = ..."
	case parent == schema.File && name == schema.Cluster.Type:
		hint = " Put the cluster blocks into a file of their own, and pass it with --fleet."
	case parent == schema.FleetFile:
		hint = cmp.Or(words.DidYouMean(name, known), " A fleet file has only cluster blocks.")
	}
	return Errorf(at, "Unknown block", "%s has no block %q.%s", place(parent), name, hint)
}
