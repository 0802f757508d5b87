package schema

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// WorkerSettings are the fields of feature_discovery that make up the workers'
// configuration file. Their paths are those of that file.
var WorkerSettings = []Field{
	field("sleep_interval", Duration, "core.sleepInterval", "How often a worker looks at its node."),
	field("feature_sources", Strings, "core.featureSources", "The sources that find features. `-name` turns one off."),
	field("label_sources", Strings, "core.labelSources", "The sources that make labels of their own."),
	field("no_publish", Bool, "core.noPublish", "Finds features and publishes none."),
	field("cpuid_allow", Strings, "sources.cpu.cpuid.attributeWhitelist", "The only CPU flags that get a label."),
	field("cpuid_deny", Strings, "sources.cpu.cpuid.attributeBlacklist", "CPU flags that get no label."),
	field("kernel_config_file", String, "sources.kernel.kconfigFile", "Where the kernel's configuration is."),
	field("kernel_config_options", Strings, "sources.kernel.configOpts", "Kernel options that get a label."),
	field("pci_classes", Strings, "sources.pci.deviceClassWhitelist", "PCI device classes that get a label."),
	field("pci_label_fields", Strings, "sources.pci.deviceLabelFields", "What the name of a PCI label is made of."),
	field("usb_classes", Strings, "sources.usb.deviceClassWhitelist", "USB device classes that get a label."),
	field("usb_label_fields", Strings, "sources.usb.deviceLabelFields", "What the name of a USB label is made of."),
}

var (
	tolerations = typeOf(reflect.TypeFor[[]corev1.Toleration]())
	environment = listOf(object(required("name", String, "name", ""), field("value", String, "value", ""), field("value_from", Any, "valueFrom", "")))
)

// FeatureDiscovery is the NodeFeatureDiscovery: the installation of NFD.
var FeatureDiscovery = &Block{
	Type: "feature_discovery",
	Fields: slices.Concat(withCommon(
		namespaceField,
		field("extra_label_namespaces", Strings, "spec.extraLabelNs", "Further label prefixes that rules may use."),
		field("label_filter", String, "spec.labelWhiteList", "A regular expression that the names of labels must match."),
		field("enable_taints", Bool, "spec.enableTaints", "Lets rules taint nodes."),
		field("topology_updater", Bool, "spec.topologyUpdater", "Runs the topology updater."),
		field("prune_on_delete", Bool, "spec.prunerOnDelete", "Removes NFD's labels when the installation is deleted."),
		field("instance", String, "spec.instance", "Keeps the annotations of several installations apart."),
		field("resource_labels", Strings, "spec.resourceLabels", "Labels that become extended resources. Operands from 4.18 do not start with it."),
		field("image", String, "spec.operand.image", "The operand's image. With it the operand no longer follows the operator's upgrades."),
		field("image_pull_policy", String, "spec.operand.imagePullPolicy", "The operand's pull policy."),
		field("service_port", Int32, "spec.operand.servicePort", "The master's port."),
		field("master_env", environment, "spec.operand.masterEnvs", "The master's environment."),
		field("master_tolerations", tolerations, "spec.operand.masterTolerations", "The master's tolerations."),
		field("worker_env", environment, "spec.operand.workerEnvs", "The workers' environment."),
		field("worker_tolerations", tolerations, "spec.operand.workerTolerations", "The workers' tolerations."),
		field("worker_node_selector", StringMap, "spec.operand.workerNodeSelector", "The nodes that run a worker."),
		field("worker_priority_class", String, "spec.operand.workerPriorityClassName", "The workers' priority class."),
		field("gc_tolerations", tolerations, "spec.operand.gcTolerations", "The garbage collector's tolerations."),
		field("gc_node_selector", StringMap, "spec.operand.gcNodeSelector", "The nodes that may run the garbage collector."),
		field("worker_config", String, "spec.workerConfig.configData", "The whole text of the workers' configuration, in place of the fields below."),
	), withoutPaths(WorkerSettings)),
}

func withoutPaths(fields []Field) []Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Path = ""
	}
	return fields
}

var featureMatch = &Block{Type: "match", Label: "feature", Open: Match, Fields: []Field{
	field("expressions", mapOf(Match), "", "Tests of elements whose names are not plain words. Any other argument is a test too."),
	field("match_name", Match, "", "A test of the names of the feature's elements."),
}}

// Rule is one rule of a NodeFeatureRule.
var Rule = &Block{
	Type: "rule", Label: "name", LabelPath: "name",
	Fields: []Field{
		field("labels", StringMap, "labels", "Labels for the nodes that match."),
		field("labels_template", String, "labelsTemplate", "A Go template that prints further labels."),
		field("annotations", StringMap, "annotations", "Annotations for the nodes that match."),
		field("vars", StringMap, "vars", "Values that later rules see as the feature `rule.matched`."),
		field("vars_template", String, "varsTemplate", "A Go template that prints further vars."),
		field("extended_resources", StringMap, "extendedResources", "Extended resources for the nodes that match."),
		field("taints", listOf(object(
			required("key", String, "key", ""), field("value", String, "value", ""),
			required("effect", oneOf("NoSchedule", "PreferNoSchedule", "NoExecute"), "effect", ""),
		)), "taints", "Taints for the nodes that match. They need `enable_taints`."),
	},
	Blocks: []*Block{featureMatch, {Type: "match_any", Blocks: []*Block{featureMatch}}},
}

// FeatureRule is a NodeFeatureRule. The block itself is one Rule, so its labels
// and annotations are for nodes, and those of the object have other names.
var FeatureRule = &Block{
	Type: "feature_rule", Label: "name",
	Fields: slices.Concat([]Field{
		ForEach, nameField, preventDestroy, namespaceField,
		field("object_labels", StringMap, "metadata.labels", "The object's own labels."),
		field("object_annotations", StringMap, "metadata.annotations", "The object's own annotations."),
	}, withoutPaths(Rule.Fields)),
	Blocks: slices.Concat(Rule.Blocks, []*Block{Rule}),
}
