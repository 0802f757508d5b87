package eval

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/poolform/poolform/hcl/internal/funcs"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/internal/words"
)

// config is a module's folder, read and checked once for all its instances.
type config struct {
	folder    syntax.Folder
	functions map[string]function.Function
	// declarations holds everything in the order written, and byRef those that have a name.
	declarations []*declaration
	byRef        map[ref]*declaration
	variables    map[string]*variable
}

// declaration is one top-level block, or one local value.
type declaration struct {
	ref   ref
	at    hcl.Range
	block *syntax.Block
	local *syntax.Argument
}

// load reads a folder. It returns nil if the files did not parse.
func (r *run) load(folder syntax.Folder, files []string) *config {
	body, diags := r.parser.Module(folder, files)
	if r.report(diags...); body == nil {
		return nil
	}
	c := &config{folder: folder, functions: funcs.Table(r.parser, folder), byRef: map[ref]*declaration{}, variables: map[string]*variable{}}
	if !r.versionFits(body) {
		// Whatever else seems wrong may be the language of another version.
		r.diags = slices.DeleteFunc(r.diags, func(d *hcl.Diagnostic) bool { return slices.Contains(diags, d) })
		return nil
	}
	for _, block := range body.Blocks {
		if block.Schema != schema.Locals {
			r.declare(c, &declaration{ref: ref{rootOf(block.Schema), block.Label}, at: block.Range, block: block})
			continue
		}
		for _, local := range block.Arguments {
			r.declare(c, &declaration{ref: ref{"local", local.Name}, at: local.NameRange, local: local})
		}
	}
	for _, d := range c.declarations {
		switch {
		case d.local != nil:
			r.checkArgument(c, d.local, nil)
		case d.block.Schema == schema.Variable:
			c.variables[d.ref.name] = r.readVariable(c, d.block)
		default:
			r.checkBlock(c, d.block, nil)
		}
	}
	return c
}

func (r *run) declare(c *config, d *declaration) {
	if d.local != nil || d.block.Schema.Label != "" {
		if first := c.byRef[d.ref]; first != nil {
			r.errorf(d.at, "Duplicate "+d.ref.String(), "It is already declared at %s. Give one of them another name.", syntax.Line(first.at))
			return
		}
		// A digit may come first, as it does in the names of MachineConfigs.
		if d.ref.name == "" || !hclsyntax.ValidIdentifier("x"+d.ref.name) {
			r.errorf(d.at, "Invalid label", "A block's label may have letters, digits, hyphens and underscores. For an object with another name, set name.")
			return
		}
		c.byRef[d.ref] = d
	}
	c.declarations = append(c.declarations, d)
}

// names lists what is declared under a root such as var.
func (c *config) names(root string) []string {
	var names []string
	for _, d := range c.declarations {
		if d.ref.root == root && d.ref.name != "" {
			names = append(names, d.ref.name)
		}
	}
	return names
}

// checkBlock checks references and calls, also in blocks of which there will be no instance.
// iterators holds the names that for_each and dynamic have brought into scope.
func (r *run) checkBlock(c *config, block *syntax.Block, iterators []string) {
	repeat := block.Argument("for_each")
	if block.Dynamic != nil {
		r.checkArgument(c, block.Dynamic.ForEach, iterators)
		iterators = append(slices.Clip(iterators), block.Dynamic.Iterator)
		r.checkArgument(c, block.Dynamic.Labels, iterators)
	}
	if repeat != nil && block.Schema.Field("for_each") != nil {
		r.checkArgument(c, repeat, nil)
		iterators = []string{"each"}
	}
	for _, argument := range block.Arguments {
		r.checkArgument(c, argument, iterators)
	}
	for _, nested := range block.Blocks {
		r.checkBlock(c, nested, iterators)
	}
}

func (r *run) checkArgument(c *config, argument *syntax.Argument, iterators []string) {
	if argument == nil || argument.Broken {
		return
	}
	diags := funcs.Unknown(argument, c.functions)
	for _, traversal := range argument.References {
		if !slices.Contains(iterators, traversal.RootName()) {
			if diag := c.checkReference(traversal, iterators); diag != nil {
				diags = append(diags, diag)
			}
		}
	}
	r.report(diags...)
	argument.Broken = diags.HasErrors()
}

// roots holds the words that a reference can start with, and what to call the thing that follows.
var roots = func() map[string]string {
	known := map[string]string{"var": "variable", "local": "local value", "module": "module", "path": "path"}
	for _, block := range schema.Resources() {
		if block.Label != "" {
			known[block.Type] = block.Type + " block"
		}
	}
	return known
}()

func (c *config) checkReference(traversal hcl.Traversal, iterators []string) *hcl.Diagnostic {
	target, at := refOf(traversal), traversal.SourceRange()
	switch noun := roots[target.root]; {
	case target.root == "each":
		return syntax.Errorf(at, "Invalid reference", "each exists only in a block that has for_each.")
	case noun == "":
		hint := words.DidYouMean(target.root, append(slices.Sorted(maps.Keys(roots)), iterators...))
		for _, root := range []string{"local", "var"} {
			if c.byRef[ref{root, target.root}] != nil {
				hint = " Did you mean " + root + "." + target.root + "?"
			}
		}
		return syntax.Errorf(at, "Unknown name", "Nothing is called %q.%s", target.root,
			cmp.Or(hint, " Text needs quotes. In a script, write $${...} for the shell's ${...}."))
	case target.name == "":
		return syntax.Errorf(at, "Invalid reference", "Name the %s that you mean: %s.<name>.", noun, target.root)
	case target.root == "path" && target.name != "module" && target.name != "root":
		return syntax.Errorf(at, "Unknown path", "There are path.module and path.root.")
	case target.root != "path" && c.byRef[target] == nil:
		return syntax.Errorf(at, "Unknown "+noun, "This folder declares no %s %q.%s", noun, target.name, words.DidYouMean(target.name, c.names(target.root)))
	}
	return nil
}

// refOf gives the first two steps of a reference. The name is empty if there is no second.
func refOf(traversal hcl.Traversal) ref {
	target := ref{root: traversal.RootName()}
	if len(traversal) > 1 {
		switch step := traversal[1].(type) {
		case hcl.TraverseAttr:
			target.name = step.Name
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				target.name = step.Key.AsString()
			}
		}
	}
	return target
}
