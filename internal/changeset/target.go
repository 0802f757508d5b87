package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/redact/sensitive"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// narrowing is the part of a resolver that is set only for a run with targets.
type narrowing struct {
	targeting *plan.Targeting
	// whole has all that the input wants, and addresses has those of all its blocks.
	whole     map[plan.Ref]*wanted
	addresses sets.Set[string]
	// removed says of each merged KubeletConfig that is not written whether it is deleted.
	removed map[plan.Ref]bool
}

// targetedChanges works out the changes of the input's targets alone. All is the result without targets.
func targetedChanges(desired *plan.Desired, state *kube.State, all Result) (Result, error) {
	r := newResolver(desired, state)
	r.gather()
	r.targeting, r.whole, r.removed = &plan.Targeting{Targets: desired.Targets}, maps.Clone(r.wanted), map[plan.Ref]bool{}
	r.addresses = sets.New(lists.Map(desired.Objects, func(o plan.Object) string { return o.Origin.Address })...)
	if r.checkTargets(); len(r.diagnostics) == 0 {
		r.addNeeds()
		r.narrow()
		r.apply()
	}
	result, err := r.result()
	if err != nil {
		return result, err
	}
	r.targeting.LeftOut = r.leftOut(all.Changes)
	result.Targeting, result.policies = r.targeting, r.policiesLeftOut()
	result.Findings = append(result.Findings, targetingFinding(r.targeting))
	return result, nil
}

// checkTargets refuses a target that names nothing. It may name a block that is gone, whose objects are still owned.
func (r *resolver) checkTargets() {
	known := r.addresses.Clone()
	for _, live := range r.state.All() {
		if r.owns(live) {
			known.Insert(readRecord(live).Addresses...)
		}
		for _, owned := range readClaims(live, r.desired.Name) {
			known.Insert(owned.Address)
		}
	}
	addresses := sets.List(known)
	for _, target := range r.desired.Targets {
		if slices.ContainsFunc(addresses, func(address string) bool { return plan.AddressWithin(address, target) }) {
			continue
		}
		hint := words.DidYouMean(target, withOuterAddresses(addresses))
		if hint == "" && len(addresses) > 0 {
			hint = " There are " + words.ListSome(addresses, 5) + "."
		}
		r.addDiagnostic(plan.Source{}, fmt.Sprintf("The target %q names nothing", target),
			"No block has that address, now or when it was applied."+hint)
	}
}

// withOuterAddresses adds the blocks and the modules that addresses lie in.
func withOuterAddresses(addresses []string) []string {
	all := sets.New(addresses...)
	for _, address := range addresses {
		for i, char := range address {
			if outer := address[:i]; (char == '[' || char == '.') && strings.Count(outer, ".")%2 == 1 {
				all.Insert(outer)
			}
		}
	}
	return sets.List(all)
}

func (r *resolver) coversAny(addresses ...string) bool {
	return slices.ContainsFunc(addresses, r.targeting.Covers)
}

// narrow takes out of what is wanted all that the targets do not cover.
func (r *resolver) narrow() {
	for ref, w := range r.whole {
		switch {
		case w.form == plan.Keys:
			r.wanted[ref] = r.narrowKeys(w)
		case w.settings == nil && !r.coversAny(sets.List(w.addresses)...):
			r.wanted[ref] = nil
		}
	}
	maps.DeleteFunc(r.wanted, func(_ plan.Ref, w *wanted) bool { return w == nil })
	r.narrowMerged()
}

// narrowKeys returns the keys of a shared object that the targets declare, or nil if there are none.
func (r *resolver) narrowKeys(w *wanted) *wanted {
	narrowed := *w
	narrowed.keys, narrowed.origin = map[string]declaredKey{}, plan.Origin{}
	for _, id := range lists.Keys(w.keys) {
		if k := w.keys[id]; r.coversKey(k) || r.selectsBy(k) {
			if narrowed.keys[id] = k; narrowed.origin == (plan.Origin{}) {
				narrowed.origin = k.origin
			}
		}
	}
	if len(narrowed.keys) == 0 {
		return nil
	}
	narrowed.sensitive = w.sensitive.Union(markedSensitive(r.state.Get(w.ref)))
	return &narrowed
}

func (r *resolver) coversKey(k declaredKey) bool {
	return r.coversAny(k.addresses...) || r.targeting.Covers(k.entryAddress())
}

// entryAddress names one entry of a block. Blocks of the disruption policy have no labels, so a target brings in single entries.
func (k declaredKey) entryAddress() string {
	return fmt.Sprintf("%s[%q]", k.origin.Address, cmp.Or(k.Entry, k.Path[len(k.Path)-1]))
}

// selectsBy reports whether a key is the label by which a targeted block selects a pool. Only the first such block declares it.
func (r *resolver) selectsBy(k declaredKey) bool {
	pool, isLabel := strings.CutPrefix(k.Path[len(k.Path)-1], kube.PoolLabelPrefix)
	return isLabel && slices.ContainsFunc(r.desired.Objects, func(o plan.Object) bool {
		return needsPoolLabel(o) && slices.Contains(o.Pools, pool) && r.targeting.Covers(o.Origin.Address)
	})
}

// markedSensitive returns the parts that an object, which may be nil, marks as sensitive.
func markedSensitive(live *kube.Object) sets.Set[string] {
	if live == nil {
		return sets.New[string]()
	}
	return sets.New(lists.Map(sensitive.MarkedOn(live), sensitive.Name)...)
}

// leavesObject reports whether the targets leave alone an object that would otherwise be pruned.
func (r *resolver) leavesObject(live *kube.Object) bool {
	if r.targeting == nil || !r.owns(live) {
		return false
	}
	if removed, merged := r.removed[live.Ref()]; merged {
		return !removed
	}
	addresses := readRecord(live).Addresses
	return r.whole[live.Ref()] != nil || len(addresses) == 0 || slices.ContainsFunc(addresses, func(address string) bool { return !r.removesFor(address) })
}

// removesFor reports whether what a block no longer declares is removed. A reference to a block brings in its
// instances, but not the removal of those that are gone.
func (r *resolver) removesFor(address string) bool {
	return (&plan.Targeting{Targets: r.targeting.Targets}).Covers(address) || r.targeting.Covers(address) && r.addresses.Has(address)
}

// leavesKey reports whether the targets leave a claimed key as it is. Another block may have come to declare it.
func (r *resolver) leavesKey(ref plan.Ref, owned claim) bool {
	if r.targeting == nil {
		return false
	}
	declared := false
	if w := r.whole[ref]; w != nil {
		_, declared = w.keys[owned.id()]
	}
	return declared || !r.removesFor(owned.Address)
}

// leftOut lists those of all the changes that the run has not made in full.
func (r *resolver) leftOut(all []plan.Change) []plan.LeftOut {
	made := make(map[plan.Ref]plan.Change, len(r.changes))
	for _, change := range r.changes {
		made[change.Ref] = change
	}
	var left []plan.LeftOut
	for _, change := range all {
		own, partly := made[change.Ref]
		if want, got := jsonobj.Of(change.Write.After), jsonobj.Of(own.Write.After); partly && (change.Write.After == nil) == (own.Write.After == nil) &&
			sameContent(kube.Lookup(change.Ref.Group, change.Ref.Kind), want, got) && sameLabels(change.Ref, want, got) {
			continue
		}
		left = append(left, plan.LeftOut{Action: change.Action, Ref: change.Ref, Address: r.addressLeftOut(change), Partly: partly})
	}
	return left
}

// addressLeftOut names the blocks of a change that are not targeted.
func (r *resolver) addressLeftOut(change plan.Change) string {
	addresses, w, reached := sets.New[string](), r.whole[change.Ref], r.after.Get(change.Ref)
	if w != nil && w.settings != nil && reached != nil {
		want, got := settingsOf(w.object), settingsOf(jsonobj.Of(reached.JSON))
		for _, name := range lists.Keys(want, got) {
			if !jsonobj.Equal(want[name].value, got[name].value) {
				addresses.Insert(slices.Concat(w.settings[name], readRecord(reached).Settings[name])...)
			}
		}
	}
	if addresses.Len() == 0 && w != nil {
		addresses.Insert(sets.List(w.addresses)...)
	}
	if live := r.state.Get(change.Ref); live != nil && (addresses.Len() == 0 || w.settings == nil) {
		addresses.Insert(readRecord(live).Addresses...)
		for _, owned := range readClaims(live, r.desired.Name) {
			addresses.Insert(owned.Address)
		}
	}
	return strings.Join(slices.DeleteFunc(sets.List(addresses), r.targeting.Covers), ", ")
}

func targetingFinding(t *plan.Targeting) plan.Finding {
	const mostListed = 50
	finding := plan.Finding{Code: plan.CodeTargeted, Severity: plan.Info, Summary: "The plan covers only " + words.List(t.Targets) + ", and leaves no change out"}
	var lines []string
	if len(t.Needed) > 0 {
		lines = append(lines, "Brought in, because the targets depend on it: "+words.List(t.Needed)+".")
	}
	if len(t.LeftOut) > 0 {
		finding.Severity, finding.Summary = plan.Warning, fmt.Sprintf("The plan covers only %s, and leaves out %s", words.List(t.Targets), words.Count(len(t.LeftOut), "change"))
		finding.Fix = "Apply without --target when it is time for the rest. That can reboot the same nodes again."
	}
	for _, left := range t.LeftOut[:min(len(t.LeftOut), mostListed)] {
		line := fmt.Sprintf("Left out: %s %s", left.Action, left.Ref)
		if left.Partly {
			line = fmt.Sprintf("Left out: the rest of the change to %s", left.Ref)
		}
		if left.Address != "" {
			line += " (" + left.Address + ")"
		}
		lines = append(lines, line)
	}
	if more := len(t.LeftOut) - mostListed; more > 0 {
		lines = append(lines, fmt.Sprintf("And %d more, which -o json lists.", more))
	}
	finding.Detail = strings.Join(lines, "\n")
	return finding
}
