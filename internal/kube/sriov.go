package kube

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// SRIOVPolicy is the part of a SriovNetworkNodePolicy that reaches a node's cards.
type SRIOVPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec SRIOVPolicySpec `json:"spec"`
}

// SRIOVPolicySpec divides the ports that it selects into virtual functions (VFs).
type SRIOVPolicySpec struct {
	ResourceName      string            `json:"resourceName,omitempty"`
	NodeSelector      map[string]string `json:"nodeSelector,omitempty"`
	NICSelector       NICSelector       `json:"nicSelector,omitzero"`
	Priority          *int              `json:"priority,omitempty"`
	NumVFs            int               `json:"numVfs"`
	MTU               int               `json:"mtu,omitempty"`
	DeviceType        string            `json:"deviceType,omitempty"`
	IsRDMA            bool              `json:"isRdma,omitempty"`
	LinkType          string            `json:"linkType,omitempty"`
	ESwitchMode       string            `json:"eSwitchMode,omitempty"`
	VDPAType          string            `json:"vdpaType,omitempty"`
	ExternallyManaged bool              `json:"externallyManaged,omitempty"`
	Bridge            json.RawMessage   `json:"bridge,omitempty"`
}

// NICSelector picks a node's ports. A name in PFNames may end in a range of VFs, as in ens1f0#0-3.
type NICSelector struct {
	Vendor      string   `json:"vendor,omitempty"`
	DeviceID    string   `json:"deviceID,omitempty"`
	RootDevices []string `json:"rootDevices,omitempty"`
	PFNames     []string `json:"pfNames,omitempty"`
	NetFilter   string   `json:"netFilter,omitempty"`
}

// SRIOVPoolConfig is a SriovNetworkPoolConfig. It either groups nodes, or turns on hardware offload for a MachineConfigPool.
type SRIOVPoolConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec struct {
		NodeSelector   *metav1.LabelSelector `json:"nodeSelector,omitempty"`
		MaxUnavailable *intstr.IntOrString   `json:"maxUnavailable,omitempty"`
		RDMAMode       string                `json:"rdmaMode,omitempty"`
		Offload        struct {
			Pool string `json:"name,omitempty"`
		} `json:"ovsHardwareOffloadConfig,omitzero"`
	} `json:"spec"`
}

// SRIOVConfig is the part of a SriovOperatorConfig that decides what nodes go through.
type SRIOVConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec SRIOVSettings `json:"spec"`
}

// SRIOVSettings are the operator's settings.
type SRIOVSettings struct {
	DaemonNodeSelector map[string]string `json:"configDaemonNodeSelector,omitempty"`
	ConfigurationMode  string            `json:"configurationMode,omitempty"`
	DisableDrain       bool              `json:"disableDrain,omitempty"`
	DisablePlugins     []string          `json:"disablePlugins,omitempty"`
	Webhook            bool              `json:"enableOperatorWebhook,omitempty"`
	FeatureGates       map[string]bool   `json:"featureGates,omitempty"`
}

// SRIOVNodeState is a SriovNetworkNodeState: what the operator wants of one node's cards, and what the node reports.
type SRIOVNodeState struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec struct {
		Ports  []SRIOVPort `json:"interfaces,omitempty"`
		System struct {
			RDMAMode string `json:"rdmaMode,omitempty"`
		} `json:"system,omitzero"`
	} `json:"spec"`
	Status struct {
		Ports      []SRIOVPortStatus `json:"interfaces,omitempty"`
		SyncStatus string            `json:"syncStatus,omitempty"`
	} `json:"status,omitzero"`
}

// SRIOVPort is what the policies ask of one port.
type SRIOVPort struct {
	PCIAddress        string    `json:"pciAddress"`
	Name              string    `json:"name,omitempty"`
	NumVFs            int       `json:"numVfs,omitempty"`
	MTU               int       `json:"mtu,omitempty"`
	LinkType          string    `json:"linkType,omitempty"`
	ESwitchMode       string    `json:"eSwitchMode,omitempty"`
	ExternallyManaged bool      `json:"externallyManaged,omitempty"`
	Groups            []VFGroup `json:"vfGroups,omitempty"`
}

// VFGroup is the range of a port's VFs that one policy configures.
type VFGroup struct {
	ResourceName string `json:"resourceName,omitempty"`
	DeviceType   string `json:"deviceType,omitempty"`
	Range        string `json:"vfRange,omitempty"`
	Policy       string `json:"policyName,omitempty"`
	MTU          int    `json:"mtu,omitempty"`
	IsRDMA       bool   `json:"isRdma,omitempty"`
	VDPAType     string `json:"vdpaType,omitempty"`
}

// SRIOVPortStatus is a port as the node reports it.
type SRIOVPortStatus struct {
	PCIAddress     string            `json:"pciAddress"`
	Name           string            `json:"name,omitempty"`
	Vendor         string            `json:"vendor,omitempty"`
	DeviceID       string            `json:"deviceID,omitempty"`
	NetFilter      string            `json:"netFilter,omitempty"`
	NumVFs         int               `json:"numVfs,omitempty"`
	TotalVFs       int               `json:"totalvfs,omitempty"`
	MTU            int               `json:"mtu,omitempty"`
	LinkType       string            `json:"linkType,omitempty"`
	LinkAdminState string            `json:"linkAdminState,omitempty"`
	ESwitchMode    string            `json:"eSwitchMode,omitempty"`
	VFs            []VirtualFunction `json:"Vfs,omitempty"`
}

// VirtualFunction is one VF as the node reports it.
type VirtualFunction struct {
	ID       int    `json:"vfID"`
	Driver   string `json:"driver,omitempty"`
	MTU      int    `json:"mtu,omitempty"`
	VDPAType string `json:"vdpaType,omitempty"`
	GUID     string `json:"guid,omitempty"`
}
