package schema

import (
	"math"
	"slices"
)

var (
	namespaceField = field("namespace", String, "metadata.namespace", "The object's namespace, where it is not the operator's usual one.")
	priorityField  = field("priority", between(0, math.MaxInt64), "priority", "The lowest number wins. Default: 15 for a custom pool or a `match`, 25 for `master` and `worker`.")

	profileFields = []Field{
		field("summary", String, "", "One line about the profile."),
		field("include", Strings, "", "Parent profiles. Default: `openshift-node`, or `openshift-control-plane` for `master` alone."),
		field("variables", StringMap, "", "The `[variables]` section. One that uses another comes after it."),
		field("sysctl", StringMap, "", "The `[sysctl]` section."),
		field("kernel_arguments", Strings, "", "Arguments added to those of the parents."),
		field("data", String, "", "The whole text of the profile, in place of the other fields and of `section`."),
	}
	section = &Block{Type: "section", Label: "name", Open: String, Fields: []Field{
		field("entries", StringMap, "", "Entries whose keys are not plain words. Any other argument is an entry too."),
	}}
	labelMatch = newLabelMatch()
)

func newLabelMatch() *Block {
	match := &Block{Type: "match", Label: "label", Path: "match", LabelPath: "label", Fields: []Field{
		field("value", String, "value", "The label's value. Default: any."),
		field("type", oneOf("node", "pod"), "type", "Whether the label is on the node or on a pod that runs there."),
	}}
	match.Blocks = []*Block{match}
	return match
}

// TuningProfile is a Tuned. The block itself describes one profile and who gets
// it; its profile and recommend blocks describe further ones.
var TuningProfile = &Block{
	Type: "tuning_profile", Label: "name",
	Fields: slices.Concat(withCommon(
		namespaceField, poolsField,
		field(priorityField.Name, priorityField.Type, "", priorityField.Doc),
		field("management_state", oneOf("Managed", "Unmanaged", "Removed", "Force"), "spec.managementState", "The operator heeds it only on the Tuned named `default`."),
	), profileFields),
	Blocks: []*Block{
		section,
		{Type: "match", Label: "label", LabelPath: "label", Fields: labelMatch.Fields, Blocks: labelMatch.Blocks},
		{Type: "profile", Label: "name", Fields: profileFields, Blocks: []*Block{section}},
		{Type: "recommend", Label: "profile", LabelPath: "profile", Blocks: []*Block{labelMatch}, Fields: []Field{
			poolsField, priorityField,
			field("machine_config_labels", StringMap, "machineConfigLabels", "Fits the pools that select these labels, in place of `pools`."),
			field("debug", Bool, "operand.debug", "Turns on TuneD's debug log."),
			field("verbosity", Int32, "operand.verbosity", "The verbosity of the operator's daemon."),
			field("reapply_sysctl", Bool, "operand.tunedConfig.reapply_sysctl", "Lets the host's sysctl files override the profile."),
		}},
	},
}

// PerformanceProfile is a PerformanceProfile, field for field.
var PerformanceProfile = &Block{
	Type: "performance_profile", Label: "name",
	Fields: withCommon(
		field("pools", Strings, "", "The one pool that gets this. It fills in the next three fields."),
		field("node_selector", StringMap, "spec.nodeSelector", "The labels of the nodes."),
		field("pool_selector", StringMap, "spec.machineConfigPoolSelector", "The labels of the pool."),
		field("machine_config_labels", StringMap, "spec.machineConfigLabel", "The labels of the generated MachineConfig."),
		required("cpu", object(
			required("reserved", String, "reserved", ""), required("isolated", String, "isolated", ""),
			field("offlined", String, "offlined", ""), field("shared", String, "shared", ""),
			field("balance_isolated", Bool, "balanceIsolated", ""),
		), "spec.cpu", "The CPU sets. `reserved` and `isolated` are required."),
		field("hugepages", object(
			field("default_size", String, "defaultHugepagesSize", ""),
			field("pages", listOf(object(
				field("size", String, "size", ""), field("count", natural, "count", ""), field("node", natural, "node", ""),
			)), "pages", ""),
		), "spec.hugepages", "Huge pages. `node` is a NUMA node."),
		field("kernel_arguments", Strings, "spec.additionalKernelArgs", "Arguments added to those that the operator computes."),
		field("realtime_kernel", Bool, "spec.realTimeKernel.enabled", "Runs the real-time kernel."),
		field("kernel_page_size", oneOf("4k", "64k"), "spec.kernelPageSize", "`64k` is for arm64 only."),
		field("topology_policy", topologyPolicy, "spec.numa.topologyPolicy", "The kubelet's topology manager policy."),
		field("workload_hints", object(
			field("realtime", Bool, "realTime", ""), field("high_power_consumption", Bool, "highPowerConsumption", ""),
			field("per_pod_power_management", Bool, "perPodPowerManagement", ""), field("mixed_cpus", Bool, "mixedCpus", ""),
		), "spec.workloadHints", "What to trade for latency."),
		field("net", object(
			field("user_level_networking", Bool, "userLevelNetworking", ""),
			field("devices", listOf(object(
				field("interface_name", String, "interfaceName", ""), field("vendor_id", String, "vendorID", ""), field("device_id", String, "deviceID", ""),
			)), "devices", ""),
		), "spec.net", "Limits the queues of network devices to the reserved CPUs."),
		field("globally_disable_irq_load_balancing", Bool, "spec.globallyDisableIrqLoadBalancing", "Keeps interrupts off all isolated CPUs."),
		field("hardware_tuning", object(
			field("isolated_cpu_freq", natural, "isolatedCpuFreq", ""), field("reserved_cpu_freq", natural, "reservedCpuFreq", ""),
		), "spec.hardwareTuning", "The highest CPU frequencies, in kHz."),
	),
}
