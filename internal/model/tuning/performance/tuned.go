package performance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
)

const (
	tunedPrefix   = "openshift-node-performance-"
	tunedPriority = 20
	// platform picks the vendor's parent, as the operator's own profile does.
	platform = `${f:lscpu_check:GenuineIntel:intel-x86:AuthenticAMD:amd-x86:Architecture\:\s+aarch64:arm-aarch64}`
)

// intelOrder is where Intel's parent pins each key. Other vendors' keys come in the order that they are set.
var intelOrder = []string{
	"cpu_part", "iommu_intel", "isolation", "realtime_nohzfull", "realtime_intel", "realtime_nosoftlookup",
	"realtime_intel_nmi", "realtime_common", "power_performance", "power_performance_intel",
	"idle_poll", "idle_poll_intel", "hugepages", "pstate",
}

// argument is a cmdline_<key> of a bootloader section. The keys are the
// operator's, since profiles that include these override them by name.
type argument struct {
	when       bool
	key, value string
}

func bootloader(arguments ...argument) string {
	text := "[bootloader]\n"
	for _, a := range arguments {
		if a.when {
			text += "cmdline_" + a.key + "=" + a.value + "\n"
		}
	}
	return text
}

// tuned gives profiles with the operator's names and arguments. Upstream: NewNodePerformance.
func (p *Products) tuned(options Options) *kube.Tuned {
	_, _, ref := Refs(p.Profile.Name)
	hints := p.Profile.Spec.WorkloadHints
	rt, highPower := realTime(p.Profile.Spec), hints.HighPowerConsumption
	intelPState, amdPState := "${f:intel_recommended_pstate}", "guided"
	if hints.PerPodPowerManagement {
		intelPState, amdPState = "passive", "passive"
	} else if p.Profile.Spec.HardwareTuning != nil {
		intelPState, amdPState = "active", "active"
	}

	var intel []argument
	for _, key := range intelOrder {
		intel = append(intel, argument{true, key, ""})
	}
	intel = append(intel,
		argument{true, "iommu_intel", "intel_iommu=on iommu=pt"},
		argument{rt, "realtime_intel", "tsc=reliable"},
		argument{rt, "realtime_intel_nmi", "nmi_watchdog=0 mce=off"},
		argument{highPower, "power_performance_intel", "processor.max_cstate=1 intel_idle.max_cstate=0"},
		argument{highPower && rt, "idle_poll_intel", "idle=poll"},
		argument{true, "pstate", "intel_pstate=" + intelPState})
	amd := bootloader(
		argument{true, "iommu_amd", "iommu=pt"},
		argument{true, "pstate", "amd_pstate=" + amdPState},
		argument{rt, "realtime_amd", "tsc=reliable nmi_watchdog=0 mce=off"},
		argument{highPower, "power_performance_amd", "processor.max_cstate=1"},
		argument{highPower && rt, "idle_poll_amd", "idle=poll"})
	arm := bootloader(argument{options.ARMPassthrough, "iommu_arm", "iommu.passthrough=1"})

	named := func(kind string) string { return tunedPrefix + kind + "-" + p.Profile.Name }
	return &kube.Tuned{ObjectMeta: p.meta(ref), Spec: kube.TunedSpec{
		Profile: []kube.TunedText{
			{Name: ref.Name, Data: p.mainProfile(named(platform))},
			{Name: named("rt"), Data: "[main]\n"},
			{Name: named("amd-x86"), Data: amd},
			{Name: named("arm-aarch64"), Data: arm},
			{Name: named("intel-x86"), Data: bootloader(intel...)},
		},
		Recommend: []kube.TunedRecommend{{Profile: ref.Name, Priority: new(uint64(tunedPriority)), MachineConfigLabels: p.labels}},
	}}
}

func (p *Products) mainProfile(vendor string) string {
	spec := p.Profile.Spec
	rt, highPower := realTime(spec), spec.WorkloadHints.HighPowerConsumption
	isolation := "managed_irq,"
	if spec.CPU.BalanceIsolated != nil && !*spec.CPU.BalanceIsolated {
		isolation = "domain,managed_irq,"
	}
	text := "[main]\ninclude=openshift-node,cpu-partitioning;" + vendor + "\n" +
		"[variables]\nisolated_cores=" + p.cpus.Isolated.String() + "\n" +
		"[runtime_tuning]\nmade_from=" + p.runtimeInputs() + "\n" +
		bootloader(
			argument{true, "cpu_part", "+nohz=on rcu_nocbs=${isolated_cores} tuned.non_isolcpus=${not_isolated_cpumask}" +
				" systemd.cpu_affinity=${not_isolated_cores_expanded}"},
			argument{true, "iommu", ""},
			argument{true, "isolation", "+isolcpus=" + isolation + "${isolated_cores}"},
			argument{rt, "realtime_nohzfull", "+nohz_full=${isolated_cores}"},
			argument{rt, "realtime_nosoftlookup", "+nosoftlockup"},
			argument{rt, "realtime_common", "+skew_tick=1 rcutree.kthread_prio=11"},
			argument{highPower, "power_performance", ""},
			argument{highPower && rt, "idle_poll", ""})
	// Without a default size upstream writes the pages but not their key, so
	// that they continue the value before them after a line break.
	if spec.HugePages.DefaultSize != "" {
		text += "cmdline_hugepages=+default_hugepagesz=" + spec.HugePages.DefaultSize
	}
	text += " " + strings.Join(pageArguments(spec.HugePages), " ") + "\n"
	if extra := strings.Join(spec.AdditionalKernelArgs, " "); extra != "" {
		text += "cmdline_additionalArg=+" + extra + "\n"
	}
	return text
}

// runtimeInputs stands for the tuning that needs no reboot, by the fields that it is made from.
func (p *Products) runtimeInputs() string {
	spec := p.Profile.Spec
	inputs := fmt.Sprintf("realTime:%t perPodPowerManagement:%t globallyDisableIrqLoadBalancing:%t",
		realTime(spec), spec.WorkloadHints.PerPodPowerManagement, spec.GloballyDisableIrqLoadBalancing)
	if spec.HardwareTuning != nil {
		inputs += fmt.Sprintf(" frequencies:%v reserved:%s", *spec.HardwareTuning, p.cpus.Reserved)
	}
	if spec.Net.UserLevelNetworking {
		devices, _ := json.Marshal(spec.Net.Devices) // plain strings always encode
		inputs += fmt.Sprintf(" queues:%d devices:%s", p.cpus.Reserved.Size(), devices)
	}
	return inputs
}

// pageArguments allocates the pages that name no NUMA node.
func pageArguments(hugePages kube.HugePages) []string {
	var arguments []string
	for _, page := range hugePages.Pages {
		if page.Node == nil {
			arguments = append(arguments, "hugepagesz="+page.Size, fmt.Sprintf("hugepages=%d", page.Count))
		}
	}
	// Under a 1G default, a unit can allocate 2M pages only if the kernel was told of that size.
	wants2M := slices.ContainsFunc(hugePages.Pages, func(page kube.HugePage) bool { return page.Size == "2M" })
	if hugePages.DefaultSize == "1G" && wants2M && !slices.Contains(arguments, "hugepagesz=2M") {
		arguments = append(arguments, "hugepagesz=2M", "hugepages=0")
	}
	return arguments
}
