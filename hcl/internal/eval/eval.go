// Package eval evaluates a configuration's variables, locals, modules and blocks. Start at [Run].
//
// Each is evaluated once, after everything that it refers to. An error makes a value unknown, and whatever uses that
// value is skipped without a message. One run therefore reports every error, and reports each only once.
package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/plan"
)

// The limits on expansion. docs/language.md states them.
const (
	MaxModuleDepth = 16
	MaxModules     = 10_000 // instances
	MaxResources   = 50_000 // instances
	MaxChain       = 1_000  // references that lead one to the next
)

// Input is what a run starts from.
type Input struct {
	Root                    syntax.Folder
	Files                   []string // of Root
	Vars, VarFiles, Environ []string
	Version                 string
	// Cluster, if it is set, gives values too.
	Cluster *Cluster
	// AllowUnset leaves a variable of the top folder unknown if it has no value.
	AllowUnset bool
	// Targets are the addresses for which Result.Needs is worked out.
	Targets []string
}

// Result is an evaluated configuration. With errors it lacks the blocks that had them.
type Result struct {
	Name      string
	Resources []*decode.Resource
	Guards    []*decode.Block
	Outputs   []plan.Output
	// Sensitive holds the sensitive strings that were seen, sorted.
	Sensitive []string
	// Unset names the variables that AllowUnset left unknown. The blocks that use them are missing.
	Unset []string
	// Needs has the addresses of the blocks that Input.Targets refer to.
	Needs []string
}

type run struct {
	Result
	input              Input
	parser             *syntax.Parser
	diags              hcl.Diagnostics
	configs            map[string]*config // by folder
	modules, resources int                // instances so far
	// pending holds the values being evaluated, outermost first.
	pending []*slot
	// user is the slot that references are noted for, and blocks has the slots of all blocks that make objects.
	user    *slot
	blocks  []*slot
	secrets map[string]bool
	refused bool // the meter's refusal has been reported
}

// Run evaluates the configuration in a folder.
func Run(parser *syntax.Parser, input Input) (Result, hcl.Diagnostics) {
	r := &run{input: input, parser: parser, configs: map[string]*config{}, secrets: map[string]bool{}}
	if root := r.load(input.Root, input.Files); root != nil {
		m := newModule(r, root, nil)
		m.given, m.incomplete = r.rootValues(root)
		m.evaluate()
		r.Outputs, r.Needs = m.publish(), r.needs(input.Targets)
		r.spent(hcl.Range{})
	}
	for _, key := range parser.SensitiveKeys {
		r.secrets[key] = true
	}
	for secret := range r.secrets {
		r.Sensitive = append(r.Sensitive, secret)
	}
	slices.Sort(r.Sensitive)
	return r.Result, r.diags
}

func (r *run) errorf(at hcl.Range, summary, format string, args ...any) {
	r.report(syntax.Errorf(at, summary, format, args...))
}

// report notes mistakes. They cost steps, since each instance of a block repeats them.
func (r *run) report(diags ...*hcl.Diagnostic) {
	r.diags = append(r.diags, diags...)
	_ = r.parser.Meter.Step(10 * len(diags))
}

// spent reports whether a limit has been passed, and says so the first time.
func (r *run) spent(at hcl.Range) bool {
	err := r.parser.Meter.Err()
	if err != nil && !r.refused {
		r.refused = true
		r.errorf(at, "Limit exceeded", "Evaluation stopped here: %s. Look for a loop, a product or a recursion that grows without need.", err)
	}
	return err != nil
}

// ref names something that an expression can refer to: var.x, local.x, module.x or pool.x.
type ref struct{ root, name string }

func (r ref) String() string {
	if r.name == "" {
		return r.root
	}
	return r.root + "." + r.name
}

func rootOf(block *schema.Block) string {
	if block == schema.Variable {
		return "var"
	}
	return block.Type
}
