package changeset

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// forgetMatcher matches what the configuration owns against Desired.Forget.
type forgetMatcher struct {
	entries []string
	matched map[string]bool
	known   []string
}

// names reports whether an entry names an object or one of its blocks. An address
// also stands for its instances, and a module's for all that is in it.
func (f *forgetMatcher) names(ref plan.Ref, addresses ...string) bool {
	f.known = append(append(f.known, ref.String()), addresses...)
	found := false
	for _, entry := range f.entries {
		if strings.EqualFold(entry, ref.String()) || slices.ContainsFunc(addresses, func(address string) bool { return plan.AddressWithin(address, entry) }) {
			f.matched[entry], found = true, true
		}
	}
	return found
}

// forget removes poolform's marks from what Desired.Forget names. It looks only at the marks, so it also works after
// a block was deleted. Parts that are marked as sensitive stay marked.
func (r *resolver) forget() {
	f := forgetMatcher{entries: r.desired.Forget, matched: map[string]bool{}}
	for _, live := range r.state.All() {
		claims := readClaims(live, r.desired.Name)
		kept := maps.Clone(claims)
		change := plan.Change{Action: plan.Forget, Ref: live.Ref(), Note: "stays in the cluster as it is"}
		for _, id := range lists.Keys(claims) {
			if f.names(live.Ref(), claims[id].Address) {
				delete(kept, id)
				change.Origin.Address, change.Write.Shared = claims[id].Address, true
			}
		}
		whole := r.owns(live) && f.names(live.Ref(), readRecord(live).Addresses...)
		if !whole && len(kept) == len(claims) || !r.readable(live, plan.Source{}) {
			continue
		}
		object := jsonobj.Of(live.JSON)
		if whole {
			change.Origin = readRecord(live).origin()
			jsonobj.Remove(object, "metadata", "labels", kube.OwnerLabel)
			removeAnnotation(object, recordAnnotation)
			removeAnnotation(object, protectAnnotation)
		}
		writeClaims(object, r.desired.Name, kept)
		r.write(change, object)
	}
	for _, entry := range f.entries {
		if !f.matched[entry] {
			r.addDiagnostic(plan.Source{}, fmt.Sprintf("The configuration %q owns nothing called %q", r.desired.Name, entry),
				"Give a block's address, or an object as Kind/name."+words.DidYouMean(entry, f.known))
		}
	}
}
