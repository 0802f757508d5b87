package eval

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/hcl/internal/funcs"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
)

// Cluster is an evaluated block of a fleet file.
type Cluster struct {
	// Block has all arguments but variables.
	*decode.Block
	Variables []Variable
	// Sensitive holds the sensitive strings that were used as keys, which no mark follows.
	Sensitive []string
}

// Variable is a value that a cluster gives to a variable of the configuration.
type Variable struct {
	name  string
	value cty.Value
	at    hcl.Range
}

// clusterName is safe as the name of a folder, and in a gate command.
var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)

// Fleet evaluates a fleet file. Its functions read the files of folder.
func Fleet(name string, folder syntax.Folder) ([]Cluster, hcl.Diagnostics) {
	r := &run{parser: syntax.NewParser(), secrets: map[string]bool{}}
	file, diags := r.parser.Fleet(name)
	if r.report(diags...); file == nil {
		return nil, r.diags
	}
	c := &config{folder: folder, functions: funcs.Table(r.parser, folder)}
	var clusters []Cluster
	declared := map[string]hcl.Range{}
	for _, block := range file.Blocks {
		// Some file systems do not tell the cases apart, and each cluster's snapshot gets a folder.
		key := strings.ToLower(block.Label)
		if first, repeated := declared[key]; repeated {
			r.errorf(block.Range, "Duplicate cluster", "The name %q is already used at %s. Give one of them another name.", block.Label, syntax.Line(first))
		} else if declared[key] = block.Range; !clusterName.MatchString(block.Label) {
			r.errorf(block.Range, "Invalid label", "A cluster's name may have letters, digits, dots, hyphens and underscores, and starts with a letter or a digit.")
		}
		if cluster := r.cluster(c, block); !block.Broken {
			clusters = append(clusters, cluster)
		}
	}
	return clusters, r.diags
}

// cluster evaluates a block, and marks it as broken if it has a mistake.
func (r *run) cluster(c *config, block *syntax.Block) Cluster {
	before, keys := len(r.diags), len(r.parser.SensitiveKeys)
	cluster := Cluster{Block: &decode.Block{Schema: schema.Cluster, Label: block.Label, Range: block.Range}}
	for _, argument := range block.Arguments {
		if argument.Name == "variables" {
			cluster.Variables = r.clusterVariables(c, argument)
		} else if decoded, _ := r.decode(argument, r.literal(argument, c), schema.Cluster.Field(argument.Name).Type); decoded != nil {
			cluster.Arguments = append(cluster.Arguments, decoded)
		}
	}
	cluster.Sensitive = slices.Clone(r.parser.SensitiveKeys[keys:])
	block.Broken = block.Broken || len(r.diags) > before || r.refused
	return cluster
}

func (r *run) clusterVariables(c *config, argument *syntax.Argument) []Variable {
	before := len(r.diags)
	object, objectMarks := r.literal(argument, c).Unmark()
	hideQuoted(r.diags[before:]) // only the configuration says which variables are sensitive
	if !object.IsKnown() || object.IsNull() {
		return nil
	}
	if !object.Type().IsObjectType() && !object.Type().IsMapType() {
		r.errorf(argument.Expr.Range(), "Invalid value for variables", "It must be a map, like { pods = 300 }.")
		return nil
	}
	var variables []Variable
	values, keys := object.AsValueMap(), argument.Keys()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		at, written := keys[name]
		if !written {
			at = argument.Expr.Range()
		}
		variables = append(variables, Variable{name, values[name].WithMarks(objectMarks), at})
	}
	return variables
}
