package kube

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

var (
	renderedName = regexp.MustCompile(`^rendered-.+-[0-9a-f]{32}$`)
	renderedWord = regexp.MustCompile(`\brendered-[a-z0-9.-]+-[0-9a-f]{32}\b`)
)

// IsRenderedName reports whether a MachineConfig is named as the operator names rendered ones.
func IsRenderedName(name string) bool { return renderedName.MatchString(name) }

// RenderedFor names the pool of a rendered config. It is empty for any other name.
func RenderedFor(name string) string {
	if !IsRenderedName(name) {
		return ""
	}
	return name[len("rendered-"):strings.LastIndex(name, "-")]
}

// RenderedHash returns the end of a rendered config's name, which the operator works out from the contents.
func RenderedHash(name string) string { return name[strings.LastIndex(name, "-")+1:] }

// RenderedNameIn returns the first name of a rendered config in a message, or nothing.
func RenderedNameIn(message string) string { return renderedWord.FindString(message) }

// SourceNames lists the MachineConfigs that a pool says one of its rendered configs is merged from.
func SourceNames(configuration mcfgv1.MachineConfigPoolStatusConfiguration) []string {
	return lists.Map(configuration.Source, func(source corev1.ObjectReference) string { return source.Name })
}

// CompareAge orders objects by their creation, which is known to the second, and then by their last write.
func CompareAge(a, b metav1.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
		cmp.Compare(Revision(a.GetResourceVersion()), Revision(b.GetResourceVersion())), cmp.Compare(a.GetName(), b.GetName()))
}

// Revision reads a resourceVersion as a number, which is etcd's revision. None is the oldest.
func Revision(resourceVersion string) uint64 {
	number, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return number
}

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
