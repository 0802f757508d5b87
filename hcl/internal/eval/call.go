package eval

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/modules"
)

// callModule evaluates each instance of a module block, and gives their outputs.
func (m *module) callModule(block *syntax.Block) cty.Value {
	callee := m.source(block)
	if callee == nil {
		return cty.DynamicVal
	}
	misspelt := false
	for _, argument := range block.Arguments {
		if schema.Module.Field(argument.Name) == nil && callee.variables[argument.Name] == nil {
			misspelt = true
			m.errorf(argument.NameRange, "Unknown variable", "The module %s has no variable %q.%s",
				callee.folder.Name, argument.Name, words.DidYouMean(argument.Name, callee.names("var")))
		}
	}
	// The call's own slot is what a reference to the module leads to: its for_each, and the outputs of its instances.
	call, repeat := m.user, &slot{}
	m.use(repeat)
	m.user = repeat
	defer func() { m.user = call }()
	m.use(m.repeat)
	return m.expand(block, func(each instance) func() cty.Value {
		if m.modules++; m.modules > MaxModules {
			_ = m.parser.Meter.Refuse("there are more than %d instances of modules", MaxModules)
		}
		if _ = m.parser.Meter.Step(len(callee.declarations)); m.spent(block.Range) {
			return unknown
		}
		child := newModule(m.run, callee, m)
		child.prefix = m.prefix + "module." + block.Label + each.index + "."
		child.calls = append(slices.Clip(m.calls), block.Label, each.key)
		child.call, child.given, child.incomplete, child.repeat = block.Range, map[string]given{}, misspelt, repeat
		for _, argument := range block.Arguments {
			if schema.Module.Field(argument.Name) == nil {
				g := given{slot: &slot{}, at: argument.Expr.Range()}
				m.as(g.slot, func() { g.value = m.value(argument, each.scope) })
				child.given[argument.Name] = g
			}
		}
		before := len(m.diags)
		m.as(nil, child.evaluate)
		for _, diag := range m.diags[before:] {
			if callee.folder.Builtin != nil && strings.HasPrefix(diag.Subject.Filename, callee.folder.Name+"/") {
				diag.Subject = &block.Range // as for decode.Resource.Call
			}
		}
		var outputs cty.Value
		m.as(call, func() { outputs = child.outputs() })
		return known(outputs)
	})()
}

// source finds and loads the module that a block calls. It returns nil after a mistake.
func (m *module) source(block *syntax.Block) *config {
	argument := m.constant(block.Argument("source"), schema.String)
	if argument == nil {
		if written := block.Argument("source"); written != nil && len(m.diags) == 0 {
			m.errorf(written.Expr.Range(), "Invalid module source", "It must not be null.")
		}
		return nil
	}
	folder, ok := m.folderOf(argument.Text(), argument.Range)
	if !ok {
		return nil
	}
	depth := 0
	for caller := m; caller != nil; caller = caller.parent {
		if depth++; syntax.SameFile(caller.folder.Path, folder.Path) {
			m.errorf(argument.Range, "Module calls itself", "The module in %s is among those that lead here, so the calls would never end.", folder.Name)
			return nil
		}
	}
	if depth > MaxModuleDepth {
		m.errorf(argument.Range, "Modules nested too deeply", "Modules may call each other %d deep.", MaxModuleDepth)
		return nil
	}
	return m.loadOnce(folder, argument.Range)
}

func (r *run) loadOnce(folder syntax.Folder, at hcl.Range) *config {
	key := folder.Name + "\x00" + folder.Path
	if callee, loaded := r.configs[key]; loaded {
		return callee
	}
	switch files, err := folder.Files(); {
	case err != nil:
		r.errorf(at, "Cannot read the module", "%s: %s.", folder.Name, err)
	case len(files) == 0:
		r.errorf(at, "Empty module", "The folder %s has no .hcl or .hcl.json file.", folder.Name)
	default:
		r.configs[key] = r.load(folder, files)
	}
	return r.configs[key]
}

func (m *module) folderOf(source string, at hcl.Range) (syntax.Folder, bool) {
	name, builtin := strings.CutPrefix(source, "builtin/")
	switch {
	case builtin && slices.Contains(modules.Names(), name):
		files, _ := fs.Sub(modules.Files, name) // the name is one of its folders
		return syntax.Folder{Name: source, Builtin: files}, true
	case builtin:
		m.errorf(at, "Unknown built-in module", "There are %s.%s", strings.Join(modules.Names(), ", "), words.DidYouMean(name, modules.Names()))
	case strings.HasPrefix(source+"/", "./") || strings.HasPrefix(source+"/", "../"):
		return m.folder.Sub(source), true
	default:
		m.errorf(at, "Invalid module source", `A source is a folder that starts with "./" or "../", or "builtin/<name>". Nothing is downloaded.`)
	}
	return syntax.Folder{}, false
}
