package eval

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/words"
)

const envPrefix = "POOLFORM_VAR_"

// rootValues gathers the values of the top folder's variables. The environment
// gives way to files, those to a cluster's own, and all to flags. It reports whether some could not be read.
func (r *run) rootValues(c *config) (values map[string]given, incomplete bool) {
	values = map[string]given{}
	before := len(r.diags)
	for _, entry := range r.input.Environ {
		// The environment may hold values for other configurations.
		key, text, _ := strings.Cut(entry, "=")
		if name, ours := strings.CutPrefix(key, envPrefix); ours && c.variables[name] != nil {
			values[name] = r.fromText(c, name, text, key)
		}
	}
	for _, file := range r.input.VarFiles {
		start := len(r.diags)
		arguments, diags := r.parser.Values(file)
		r.report(diags...)
		for _, argument := range arguments {
			if r.declares(c, argument.Name, argument.NameRange, "") {
				values[argument.Name] = given{value: r.literal(argument, c), at: argument.Expr.Range()}
			}
		}
		if c.hasSensitiveVariable() {
			hideQuoted(r.diags[start:])
		}
	}
	if cluster := r.input.Cluster; cluster != nil {
		r.parser.SensitiveKeys = append(r.parser.SensitiveKeys, cluster.Sensitive...)
		for _, v := range cluster.Variables {
			if r.declares(c, v.name, v.at, "") {
				values[v.name] = given{value: v.value, at: v.at}
			}
		}
	}
	for _, flag := range r.input.Vars {
		if name, text, found := strings.Cut(flag, "="); !found {
			r.errorf(hcl.Range{}, "Invalid --var", "Write it as --var NAME=VALUE.")
		} else if r.declares(c, name, hcl.Range{}, " that --var sets") {
			values[name] = r.fromText(c, name, text, "--var "+name)
		}
	}
	return values, len(r.diags) > before
}

const unknownVariable = "Unknown variable"

// hideQuoted takes what may be a sensitive value out of the mistakes in a file of values.
func hideQuoted(diags hcl.Diagnostics) {
	for _, diag := range diags {
		if diag.Summary != unknownVariable {
			diag.Detail = quoted.ReplaceAllString(diag.Detail, decode.Hidden)
		}
	}
}

func (r *run) declares(c *config, name string, at hcl.Range, how string) bool {
	if c.variables[name] == nil {
		r.errorf(at, unknownVariable, "The configuration does not declare the variable %q%s.%s", name, how, words.DidYouMean(name, c.names("var")))
	}
	return c.variables[name] != nil
}

func (c *config) hasSensitiveVariable() bool {
	for _, v := range c.variables {
		if v.sensitive {
			return true
		}
	}
	return false
}

// fromText reads a value from a flag or the environment: as it is for a simple type, and as HCL for the others.
func (r *run) fromText(c *config, name, text, from string) given {
	v := c.variables[name]
	g := given{value: cty.DynamicVal, from: " from " + from}
	if v.constraint.IsPrimitiveType() || v.block.Argument("type") == nil {
		if err := syntax.Exact(text); err != nil {
			r.errorf(g.at, "Invalid value for var."+name, "In %s, %s.", from, err)
			return g
		}
		g.value = cty.StringVal(text)
		return g
	}
	before := len(r.diags)
	argument, diags := r.parser.Expression(from, []byte(text))
	if !diags.HasErrors() {
		g.value = r.literal(argument, c)
	}
	if diags.HasErrors() || len(r.diags) > before && !r.refused {
		r.diags = r.diags[:before]
		r.errorf(g.at, "Invalid value for var."+name, `The value from %s must be written as in HCL, like ["a", "b"] or { a = "b" }. Mind the shell's quoting.`, from)
	}
	return g
}
