package eval

import (
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/hcl/internal/objects"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
)

// instance is one repetition of a block, or the only one.
type instance struct {
	key   string
	index string // what the key adds to an address: ["a"]
	scope iterators
}

// expand calls each for every instance of a block, and gives the value that references to the block see.
func (m *module) expand(block *syntax.Block, each func(instance) func() cty.Value) func() cty.Value {
	argument := block.Argument("for_each")
	if argument == nil {
		return each(instance{})
	}
	collection := m.value(argument, nil)
	if !collection.IsKnown() {
		return unknown
	}
	sensitive := collection.HasMark(marks.Sensitive)
	collection, found := collection.Unmark()
	t := collection.Type()
	switch at := argument.Expr.Range(); {
	case sensitive:
		m.errorf(at, "Invalid for_each", "Its keys go into the names of objects, so it must not be sensitive. Use nonsensitive() if the keys are safe to show.")
		return unknown
	case t.IsListType() || t.IsTupleType():
		m.errorf(at, "Invalid for_each", "It must be a map or a set of strings, not a list. Wrap it in toset().")
		return unknown
	case collection.IsNull() || !collection.CanIterateElements():
		m.errorf(at, "Invalid for_each", "It must be a map or a set of strings.")
		return unknown
	}
	instances := make(map[string]func() cty.Value, collection.LengthInt())
	for key, element := range collection.Elements() {
		if key.Type() != cty.String || key.IsNull() {
			m.errorf(argument.Expr.Range(), "Invalid for_each", "The elements of a set must be strings. Make them so with tostring().")
			return unknown
		}
		if m.spent(block.Range) {
			return unknown
		}
		name := key.AsString()
		instances[name] = each(instance{key: name, index: "[" + strconv.Quote(name) + "]", scope: iterators{}.with("each", key, element.WithMarks(found))})
	}
	return func() cty.Value {
		values := make(map[string]cty.Value, len(instances))
		for key, value := range instances {
			values[key] = value()
		}
		return cty.ObjectVal(values)
	}
}

func (m *module) resource(d *declaration) func() cty.Value {
	return m.expand(d.block, func(each instance) func() cty.Value {
		if m.resources++; m.resources > MaxResources {
			_ = m.parser.Meter.Refuse("there are more than %d instances of blocks", MaxResources)
		}
		block, values := m.block(d.block, d.block.Label, each.scope)
		if block == nil {
			return unknown
		}
		resource := &decode.Resource{Block: block, Address: m.prefix + d.ref.String() + each.index, Modules: m.calls, Key: each.key, Folder: m.folder}
		if m.folder.Builtin != nil {
			resource.Call = &m.call
		}
		m.Resources = append(m.Resources, resource)
		return func() cty.Value { return attributes(resource, values) }
	})
}

// attributes gives what a reference to a resource sees: its arguments, and its object's name.
func attributes(resource *decode.Resource, values []cty.Value) cty.Value {
	all := make(map[string]cty.Value, len(resource.Schema.Fields))
	for _, field := range resource.Schema.Fields {
		all[field.Name] = cty.NullVal(cty.DynamicPseudoType)
	}
	for i, argument := range resource.Arguments {
		all[argument.Name] = values[i]
	}
	delete(all, schema.ForEach.Name)
	if name := objects.Name(resource); name != "" {
		all["name"] = cty.StringVal(name)
	}
	return cty.ObjectVal(all)
}

// block evaluates a block and gives the value of each of its Arguments too. It is nil after a mistake.
func (m *module) block(written *syntax.Block, label string, scope iterators) (*decode.Block, []cty.Value) {
	block := &decode.Block{Schema: written.Schema, Label: label, Range: written.Range, Bare: len(written.Arguments)+len(written.Blocks) == 0}
	var values []cty.Value
	sound := !written.Broken && m.parser.Meter.Step(1) == nil
	for _, argument := range written.Arguments {
		field, t := written.Schema.Field(argument.Name), written.Schema.Open
		if field != nil {
			if t = field.Type; field.Name == schema.ForEach.Name {
				continue
			}
		}
		value := m.value(argument, scope)
		if argument.Name == "password_hash" && field != nil && value.IsKnown() && !value.IsNull() {
			value = value.Mark(marks.Sensitive)
		}
		decoded, ok := m.decode(argument, value, t)
		if ok && decoded == nil && field != nil && field.Required {
			m.errorf(argument.Expr.Range(), "Invalid value for "+field.Name, "It must not be null.")
			ok = false
		}
		if sound = sound && ok; decoded != nil {
			decoded.Field = field
			block.Arguments, values = append(block.Arguments, decoded), append(values, value)
		}
	}
	for _, nested := range written.Blocks {
		sound = m.nest(block, nested, scope) && sound
	}
	if !sound {
		return nil, nil
	}
	return block, values
}

// nest adds to parent the blocks that one nested block stands for.
func (m *module) nest(parent *decode.Block, written *syntax.Block, scope iterators) bool {
	add := func(label string, scope iterators) bool {
		block, _ := m.block(written, label, scope)
		if block == nil {
			return false
		}
		if written.Schema.Single {
			if earlier := parent.All(written.Schema.Type); len(earlier) > 0 {
				m.errorf(written.Range, "Duplicate "+written.Schema.Type+" block", "There is one already, at %s.", syntax.Line(earlier[0].Range))
				return false
			}
		}
		parent.Blocks = append(parent.Blocks, block)
		return true
	}
	if written.Dynamic == nil {
		return add(written.Label, scope)
	}
	collection, found := m.value(written.Dynamic.ForEach, scope).Unmark()
	if !collection.IsKnown() {
		return false
	}
	if collection.IsNull() || !collection.CanIterateElements() {
		m.errorf(written.Dynamic.ForEach.Expr.Range(), "Invalid for_each", "It must be a list, a map or a set.")
		return false
	}
	for key, element := range collection.Elements() {
		inner := scope.with(written.Dynamic.Iterator, key.WithMarks(found), element.WithMarks(found))
		if label, ok := m.label(written, inner); !ok || !add(label, inner) {
			return false
		}
	}
	return true
}

func (m *module) label(written *syntax.Block, scope iterators) (string, bool) {
	argument := written.Dynamic.Labels
	if argument == nil {
		return "", true
	}
	labels, ok := m.decode(argument, m.value(argument, scope), schema.Strings)
	if !ok {
		return "", false
	}
	if len(labels.Strings()) != 1 || labels.Sensitive {
		m.errorf(argument.Expr.Range(), "Invalid labels", "It must be a list of one string, the %s, which must not be sensitive.", written.Schema.Label)
		return "", false
	}
	return labels.Strings()[0], true
}
