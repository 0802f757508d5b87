package eval

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/internal/words"
)

// iterators holds each, and the iterators of dynamic blocks, by name.
type iterators map[string]cty.Value

func (i iterators) with(name string, key, value cty.Value) iterators {
	inner := make(iterators, len(i)+1)
	maps.Copy(inner, i)
	inner[name] = cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
	return inner
}

// value evaluates an argument. After a mistake the result is cty.DynamicVal, and never partly known.
func (m *module) value(argument *syntax.Argument, scope iterators) cty.Value {
	if argument.Broken {
		return cty.DynamicVal
	}
	ctx := &hcl.EvalContext{Functions: m.functions}
	if len(argument.References) > 0 {
		ctx.Variables = m.variablesFor(argument, scope)
	}
	return m.compute(argument, ctx)
}

// variablesFor evaluates what an argument refers to, and nothing else.
func (m *module) variablesFor(argument *syntax.Argument, scope iterators) map[string]cty.Value {
	variables := make(map[string]cty.Value, len(argument.References))
	members := map[string]map[string]cty.Value{}
	for _, traversal := range argument.References {
		target := refOf(traversal)
		if iterator, ok := scope[target.root]; ok {
			variables[target.root] = iterator
			continue
		}
		if members[target.root] == nil {
			members[target.root] = map[string]cty.Value{}
		}
		switch target {
		case ref{"path", "module"}:
			members["path"]["module"] = cty.StringVal(filepath.ToSlash(m.folder.Path))
		case ref{"path", "root"}:
			members["path"]["root"] = cty.StringVal(filepath.ToSlash(m.input.Root.Path))
		default:
			members[target.root][target.name] = m.resolve(m.byRef[target], traversal.SourceRange())()
			m.use(m.slots[m.byRef[target]])
		}
	}
	for root, values := range members {
		variables[root] = cty.ObjectVal(values)
	}
	return variables
}

func (r *run) compute(argument *syntax.Argument, ctx *hcl.EvalContext) cty.Value {
	at := argument.Expr.Range()
	if _ = r.parser.Meter.Step(argument.Cost); r.spent(at) {
		return cty.DynamicVal
	}
	value, diags := argument.Expr.Value(ctx)
	if !diags.HasErrors() {
		_ = r.parser.Meter.Made(value)
	}
	if r.spent(at) {
		return cty.DynamicVal
	}
	for _, diag := range diags {
		r.report(improve(diag, argument, ctx))
	}
	// Only an earlier error or a missing variable may make a value unknown, since a block that uses it is left out.
	if !value.IsWhollyKnown() && !r.diags.HasErrors() && len(r.Unset) == 0 {
		r.errorf(at, "Value cannot be worked out", "The expression has no result. Look for a null where it needs a value.")
	}
	if diags.HasErrors() || !value.IsWhollyKnown() {
		return cty.DynamicVal
	}
	return value
}

// constant evaluates an argument that may refer to nothing. It returns nil for null and after a mistake.
func (r *run) constant(argument *syntax.Argument, t *schema.Type) *decode.Argument {
	if argument == nil {
		return nil
	}
	decoded, _ := r.decode(argument, r.literal(argument, nil), t)
	return decoded
}

// literal evaluates an argument that may refer to nothing, with the functions of c if that is not nil.
func (r *run) literal(argument *syntax.Argument, c *config) cty.Value {
	if len(argument.References) > 0 {
		r.errorf(argument.References[0].SourceRange(), "Reference not allowed", "This value must be known before anything is evaluated, so it cannot refer to anything. Text needs quotes.")
		return cty.DynamicVal
	}
	ctx := &hcl.EvalContext{}
	if c != nil {
		if r.checkArgument(c, argument, nil); argument.Broken {
			return cty.DynamicVal
		}
		ctx.Functions = c.functions
	}
	return r.compute(argument, ctx)
}

// decode gives a value its type. It returns nil for null, and false after a mistake.
func (r *run) decode(argument *syntax.Argument, value cty.Value, t *schema.Type) (*decode.Argument, bool) {
	if !value.IsKnown() || value.IsNull() {
		return nil, value.IsKnown()
	}
	decoded, diags := decode.Value(argument.Name, value, t, argument.Expr.Range())
	if decoded.Sensitive {
		r.hide(value)
	}
	if r.report(diags...); diags.HasErrors() {
		return nil, false
	}
	return decoded, true
}

func (r *run) hide(value cty.Value) {
	for _, secret := range marks.Secrets(value) {
		r.secrets[secret] = true
	}
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// improve adds a "did you mean" to HCL's own messages, and takes out of them what may be sensitive.
func improve(diag *hcl.Diagnostic, argument *syntax.Argument, ctx *hcl.EvalContext) *hcl.Diagnostic {
	better := &hcl.Diagnostic{Severity: diag.Severity, Summary: diag.Summary, Detail: diag.Detail, Subject: diag.Subject}
	if better.Subject == nil {
		better.Subject = argument.Expr.Range().Ptr()
	}
	if strings.HasSuffix(better.Detail, "?.") || strings.HasSuffix(better.Detail, "..") {
		better.Detail = strings.TrimSuffix(better.Detail, ".") // HCL adds one to every function's error
	}
	if start, _, panicked := strings.Cut(better.Detail, "panic in function implementation"); panicked {
		better.Detail = start + "it is not defined for these values." // in place of a stack trace
	}
	written := map[string]bool{} // words of the source, which are no secret
	sensitive := slices.ContainsFunc(slices.Collect(maps.Values(ctx.Variables)), marks.MayBeSecret)
	for _, call := range argument.Calls {
		written[`"`+call.Name+`"`], sensitive = true, sensitive || call.Name == "sensitive"
		if function, known := ctx.Functions[call.Name]; known {
			for _, param := range function.Params() {
				written[`"`+param.Name+`"`] = true
			}
		}
	}
	for _, traversal := range argument.References {
		for i, step := range traversal {
			if attribute, ok := step.(hcl.TraverseAttr); ok {
				written[`"`+attribute.Name+`"`] = true
				if attribute.SrcRange == *better.Subject {
					better.Detail += guessAttribute(traversal[:i], attribute.Name, ctx)
				}
			}
		}
	}
	if sensitive {
		better.Detail = quoted.ReplaceAllStringFunc(better.Detail, func(text string) string {
			if written[text] {
				return text
			}
			return decode.Hidden
		})
	}
	return better
}

func guessAttribute(parent hcl.Traversal, name string, ctx *hcl.EvalContext) string {
	value, diags := parent.TraverseAbs(ctx)
	if t := value.Type(); diags.HasErrors() || marks.IsSensitive(value) || value.IsMarked() || value.IsNull() || !t.IsObjectType() && !t.IsMapType() {
		return ""
	}
	return words.DidYouMean(name, slices.Sorted(maps.Keys(value.AsValueMap())))
}
