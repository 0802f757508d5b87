package hcl

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolform/poolform/hcl/internal/eval"
	"github.com/poolform/poolform/hcl/internal/objects"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Options holds what a configuration gets from outside its folder.
type Options struct {
	// Vars holds values of variables as NAME=VALUE. They win over a cluster's own, those over VarFiles, and those over Environ.
	Vars []string
	// VarFiles are paths of files of values, in HCL or, if named *.json, in JSON. A later one wins.
	VarFiles []string
	// Environ is the environment, as from os.Environ. Only POOLFORM_VAR_* is read.
	Environ []string
	// Root is the folder outside of which no file is read. The default is the configuration's Git work tree or, if
	// there is none, its own folder.
	Root string
	// Targets are addresses of blocks, their instances or modules. If there are any, a plan covers only them and what they depend on.
	Targets []string
	// Version is poolform's own, for required_version. Anything but a release's number meets every constraint.
	Version string
}

// Load evaluates the configuration in dir. Its error is [plan.Diagnostics], with every mistake that it found.
func Load(dir string, options Options) (*plan.Desired, error) { return load(dir, options, false) }

// Check is like [Load], but variables need no value. The blocks that use one without are
// checked as far as they can be and left out, which a finding says. So the result is for
// further checks, and never for a plan: that would delete the objects of those blocks.
func Check(dir string, options Options) (*plan.Desired, error) { return load(dir, options, true) }

func load(dir string, options Options, allowUnset bool) (*plan.Desired, error) {
	c, err := Open(dir, options, nil)
	if err != nil {
		return nil, err
	}
	return c.load(nil, allowUnset)
}

// Configuration is a folder of HCL, which can be evaluated for each cluster of a fleet. Any number of goroutines may use it.
type Configuration struct {
	root    syntax.Folder
	files   []string
	options Options
}

// Open finds the files of the configuration in dir. Fleet files, and the files of values that the options or the fleet
// name, are no part of it. The fleet may be nil. Its error is [plan.Diagnostics].
func Open(dir string, options Options, fleet *Fleet) (*Configuration, error) {
	root, files, err := folder(dir, confine.Folder(dir, options.Root))
	if err != nil {
		return nil, err
	}
	for _, name := range options.VarFiles {
		if err := root.Root.CheckNamed(name); err != nil {
			return nil, plan.Diagnostics{{Summary: "Cannot read " + name, Detail: words.Capitalize(err.Error()) + "."}}
		}
	}
	others := slices.Concat(options.VarFiles, fleet.files())
	files = slices.DeleteFunc(files, func(name string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return syntax.SameFile(other, root.Locate(name)) }) || root.IsFleet(name)
	})
	return &Configuration{root, files, options}, nil
}

// Empty reports whether the folder has no configuration.
func (c *Configuration) Empty() bool { return len(c.files) == 0 }

// Load is like the function [Load], with a cluster's own values. The cluster may be nil.
func (c *Configuration) Load(cluster *Cluster) (*plan.Desired, error) { return c.load(cluster, false) }

func (c *Configuration) load(cluster *Cluster, allowUnset bool) (*plan.Desired, error) {
	if c.Empty() {
		return nil, plan.Diagnostics{{
			Summary: "No configuration",
			Detail: fmt.Sprintf("The folder %s has no configuration in a .hcl or .hcl.json file. Name another with -C, start one with poolform import, "+
				"or plan manifests with -f. To remove all that a configuration made, use poolform destroy.", c.root.Path),
		}}
	}
	options := c.options
	input := eval.Input{
		Root: c.root, Files: c.files, Vars: options.Vars, VarFiles: options.VarFiles, Environ: options.Environ, Version: options.Version,
		AllowUnset: allowUnset, Targets: options.Targets,
	}
	if cluster != nil {
		input.VarFiles, input.Cluster = slices.Concat(options.VarFiles, cluster.varFiles), &cluster.block
	}
	parser := syntax.NewParser()
	result, diags := eval.Run(parser, input)
	built, problems := objects.Build(parser.Meter, result.Resources)
	if diags = append(diags, problems...); diags.HasErrors() {
		return nil, newDiagnostics(diags, parser.Sources, result.Sensitive)
	}
	desired := &plan.Desired{
		Name: result.Name, Objects: built, Guard: objects.Guard(result.Guards), Sensitive: result.Sensitive, Outputs: result.Outputs,
		Targets: options.Targets, Needs: result.Needs,
	}
	if len(result.Unset) > 0 {
		desired.Name = cmp.Or(desired.Name, "unnamed") // it may come from such a variable
		desired.Findings = []plan.Finding{{
			Code: plan.CodeVariableUnset, Severity: plan.Info,
			Summary: "There is no value for var." + strings.Join(result.Unset, ", var."),
			Detail:  "In the blocks that depend on a missing value, only names, references and the other arguments were checked.",
			Fix:     "To check the rest, pass --var or --var-file.",
		}}
	}
	return desired, nil
}

// Files lists the configuration files in dir, each joined to it, sorted. It does not look into modules. Its error is [plan.Diagnostics].
func Files(dir string) ([]string, error) {
	_, files, err := folder(dir, confine.Root{})
	for i, name := range files {
		files[i] = filepath.Join(dir, name)
	}
	return files, err
}

func folder(dir string, limit confine.Root) (syntax.Folder, []string, error) {
	absolute, err := filepath.Abs(dir)
	root := syntax.Folder{Name: ".", Path: absolute, Root: limit}
	var files []string
	if err == nil {
		files, err = root.Files()
	}
	if err != nil {
		return root, nil, plan.Diagnostics{{Summary: "Cannot read the configuration", Detail: fmt.Sprintf("%s: %s. A configuration is a folder of .hcl files.", dir, err)}}
	}
	return root, files, nil
}
