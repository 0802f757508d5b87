package schema

import (
	"cmp"
	"reflect"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/poolform/poolform/internal/kube"
)

// Kubelet is the block for kubelet settings. It becomes a KubeletConfig of its own if it has
// name or pool_selector. Otherwise it is merged into one KubeletConfig for each pool.
var Kubelet = &Block{
	Type: "kubelet", Label: "name",
	Fields: slices.Concat(withCommon(
		poolsField, poolSelectorField,
		field("auto_sizing_reserved", Bool, "spec.autoSizingReserved", "Lets each node calculate its system reservation from its own capacity."),
		field("log_level", integerBetween(0, 10), "spec.logLevel", "The kubelet's log verbosity, from 0 to 10."),
		field("tls_security_profile", typeOf(reflect.TypeFor[configv1.TLSSecurityProfile]()), "spec.tlsSecurityProfile", "The kubelet's TLS version and ciphers."),
		field("extra_settings", mapOf(Any), "", "Settings that have no argument here. Write them with the kubelet's own field names."),
	), kubeletFields()),
}

// kubeletTypeOverrides gives stricter types to fields that are plain strings in Go. The operator
// passes these fields to the nodes unchecked, and an invalid value keeps the kubelet from starting.
var kubeletTypeOverrides = map[string]*Type{
	"cpu_manager_policy":      oneOf("none", "static"),
	"memory_manager_policy":   oneOf("None", "Static"),
	"topology_manager_policy": topologyPolicy,
	"topology_manager_scope":  oneOf("container", "pod"),
	"hairpin_mode":            oneOf("promiscuous-bridge", "hairpin-veth", "none"),
	"container_log_max_size":  Quantity,
	"system_reserved":         mapOf(Quantity),
	"kube_reserved":           mapOf(Quantity),

	"eviction_soft_grace_period": mapOf(Duration),
}

var topologyPolicy = oneOf("none", "best-effort", "restricted", "single-numa-node")

func kubeletFields() []Field {
	fields := fieldsOf(reflect.TypeFor[kubeletv1beta1.KubeletConfiguration](), "spec.kubeletConfig.")
	for i, f := range fields {
		fields[i].Type = cmp.Or(kubeletTypeOverrides[f.Name], f.Type)
	}
	return fields
}

// ContainerRuntime is the block that creates one ContainerRuntimeConfig for each of its pools.
var ContainerRuntime = &Block{
	Type: "container_runtime", Label: "name",
	Fields: slices.Concat(
		withCommon(poolsField, poolSelectorField),
		fieldsOf(reflect.TypeFor[mcfgv1.ContainerRuntimeConfiguration](), "spec.containerRuntimeConfig."),
	),
}

// MirrorType is a kind that a registry_mirror block can make, with the list in its spec that holds the sources.
type MirrorType struct {
	Kind *kube.KindInfo
	List string
}

// MirrorTypes holds the values of a registry_mirror block's type.
var MirrorTypes = map[string]MirrorType{
	"digest": {kube.DigestMirrorSets.KindInfo, "imageDigestMirrors"},
	"tag":    {kube.TagMirrorSets.KindInfo, "imageTagMirrors"},
	"icsp":   {kube.ContentSourcePolicies.KindInfo, "repositoryDigestMirrors"},
}

// RegistryMirror is the block for an ImageDigestMirrorSet, an ImageTagMirrorSet or an ImageContentSourcePolicy.
var RegistryMirror = &Block{
	Type: "registry_mirror", Label: "name",
	Fields: withCommon(
		field("type", oneOf("digest", "tag", "icsp"), "", "The kind of object to create: an ImageDigestMirrorSet (`digest`, the default), an ImageTagMirrorSet (`tag`) or the older ImageContentSourcePolicy (`icsp`)."),
	),
	Blocks: []*Block{{Type: "source", Label: "repository", LabelPath: "source", Fields: []Field{
		field("mirrors", Strings, "mirrors", "The mirrors to pull from, in the order in which nodes try them."),
		field("never_contact_source", Bool, "", "Keeps nodes from falling back to the source repository when the mirrors fail. The type `icsp` does not support it."),
	}}},
}

// RegistrySources is the block for the registry lists of Image/cluster.
var RegistrySources = &Block{
	Type: "registry_sources",
	Fields: []Field{
		ForEach,
		field("allowed", Strings, "spec.registrySources.allowedRegistries", "The only registries that nodes may pull from."),
		field("blocked", Strings, "spec.registrySources.blockedRegistries", "Registries that nodes may not pull from."),
		field("insecure", Strings, "spec.registrySources.insecureRegistries", "Registries that nodes may use without a trusted TLS certificate."),
		field("search", Strings, "spec.registrySources.containerRuntimeSearchRegistries", "Registries to search when an image name does not include a registry."),
	},
}
