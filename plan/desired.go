package plan

import "encoding/json"

// Desired is what a user asks for, as read from HCL or from plain manifests.
// Nothing in it depends on a cluster.
type Desired struct {
	// Name is the configuration's name, which owns the objects: what carries it
	// in the cluster and is missing here is deleted. It is empty for plain
	// manifests, which own nothing.
	Name    string
	Objects []Object
	// Delete lists objects to remove outright. A Ref with no namespace stands
	// for the only object of that kind and name.
	Delete []Ref
	// Deliveries are the objects inside wrappers such as an ACM Policy, in the order in which they take effect.
	Deliveries []Delivery
	// Unpredictable lists the parts of the input that may reach a node in a way that cannot be known.
	Unpredictable []Unpredictable
	// Base is the previous revision of the input, if one was given.
	Base *Desired
	// AssumeBase plans against the cluster as it will be once Base has been rolled out.
	AssumeBase bool
	// Forget lists addresses, or objects as Kind/name, to give up and leave in place.
	// If it is not nil, nothing else is done.
	Forget []string
	// Targets, if there are any, are the addresses of the only blocks to apply or to remove. Needs has those of the
	// blocks that they refer to. Objects still has every block.
	Targets, Needs []string
	// Adopt allows taking over an object that exists with other content.
	Adopt bool
	Guard Guard
	// Sensitive lists strings that no report, log or message may show.
	Sensitive []string
	Outputs   []Output
	// Findings were raised while reading the input, and go into the plan.
	Findings []Finding
}

// IsManifests reports whether the input is plain manifests, which own nothing, and not a named configuration.
func (d *Desired) IsManifests() bool { return d.Name == "" }

// IsWhole reports whether the input stands for all that a configuration wants.
func (d *Desired) IsWhole() bool { return !d.IsManifests() && !d.Forgets() && len(d.Targets) == 0 }

// Forgets reports whether this is a forget, even one that has nothing left to give up.
func (d *Desired) Forgets() bool { return d.Forget != nil }

// Object is one desired object, or a piece of one.
type Object struct {
	Ref  Ref
	JSON json.RawMessage // with apiVersion, kind and metadata
	Form Form
	// Origin is the block or document. Parts refine it where lines are known.
	Origin Origin
	Parts  []DeclaredPart
	// Pools are the pools that the block names. Each must exist or be declared.
	Pools          []string
	PreventDestroy bool
}

// DeclaredPart ties a part of an object to its line.
type DeclaredPart struct {
	Part   Part
	Source Source
	// Sensitive is set when a sensitive value went into the part.
	Sensitive bool
}

// Form says how an Object relates to what ends up in the cluster.
type Form string

const (
	// Whole is an object that the configuration owns entirely.
	Whole Form = "whole"
	// Keys holds single keys of an object that others share: a node's labels, a
	// built-in pool's fields, entries of the node disruption policy. Several
	// Objects may hold keys of one Ref.
	Keys Form = "keys"
	// Fragment holds kubelet settings for each of Pools. All fragments for a
	// pool become one KubeletConfig, so its Ref has no name and it has no selector.
	Fragment Form = "fragment"
	// Literal is a plain manifest, applied as client-side `oc apply` would.
	Literal Form = "literal"
)

// Guard holds the limits that a plan must keep. They count what the plan causes
// or releases, not what goes on without it.
type Guard struct {
	MaxReboots     *int     // nil for no limit
	ProtectedPools []string // no node of these may drain or reboot
	Allow          []string // finding codes whose errors are accepted
	Source         Source
}

// Output is a value that a configuration publishes.
type Output struct {
	Name      string
	Value     json.RawMessage // nil when Sensitive
	Sensitive bool
}
