package performance

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/releases"
)

// faults collects a profile's mistakes, each with its field.
type faults []string

func (f *faults) when(wrong bool, field, format string, values ...any) {
	if wrong {
		*f = append(*f, "spec."+field+": "+fmt.Sprintf(format, values...))
	}
}

// Validate returns why the operator's webhook refuses to store a profile in a
// cluster. Upstream: validateCreateOrUpdate.
func Validate(profile *kube.PerformanceProfile, state *kube.State, release releases.Rules) []string {
	var f faults
	spec := profile.Spec
	for _, other := range kube.PerformanceProfiles.List(state) {
		f.when(other.Name != profile.Name && maps.Equal(other.Spec.NodeSelector, spec.NodeSelector),
			"nodeSelector", "performance profile %s has the same one", other.Name)
	}
	f.cpus(profile)
	f.selectors(spec)
	architecture := f.nodes(NodesOf(profile, state))
	f.when(spec.KernelPageSize != "" && !release.PageSizes, "kernelPageSize", "this release has no such field")
	f.pages(spec, architecture)
	f.devices(spec.Net.Devices)

	policies := []string{"none", "best-effort", "restricted", "single-numa-node"}
	f.when(spec.NUMA.TopologyPolicy != nil && !slices.Contains(policies, *spec.NUMA.TopologyPolicy),
		"numa.topologyPolicy", "must be one of %s", strings.Join(policies, ", "))
	hints := spec.WorkloadHints
	f.when(spec.RealTimeKernel.Enabled && !realTime(spec), "workloadHints.realTime", "cannot be false with the real-time kernel")
	f.when(hints.HighPowerConsumption && hints.PerPodPowerManagement,
		"workloadHints.highPowerConsumption", "cannot be on together with perPodPowerManagement")
	f.when(hints.MixedCPUs && spec.CPU.Shared == "", "workloadHints.mixedCpus", "needs spec.cpu.shared")
	f.when(spec.HardwareTuning != nil && (spec.HardwareTuning.Isolated == 0 || spec.HardwareTuning.Reserved == 0),
		"hardwareTuning", "needs both isolatedCpuFreq and reservedCpuFreq, and neither may be 0")
	return f
}

// NodesOf returns the nodes that a profile's nodeSelector fits.
func NodesOf(profile *kube.PerformanceProfile, state *kube.State) []*corev1.Node {
	selector := labels.SelectorFromValidatedSet(profile.Spec.NodeSelector)
	return slices.DeleteFunc(kube.Nodes.List(state), func(node *corev1.Node) bool {
		return !selector.Matches(labels.Set(node.Labels))
	})
}

func (f *faults) cpus(profile *kube.PerformanceProfile) {
	sets, err := CPUSetsOf(profile)
	if err != nil {
		*f = append(*f, err.Error())
		return
	}
	f.when(sets.Reserved.IsEmpty(), "cpu.reserved", "must hold at least one CPU")
	f.when(sets.Isolated.IsEmpty(), "cpu.isolated", "must hold at least one CPU")
	named := sets.Named()
	for i, set := range named {
		for _, other := range named[i+1:] {
			both := set.CPUs.Intersection(other.CPUs)
			f.when(!both.IsEmpty(), "cpu", "%s and %s CPUs overlap in %s", set.Field, other.Field, both)
		}
	}
}

func (f *faults) selectors(spec kube.PerformanceSpec) {
	f.when(len(spec.MachineConfigLabel) > 1, "machineConfigLabel", "may hold only one label")
	f.when(len(spec.MachineConfigPoolSelector) > 1, "machineConfigPoolSelector", "may hold only one label")
	f.when(len(spec.NodeSelector) != 1, "nodeSelector", "must hold exactly one label")
	_, hasRole := roleOf(spec.NodeSelector)
	f.when(len(spec.NodeSelector) == 1 && !hasRole && (spec.MachineConfigLabel == nil || spec.MachineConfigPoolSelector == nil),
		"nodeSelector", "its label is not of the form domain/role, so machineConfigLabel and machineConfigPoolSelector must be set")
}

// nodes checks that the nodes are alike, and returns their architecture.
func (f *faults) nodes(nodes []*corev1.Node) string {
	if len(nodes) == 0 {
		return ""
	}
	for _, trait := range []func(*corev1.Node) string{
		func(node *corev1.Node) string { return "the architecture " + node.Status.NodeInfo.Architecture },
		func(node *corev1.Node) string { return node.Status.Capacity.Cpu().String() + " CPUs" },
	} {
		if odd := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return trait(node) != trait(nodes[0]) }); odd >= 0 {
			f.when(true, "nodeSelector", "its nodes must be alike, but %s has %s and %s has %s",
				nodes[0].Name, trait(nodes[0]), nodes[odd].Name, trait(nodes[odd]))
		}
	}
	return nodes[0].Status.NodeInfo.Architecture
}

// hugePageSizes is by architecture and kernel page size.
var hugePageSizes = map[string]map[string][]string{
	"amd64": {"4k": {"2M", "1G"}},
	"arm64": {"4k": {"64k", "2M", "32M", "1G"}, "64k": {"2M", "512M", "16G"}},
}

func (f *faults) pages(spec kube.PerformanceSpec, architecture string) {
	kernelPages := cmp.Or(spec.KernelPageSize, "4k")
	sizes := []string{"64k", "2M", "32M", "512M", "1G", "16G"}
	if byKernelPages, known := hugePageSizes[architecture]; known {
		f.when(byKernelPages[kernelPages] == nil, "kernelPageSize", "on %s it must be %s",
			architecture, strings.Join(slices.Sorted(maps.Keys(byKernelPages)), " or "))
		if sizes = byKernelPages[kernelPages]; sizes == nil {
			sizes = byKernelPages["4k"]
		}
	}
	f.when(architecture == "arm64" && kernelPages == "64k" && spec.RealTimeKernel.Enabled,
		"kernelPageSize", "there is no real-time kernel with 64k pages")

	allowed := strings.Join(sizes, ", ")
	f.when(spec.HugePages.DefaultSize != "" && !slices.Contains(sizes, spec.HugePages.DefaultSize),
		"hugepages.defaultHugepagesSize", "must be one of %s on these nodes", allowed)
	seen := map[string]bool{}
	for _, page := range spec.HugePages.Pages {
		f.when(!slices.Contains(sizes, page.Size), "hugepages.pages", "the size %q is not one of %s", page.Size, allowed)
		where := "without a node"
		if page.Node != nil {
			where = fmt.Sprintf("on node %d", *page.Node)
		}
		f.when(seen[page.Size+where], "hugepages.pages", "%s pages %s are listed twice", page.Size, where)
		seen[page.Size+where] = true
	}
}

var pciID = regexp.MustCompile(`^0x[0-9a-fA-F]{1,4}$`)

func (f *faults) devices(devices []kube.NetDevice) {
	for _, device := range devices {
		f.when(device.InterfaceName != nil && *device.InterfaceName == "", "net.devices", "an interfaceName is empty")
		f.when(device.DeviceID != nil && device.VendorID == nil, "net.devices", "a deviceID needs a vendorID")
		for _, id := range []*string{device.VendorID, device.DeviceID} {
			if id != nil {
				f.when(!pciID.MatchString(*id), "net.devices", "%q is not 0x and up to four hexadecimal digits", *id)
			}
		}
	}
}
