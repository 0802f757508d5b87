package tuning

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

// HostOf returns what a Node tells of its machine. It takes CPUs 0 to n-1 to be online.
func HostOf(node *corev1.Node) tuned.Host {
	return tuned.Host{
		Name: node.Name, CPUs: int(max(node.Status.Capacity.Cpu().Value(), 0)), Provider: ProviderOf(node),
		Architecture: node.Status.NodeInfo.Architecture, Kernel: node.Status.NodeInfo.KernelVersion,
	}
}

// offlinedCPUs holds the CPU sets of each node whose PerformanceProfile takes CPUs offline.
type offlinedCPUs map[string]performance.CPUSets

func offlinedCPUsOf(state *kube.State) offlinedCPUs {
	byNode := offlinedCPUs{}
	for _, profile := range kube.PerformanceProfiles.List(state) {
		if sets, err := performance.CPUSetsOf(profile); err == nil && !sets.Offlined.IsEmpty() {
			for _, node := range performance.NodesOf(profile, state) {
				byNode[node.Name] = sets
			}
		}
	}
	return byNode
}

// hostOf is HostOf for a node that may have booted with CPUs offline. Its
// capacity then counts fewer CPUs than its profile names.
func (o offlinedCPUs) hostOf(node *corev1.Node) tuned.Host {
	host := HostOf(node)
	if sets, found := o[node.Name]; found && host.CPUs > 0 && slices.Max(sets.All().List()) >= host.CPUs {
		host.CPUs, host.Offline = host.CPUs+sets.Offlined.Size(), sets.Offlined.String()
	}
	return host
}

// rebooted returns the host once it has booted with the CPUs offline.
func (o offlinedCPUs) rebooted(host tuned.Host) tuned.Host {
	host.Offline = o[host.Name].Offlined.String()
	return host
}

// vendorLabel is set by Node Feature Discovery.
const vendorLabel = "feature.node.kubernetes.io/cpu-model.vendor_id"

// variantsOf lists what a node can be, going by its labels.
func variantsOf(node *corev1.Node) []tuned.Variant {
	vendor := node.Labels[vendorLabel]
	return slices.DeleteFunc(tuned.Variants(node.Status.NodeInfo.Architecture), func(v tuned.Variant) bool {
		return v.Processor != "" && (vendor == "AMD" && v.Processor != tuned.AMD || vendor == "Intel" && v.Processor == tuned.AMD)
	})
}

// narrow keeps the hardware variants whose line matches what the node reported. It compares only the arguments in
// which the variants differ, so it also works if the node runs another version of TuneD.
func narrow(variants []tuned.Variant, lines []string, reported string) []tuned.Variant {
	if len(distinct(lines)) == 1 || slices.ContainsFunc(lines, func(line string) bool { return !tuned.Known(line) }) {
		return variants
	}
	holders := map[string]int{}
	arguments := make([][]string, len(lines))
	for i, line := range lines {
		arguments[i] = distinct(tuned.Split(line))
		for _, argument := range arguments[i] {
			holders[argument]++
		}
	}
	shared := func(argument string) bool { return holders[argument] == 0 || holders[argument] == len(lines) }
	telling := slices.DeleteFunc(distinct(tuned.Split(reported)), shared)
	var kept []tuned.Variant
	for i, variant := range variants {
		if slices.Equal(slices.DeleteFunc(arguments[i], shared), telling) {
			kept = append(kept, variant)
		}
	}
	if len(kept) == 0 {
		return variants
	}
	return kept
}

// distinct returns the texts sorted and without repeats.
func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// fits reports whether a reported line could be one of the lines.
func fits(lines []string, reported string) bool {
	return slices.ContainsFunc(lines, func(line string) bool {
		return line == reported || !tuned.Known(line) || slices.Equal(tuned.Split(line), tuned.Split(reported))
	})
}

// versionDependent holds the prefixes of the arguments that stock profiles gained or changed after TuneD 2.24.
var versionDependent = []string{"rcutree.nohz_full_patience_delay=", "systemd.cpu_affinity=", "intel_pstate=", "amd_pstate="}

// versionExplains reports whether another version of TuneD could have made the reported line.
func versionExplains(lines []string, reported string) bool {
	lasting := func(line string) []string {
		return slices.DeleteFunc(tuned.Split(line), func(argument string) bool {
			return slices.ContainsFunc(versionDependent, func(start string) bool { return strings.HasPrefix(argument, start) })
		})
	}
	return slices.ContainsFunc(lines, func(line string) bool { return slices.Equal(lasting(line), lasting(reported)) })
}

// shown returns the arguments that all of the possible lines have, with UnknownText in place of those that differ.
func shown(lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	lines = distinct(lines)
	arguments := tuned.Split(tuned.Fill(lines[0], func(string) string { return UnknownText }))
	if len(lines) == 1 {
		return arguments
	}
	for _, line := range lines[1:] {
		others := tuned.Split(line)
		arguments = slices.DeleteFunc(arguments, func(argument string) bool { return !slices.Contains(others, argument) })
	}
	return append(arguments, UnknownText)
}

// dependsOn says why a line that is one of several cannot be known. It is empty if it can.
func dependsOn(lines []string) string {
	for _, line := range lines {
		if why := tuned.DependsOn(line); why != "" {
			return why
		}
	}
	if len(distinct(lines)) > 1 {
		return "the nodes' processor or on whether they are virtual, which the API does not tell"
	}
	return ""
}
