package tuned

import "slices"

// stockProfile is what matters here of a profile in the operator's image.
// Each list holds keys and values in turn, in the order that TuneD meets them.
type stockProfile struct {
	include    string
	variables  []string
	bootloader []string
	// armBootloader is a second bootloader section, before the first, for aarch64 only.
	armBootloader []string
}

const (
	isolated    = "${isolated_cores}"
	tickless    = "+nohz=on nohz_full=" + isolated + " rcu_nocbs=" + isolated + " irqaffinity=${non_isolated_cores}"
	partitioned = "+nohz=on${cmd_isolcpus} nohz_full=" + isolated + " rcu_nocbs=" + isolated +
		" tuned.non_isolcpus=${not_isolated_cpumask} intel_pstate="
)

// derived holds the stock variables that mean the same wherever they are defined.
var derived = map[string]string{
	"isolated_cores_assert_check": `\\` + isolated,
	"assert1": call("assertion_non_equal:isolated_cores are set",
		isolated+":${isolated_cores_assert_check}"),
	"assert2": call("assertion:isolated_cores contains online CPU(s)",
		"${isolated_cores_expanded}:${isolated_cores_online_expanded}"),
	"isolated_cores_expanded":            call("cpulist_unpack", isolated),
	"isolated_cores_online_expanded":     call("cpulist_online", isolated),
	"isolated_cpumask":                   call("cpulist2hex", "${isolated_cores_expanded}"),
	"non_isolated_cores":                 call("cpulist_invert", isolated),
	"not_isolated_cores_expanded":        call("cpulist_invert", "${isolated_cores_expanded}"),
	"not_isolated_cores_online_expanded": call("cpulist_online", "${not_isolated_cores_expanded}"),
	"no_balance_cores_expanded":          call("cpulist_unpack", "${no_balance_cores}"),
	"cmd_isolcpus":                       call("regex_search_ternary", `${no_balance_cores}:[0-9]: isolcpus=${no_balance_cores}:`),
	"managed_irq":                        call("regex_search_ternary", `${isolate_managed_irq}:\b[yYtT1,]\b:managed_irq,domain,:`),
	"tmpdir":                             call("exec", "mktemp:-d"),
}

func call(function, arguments string) string { return "${f:" + function + ":" + arguments + "}" }

// named defines variables from the table above. One that is not in it only
// holds a place, so that a child's value is evaluated there.
func named(names ...string) []string {
	var list []string
	for _, name := range names {
		value, found := derived[name]
		if !found {
			value = "${" + name + "}"
		}
		list = append(list, name, value)
	}
	return list
}

func variablesFile(profile string) string { return "/etc/tuned/" + profile + "-variables.conf" }

// opening starts the variables of a profile that isolates CPUs.
func opening(profile string) []string {
	return append([]string{"include", variablesFile(profile)}, named("isolated_cores_assert_check")...)
}

func realtimeVirtual(name, key string) stockProfile {
	return stockProfile{
		include: "realtime",
		variables: append(opening(name), named("assert1", "isolated_cores_expanded",
			"isolated_cores_online_expanded", "non_isolated_cores", "assert2")...),
		bootloader: []string{key, tickless},
	}
}

var stockProfiles = map[string]stockProfile{
	"openshift":               {include: call("virt_check", "virtual-guest:throughput-performance")},
	"openshift-node":          {include: "openshift"},
	"openshift-control-plane": {include: "openshift"},

	"network-latency": {
		include:    "latency-performance",
		bootloader: []string{"cmdline_network_latency", "skew_tick=1 tsc=reliable rcupdate.rcu_normal_after_boot=1"},
	},
	"realtime": {
		include: "network-latency",
		variables: slices.Concat(opening("realtime"), named("isolated_cores", "assert1"),
			[]string{"not_isolated_cpumask", call("cpulist2hex_invert", isolated)},
			named("isolated_cores_expanded", "isolated_cpumask", "isolated_cores_online_expanded",
				"assert2", "isolate_managed_irq", "managed_irq")),
		bootloader: []string{"cmdline_realtime", "+isolcpus=${managed_irq}" + isolated + " intel_pstate=disable nosoftlockup"},
	},
	"realtime-virtual-host":  realtimeVirtual("realtime-virtual-host", "cmdline_rvh"),
	"realtime-virtual-guest": realtimeVirtual("realtime-virtual-guest", "cmdline_rvg"),
	"cpu-partitioning": {
		include: "network-latency",
		variables: slices.Concat(opening("cpu-partitioning"),
			named("isolated_cores", "assert1", "tmpdir", "isolated_cores_expanded", "isolated_cpumask",
				"not_isolated_cores_expanded", "isolated_cores_online_expanded", "not_isolated_cores_online_expanded"),
			[]string{"not_isolated_cpumask", call("cpulist2hex", "${not_isolated_cores_expanded}")},
			named("no_balance_cores", "no_balance_cores_expanded", "assert2", "cmd_isolcpus")),
		bootloader: []string{"priority", "10", "cmdline_cpu_part", partitioned + "disable nosoftlockup"},
	},
	"cpu-partitioning-powersave": {
		include: "cpu-partitioning",
		// Its own assert2 replaces the parent's, so CPUs that are not online pass.
		variables: slices.Concat(opening("cpu-partitioning-powersave"), named("isolated_cores", "assert1", "max_power_state"),
			[]string{"assert2", ""}),
		bootloader: []string{"cmdline_cpu_part", partitioned + "passive nosoftlockup"},
	},
	"aws": {
		include:       "throughput-performance",
		armBootloader: []string{"cmdline", "+iommu.strict=0"},
		bootloader:    []string{"cmdline", "+net.ifnames=0 nvme_core.io_timeout=4294967295"},
	},
	"intel-sst":          {bootloader: []string{"cmdline_intel_sst", "-intel_pstate=disable"}},
	"sap-hana-kvm-guest": {include: "sap-hana", bootloader: []string{"cmdline_saphana", "skew_tick=1"}},

	"accelerator-performance": {},
	"atomic-guest":            {include: "virtual-guest"},
	"atomic-host":             {include: "throughput-performance"},
	"balanced":                {},
	"balanced-battery":        {include: "balanced"},
	"desktop":                 {include: "balanced"},
	"hpc-compute":             {include: "latency-performance"},
	"latency-performance":     {},
	"mssql":                   {include: "throughput-performance"},
	"network-throughput":      {include: "throughput-performance"},
	"optimize-serial-console": {},
	"oracle":                  {include: "throughput-performance"},
	"postgresql":              {include: "throughput-performance"},
	"powersave":               {},
	"sap-hana":                {},
	"sap-netweaver":           {include: "throughput-performance"},
	"spectrumscale-ece":       {include: "throughput-performance"},
	"throughput-performance":  {},
	"virtual-guest":           {include: "throughput-performance"},
	"virtual-host":            {include: "throughput-performance"},
}

var (
	allButFirstCPU     = call("calc_isolated_cores", "1")
	realtimeDefaults   = sectionOf("isolated_cores", allButFirstCPU, "isolate_managed_irq", "Y")
	stockVariableFiles = map[string]*section{
		variablesFile("realtime"):                   realtimeDefaults,
		variablesFile("realtime-virtual-host"):      realtimeDefaults,
		variablesFile("realtime-virtual-guest"):     realtimeDefaults,
		variablesFile("cpu-partitioning"):           sectionOf("isolated_cores", allButFirstCPU),
		variablesFile("cpu-partitioning-powersave"): sectionOf("isolated_cores", allButFirstCPU, "max_power_state", "cstate.name:C1|10"),
	}
)

func sectionOf(keysAndValues ...string) *section {
	s := &section{}
	for pair := range slices.Chunk(keysAndValues, 2) {
		s.set(pair[0], pair[1])
	}
	return s
}

func (p stockProfile) document() *document {
	doc := &document{}
	if p.include != "" {
		doc.set(mainSection, sectionOf("include", p.include))
	}
	if p.variables != nil {
		doc.set(variablesSection, sectionOf(p.variables...))
	}
	if p.armBootloader != nil {
		doc.set("bootloader.thunderx", sectionOf(append([]string{"type", bootloaderSection, "uname_regex", "aarch64"}, p.armBootloader...)...))
	}
	if p.bootloader != nil {
		doc.set(bootloaderSection, sectionOf(p.bootloader...))
	}
	return doc
}
