package changeset

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// place gives a declaration the group and namespace that it has in this cluster, and
// reports whether the cluster can hold it.
func (r *resolver) place(d *declaration) bool {
	if d.Form != plan.Literal && d.kind == kube.FeatureRules.KindInfo {
		d.kind = r.ruleKind(d.Ref.Name)
		d.object["apiVersion"] = d.kind.APIVersion()
	}
	d.Ref = d.kind.Ref(r.namespaceOf(d.kind, d.Ref), d.Ref.Name)
	jsonobj.Set(d.object, nil, "metadata", "namespace")
	if d.Ref.Namespace != "" {
		jsonobj.Set(d.object, d.Ref.Namespace, "metadata", "namespace")
	}

	switch access := r.state.Access(d.kind); {
	case r.offline, d.kind.Has(kube.Foreign): // the same change may install that operator
		return true
	case access == kube.NotServed:
		r.addDiagnostic(d.Origin.Source, fmt.Sprintf("This cluster does not serve %s (%s)", d.kind.Name, d.kind.APIVersion()), r.whatToInstall(d.kind))
	case access == kube.Forbidden:
		r.addDiagnostic(d.Origin.Source, fmt.Sprintf("%s cannot be planned without permission to read it", d.Ref),
			fmt.Sprintf("Grant get, list and watch on %s.", d.kind.GVR().GroupResource()))
	case kube.Nodes.Is(d.Ref) && r.state.Get(d.Ref) == nil:
		r.addDiagnostic(d.Origin.Source, fmt.Sprintf("The cluster has no node %q", d.Ref.Name),
			"Writing to it would create an empty Node."+words.DidYouMean(d.Ref.Name, names(r.state.List(d.kind)))+" `oc get nodes` lists them.")
	case kube.Pools.Is(d.Ref) && d.Form == plan.Keys && r.state.Get(d.Ref) == nil:
		r.addDiagnostic(d.Origin.Source, fmt.Sprintf("The cluster has no pool %q", d.Ref.Name), "Only a pool that exists can have single fields set.")
	default:
		return true
	}
	return false
}

// ruleKind picks the API group for a feature rule.
func (r *resolver) ruleKind(name string) *kube.KindInfo {
	upstream, fork := kube.FeatureRules.KindInfo, kube.ForkFeatureRules.KindInfo
	served := func(kind *kube.KindInfo) bool {
		access := r.state.Access(kind)
		return access != kube.NotServed && access != kube.Unread || len(r.state.List(kind)) > 0
	}
	switch {
	case len(r.named(fork, name)) > 0: // the rule of the same name in upstream's group is the operator's copy
		return fork
	case served(upstream):
		return upstream
	case r.state.Access(fork) == kube.NotServed:
		return upstream
	case served(fork) || r.state.Access(upstream) == kube.NotServed || !r.release.CopiesRules:
		return fork
	}
	return upstream
}

// namespaceOf fills in a namespace that was left out with the one in which the
// object exists, or else the one that its operator watches.
func (r *resolver) namespaceOf(kind *kube.KindInfo, ref plan.Ref) string {
	if !r.state.Namespaced(kind) {
		return ""
	}
	if ref.Namespace != "" {
		return ref.Namespace
	}
	if existing := r.named(kind, ref.Name); len(existing) == 1 {
		return existing[0].Meta.GetNamespace()
	}
	if isDiscovery(kind) {
		if instances := kube.Discoveries.List(r.state); len(instances) > 0 {
			return instances[0].Namespace
		}
		return kube.DiscoveryNamespace
	}
	return cmp.Or(kind.DefaultNamespace, "default")
}

// named returns the objects of a kind and name, in any namespace.
func (r *resolver) named(kind *kube.KindInfo, name string) []*kube.Object {
	if r.byName[kind] == nil {
		r.byName[kind] = map[string][]*kube.Object{}
		for _, o := range r.state.List(kind) {
			r.byName[kind][o.Meta.GetName()] = append(r.byName[kind][o.Meta.GetName()], o)
		}
	}
	return r.byName[kind][name]
}

func isDiscovery(kind *kube.KindInfo) bool { return strings.HasPrefix(kind.Group, "nfd.") }

func (r *resolver) whatToInstall(kind *kube.KindInfo) string {
	switch {
	case kind == kube.FeatureRules.KindInfo && r.state.Access(kube.ForkFeatureRules.KindInfo) != kube.NotServed:
		return "Its Node Feature Discovery takes rules as " + kube.ForkFeatureRules.APIVersion() + ". Change the apiVersion."
	case kind == kube.ForkFeatureRules.KindInfo && r.state.Access(kube.FeatureRules.KindInfo) != kube.NotServed:
		return "Its Node Feature Discovery takes rules as " + kube.FeatureRules.APIVersion() + ". Change the apiVersion."
	case isDiscovery(kind):
		return "Install the Node Feature Discovery Operator (package nfd in OperatorHub) into the namespace " + kube.DiscoveryNamespace + ", then plan again."
	case kind.Group == kube.Tuneds.Group || kind == kube.PerformanceProfiles.KindInfo:
		return "Install the Node Tuning Operator by adding NodeTuning to spec.capabilities.additionalEnabledCapabilities of ClusterVersion/version, then plan again."
	}
	return "It needs a newer release of OpenShift, or a feature gate that is off."
}
