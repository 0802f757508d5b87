package kube

import "github.com/poolform/poolform/plan"

// Traits says how poolform treats a kind. The table in kinds.go gives each kind
// its traits, and every other list of kinds is derived from them.
type Traits uint32

// How a kind is served and read.
const (
	// Namespaced is the usual scope. That of NodeFeatureRule depends on who
	// installed it, so ask [State.Namespaced] about a particular cluster.
	Namespaced Traits = 1 << iota
	// ReadAll means that every plan lists all objects of the kind. Of any other
	// kind it reads only the few objects that it needs.
	ReadAll
	// Watched means that apply follows the kind while it waits. deploy/rbac.yaml
	// lets apply write the watched kinds that are Owned or Shared.
	Watched
	// NotInSnapshots means that no snapshot holds the kind and no plan reads it.
	NotInSnapshots
	// ExpectedInSnapshots means that a plan tells the user if a snapshot lacks the kind.
	ExpectedInSnapshots
	// ForHistory means that only `history` reads the kind, and only a snapshot with --history holds it.
	ForHistory
	// WasPreview means that older releases serve the kind as v1alpha1.
	WasPreview

	// How a kind appears in a user's input.

	// Owned means that a configuration can own whole objects of the kind, and so create and delete them.
	Owned
	// Shared means that the objects exist already, and a configuration owns only single keys of them.
	Shared
	// Foreign means that the kind is another operator's. A plan predicts what comes of its manifests, and apply never writes them.
	Foreign
	// Workload means that users never configure a node with the kind, so a manifest of it is left out of the plan.
	Workload
	// UniqueName means that no other API has a kind of this name, so a manifest that nearly matches it has a typo.
	UniqueName

	// Which controller takes the kind as its input.

	// FeedsRender is for what the Machine Config Operator reads directly when it renders a pool and updates its nodes.
	FeedsRender
	// FeedsNumberedConfigs is for objects that each give one MachineConfig with a numeric suffix for every pool that they select.
	FeedsNumberedConfigs
	// FeedsRegistries is for the sources of registries.conf.
	FeedsRegistries
	// FeedsSignatures is for the sources of the signature rules in policy.json.
	FeedsSignatures
	// FeedsTemplates is for the cluster settings behind the template configs and the 97- and 98- configs.
	FeedsTemplates
	// FeedsImageBuilds is for what makes a pool boot an image that is built in the cluster.
	FeedsImageBuilds
	// FeedsPinnedImages is for the images that nodes pull ahead and keep. Nothing is rendered from them.
	FeedsPinnedImages
	// FeedsTuning is for the inputs of the Node Tuning Operator.
	FeedsTuning
	// FeedsDiscovery is for the inputs of Node Feature Discovery.
	FeedsDiscovery
	// FeedsSRIOV is for the inputs of the SR-IOV Network Operator.
	FeedsSRIOV
)

// Has reports whether the kind has at least one of the traits. A nil kind has none.
func (k *KindInfo) Has(traits Traits) bool { return k != nil && k.Traits&traits != 0 }

// Match reports whether ref names an object whose kind has at least one of the traits.
func (t Traits) Match(ref plan.Ref) bool { return Lookup(ref.Group, ref.Kind).Has(t) }

// Kinds lists the kinds that have at least one of the traits, in the order of the table.
func (t Traits) Kinds() []*KindInfo {
	var found []*KindInfo
	for _, kind := range kinds {
		if kind.Has(t) {
			found = append(found, kind)
		}
	}
	return found
}
