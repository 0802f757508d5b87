package plan

import "encoding/json"

// Delivery is an object that another tool writes to the cluster, because a wrapper in the input holds it. A plan shows
// what comes of it, and an apply leaves it alone.
type Delivery struct {
	// Object has the form Literal. Its JSON is nil where Method needs none.
	Object
	// Wrapper is the object that holds it, as Kind/name.
	Wrapper string
	Method  Method
	// MetadataMethod, if set, takes the place of MustHave or MustOnlyHave for labels and annotations.
	MetadataMethod Method
	// Selector is a label selector that picks the objects, if Ref has no name.
	Selector json.RawMessage
	// Scan names the compliance scan that a remediation comes from. The scan decides the pool.
	Scan string
}

// Method is how a tool writes an object.
type Method string

// The methods of the tools that poolform can see through.
const (
	ClientApply  Method = "apply"        // as client-side `oc apply` does
	MustHave     Method = "musthave"     // ACM's merge, which removes nothing
	MustOnlyHave Method = "mustonlyhave" // ACM's replacement of each top-level field
	MergeOrAdd   Method = "merge-or-add" // a merge patch, which creates the object if it is missing
	CreateOnly   Method = "create-only"
	Remove       Method = "remove"
	Remediate    Method = "remediate" // as the Compliance Operator applies a remediation

	// These patch an object that exists. The JSON is the patch.
	MergePatch     Method = "merge-patch"
	StrategicPatch Method = "strategic-patch"
	JSONPatch      Method = "json-patch"
)

// Unpredictable is a part of the input that counts as a reboot of every node that it may reach.
type Unpredictable struct {
	// Origin has the Kind/name of the object, or of its wrapper, as its address.
	Origin   Origin
	Why, Fix string
	// Ref and Known narrow down the nodes. Ref is the object that would be written, as far as that is known, and Known
	// holds those of its labels and selectors that are certain. Without them, every node may be reached.
	Ref   Ref
	Known json.RawMessage
}
