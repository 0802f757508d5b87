package tuned

import (
	"strings"

	"k8s.io/utils/cpuset"
)

// Host is a node as TuneD sees it. A zero field is unknown, except where it says otherwise.
type Host struct {
	Name         string
	CPUs         int    // present, numbered from 0
	Offline      string // a CPU list; empty for none
	Sockets      int    // each holds an equal run of the CPUs
	Architecture string // as Kubernetes names it: amd64
	Kernel       string // uname -r
	Provider     string // the scheme of the node's providerID; empty for none
	Variant
}

// Variant is what profiles often ask and the API does not tell. It has so few
// values that a caller can try them all.
type Variant struct {
	Processor Processor
	Virtual   bool
}

// Processor is a vendor and generation, as far as profiles tell them apart.
type Processor string

// The x86 processors. Other architectures have the zero value.
const (
	Intel              Processor = "Intel"
	IntelBeforeIceLake Processor = "Intel before Ice Lake"
	AMD                Processor = "AMD"
)

// Variants lists what a node of the architecture can be.
func Variants(architecture string) []Variant {
	processors := []Processor{""}
	if architecture == "amd64" {
		processors = []Processor{Intel, IntelBeforeIceLake, AMD}
	}
	var variants []Variant
	for _, processor := range processors {
		variants = append(variants, Variant{processor, false}, Variant{processor, true})
	}
	return variants
}

func (h Host) machine() string {
	switch h.Architecture {
	case "amd64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	}
	return h.Architecture
}

func (h Host) vendor() string {
	switch h.Processor {
	case Intel, IntelBeforeIceLake:
		return "GenuineIntel"
	case AMD:
		return "AuthenticAMD"
	}
	return ""
}

// uname is the text that uname_regex searches. It lacks the kernel's build date.
func (h Host) uname() string {
	build := "#1 SMP PREEMPT_DYNAMIC"
	if strings.Contains(h.Kernel, "rt") {
		build = "#1 SMP PREEMPT_RT"
	}
	return strings.Join([]string{"Linux", h.Name, h.Kernel, build, h.machine()}, " ")
}

func (h Host) present() []int {
	cpus := make([]int, min(h.CPUs, maxCPU+1))
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}

func (h Host) online() []int {
	offline, _ := cpuset.Parse(h.Offline) // a malformed list takes no CPU offline
	return without(h.present(), offline.List())
}
