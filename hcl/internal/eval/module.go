package eval

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/plan"
)

// module is one instance of a config.
type module struct {
	*run
	*config
	parent *module
	prefix string    // of addresses: module.time.
	calls  []string  // the label and key of each call that leads here
	call   hcl.Range // the module block
	given  map[string]given
	// repeat has what the for_each of the calls that lead here refers to.
	repeat *slot
	// incomplete is set if some values could not be read. A missing value is then not reported again.
	incomplete bool
	slots      map[*declaration]*slot
}

// slot holds what a declaration came to.
type slot struct {
	name string
	// value is nil while the declaration is being evaluated. It is a function
	// since most blocks are never referred to.
	value func() cty.Value
	// uses has the slots that it refers to. isBlock is set for a block that makes objects, whose name is its address.
	uses    map[*slot]bool
	isBlock bool
}

func newModule(r *run, c *config, parent *module) *module {
	return &module{run: r, config: c, parent: parent, slots: make(map[*declaration]*slot, len(c.declarations))}
}

func known(value cty.Value) func() cty.Value { return func() cty.Value { return value } }

var unknown = known(cty.DynamicVal)

// evaluate evaluates all that the module declares.
func (m *module) evaluate() {
	// Variables come first, so that the sensitive ones are known whatever fails later.
	for _, d := range m.declarations {
		if d.ref.root == "var" {
			m.resolve(d, d.at)
		}
	}
	for _, d := range m.declarations {
		if d.ref.root == "var" {
			m.validate(d)
		}
	}
	for _, d := range m.declarations {
		m.resolve(d, d.at)
	}
	m.settings()
}

// resolve evaluates a declaration, once. from is the reference that asks for it.
func (m *module) resolve(d *declaration, from hcl.Range) func() cty.Value {
	s := m.slots[d]
	switch {
	case s != nil && s.value != nil:
		return s.value
	case s != nil:
		var names []string
		for _, step := range m.pending[slices.Index(m.pending, s):] {
			names = append(names, step.name)
		}
		m.errorf(from, "Cycle", "These refer to each other in a circle: %s -> %s. Remove one of the references.", strings.Join(names, " -> "), s.name)
		return unknown
	case len(m.pending) >= MaxChain:
		_ = m.parser.Meter.Refuse("more than %d references lead one to the next", MaxChain)
	}
	if m.spent(from) {
		return unknown
	}
	s = &slot{name: m.prefix + d.ref.String()}
	m.slots[d], m.pending = s, append(m.pending, s)
	m.as(s, func() { s.value = m.declared(d) })
	m.pending = m.pending[:len(m.pending)-1]
	return s.value
}

func (m *module) declared(d *declaration) func() cty.Value {
	if d.local != nil {
		return known(m.value(d.local, nil))
	}
	switch d.block.Schema {
	case schema.Variable:
		m.use(m.given[d.ref.name].slot)
		return known(m.variable(m.variables[d.ref.name]))
	case schema.Output:
		return known(m.output(d.block))
	case schema.Module:
		return known(m.callModule(d.block))
	case schema.Guard:
		if guard, _ := m.block(d.block, d.block.Label, nil); guard != nil {
			m.Guards = append(m.Guards, guard)
		}
		return unknown
	case schema.Settings:
		return unknown
	}
	m.slots[d].isBlock, m.blocks = true, append(m.blocks, m.slots[d])
	m.use(m.repeat)
	return sync.OnceValue(m.resource(d))
}

func (m *module) output(block *syntax.Block) cty.Value {
	m.constant(block.Argument("description"), schema.String)
	argument := block.Argument("value")
	if argument == nil {
		return cty.DynamicVal
	}
	value := m.value(argument, nil)
	if m.constant(block.Argument("sensitive"), schema.Bool).True() && value.IsKnown() {
		return value.Mark(marks.Sensitive)
	}
	if m.parent == nil && marks.IsSensitive(value) {
		m.errorf(block.Range, "Output of a sensitive value", "Add sensitive = true, or wrap what is safe to show in nonsensitive().")
	}
	return value
}

// outputs gives the module's outputs as an object.
func (m *module) outputs() cty.Value {
	values := map[string]cty.Value{}
	for _, d := range m.declarations {
		if d.ref.root == schema.Output.Type {
			values[d.ref.name] = m.resolve(d, d.at)()
			m.use(m.slots[d])
		}
	}
	return cty.ObjectVal(values)
}

func (m *module) publish() []plan.Output {
	var outputs []plan.Output
	for name, value := range m.outputs().Elements() {
		output := plan.Output{Name: name.AsString(), Sensitive: marks.MayBeSecret(value)}
		if plain, _ := value.UnmarkDeep(); plain.IsKnown() && !output.Sensitive {
			var err error
			if output.Value, err = (ctyjson.SimpleJSONValue{Value: plain}).MarshalJSON(); err != nil {
				m.errorf(m.byRef[ref{schema.Output.Type, output.Name}].at, "Invalid output", "The value has no form in JSON: %s.", err)
			}
		}
		outputs = append(outputs, output)
	}
	return outputs
}

// The name goes into a label's value, an annotation's key and the names of objects.
var configurationName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$`)

// settings reads the configuration's name.
func (m *module) settings() {
	var named *syntax.Argument
	at, broken := hcl.Range{}, false
	for _, d := range m.declarations {
		if d.ref.root != schema.Settings.Type {
			continue
		}
		at, broken = d.at, broken || d.block.Broken
		switch argument := d.block.Argument("name"); {
		case argument == nil:
		case m.parent != nil:
			m.errorf(argument.NameRange, "Name in a module", "A module's objects belong to the configuration that calls it. Remove the name.")
		case named != nil:
			m.errorf(argument.NameRange, "Duplicate name", "The configuration already has a name, at %s.", syntax.Line(named.NameRange))
		default:
			named = argument
		}
	}
	if named == nil {
		if m.parent == nil && !broken {
			m.errorf(at, "The configuration has no name", `Add poolform { name = "prod" }. The name marks the objects that this configuration owns.`)
		}
		return
	}
	name, ok := m.decode(named, m.value(named, nil), schema.String)
	if m.Name = name.Text(); ok && (!configurationName.MatchString(m.Name) || name.Sensitive) {
		m.errorf(named.Expr.Range(), "Invalid configuration name", "It must be up to 40 lower-case letters, digits and inner hyphens, and not sensitive.")
	}
}
