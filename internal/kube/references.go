package kube

import (
	"regexp"

	"github.com/poolform/poolform/plan"
)

var renderedName = regexp.MustCompile(`^rendered-.+-[0-9a-f]{32}$`)

// IsRenderedName reports whether a MachineConfig is named as the operator names rendered ones.
func IsRenderedName(name string) bool { return renderedName.MatchString(name) }

// ReachesNodes reports whether ref is a Secret or a ConfigMap that the Machine
// Config Operator may read. The Proxy and the Image config can name any
// ConfigMap in openshift-config, so every ConfigMap there counts.
func ReachesNodes(ref plan.Ref) bool {
	if Secrets.Is(ref) {
		return ref.Namespace == ConfigNamespace && ref.Name == "pull-secret"
	}
	return ConfigMaps.Is(ref) && (ref.Namespace == ConfigNamespace || ref.Namespace == MCONamespace)
}

// BelongsToCluster reports whether an object is one that the cluster was installed with and cannot do without. A
// manifest of such an object only edits it.
func BelongsToCluster(ref plan.Ref) bool {
	switch kind := Lookup(ref.Group, ref.Kind); kind {
	case Pools.KindInfo:
		return BuiltInPool(ref.Name)
	case Tuneds.KindInfo:
		return ref.Name == "default"
	case ConfigMaps.KindInfo:
		return ref.Name == "cloud-provider-config"
	case NetworkOperators.KindInfo:
		return true
	default:
		return !kind.Has(Owned | Foreign)
	}
}

// NamedConfigs returns the rendered configs that the state's pools and nodes name.
func (s *State) NamedConfigs() map[string]bool {
	named := map[string]bool{}
	for _, o := range s.objects[Pools.KindInfo] {
		pool := Pools.Of(o)
		named[pool.Spec.Configuration.Name], named[pool.Status.Configuration.Name] = true, true
	}
	for _, o := range s.objects[Nodes.KindInfo] {
		annotations := o.Meta.GetAnnotations()
		named[annotations[CurrentConfigAnnotation]], named[annotations[DesiredConfigAnnotation]] = true, true
	}
	delete(named, "")
	return named
}
