package plan

import "encoding/json"

// Change is what happens to one object.
type Change struct {
	Action ChangeAction
	Ref    Ref
	Origin Origin
	// Drift is set when the object was edited by someone else since it was last applied.
	Drift bool
	// AppliedBy names the wrapper, or the tool, that makes a change which apply leaves alone. It is empty for any other change.
	AppliedBy string
	// InBase is set for a change that the base revision already asks for.
	InBase bool
	// ReachesNoNode is set for a ConfigMap that the Machine Config Operator reads neither before nor after the plan.
	ReachesNoNode bool
	// Note says in a few words what the action alone does not.
	Note string
	// Diffs are decoded and safe to show.
	Diffs []Diff
	Write Write
}

// ChangeAction is what is done to an object.
type ChangeAction string

// The things that a plan does to an object.
const (
	Create ChangeAction = "create"
	Update ChangeAction = "update"
	Delete ChangeAction = "delete"
	Adopt  ChangeAction = "adopt"  // takes over an object that exists
	Forget ChangeAction = "forget" // gives an object up and leaves it in place
)

// Write holds the bytes of a change. They may be secret: no report shows them.
type Write struct {
	Before json.RawMessage // the live object; nil for Create
	After  json.RawMessage // the whole object as it is to be; nil for Delete
	// Interim, if set, is the object to have while nodes roll out. After then
	// waits until they are done: a disruption policy must outlive its file.
	Interim json.RawMessage
	// BeforeDigest identifies what the write replaces, and AfterDigest what it
	// leaves in its place. A scrubbed snapshot gives the same ones as its cluster.
	// Each is empty where there is no object, or where a must-gather withholds part of it.
	BeforeDigest, AfterDigest string
	// Intent identifies everything that the write asks for, including annotations. An approval holds it.
	Intent string
	// Shared is set when others own keys of the object, so that only the
	// difference between Before and After may be written.
	Shared bool
	// Recreate is set when the operator would not act on an update, so that the
	// object must be deleted and created again.
	Recreate bool
}

// Diff is the difference in one part, decoded for people.
type Diff struct {
	Part   Part
	Action ChangeAction // Create, Update or Delete
	Before string
	After  string
	// Notes tell what the text does not: a new mode, binary contents, a move.
	Notes []string
	// Secret is set when the text is withheld.
	Secret bool
	// Private is set for a file that other users of the node may not read. Reports that get published withhold its text.
	Private bool
	// Unknown is set when an operator writes the text, and poolform knows only that it changes.
	Unknown bool
	Source  Source
}
