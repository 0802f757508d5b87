package eval

import (
	"maps"
	"slices"

	"github.com/poolform/poolform/plan"
)

// use notes that what is being evaluated refers to a value. Only a run with targets has a use for that.
func (r *run) use(used *slot) {
	if r.user == nil || used == nil || len(r.input.Targets) == 0 {
		return
	}
	if r.user.uses == nil {
		r.user.uses = map[*slot]bool{}
	}
	r.user.uses[used] = true
}

// as evaluates something on behalf of a slot, which then knows what that refers to.
func (r *run) as(user *slot, evaluate func()) {
	outer := r.user
	r.user = user
	evaluate()
	r.user = outer
}

// needs returns the addresses of the blocks that the targets refer to, be it through locals, variables or the outputs
// of modules. As in Terraform, a reference to one instance of a block counts for all of them.
func (r *run) needs(targets []string) []string {
	seen, needed := map[*slot]bool{}, map[string]bool{}
	queue := slices.DeleteFunc(slices.Clone(r.blocks), func(block *slot) bool {
		return !slices.ContainsFunc(targets, func(target string) bool {
			return plan.AddressWithin(block.name, target) || plan.AddressWithin(target, block.name)
		})
	})
	for ; len(queue) > 0; queue = queue[1:] {
		for used := range queue[0].uses {
			if seen[used] {
				continue
			}
			if seen[used], queue = true, append(queue, used); used.isBlock {
				needed[used.name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(needed))
}
