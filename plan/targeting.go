package plan

import (
	"slices"
	"strings"
)

// Targeting says which blocks a plan with targets covers, and what it leaves for a later plan.
type Targeting struct {
	// Targets are the addresses that the user gave, and Needed those of the other blocks that they depend on.
	Targets, Needed []string
	LeftOut         []LeftOut
}

// LeftOut is a change that a plan without targets would make.
type LeftOut struct {
	Action  ChangeAction
	Ref     Ref
	Address string
	// Partly is set if the plan makes some of the change, in an object that several blocks share.
	Partly bool
}

// Covers reports whether a block is part of the plan. Without targeting, every block is.
func (t *Targeting) Covers(address string) bool {
	within := func(target string) bool { return AddressWithin(address, target) }
	return t == nil || slices.ContainsFunc(t.Targets, within) || slices.ContainsFunc(t.Needed, within)
}

// AddressWithin reports whether address is that of outer, of one of its instances, or of something in the module outer.
func AddressWithin(address, outer string) bool {
	rest, ok := strings.CutPrefix(address, outer)
	return ok && (rest == "" || rest[0] == '[' || rest[0] == '.' && strings.HasPrefix(outer, "module."))
}
