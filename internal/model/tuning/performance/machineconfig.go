package performance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/effect"
	"github.com/poolform/poolform/internal/model/ignition"
)

// entry is a file or a unit of the profile's MachineConfig.
type entry struct {
	name string // a path, or a unit's name
	// quotes are the values that the operator's own text holds word for word.
	quotes []string
	// inputs are the other values that the text is made from.
	inputs string
}

const (
	scripts       = "/usr/local/bin/"
	unitFolder    = "/etc/systemd/system/"
	runtimesFile  = "/etc/crio/crio.conf.d/99-runtimes.conf"
	mixedCPUsFile = "/etc/kubernetes/openshift-workload-mixed-cpus"
	rpsScript     = scripts + "set-rps-mask.sh"
	rpsMaskFile   = "/etc/sysctl.d/99-default-rps-mask.conf"
	rpsRulesFile  = "/etc/udev/rules.d/99-netdev-physical-rps.rules"
	rpsUnit       = "update-rps@.service"
	offlineUnit   = "set-cpus-offline.service"
	pagesUnit     = "hugepages-allocation-"
)

func (e entry) isFile() bool { return strings.HasPrefix(e.name, "/") }

// followsSpec reports whether the profile's spec alone decides, on every
// release, that the entry exists.
func followsSpec(name string) bool { return name == offlineUnit || strings.HasPrefix(name, pagesUnit) }

// optional reports whether only some profiles have the entry.
func optional(name string) bool {
	return followsSpec(name) || slices.Contains([]string{mixedCPUsFile, rpsScript, rpsMaskFile, rpsRulesFile, rpsUnit}, name)
}

func kernelType(spec kube.PerformanceSpec) string {
	switch {
	case spec.RealTimeKernel.Enabled:
		return "realtime"
	case spec.KernelPageSize == "64k":
		return "64k-pages"
	}
	return "default"
}

// filesAndUnits mirrors upstream's getIgnitionConfig.
func (p *Products) filesAndUnits(options Options) []entry {
	spec := p.Profile.Spec
	var entries []entry
	for _, name := range []string{
		scripts + "hugepages-allocation.sh", scripts + "set-cpus-offline.sh",
		scripts + "clear-irqbalance-banned-cpus.sh", scripts + "cpuset-configure.sh",
		unitFolder + "ovs.slice", unitFolder + "openvswitch.service.d/01-use-ovs-slice.conf",
		unitFolder + "ovs-vswitchd.service.d/01-use-ovs-slice.conf", unitFolder + "ovsdb-server.service.d/01-use-ovs-slice.conf",
		"/var/lib/ovn-ic/etc/enable_dynamic_cpu_affinity",
		"cpuset-configure.service", "clear-irqbalance-banned-cpus.service", "ocp-tuned-one-shot.service",
	} {
		entries = append(entries, entry{name: name})
	}

	reserved := []string{strconv.Quote(spec.CPU.Reserved)} // as written, so respelling it reboots
	runtimes := entry{name: runtimesFile, quotes: reserved}
	if options.MixedCPUs {
		runtimes.quotes = append(slices.Clone(reserved), strconv.Quote(spec.CPU.Shared))
		entries = append(entries, entry{name: mixedCPUsFile})
	}
	entries = append(entries, runtimes)
	if options.Partitioned {
		entries = append(entries,
			entry{name: "/etc/crio/crio.conf.d/99-workload-pinning.conf", quotes: reserved},
			entry{name: "/etc/kubernetes/openshift-workload-pinning", quotes: reserved})
	}
	if p.wantsRPS(options) {
		entries = append(entries, entry{name: rpsScript}, entry{name: rpsMaskFile, inputs: p.cpus.Reserved.String()}, entry{name: rpsUnit})
		if p.Profile.Annotations[physicalRPSAnnotation] != "true" {
			entries = append(entries, entry{name: rpsRulesFile})
		}
	}
	for _, page := range spec.HugePages.Pages {
		if page.Node != nil {
			entries = append(entries, entry{
				name:   fmt.Sprintf("%s%dkB-NUMA%d.service", pagesUnit, kibibytes(page.Size), *page.Node),
				quotes: []string{fmt.Sprintf("HUGEPAGES_COUNT=%d\n", page.Count)},
			})
		}
	}
	if spec.CPU.Offlined != nil {
		list := strings.ReplaceAll(strings.Trim(fmt.Sprint(p.cpus.Offlined.List()), "[]"), " ", ",")
		entries = append(entries, entry{name: offlineUnit, quotes: []string{"OFFLINE_CPUS=" + list + "\n"}})
	}
	return entries
}

// wantsRPS mirrors upstream's IsRpsEnabled.
func (p *Products) wantsRPS(options Options) bool {
	asked := p.Profile.Annotations[rpsAnnotation]
	if options.RPSSwitch && (asked == "false" || asked == "disable") {
		return false
	}
	return asked == "true" || options.RPSSwitch && asked == "enable" || options.RPSWithRealTime && realTime(p.Profile.Spec)
}

// kibibytes reads a page size such as 2M. It is 0 for one that the webhook refuses.
func kibibytes(size string) int64 {
	amount, _ := resource.ParseQuantity(strings.ToUpper(size) + "i")
	return amount.Value() / 1024
}

// MachineConfig returns the profile's MachineConfig as the operator will write it, or nil if nothing changes. Live
// is the present MachineConfig, and previous is what that was made from. Either may be nil. Entries that do not
// change keep their live bytes. Exact is false if any other file or unit holds placeholder text.
func (p *Products) MachineConfig(live *mcfgv1.MachineConfig, previous *Products) (mc *mcfgv1.MachineConfig, exact bool) {
	if previous != nil && p.sameMachineConfig(previous) {
		return nil, true
	}
	config, readable := configOf(live)
	if !readable {
		previous = nil
	}
	write, remove := p.differences(config, previous)
	if live == nil {
		ref, _, _ := Refs(p.Profile.Name)
		mc = &mcfgv1.MachineConfig{ObjectMeta: p.meta(ref)}
	} else {
		mc = live.DeepCopy()
	}
	mc.Labels = over(p.labels, over(mc.Labels, map[string]string{})) // upstream never removes a label
	mc.Spec.KernelType = p.kernelType
	if len(write)+len(remove) == 0 {
		if maps.Equal(mc.Labels, live.Labels) && p.kernelType == cmp.Or(live.Spec.KernelType, "default") {
			return nil, true
		}
		return mc, true
	}

	config.Storage.Files = slices.DeleteFunc(config.Storage.Files, func(file ignition.File) bool { return slices.Contains(remove, file.Path) })
	config.Systemd.Units = slices.DeleteFunc(config.Systemd.Units, func(unit ignition.Unit) bool { return slices.Contains(remove, unit.Name) })
	for _, e := range write {
		e.setPlaceholder(&config)
	}
	config.Ignition.Version = "3.2.0"
	mc.Spec.Config.Raw, _ = ignition.Encode(config) // plain data always encodes
	return mc, len(write) == 0
}

func (p *Products) sameMachineConfig(other *Products) bool {
	return p.kernelType == other.kernelType && maps.Equal(p.labels, other.labels) &&
		slices.EqualFunc(p.entries, other.entries, entry.same)
}

func (e entry) same(other entry) bool {
	return e.name == other.name && e.inputs == other.inputs && slices.Equal(e.quotes, other.quotes)
}

func configOf(mc *mcfgv1.MachineConfig) (config ignition.Config, readable bool) {
	if mc == nil {
		return config, false
	}
	config, err := ignition.Parse(mc.Spec.Config.Raw, ignition.Newest)
	return config, err == nil
}

// differences compares with the previous products, or for want of them with the live config.
func (p *Products) differences(live ignition.Config, previous *Products) (write []entry, remove []string) {
	texts := textsOf(live)
	had := slices.DeleteFunc(slices.Sorted(maps.Keys(texts)), func(name string) bool { return !optional(name) })
	current := func(e entry) bool {
		text, exists := texts[e.name]
		return exists && e.fits(text)
	}
	if previous != nil {
		had = nil
		for _, e := range previous.entries {
			had = append(had, e.name)
		}
		current = func(e entry) bool { return slices.ContainsFunc(previous.entries, e.same) }
	}
	return slices.DeleteFunc(slices.Clone(p.entries), current), slices.DeleteFunc(had, func(name string) bool {
		return slices.ContainsFunc(p.entries, func(e entry) bool { return e.name == name })
	})
}

func textsOf(config ignition.Config) map[string]string {
	texts := map[string]string{}
	for _, file := range config.Storage.Files {
		contents, _ := ignition.Contents(file) // one that cannot be decoded quotes nothing
		texts[file.Path] = string(contents)
	}
	for _, unit := range config.Systemd.Units {
		texts[unit.Name] = *cmp.Or(unit.Contents, new(""))
	}
	return texts
}

// fits reports whether a live text could have been made from the entry's values.
func (e entry) fits(text string) bool {
	return !slices.ContainsFunc(e.quotes, func(quote string) bool { return !strings.Contains(text, quote) })
}

// setPlaceholder replaces the entry's text with a comment that names what the text is made from.
func (e entry) setPlaceholder(config *ignition.Config) {
	text := effect.UnknownText(append(slices.Clone(e.quotes), e.inputs)...)
	switch {
	case !e.isFile():
		effect.SetUnit(config, e.name, text, e.name != rpsUnit)
	case strings.HasPrefix(e.name, scripts):
		effect.SetFile(config, e.name, text, 0o700)
	default:
		effect.SetFile(config, e.name, text, 0o644)
	}
}
