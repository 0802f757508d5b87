package eval

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/internal/words"
)

// variable is a variable block, as far as it is the same for every instance of its module.
type variable struct {
	block      *syntax.Block
	constraint cty.Type
	optionals  *typeexpr.Defaults
	fallback   *cty.Value // the default
	sensitive  bool
	nullable   bool
	broken     bool
}

// given is a value for a variable.
type given struct {
	slot  *slot // what a module's argument refers to
	value cty.Value
	at    hcl.Range
	// from names a source that is no file.
	from string
}

func (r *run) readVariable(c *config, block *syntax.Block) *variable {
	before := len(r.diags)
	v := &variable{block: block, constraint: cty.DynamicPseudoType}
	v.sensitive = r.constant(block.Argument("sensitive"), schema.Bool).True()
	nullable := r.constant(block.Argument("nullable"), schema.Bool)
	v.nullable = nullable == nil || nullable.True()
	r.constant(block.Argument("description"), schema.String)
	if schema.Module.Field(block.Label) != nil {
		r.errorf(block.Range, "Reserved variable name", "A module block uses %q for itself. Choose another name.", block.Label)
	}
	if argument := block.Argument("type"); argument != nil {
		var diags hcl.Diagnostics
		v.constraint, v.optionals, diags = typeexpr.TypeConstraintWithDefaults(argument.Expr)
		r.report(diags...)
	}
	if argument := block.Argument("default"); argument != nil && len(r.diags) == before {
		fallback := r.conform(v, given{value: r.literal(argument, c), at: argument.Expr.Range()})
		if v.fallback = &fallback; fallback.IsKnown() && fallback.IsNull() && !v.nullable {
			r.errorf(argument.Expr.Range(), "Invalid default", "The default of a variable with nullable = false must not be null.")
		}
	}
	v.broken = block.Broken || len(r.diags) > before
	for _, validation := range block.Blocks {
		r.checkBlock(c, validation, nil)
	}
	return v
}

// conform gives a value the variable's type, and its mark.
func (r *run) conform(v *variable, g given) cty.Value {
	value := g.value
	if !value.IsKnown() {
		return value
	}
	if v.sensitive {
		r.hide(value.Mark(marks.Sensitive))
	}
	err := strayAttribute(value, v.constraint)
	if err == nil && v.optionals != nil && !value.IsNull() {
		value = v.optionals.Apply(value)
	}
	if err == nil {
		value, err = r.parser.Meter.Convert(value, v.constraint)
	}
	if err != nil {
		reason := describe(err)
		if v.sensitive || marks.IsSensitive(g.value) { // the reason may quote keys
			reason = "it is not of the type " + typeexpr.TypeString(v.constraint)
		}
		r.errorf(g.at, "Invalid value for var."+v.block.Label, "The value%s does not fit the variable at %s: %s", g.from, syntax.Line(v.block.Range), sentence(reason))
		return cty.DynamicVal
	}
	if _ = r.parser.Meter.Made(value); r.spent(g.at) {
		return cty.DynamicVal
	}
	if v.sensitive && !value.IsNull() {
		value = value.Mark(marks.Sensitive)
		r.hide(value)
	}
	return value
}

func sentence(text string) string {
	if strings.HasSuffix(text, "?") || strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}

// describe adds to a conversion's error the place inside the value.
func describe(err error) string {
	var place strings.Builder
	if failure, ok := errors.AsType[cty.PathError](err); ok {
		for _, step := range failure.Path {
			switch step := step.(type) {
			case cty.GetAttrStep:
				place.WriteString("." + step.Name)
			case cty.IndexStep:
				if key, err := convert.Convert(step.Key, cty.String); err == nil && key.IsKnown() && !key.IsNull() && !key.IsMarked() {
					place.WriteString("[" + key.AsString() + "]")
				}
			}
		}
	}
	if place.Len() == 0 {
		return err.Error()
	}
	return "at " + strings.TrimPrefix(place.String(), ".") + ", " + err.Error()
}

// strayAttribute finds an attribute that the type lacks. A conversion would drop
// it, and a misspelt optional attribute would then be a setting lost in silence.
func strayAttribute(value cty.Value, t cty.Type) error {
	if value, _ = value.Unmark(); value.IsNull() || !value.CanIterateElements() {
		return nil
	}
	for key, element := range value.Elements() {
		var inner cty.Type
		switch {
		case t.IsCollectionType():
			inner = t.ElementType()
		case !t.IsObjectType() || key.Type() != cty.String || value.Type().IsSetType():
			return nil
		case t.HasAttribute(key.AsString()):
			inner = t.AttributeType(key.AsString())
		default:
			hint := words.DidYouMean(key.AsString(), slices.Sorted(maps.Keys(t.AttributeTypes())))
			return fmt.Errorf("the type has no attribute %q.%s", key.AsString(), hint)
		}
		if err := strayAttribute(element, inner); err != nil {
			return err
		}
	}
	return nil
}

func (m *module) variable(v *variable) cty.Value {
	g, isGiven := m.given[v.block.Label]
	name := v.block.Label
	switch {
	case v.broken:
	case isGiven && (v.nullable || !g.value.IsNull()):
		return m.conform(v, g)
	case v.fallback != nil:
		return *v.fallback
	case isGiven:
		m.errorf(g.at, "Invalid value for var."+name, "It must not be null.")
	case m.incomplete:
	case m.parent != nil:
		m.errorf(m.call, "Missing variable "+name, "The module %s needs a value for %q.", m.folder.Name, name)
	case m.input.AllowUnset:
		m.Unset = append(m.Unset, name)
	case m.input.Cluster != nil:
		m.errorf(m.input.Cluster.Range, "Missing variable "+name, "Set it in this cluster's variables or var_files, or give it a default at %s.", syntax.Line(v.block.Range))
	default:
		m.errorf(v.block.Range, "Missing variable "+name, "Give it a default, or a value with --var %s=..., --var-file or %s%s.", name, envPrefix, name)
	}
	return cty.DynamicVal
}

// validate runs a variable's validations. If one fails the value becomes unknown, since what uses it would only fail too.
func (m *module) validate(d *declaration) {
	s := m.slots[d]
	if s == nil || !s.value().IsKnown() {
		return
	}
	failed := false
	for _, validation := range d.block.Blocks {
		condition, ok := m.decode(validation.Argument("condition"), m.value(validation.Argument("condition"), nil), schema.Bool)
		if !ok || condition.True() {
			continue
		}
		failed = true
		written := validation.Argument("error_message")
		message, _ := m.decode(written, m.value(written, nil), schema.String)
		text := strings.TrimSpace(message.Text())
		if message == nil || message.Sensitive {
			text = "It fails a validation whose message cannot be shown."
		}
		at := d.at
		if g, isGiven := m.given[d.ref.name]; isGiven && g.at.Filename != "" {
			at = g.at
		} else if m.parent != nil {
			at = m.call
		}
		if text = sentence(text); m.folder.Builtin == nil {
			text += " (The rule is at " + syntax.Line(validation.Range) + ".)"
		}
		m.errorf(at, "Invalid value for var."+d.ref.name, "%s", text)
	}
	if failed {
		s.value = unknown
	}
}
