package schema

import (
	"cmp"
	"reflect"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
)

// Kubelet is a KubeletConfig, or settings for the one that each pool gets.
var Kubelet = &Block{
	Type: "kubelet", Label: "name",
	Fields: slices.Concat(withCommon(
		poolsField, poolSelector,
		field("auto_sizing_reserved", Bool, "spec.autoSizingReserved", "Sizes `system_reserved` from each node's capacity."),
		field("log_level", between(0, 10), "spec.logLevel", "The kubelet's verbosity."),
		field("tls_security_profile", typeOf(reflect.TypeFor[configv1.TLSSecurityProfile]()), "spec.tlsSecurityProfile", "The kubelet's TLS version and ciphers."),
		field("extra_settings", mapOf(Any), "", "Keys that have no field here, in the kubelet's own spelling."),
	), kubeletFields()),
}

// stricter holds the kubelet's fields that are plain strings in Go, but with which it does
// not start unless they are right. The operator passes them on to the nodes unchecked.
var stricter = map[string]*Type{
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
		fields[i].Type = cmp.Or(stricter[f.Name], f.Type)
	}
	return fields
}

// ContainerRuntime is one ContainerRuntimeConfig for each pool.
var ContainerRuntime = &Block{
	Type: "container_runtime", Label: "name",
	Fields: slices.Concat(
		withCommon(poolsField, poolSelector),
		fieldsOf(reflect.TypeFor[mcfgv1.ContainerRuntimeConfiguration](), "spec.containerRuntimeConfig."),
	),
}

// RegistryMirror is an ImageDigestMirrorSet, an ImageTagMirrorSet or an ImageContentSourcePolicy.
var RegistryMirror = &Block{
	Type: "registry_mirror", Label: "name",
	Fields: withCommon(
		field("type", oneOf("digest", "tag", "icsp"), "", "ImageDigestMirrorSet (the default), ImageTagMirrorSet, or the older ImageContentSourcePolicy."),
	),
	Blocks: []*Block{{Type: "source", Label: "repository", LabelPath: "source", Fields: []Field{
		field("mirrors", Strings, "mirrors", "Where to pull from instead, in order."),
		field("never_contact_source", Bool, "", "Does not fall back to the source. Not for `icsp`."),
	}}},
}

// RegistrySources holds the registry lists of Image/cluster.
var RegistrySources = &Block{
	Type: "registry_sources",
	Fields: []Field{
		ForEach,
		field("allowed", Strings, "spec.registrySources.allowedRegistries", "The only registries that nodes may pull from."),
		field("blocked", Strings, "spec.registrySources.blockedRegistries", "Registries that nodes may not pull from."),
		field("insecure", Strings, "spec.registrySources.insecureRegistries", "Registries without a trusted certificate."),
		field("search", Strings, "spec.registrySources.containerRuntimeSearchRegistries", "Registries to search for an image with a short name."),
	},
}
