package hcl

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/poolform/poolform/hcl/internal/eval"
	"github.com/poolform/poolform/hcl/internal/objects"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Fleet is what a fleet file says.
type Fleet struct {
	Path string
	// Root is the Git work tree of the file, whose contents a pull request can change.
	Root confine.Root
	// Clusters are in the order of their stages, and then of the file.
	Clusters []*Cluster
}

// Cluster is one cluster of a fleet. It has either a Snapshot, or one or both of Kubeconfig and Context. The paths
// lead from the working folder.
type Cluster struct {
	Name                          string
	Kubeconfig, Context, Snapshot string
	Stage                         *int // nil if the block sets none
	Source                        plan.Source

	varFiles []string
	block    eval.Cluster
}

// ReadFleet reads a fleet file. It reads values from no file outside root or, if that is empty, outside the file's Git
// work tree. Its error is [plan.Diagnostics].
func ReadFleet(path, root string) (*Fleet, error) {
	fleet := &Fleet{Path: path, Root: confine.WorkTree(path, root)}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		err = fleet.Root.CheckNamed(path)
	}
	if err != nil {
		return nil, plan.Diagnostics{{Summary: "Cannot read " + path, Detail: words.Capitalize(err.Error()) + "."}}
	}
	blocks, diags := eval.Fleet(path, syntax.Folder{Name: filepath.ToSlash(filepath.Dir(path)), Path: dir, Root: confine.Folder(dir, root)})
	for _, block := range blocks {
		cluster, problems := fleet.cluster(block)
		fleet.Clusters, diags = append(fleet.Clusters, cluster), append(diags, problems...)
	}
	if len(blocks) == 0 && !diags.HasErrors() {
		diags = append(diags, syntax.Errorf(hcl.Range{Filename: path}, "No clusters", `A fleet file has a block for each cluster: cluster "<name>" { context = "..." }.`))
	}
	if diags.HasErrors() {
		return nil, newDiagnostics(diags, nil, nil)
	}
	slices.SortStableFunc(fleet.Clusters, func(a, b *Cluster) int { return cmp.Compare(*cmp.Or(a.Stage, new(0)), *cmp.Or(b.Stage, new(0))) })
	return fleet, nil
}

func (f *Fleet) cluster(block eval.Cluster) (cluster *Cluster, diags hcl.Diagnostics) {
	for _, name := range []string{"kubeconfig", "context", "snapshot"} {
		// An empty name would mean the current context, which may be any cluster.
		if argument := block.Get(name); argument != nil && strings.TrimSpace(argument.Text()) == "" {
			diags = append(diags, syntax.Errorf(argument.Range, "Invalid value for "+name, "It must not be empty. Give it a value, or leave it out."))
		}
	}
	switch live := block.Get("kubeconfig") != nil || block.Get("context") != nil; {
	case live && block.Get("snapshot") != nil:
		diags = append(diags, syntax.Errorf(block.Range, "Two sources for one cluster", "Keep either snapshot, or kubeconfig and context. To plan a live fleet from snapshots, pass --snapshot DIR."))
	case !live && block.Get("snapshot") == nil:
		diags = append(diags, syntax.Errorf(block.Range, "Missing argument", "A cluster block needs kubeconfig, context or snapshot."))
	}
	cluster = &Cluster{
		Name: block.Label, Source: objects.SourceOf(block.Range), block: block,
		Kubeconfig: f.locate(block.Get("kubeconfig").Text()), Context: block.Get("context").Text(), Snapshot: f.locate(block.Get("snapshot").Text()),
	}
	if stage := block.Get("stage"); stage != nil {
		cluster.Stage = new(int(stage.IntOr(0)))
	}
	files := block.Get("var_files")
	for _, name := range files.Strings() {
		if strings.TrimSpace(name) == "" {
			diags = append(diags, syntax.Errorf(files.Range, "Invalid value for var_files", "A name must not be empty."))
		} else if err := f.Root.Check(f.locate(name)); err != nil {
			diags = append(diags, syntax.Errorf(files.Range, "Cannot read "+name, "%s.", words.Capitalize(err.Error())))
		}
		cluster.varFiles = append(cluster.varFiles, f.locate(name))
	}
	return cluster, diags
}

// HasValues reports whether the cluster gives a value to any variable.
func (c *Cluster) HasValues() bool { return len(c.varFiles)+len(c.block.Variables) > 0 }

// locate finds a path that is absolute, starts at the home folder, or is relative to the fleet file.
func (f *Fleet) locate(path string) string {
	if rest, atHome := strings.CutPrefix(path, "~/"); atHome {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.Path), path)
}

// files lists the fleet file, and those files of values that could be taken for a part of a configuration.
func (f *Fleet) files() []string {
	if f == nil {
		return nil
	}
	files := []string{f.Path}
	for _, cluster := range f.Clusters {
		for _, name := range cluster.varFiles {
			if syntax.IsConfiguration(filepath.Base(name)) {
				files = append(files, name)
			}
		}
	}
	return files
}

// CheckStages refuses a fleet in which only some clusters have a stage. The others could be meant to go first or last.
func (f *Fleet) CheckStages() error {
	staged := slices.IndexFunc(f.Clusters, func(c *Cluster) bool { return c.Stage != nil })
	unstaged := slices.IndexFunc(f.Clusters, func(c *Cluster) bool { return c.Stage == nil })
	if staged < 0 || unstaged < 0 {
		return nil
	}
	return plan.Diagnostics{{
		Summary: "Missing stage", Source: f.Clusters[unstaged].Source,
		Detail: fmt.Sprintf("Cluster %s has a stage and %s has none, so their order is not known. Give every cluster a stage.", f.Clusters[staged].Name, f.Clusters[unstaged].Name),
	}}
}

// Select returns the named clusters in the fleet's order, or all of them if there are no names.
func (f *Fleet) Select(names []string) ([]*Cluster, error) {
	var selected []*Cluster
	var known []string
	for _, cluster := range f.Clusters {
		if known = append(known, cluster.Name); len(names) == 0 || slices.Contains(names, cluster.Name) {
			selected = append(selected, cluster)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s has no cluster %q.%s", f.Path, name, words.DidYouMean(name, known))
		}
	}
	return selected, nil
}
