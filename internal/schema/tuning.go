package schema

import (
	"math"
	"slices"
)

var (
	namespaceField = field("namespace", String, "metadata.namespace", "The namespace of the object. The default is the namespace that the operator normally runs in.")
	priorityField  = field("priority", integerBetween(0, math.MaxInt64), "priority", "If several profiles match a node, the node runs the one with the lowest number. The default is 25 for a built-in pool such as `worker`, and 15 otherwise.")

	profileFields = []Field{
		field("summary", String, "", "A one-line description of the profile."),
		field("include", Strings, "", "The parent profiles to inherit from. The default is `openshift-node`, or `openshift-control-plane` if `master` is the only pool."),
		field("variables", StringMap, "", "The entries of the `[variables]` section. poolform writes each variable after the variables that it refers to."),
		field("sysctl", StringMap, "", "The entries of the `[sysctl]` section."),
		field("kernel_arguments", Strings, "", "Kernel arguments to add to those of the parent profiles."),
		field("data", String, "", "The complete text of the profile. It cannot be combined with `summary`, `include`, `variables`, `sysctl`, `kernel_arguments` or `section` blocks."),
	}
	sectionBlock = &Block{Type: "section", Label: "name", Open: String, Fields: []Field{
		field("entries", StringMap, "", "Entries whose keys are not valid HCL names. Every other argument in the block also becomes an entry of the section."),
	}}
	labelMatch = newLabelMatch()
)

func newLabelMatch() *Block {
	match := &Block{Type: "match", Label: "label", Path: "match", LabelPath: "label", Fields: []Field{
		field("value", String, "value", "The value that the label must have. By default, any value matches."),
		field("type", oneOf("node", "pod"), "type", "Whether to look for the label on the node or on the pods that run on it."),
	}}
	match.Blocks = []*Block{match}
	return match
}

// TuningProfile is the block for a Tuned. Its own arguments describe one profile and the nodes
// that run it. Nested profile and recommend blocks add more profiles and recommendations.
var TuningProfile = &Block{
	Type: "tuning_profile", Label: "name",
	Fields: slices.Concat(withCommon(
		namespaceField, poolsField,
		field(priorityField.Name, priorityField.Type, "", priorityField.Doc),
		field("management_state", oneOf("Managed", "Unmanaged", "Removed", "Force"), "spec.managementState", "The management state of the operator. It has an effect only on the Tuned named `default`."),
	), profileFields),
	Blocks: []*Block{
		sectionBlock,
		{Type: "match", Label: "label", LabelPath: "label", Fields: labelMatch.Fields, Blocks: labelMatch.Blocks},
		{Type: "profile", Label: "name", Fields: profileFields, Blocks: []*Block{sectionBlock}},
		{Type: "recommend", Label: "profile", LabelPath: "profile", Blocks: []*Block{labelMatch}, Fields: []Field{
			poolsField, priorityField,
			field("machine_config_labels", StringMap, "machineConfigLabels", "Applies the profile to the pools that select MachineConfigs with these labels. Use either this or `pools`."),
			field("debug", Bool, "operand.debug", "Turns on TuneD's debug log."),
			field("verbosity", Int32, "operand.verbosity", "The log verbosity of the operator's daemon on each node."),
			field("reapply_sysctl", Bool, "operand.tunedConfig.reapply_sysctl", "Applies the node's own sysctl files again after the profile, so that they override it."),
		}},
	},
}

// PerformanceProfile is the block for a PerformanceProfile.
var PerformanceProfile = &Block{
	Type: "performance_profile", Label: "name",
	Fields: withCommon(
		field("pools", Strings, "", "The pool to tune, as a list of one name. It sets the defaults of `node_selector`, `pool_selector` and `machine_config_labels`."),
		field("node_selector", StringMap, "spec.nodeSelector", "The labels that select the nodes to tune."),
		field("pool_selector", StringMap, "spec.machineConfigPoolSelector", "The labels that select the pool to tune."),
		field("machine_config_labels", StringMap, "spec.machineConfigLabel", "The labels to put on the MachineConfig that the operator generates."),
		required("cpu", object(
			required("reserved", String, "reserved", ""), required("isolated", String, "isolated", ""),
			field("offlined", String, "offlined", ""), field("shared", String, "shared", ""),
			field("balance_isolated", Bool, "balanceIsolated", ""),
		), "spec.cpu", "The CPU sets. You must set `reserved` and `isolated`."),
		field("hugepages", object(
			field("default_size", String, "defaultHugepagesSize", ""),
			field("pages", listOf(object(
				field("size", String, "size", ""), field("count", nonNegativeInt32, "count", ""), field("node", nonNegativeInt32, "node", ""),
			)), "pages", ""),
		), "spec.hugepages", "The huge pages to allocate. `node` is the number of a NUMA node."),
		field("kernel_arguments", Strings, "spec.additionalKernelArgs", "Kernel arguments to add to those that the operator computes."),
		field("realtime_kernel", Bool, "spec.realTimeKernel.enabled", "Runs the real-time kernel."),
		field("kernel_page_size", oneOf("4k", "64k"), "spec.kernelPageSize", "The kernel's page size. `64k` works only on arm64."),
		field("topology_policy", topologyPolicy, "spec.numa.topologyPolicy", "The kubelet's topology manager policy."),
		field("workload_hints", object(
			field("realtime", Bool, "realTime", ""), field("high_power_consumption", Bool, "highPowerConsumption", ""),
			field("per_pod_power_management", Bool, "perPodPowerManagement", ""), field("mixed_cpus", Bool, "mixedCpus", ""),
		), "spec.workloadHints", "Hints about the workload, which tell the operator how to balance latency against power use."),
		field("net", object(
			field("user_level_networking", Bool, "userLevelNetworking", ""),
			field("devices", listOf(object(
				field("interface_name", String, "interfaceName", ""), field("vendor_id", String, "vendorID", ""), field("device_id", String, "deviceID", ""),
			)), "devices", ""),
		), "spec.net", "Limits the number of queues of network devices to the number of reserved CPUs."),
		field("globally_disable_irq_load_balancing", Bool, "spec.globallyDisableIrqLoadBalancing", "Keeps interrupts off all isolated CPUs."),
		field("hardware_tuning", object(
			field("isolated_cpu_freq", nonNegativeInt32, "isolatedCpuFreq", ""), field("reserved_cpu_freq", nonNegativeInt32, "reservedCpuFreq", ""),
		), "spec.hardwareTuning", "The maximum frequencies of the isolated and the reserved CPUs, in kHz."),
	),
}
