package objects

import (
	"cmp"
	"slices"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/plan"
)

// The default priorities. Labels for the role worker also fit the nodes of custom
// pools, so a custom pool's own profile needs the lower number. Both beat the
// default Tuned's 30 and 40, and they lie on either side of a PerformanceProfile's 20.
const (
	specificPriority = 15
	generalPriority  = 25
)

func (b *builder) tuningProfile(r *decode.Resource) {
	d := newDraft(kube.Tuneds.KindInfo, r)
	setDefault(d.body, kube.TuningNamespace, "metadata", "namespace")
	profiles, recommends := r.All("profile"), r.All("recommend")
	b.unique(profiles)

	chosen := r.Get("pools") != nil || len(r.All("match")) > 0
	if hasProfile(r.Block) || chosen && len(profiles) == 0 {
		own := *r.Block
		own.Label = d.name
		profiles = append([]*decode.Block{&own}, profiles...)
	}
	for _, profile := range profiles {
		appendAt(d.body, jsonobj.Map{"name": profile.Label, "data": b.profileText(r, profile)}, "spec", "profile")
	}
	switch {
	case chosen && !slices.ContainsFunc(profiles, func(p *decode.Block) bool { return p.Label == d.name }):
		b.errorf(r.Range, "Nothing to recommend", "pools and match choose the block's own profile, which has no settings. To choose one of its profile blocks, use a recommend block.")
	case chosen:
		b.recommend(&d, r.Block, jsonobj.Map{"profile": d.name})
	case r.Get("priority") != nil:
		b.invalid(r.Get("priority"), "It has no effect without pools or a match block.")
	case len(recommends) == 0 && len(r.All("profile")) == 0 && r.Get("management_state") == nil:
		b.missingPools(r, ", or a match block. For a profile that others only include, write pools = []")
	}
	for _, recommend := range recommends {
		b.oneOf(recommend, "pools", "machine_config_labels")
		b.recommend(&d, recommend, recommend.JSON())
	}

	at := r.Range
	if arguments := r.Get("kernel_arguments"); arguments != nil {
		at = arguments.Range
	}
	d.addPart(plan.PartField, "spec.profile", r.Range, r.Sensitive())
	d.addPart(plan.PartKernelArguments, "", at, r.Get("kernel_arguments") != nil && r.Get("kernel_arguments").Sensitive)
	b.add(r, d)
}

// hasProfile reports whether a block has settings of a profile.
func hasProfile(block *decode.Block) bool {
	profile := schema.TuningProfile.Block("profile")
	return len(block.All("section")) > 0 ||
		slices.ContainsFunc(block.Arguments, func(a *decode.Argument) bool { return profile.Field(a.Name) != nil })
}

// recommend adds the entries for a block's pools and matches. Pools are chosen through
// machineConfigLabels, the only way that lets the operator write kernel arguments.
func (b *builder) recommend(d *draft, block *decode.Block, base jsonobj.Map) {
	if matches := labelMatches(block); matches != nil {
		base["match"] = matches
	}
	base["priority"] = block.Get("priority").IntOr(specificPriority)
	if block.Get("pools") == nil {
		appendAt(d.body, base, "spec", "recommend")
		return
	}
	if base["match"] != nil {
		b.invalid(block.Get("pools"), "Beside a match block it would add nodes, not narrow them down, and nodes that match would get no kernel arguments. Use one of the two.")
	}
	for _, pools := range b.targets(b.poolsOf(block)) {
		entry := jsonobj.Clone(base)
		if entry["machineConfigLabels"] = (jsonobj.Map{kube.RoleLabel: pools[0]}); kube.BuiltInPool(pools[0]) {
			entry["priority"] = block.Get("priority").IntOr(generalPriority)
		}
		appendAt(d.body, entry, "spec", "recommend")
		d.pools = appendNew(d.pools, pools...)
	}
}

func labelMatches(block *decode.Block) jsonobj.List {
	var matches jsonobj.List
	for _, match := range block.All("match") {
		entry := match.JSON()
		if nested := labelMatches(match); nested != nil {
			entry["match"] = nested
		}
		matches = append(matches, entry)
	}
	return matches
}

func (b *builder) performanceProfile(r *decode.Resource) {
	d := newDraft(kube.PerformanceProfiles.KindInfo, r)
	switch d.pools = b.poolsOf(r.Block); {
	case len(d.pools) == 1:
		pool := d.pools[0]
		nodes := jsonobj.Map{kube.NodeRolePrefix + pool: ""}
		if declared := b.declaredPools[pool]; declared != nil {
			if labels := jsonobj.MapAt(declared.Get("node_selector").Map(), "matchLabels"); labels != nil {
				nodes = labels
			}
		}
		setDefault(d.body, nodes, "spec", "nodeSelector")
		setDefault(d.body, jsonobj.Map{kube.PoolLabelPrefix + pool: ""}, "spec", "machineConfigPoolSelector")
		setDefault(d.body, jsonobj.Map{kube.RoleLabel: pool}, "spec", "machineConfigLabel")
	case len(d.pools) > 1:
		b.invalid(r.Get("pools"), "A PerformanceProfile serves one pool. Use for_each over the pools.")
	case r.Get("node_selector") == nil && r.Get("pools") != nil:
		return
	case r.Get("node_selector") == nil:
		b.missingPools(r, ", or node_selector")
	}
	// The operator pastes these into a TuneD profile.
	for _, argument := range []*decode.Argument{r.Get("kernel_arguments"), r.Get("cpu"), r.Get("hugepages"), r.Get("net")} {
		if argument != nil && containsText(argument.Value, hasLineBreak) {
			b.invalid(argument, "It cannot have a line break.")
		}
	}
	source := cmp.Or(r.Get("kernel_arguments"), r.Get("cpu"))
	d.addPart(plan.PartKernelArguments, "", source.Range, source.Sensitive)
	b.add(r, d)
}

// containsText reports whether test holds for a string anywhere in value.
func containsText(value jsonobj.Value, test func(string) bool) bool {
	inner := jsonobj.ListAt(value)
	for _, element := range jsonobj.MapAt(value) {
		inner = append(inner, element)
	}
	text, isText := value.(string)
	return isText && test(text) || slices.ContainsFunc(inner, func(element jsonobj.Value) bool { return containsText(element, test) })
}
