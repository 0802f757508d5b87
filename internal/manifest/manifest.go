// Package manifest reads YAML, JSON, Butane files and kustomizations into desired objects.
//
// Start at [Read]. Values are what `oc apply -f` would send. The objects are not judged here: whether the API server
// would take them is the planner's question. What a wrapper such as an ACM Policy holds becomes a [plan.Delivery]
// (wrappers.go), and what has no model becomes a [plan.Unpredictable] (unpredictable.go).
package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Options say what to read. A path is a file, a folder with all below it, or - for Stdin.
type Options struct {
	Paths []string
	// Kustomizations are folders to build.
	Kustomizations []string
	Delete         []string // each as Kind/name
	// Base is the previous revision: what it has and the input lacks is deleted. A folder with a kustomization is
	// built, unless Paths read a kustomization's folder as plain files too.
	Base []string
	// Exclude lists what to leave out of both revisions, each as Kind or Kind/name.
	Exclude []string
	// Root is the folder outside of which no link or kustomization may lead. The default is each path's Git work tree.
	Root  string
	Stdin io.Reader
}

// Read returns the objects as literal ones, in an order that does not depend on
// that of the paths. The error is plan.Diagnostics, with every mistake of the run.
func Read(options Options) (*plan.Desired, error) {
	if slices.Contains(options.Paths, stdinPath) && slices.Contains(options.Base, stdinPath) {
		return nil, plan.Diagnostics{{Summary: "Both -f and --base are -", Detail: "Standard input can be read only once. Put one of them in a file."}}
	}
	exclusions, err := parseExclusions(options.Exclude)
	if err != nil {
		return nil, err
	}
	input, base := &reader{options: options, exclusions: exclusions}, &reader{options: options, exclusions: exclusions}
	input.read(options.Paths, options.Kustomizations)
	base.read(splitBase(options))
	// With --base, a failed `kustomize build` before the pipe would delete everything.
	named := slices.Concat(options.Paths, options.Kustomizations)
	if input.documents == 0 && len(input.diagnostics) == 0 && (len(named)+len(options.Base) > 0 || len(options.Delete) == 0) {
		input.refuseEmpty(named)
	}
	unreadBase := base.diagnostics
	desired := input.desired()
	if len(options.Base) > 0 {
		input.compareWithBase(desired, base)
	}
	desired.Delete = input.deletions(options.Delete, desired)
	desired.Findings = slices.Concat(input.findings, informing(input.deliveries), input.notConsidered(), input.leftOutFindings())
	if diagnostics := slices.Concat(input.diagnostics, unreadBase); len(diagnostics) > 0 {
		return nil, diagnostics
	}
	return desired, nil
}

// reader gathers what one revision holds.
type reader struct {
	options    Options
	exclusions []*exclusion

	objects    []object
	deliveries []delivery
	suspects   []suspect
	scans      []scanObject
	others     []other
	leftOut    []other
	documents  int
	// expanded counts the bytes that the parameters of Templates have added.
	expanded int

	sensitive   []string
	findings    []plan.Finding
	diagnostics plan.Diagnostics
}

// desired returns all that was read.
func (r *reader) desired() *plan.Desired {
	r.settleScans()
	// Hive takes its sets by name. The sort is stable, so that the objects of one wrapper keep their order.
	slices.SortStableFunc(r.deliveries, func(a, b delivery) int { return cmp.Compare(a.Wrapper, b.Wrapper) })
	desired := &plan.Desired{Objects: r.distinct(), Sensitive: r.sensitive}
	for _, d := range r.deliveries {
		desired.Deliveries = append(desired.Deliveries, d.Delivery)
	}
	for _, s := range r.suspects {
		desired.Unpredictable = append(desired.Unpredictable, s.Unpredictable)
	}
	return desired
}

// object is a desired object, with how it was found.
type object struct {
	plan.Object
	butane bool
}

func (r *reader) addDiagnostic(source plan.Source, summary, detail string) {
	r.diagnostics = append(r.diagnostics, plan.Diagnostic{Summary: summary, Detail: detail, Source: source})
}

// fail records an error from reading or parsing a file.
func (r *reader) fail(file string, err error) {
	var (
		fault  *decode.Error
		denied *fs.PathError
	)
	switch {
	case errors.As(err, &fault):
		r.addDiagnostic(plan.Source{File: file, Line: fault.Line}, words.Capitalize(fault.Problem), fault.Fix)
	case errors.As(err, &denied):
		detail := words.Capitalize(denied.Err.Error()) + "."
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			detail += " Check the path and its permissions."
		}
		r.addDiagnostic(plan.Source{File: denied.Path}, "Cannot be read", detail)
	default:
		r.addDiagnostic(plan.Source{File: file}, "Cannot be read", words.Capitalize(err.Error())+".")
	}
}

func (r *reader) refuseEmpty(paths []string) {
	var source plan.Source
	if len(paths) > 0 {
		source.File = displayName(paths[0])
	}
	r.addDiagnostic(source, "The input holds no objects",
		"Give -f a YAML, JSON or Butane file, or a folder of them. If it comes through a pipe, the command before it may have failed. To only delete, use --delete Kind/name.")
}

// distinct returns each object once, by kind and name.
func (r *reader) distinct() []plan.Object {
	// The sort is stable, so that copies in one file keep their order.
	slices.SortStableFunc(r.objects, func(a, b object) int {
		return cmp.Or(a.Ref.Compare(b.Ref), cmp.Compare(a.Origin.Source.File, b.Origin.Source.File))
	})
	var kept []object
	for _, o := range r.objects {
		if last := len(kept) - 1; last >= 0 && kept[last].Ref == o.Ref {
			kept[last] = r.choose(kept[last], o)
		} else {
			kept = append(kept, o)
		}
	}
	objects := make([]plan.Object, len(kept))
	for i, o := range kept {
		objects[i] = o.Object
	}
	return objects
}

// choose settles between two definitions of one object.
func (r *reader) choose(first, second object) object {
	if second.butane && !first.butane {
		first, second = second, first
	}
	why := ""
	switch {
	case bytes.Equal(first.JSON, second.JSON):
		return first
	case first.butane != second.butane:
		why = "The Butane source gives something else than the manifest beside it, which is what `oc apply` would send."
	case first.Origin.Source.File == second.Origin.Source.File:
		why = "The later one counts, as with `oc apply`."
	default:
		r.addDiagnostic(second.Origin.Source, fmt.Sprintf("%s is defined twice, with different content", second.Ref),
			fmt.Sprintf("The other is at %s. Remove or rename one. If one is a Kustomize patch, give its folder to -k.", first.Origin.Source))
		return first
	}
	r.findings = append(r.findings, plan.Finding{
		Code: plan.CodeDefinedTwice, Severity: plan.Warning, Source: second.Origin.Source,
		Summary: fmt.Sprintf("%s is also defined at %s, which is ignored", second.Ref, first.Origin.Source),
		Detail:  why, Fix: "Keep one definition, or bring the two in step.",
	})
	return second
}
