package kube

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PerformanceProfile is performance.openshift.io/v2 PerformanceProfile.
type PerformanceProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec PerformanceSpec `json:"spec"`
}

// PerformanceSpec is the whole spec. A field is a pointer only where the
// operator tells its absence from its zero value.
type PerformanceSpec struct {
	NodeSelector              map[string]string `json:"nodeSelector,omitzero"`
	MachineConfigLabel        map[string]string `json:"machineConfigLabel,omitzero"`
	MachineConfigPoolSelector map[string]string `json:"machineConfigPoolSelector,omitzero"`

	CPU                  PerformanceCPU  `json:"cpu,omitzero"`
	HardwareTuning       *CPUFrequencies `json:"hardwareTuning,omitempty"`
	HugePages            HugePages       `json:"hugepages,omitzero"`
	KernelPageSize       string          `json:"kernelPageSize,omitempty"`
	AdditionalKernelArgs []string        `json:"additionalKernelArgs,omitempty"`
	WorkloadHints        WorkloadHints   `json:"workloadHints,omitzero"`
	Net                  PerformanceNet  `json:"net,omitzero"`
	RealTimeKernel       struct {
		Enabled bool `json:"enabled,omitempty"`
	} `json:"realTimeKernel,omitzero"`
	NUMA struct {
		TopologyPolicy *string `json:"topologyPolicy,omitempty"`
	} `json:"numa,omitzero"`

	GloballyDisableIrqLoadBalancing bool `json:"globallyDisableIrqLoadBalancing,omitempty"`
}

// PerformanceCPU divides a node's CPUs. Each value is a CPU list.
type PerformanceCPU struct {
	Reserved        string  `json:"reserved,omitempty"`
	Isolated        string  `json:"isolated,omitempty"`
	Shared          string  `json:"shared,omitempty"`
	Offlined        *string `json:"offlined,omitempty"`
	BalanceIsolated *bool   `json:"balanceIsolated,omitempty"`
}

// CPUFrequencies caps the frequency of CPUs, in kHz.
type CPUFrequencies struct {
	Isolated int `json:"isolatedCpuFreq,omitempty"`
	Reserved int `json:"reservedCpuFreq,omitempty"`
}

// HugePages lists the pages to allocate.
type HugePages struct {
	DefaultSize string     `json:"defaultHugepagesSize,omitempty"`
	Pages       []HugePage `json:"pages,omitempty"`
}

// HugePage is a number of pages of one size, on one NUMA node or spread over all.
type HugePage struct {
	Size  string `json:"size,omitempty"`
	Count int32  `json:"count,omitempty"`
	Node  *int32 `json:"node,omitempty"`
}

// WorkloadHints trade power for latency. RealTime is on unless it is set.
type WorkloadHints struct {
	RealTime              *bool `json:"realTime,omitempty"`
	HighPowerConsumption  bool  `json:"highPowerConsumption,omitempty"`
	PerPodPowerManagement bool  `json:"perPodPowerManagement,omitempty"`
	MixedCPUs             bool  `json:"mixedCpus,omitempty"`
}

// PerformanceNet sets the queues of network devices.
type PerformanceNet struct {
	UserLevelNetworking bool        `json:"userLevelNetworking,omitempty"`
	Devices             []NetDevice `json:"devices,omitempty"`
}

// NetDevice selects network devices.
type NetDevice struct {
	InterfaceName *string `json:"interfaceName,omitempty"`
	VendorID      *string `json:"vendorID,omitempty"`
	DeviceID      *string `json:"deviceID,omitempty"`
}
