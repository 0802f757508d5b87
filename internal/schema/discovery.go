package schema

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// WorkerSettings are the fields of feature_discovery that make up the NFD workers'
// configuration file. Their paths are relative to that file, not to the object.
var WorkerSettings = []Field{
	field("sleep_interval", Duration, "core.sleepInterval", "How often an NFD worker scans its node."),
	field("feature_sources", Strings, "core.featureSources", "The sources that NFD workers use to detect features. Write `-name` to turn a source off."),
	field("label_sources", Strings, "core.labelSources", "The sources that create labels without needing a rule."),
	field("no_publish", Bool, "core.noPublish", "Makes the NFD workers detect features without publishing them."),
	field("cpuid_allow", Strings, "sources.cpu.cpuid.attributeWhitelist", "The only CPU flags that get a label."),
	field("cpuid_deny", Strings, "sources.cpu.cpuid.attributeBlacklist", "CPU flags that get no label."),
	field("kernel_config_file", String, "sources.kernel.kconfigFile", "The path of the kernel's build configuration file."),
	field("kernel_config_options", Strings, "sources.kernel.configOpts", "Kernel options that get a label."),
	field("pci_classes", Strings, "sources.pci.deviceClassWhitelist", "PCI device classes that get a label."),
	field("pci_label_fields", Strings, "sources.pci.deviceLabelFields", "The device fields, such as `class` and `vendor`, that make up the name of a PCI label."),
	field("usb_classes", Strings, "sources.usb.deviceClassWhitelist", "USB device classes that get a label."),
	field("usb_label_fields", Strings, "sources.usb.deviceLabelFields", "The device fields that make up the name of a USB label."),
}

var (
	tolerations = typeOf(reflect.TypeFor[[]corev1.Toleration]())
	envVars     = listOf(object(required("name", String, "name", ""), field("value", String, "value", ""), field("value_from", Any, "valueFrom", "")))
)

// FeatureDiscovery is the block for the NodeFeatureDiscovery object, which installs NFD.
var FeatureDiscovery = &Block{
	Type: "feature_discovery",
	Fields: slices.Concat(withCommon(
		namespaceField,
		field("extra_label_namespaces", Strings, "spec.extraLabelNs", "Additional label prefixes that rules may use."),
		field("label_filter", String, "spec.labelWhiteList", "A regular expression. NFD sets a label only if the part of its name after the slash matches."),
		field("enable_taints", Bool, "spec.enableTaints", "Allows rules to put taints on nodes."),
		field("topology_updater", Bool, "spec.topologyUpdater", "Runs NFD's topology updater."),
		field("prune_on_delete", Bool, "spec.prunerOnDelete", "Removes NFD's labels from the nodes when the NodeFeatureDiscovery is deleted."),
		field("instance", String, "spec.instance", "A name for this installation of NFD, which keeps its node annotations separate from those of other installations."),
		field("resource_labels", Strings, "spec.resourceLabels", "Labels to publish as extended resources. On 4.18 and later, NFD does not start if this is set."),
		field("image", String, "spec.operand.image", "The image of the NFD pods. If you set it, upgrading the operator no longer upgrades them."),
		field("image_pull_policy", String, "spec.operand.imagePullPolicy", "The image pull policy of the NFD pods."),
		field("service_port", Int32, "spec.operand.servicePort", "The port of the NFD master."),
		field("master_env", envVars, "spec.operand.masterEnvs", "Environment variables for the NFD master."),
		field("master_tolerations", tolerations, "spec.operand.masterTolerations", "Tolerations for the NFD master."),
		field("worker_env", envVars, "spec.operand.workerEnvs", "Environment variables for the NFD workers."),
		field("worker_tolerations", tolerations, "spec.operand.workerTolerations", "Tolerations for the NFD workers."),
		field("worker_node_selector", StringMap, "spec.operand.workerNodeSelector", "Selects the nodes that run an NFD worker."),
		field("worker_priority_class", String, "spec.operand.workerPriorityClassName", "The priority class of the NFD workers."),
		field("gc_tolerations", tolerations, "spec.operand.gcTolerations", "Tolerations for NFD's garbage collector."),
		field("gc_node_selector", StringMap, "spec.operand.gcNodeSelector", "Selects the nodes that may run NFD's garbage collector."),
		field("worker_config", String, "spec.workerConfig.configData", "The complete text of the NFD workers' configuration file. Use either this or the arguments below."),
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
	field("expressions", mapOf(Match), "", "Tests for elements whose names are not valid HCL names. You can write any other test directly as an argument of the block."),
	field("match_name", Match, "", "A test that is applied to the names of the feature's elements instead of their values."),
}}

// Rule is the block for one rule of a NodeFeatureRule.
var Rule = &Block{
	Type: "rule", Label: "name", LabelPath: "name",
	Fields: []Field{
		field("labels", StringMap, "labels", "Labels for the nodes that match."),
		field("labels_template", String, "labelsTemplate", "A Go template that prints additional labels, one `key=value` on each line."),
		field("annotations", StringMap, "annotations", "Annotations for the nodes that match."),
		field("vars", StringMap, "vars", "Values that later rules can test through the feature `rule.matched`."),
		field("vars_template", String, "varsTemplate", "A Go template that prints additional `vars`, one `key=value` on each line."),
		field("extended_resources", StringMap, "extendedResources", "Extended resources for the nodes that match."),
		field("taints", listOf(object(
			required("key", String, "key", ""), field("value", String, "value", ""),
			required("effect", oneOf("NoSchedule", "PreferNoSchedule", "NoExecute"), "effect", ""),
		)), "taints", "Taints for the nodes that match. They take effect only if `feature_discovery` sets `enable_taints`."),
	},
	Blocks: []*Block{featureMatch, {Type: "match_any", Blocks: []*Block{featureMatch}}},
}

// FeatureRule is the block for a NodeFeatureRule. The block is itself a Rule, so labels and
// annotations apply to nodes. The object's own are set with object_labels and object_annotations.
var FeatureRule = &Block{
	Type: "feature_rule", Label: "name",
	Fields: slices.Concat([]Field{
		ForEach, nameField, preventDestroyField, namespaceField,
		field("object_labels", StringMap, "metadata.labels", "Labels for the NodeFeatureRule object itself."),
		field("object_annotations", StringMap, "metadata.annotations", "Annotations for the NodeFeatureRule object itself."),
	}, withoutPaths(Rule.Fields)),
	Blocks: slices.Concat(Rule.Blocks, []*Block{Rule}),
}
