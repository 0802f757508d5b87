package cluster

import (
	"fmt"
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// needed reports whether a plan can have a use for an object. With no name it
// asks about any object of the namespace.
func needed(kind *kube.KindInfo, namespace, name string) bool {
	switch kind {
	case kube.ConfigMaps.KindInfo:
		return kube.ReachesNodes(kind.Ref(namespace, name))
	case kube.DaemonSets.KindInfo:
		return kube.NamedLikeDiscovery(namespace) || kube.NamedLikeDiscovery(name)
	}
	return !kind.Has(kube.NotInSnapshots)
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
