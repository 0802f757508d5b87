package cluster

import (
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// scope says what a snapshot is read or written for.
type scope int

const (
	forPlan    scope = iota
	forHistory       // which adds old rendered configs, events and managed fields
)

func (s scope) hasKind(kind *kube.KindInfo) bool {
	return !kind.Has(kube.NotInSnapshots) && (s == forHistory || !kind.Has(kube.ForHistory))
}

// needs reports whether there can be a use for an object. With no name it
// asks about any object of the namespace.
func (s scope) needs(kind *kube.KindInfo, namespace, name string) bool {
	switch kind {
	case kube.ConfigMaps.KindInfo:
		return kube.ReachesNodes(kind.Ref(namespace, name)) || namespace == kube.RunLog.Namespace && (name == "" || name == kube.RunLog.Name)
	case kube.Events.KindInfo:
		return s.hasKind(kind) && slices.Contains(kube.EventNamespaces, namespace)
	case kube.DaemonSets.KindInfo:
		return kube.NamedLikeDiscovery(namespace) || kube.NamedLikeDiscovery(name)
	}
	return s.hasKind(kind)
}

// operatorPod reports whether a pod is one that every plan reads, drain or no drain.
func operatorPod(pod *kube.Object) bool {
	namespace := pod.Meta.GetNamespace()
	return namespace == kube.EtcdNamespace || namespace == kube.MCONamespace || namespace == kube.TuningNamespace ||
		kube.NamedLikeDiscovery(namespace) || kube.NamedLikeDiscovery(pod.Meta.GetName())
}

// neededConfigs gives the rendered configs to read: those in use, and those that the caller names.
func neededConfigs(state *kube.State, also []plan.Ref) map[string]bool {
	names := state.NamedConfigs()
	for _, ref := range also {
		if kube.MachineConfigs.Is(ref) && kube.IsRenderedName(ref.Name) {
			names[ref.Name] = true
		}
	}
	return names
}

// neededConfigMaps gives those of the named ConfigMaps that can reach nodes. If the trusted certificates may change,
// it adds the others that they are joined from.
func neededConfigMaps(state *kube.State, also []plan.Ref) []plan.Ref {
	refs := lists.Filter(also, func(ref plan.Ref) bool { return kube.ConfigMaps.Is(ref) && kube.ReachesNodes(ref) })
	bundles := []plan.Ref{kube.ConfigMaps.Ref(kube.ConfigNamespace, kube.UserCABundle)}
	if proxy := kube.Proxies.Get(state, "cluster"); proxy != nil && proxy.Spec.TrustedCA.Name != "" {
		bundles = append(bundles, kube.ConfigMaps.Ref(kube.ConfigNamespace, proxy.Spec.TrustedCA.Name))
	}
	if slices.ContainsFunc(also, func(ref plan.Ref) bool { return kube.Proxies.Is(ref) || slices.Contains(bundles, ref) }) {
		refs = append(refs, bundles...)
	}
	slices.SortFunc(refs, plan.Ref.Compare)
	return slices.DeleteFunc(slices.Compact(refs), func(ref plan.Ref) bool { return ref == drainOverride || strings.ContainsAny(ref.Name, "/%") })
}

// hosted reports whether the cluster's control plane, and so its Machine Config Operator, runs elsewhere.
func hosted(state *kube.State) bool {
	if infrastructure := kube.Infrastructures.Get(state, "cluster"); infrastructure != nil {
		return infrastructure.Status.ControlPlaneTopology == configv1.ExternalTopologyMode
	}
	return slices.ContainsFunc(state.List(kube.Nodes.KindInfo), func(node *kube.Object) bool {
		return node.Meta.GetLabels()["hypershift.openshift.io/nodePool"] != ""
	})
}

func hostedError(source string) error {
	return fmt.Errorf("%s has a hosted control plane, so it has no MachineConfigPools to plan for. "+
		"Its nodes are configured through NodePools on the management cluster, which poolform does not handle", source)
}
