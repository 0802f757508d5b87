package plan

// Explanation says why a node does what a plan says, or where one of its files comes from.
type Explanation struct {
	Node Node
	// From and To name the rendered config that the node runs and the one that
	// it is headed for. To is empty if the name cannot be known.
	From string
	To   string
	// Diffs are the differences between the two, or only that of the part asked about.
	Diffs []Diff
	// Part is the file or unit asked about, if any.
	Part *PartHistory
}

// PartHistory traces a file or unit through a pool's MachineConfigs.
type PartHistory struct {
	Part Part
	// Suppliers are in merge order: the last one wins.
	Suppliers []Supplier
	// Action and Services are what changing the part costs, and Policy is the
	// path or unit of the disruption policy that says so, if there is one.
	Action   NodeAction
	Services []string
	Policy   string
}

// Supplier is a MachineConfig that holds a part.
type Supplier struct {
	Config      string
	GeneratedBy string // Kind/name of what an operator made it from, if anything
	Origin      Origin
}
