// Package changeset works out what must be written to make a cluster hold the desired objects. Start at [Changes].
// [Objects] returns the objects alone, for `render`.
//
// Plain manifests are applied as client-side `oc apply` would apply them. Objects from HCL belong to their
// configuration, so they are also marked, adopted, pruned and kept in their live encodings. The package does no I/O,
// and does not predict what the operators do about the writes.
package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/apiserver"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

// Result is what applying the desired objects would write.
type Result struct {
	// Changes are in the order of writing, and have no Diffs.
	Changes []plan.Change
	// After is the cluster once every write is done, before any operator or the
	// garbage collector reacts. It lacks the changes that would be refused. An
	// object to recreate has no uid or status there, and what was generated from
	// it is gone.
	After    *kube.State
	Findings []plan.Finding
	// Unpredictable lists the deliveries whose result cannot be known.
	Unpredictable []plan.Unpredictable
	// Targeting is set if the input has targets.
	Targeting *plan.Targeting

	policies []declaredKey // the entries of the disruption policy that the targets leave out
	declared map[plan.Ref]*wanted
}

// Origin returns the line of a part of a declared object, or else that of the
// object. It is zero for an object that is not declared.
func (r Result) Origin(ref plan.Ref, part plan.Part) plan.Origin {
	if w := r.declared[ref]; w != nil {
		return w.originOf(part)
	}
	return plan.Origin{}
}

// resolver holds one run.
type resolver struct {
	desired *plan.Desired
	state   *kube.State // as read; never changed
	after   *kube.State
	release releases.Rules
	// offline is set when there is no cluster, so that nothing can be missing from it.
	offline bool

	wanted    map[plan.Ref]*wanted
	byName    map[*kube.KindInfo]map[string][]*kube.Object
	links     map[plan.Ref][]generate.Link // filled on first use
	encodings encodings

	unpredictable []plan.Unpredictable

	fragments map[string][]declaration // the kubelet blocks, by pool
	narrowing

	changes     []plan.Change
	findings    []plan.Finding
	diagnostics plan.Diagnostics
}

func newResolver(desired *plan.Desired, state *kube.State) *resolver {
	offline := state == nil
	if offline {
		state = kube.NewState()
	}
	return &resolver{
		desired: desired, state: state, after: state.Clone(), release: releases.Of(state), offline: offline,
		wanted: map[plan.Ref]*wanted{}, byName: map[*kube.KindInfo]map[string][]*kube.Object{},
	}
}

// Changes compares the desired objects with the cluster. If desired has anything
// to forget, that is all that it does. The error is plan.Diagnostics.
func Changes(desired *plan.Desired, state *kube.State) (Result, error) {
	r := newResolver(desired, state)
	if desired.Forgets() {
		r.forget()
		return r.result()
	}
	if r.gather(); len(r.diagnostics) == 0 {
		r.apply()
	}
	all, err := r.result()
	if err != nil || len(desired.Targets) == 0 {
		return all, err
	}
	return targetedChanges(desired, state, all)
}

func (r *resolver) result() (Result, error) {
	if len(r.diagnostics) > 0 {
		return Result{}, r.sortedDiagnostics()
	}
	slices.SortFunc(r.changes, func(a, b plan.Change) int {
		return cmp.Or(cmp.Compare(stageOf(a), stageOf(b)), a.Ref.Compare(b.Ref))
	})
	for i := range r.changes {
		if addDigests(&r.changes[i]); kube.ClusterVersions.Is(r.changes[i].Ref) {
			r.changes[i].Note = "poolform apply never writes a ClusterVersion"
		}
		if change := &r.changes[i]; change.AppliedBy == "" && kube.Foreign.Match(change.Ref) {
			change.AppliedBy = otherTool
		}
	}
	return Result{Changes: r.changes, After: r.after, Findings: r.findings, Unpredictable: r.unpredictable, declared: r.wanted}, nil
}

func (r *resolver) apply() {
	for _, w := range r.inWriteOrder() {
		switch w.form {
		case plan.Literal:
			r.applyLiteral(w)
		case plan.Keys:
			r.applyKeys(w)
		default:
			r.applyWhole(w)
		}
	}
	r.prune()
	r.deleteListed()
	r.deliver()
}

// stage is a place in the order of writing. A disruption policy must exist before its file, a pool before its
// KubeletConfig, and a pool's configs before its nodes join.
type stage int

const (
	policyStage stage = iota
	poolStage
	configStage
	nodeStage
	configDeletionStage
	poolDeletionStage
)

func writeStage(ref plan.Ref) stage {
	switch {
	case kube.MachineConfigurations.Is(ref):
		return policyStage
	case kube.Pools.Is(ref):
		return poolStage
	case kube.Nodes.Is(ref):
		return nodeStage
	}
	return configStage
}

func stageOf(change plan.Change) stage {
	switch {
	case change.Action != plan.Delete:
		return writeStage(change.Ref)
	case kube.Pools.Is(change.Ref):
		return poolDeletionStage
	}
	return configDeletionStage
}

func (r *resolver) inWriteOrder() []*wanted {
	return slices.SortedFunc(maps.Values(r.wanted), func(a, b *wanted) int {
		return cmp.Or(cmp.Compare(writeStage(a.ref), writeStage(b.ref)), a.ref.Compare(b.ref))
	})
}

// write records a change that leaves object in the cluster, unless the API
// server would refuse it.
func (r *resolver) write(change plan.Change, object jsonobj.Map) {
	if live := r.state.Get(change.Ref); live != nil {
		change.Write.Before = live.JSON
	}
	change.Write.After = jsonobj.Encode(object)
	stored, err := kube.Lookup(change.Ref.Group, change.Ref.Kind).Parse(change.Write.After)
	refusals := apiserver.Check(r.state, change)
	if err != nil && len(refusals) == 0 {
		refusals = []string{err.Error()}
	}
	if len(refusals) > 0 {
		r.reject(change, refusals)
		if err == nil { // else not even its difference can be shown
			change.Note = "the API server would refuse this"
			r.changes = append(r.changes, change)
		}
		return
	}
	if change.Write.Recreate {
		r.dropGenerated(r.state.Get(change.Ref))
	}
	r.after.Put(stored)
	r.changes = append(r.changes, change)
}

func (r *resolver) reject(change plan.Change, refusals []string) {
	source := change.Origin.Source
	if w := r.wanted[change.Ref]; w != nil {
		source = w.originOf(RefusedField(refusals[0])).Source
	}
	fix := "Correct it."
	if redact.HoldsUnfilled(jsonobj.Of(change.Write.After)) {
		fix = "It holds a placeholder that a secret manager fills in. Fill that in first, leave the object out with --exclude, or give --base if it is unchanged."
	}
	r.findings = append(r.findings, plan.Finding{
		Code: plan.CodeRejected, Severity: plan.Error, Source: source,
		Summary: fmt.Sprintf("The API server would refuse %s", change.Ref),
		Detail:  strings.Join(refusals, "\n"),
		Fix:     fix + " The rest of the plan shows what would happen without it.",
	})
}

// RefusedField returns the field that a message of apiserver.Check is about.
func RefusedField(refusal string) plan.Part {
	field, _, _ := strings.Cut(refusal, ": ")
	field, _, _ = strings.Cut(field, "[")
	return plan.Part{Kind: plan.PartField, Name: field}
}

func (r *resolver) addDiagnostic(source plan.Source, summary, detail string) {
	r.diagnostics = append(r.diagnostics, plan.Diagnostic{Summary: summary, Detail: detail, Source: source})
}

func (r *resolver) sortedDiagnostics() plan.Diagnostics {
	slices.SortFunc(r.diagnostics, func(a, b plan.Diagnostic) int {
		return cmp.Or(a.Source.Compare(b.Source), cmp.Compare(a.Summary, b.Summary), cmp.Compare(a.Detail, b.Detail))
	})
	return slices.Compact(r.diagnostics)
}

// where names a declaration in a message.
func where(origin plan.Origin) string {
	if at := origin.Source.String(); at != "" {
		return fmt.Sprintf("%s (%s)", origin.Address, at)
	}
	return origin.Address
}

func names(objects []*kube.Object) []string {
	all := make([]string, len(objects))
	for i, o := range objects {
		all[i] = o.Meta.GetName()
	}
	return all
}
