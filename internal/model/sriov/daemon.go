package sriov

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/plan"
)

const (
	mellanox = "15b3"
	noGUID   = "0000:0000:0000:0000"
	// mostVFs is above what any card offers. It bounds the work for a policy that asks for more.
	mostVFs = 4096
)

var dpdkDrivers = []string{vfio, "igb_uio", "uio_pci_generic"}

// daemon decides what one node does about a new spec.
type daemon struct {
	release  releases.Rules
	node     *corev1.Node
	state    *kube.SRIOVNodeState
	was, now nodeSpec
	// arguments are the kernel arguments that the node is known to run with.
	arguments []string
}

func argumentsOf(state *kube.State, node *corev1.Node) []string {
	if config := kube.MachineConfigs.Get(state, mco.CurrentConfig(node)); config != nil {
		return strings.Fields(strings.Join(config.Spec.KernelArguments, " "))
	}
	return nil
}

// portCause is a cause at a port. The caller finds the object behind it.
func portCause(action plan.NodeAction, certainty plan.Certainty, port kube.SRIOVPortStatus, why string) Cause {
	return Cause{Action: action, Certainty: certainty, What: "SR-IOV port " + cmp.Or(port.Name, port.PCIAddress), Why: why, address: port.PCIAddress}
}

// drains lists the ports whose VFs cannot be changed while pods use them. Upstream: needToUpdateVFs.
func (d daemon) drains() (causes []Cause) {
	for _, status := range d.state.Status.Ports {
		old, wanted := portAt(d.was.ports, status.PCIAddress), portAt(d.now.ports, status.PCIAddress)
		why := ""
		switch {
		case d.was.bridges[status.PCIAddress] != d.now.bridges[status.PCIAddress]:
			why = "its bridge changes"
		case status.NumVFs == 0:
		case wanted != nil:
			why = d.differs(*wanted, status)
		case old != nil && !old.ExternallyManaged:
			why = "no policy configures it any more, so its VFs are removed"
		}
		if why != "" {
			causes = append(causes, portCause(plan.Drain, plan.Exact, status, why))
		}
	}
	return causes
}

// differs says why a port must be configured again, or nothing. Upstream: NeedToUpdateSriov.
func (d daemon) differs(wanted kube.SRIOVPort, status kube.SRIOVPortStatus) string {
	switch mode := cmp.Or(wanted.ESwitchMode, "legacy"); {
	case wanted.NumVFs != status.NumVFs:
		return fmt.Sprintf("it goes from %d to %d VFs", status.NumVFs, wanted.NumVFs)
	case wanted.MTU > status.MTU:
		return fmt.Sprintf("its MTU rises from %d to %d", status.MTU, wanted.MTU)
	case mode != cmp.Or(status.ESwitchMode, "legacy"):
		return "its eSwitchMode becomes " + mode
	case d.release.SRIOVChecksLinks && status.LinkAdminState == "down":
		return "its link is down"
	}
	for _, vf := range status.VFs {
		if g := groupOf(wanted, vf.ID); g != nil {
			if why := d.vfDiffers(wanted, *g, status, vf); why != "" {
				return why
			}
		}
	}
	return ""
}

func (d daemon) vfDiffers(port kube.SRIOVPort, g kube.VFGroup, status kube.SRIOVPortStatus, vf kube.VirtualFunction) string {
	deviceType := cmp.Or(g.DeviceType, netdevice)
	inKernel := deviceType == netdevice
	needsGUID := strings.EqualFold(status.LinkType, "ib") || strings.EqualFold(status.LinkType, "eth") && g.IsRDMA
	switch {
	case vf.Driver == "", inKernel && slices.Contains(dpdkDrivers, vf.Driver), !inKernel && vf.Driver != deviceType:
		return "its VFs are bound as " + deviceType
	case inKernel && vf.MTU != 0 && g.MTU != 0 && vf.MTU != g.MTU:
		return fmt.Sprintf("the MTU of its VFs goes from %d to %d", vf.MTU, g.MTU)
	case inKernel && d.release.SRIOVChecksLinks && needsGUID && vf.GUID == noGUID:
		return "its VFs need a GUID for RDMA"
	case inKernel && port.ExternallyManaged:
		return "it is externally managed, so every change to the node's policies drains"
	case g.VDPAType != vf.VDPAType:
		return "the vdpaType of its VFs changes"
	}
	return ""
}

// iommu returns a cause if vfio-pci needs kernel arguments that the node may lack. Upstream: addVfioDesiredKernelArg.
func (d daemon) iommu() []Cause {
	needed := []string{"iommu=pt", "intel_iommu=on"}
	if d.release.SRIOVByCPUVendor && d.node.Labels["feature.node.kubernetes.io/cpu-model.vendor_id"] == "AMD" {
		needed = needed[:1]
	}
	needed = slices.DeleteFunc(needed, func(argument string) bool { return slices.Contains(d.arguments, argument) })
	var causes []Cause
	for _, status := range d.state.Status.Ports {
		if slices.ContainsFunc(status.VFs, func(vf kube.VirtualFunction) bool { return vf.Driver == vfio }) {
			return nil // the driver works, so the kernel has them
		}
		wanted := portAt(d.now.ports, status.PCIAddress)
		if len(needed) > 0 && wanted != nil && slices.ContainsFunc(wanted.Groups, func(g kube.VFGroup) bool { return g.DeviceType == vfio }) {
			why := "vfio-pci needs " + strings.Join(needed, " and ") + ", which the node's MachineConfigs do not set"
			causes = append(causes, portCause(plan.Reboot, plan.Unknown, status, why))
		}
	}
	return causes
}

// cardVFs is the number of VFs that a card's firmware must allow. A card's ports differ in the last digit of their address.
func cardVFs(ports []kube.SRIOVPort, address string) int {
	most := 0
	for _, port := range ports {
		if len(address) > 0 && strings.HasPrefix(port.PCIAddress, address[:len(address)-1]) {
			most = max(most, port.NumVFs)
		}
	}
	return most
}

// firmware lists the Mellanox ports whose firmware settings change. The node does not report those settings, so
// totalvfs stands for them. Upstream: HandleTotalVfs, HandleLinkType.
func (d daemon) firmware() (causes []Cause) {
	for _, status := range d.state.Status.Ports {
		wanted := portAt(d.now.ports, status.PCIAddress)
		if status.Vendor != mellanox || wanted == nil || wanted.ExternallyManaged {
			continue
		}
		switch total := cardVFs(d.now.ports, status.PCIAddress); {
		case total != status.TotalVFs && total == wanted.NumVFs:
			causes = append(causes, portCause(plan.Reboot, plan.Likely, status, fmt.Sprintf("the card's firmware goes from %d to %d VFs", status.TotalVFs, total)))
		case wanted.LinkType != "" && !strings.EqualFold(wanted.LinkType, status.LinkType):
			causes = append(causes, portCause(plan.Reboot, plan.Likely, status, "the card's firmware changes to the link type "+wanted.LinkType))
		}
	}
	return causes
}

// settled returns the node's state once the daemon has carried out the new spec.
func (d daemon) settled(setsFirmware bool, rdmaMode string) *kube.SRIOVNodeState {
	next := *d.state
	next.Spec.Ports, next.Spec.System.RDMAMode, next.Status.Ports = d.now.ports, rdmaMode, slices.Clone(d.state.Status.Ports)
	for i := range next.Status.Ports {
		status := &next.Status.Ports[i]
		if total := cardVFs(d.now.ports, status.PCIAddress); setsFirmware && status.Vendor == mellanox && total > 0 {
			status.TotalVFs = total
		}
		wanted := portAt(d.now.ports, status.PCIAddress)
		if wanted == nil {
			if old := portAt(d.was.ports, status.PCIAddress); old != nil && !old.ExternallyManaged {
				status.NumVFs, status.VFs = 0, nil
			}
			continue
		}
		status.NumVFs, status.MTU, status.ESwitchMode = wanted.NumVFs, max(status.MTU, wanted.MTU), wanted.ESwitchMode
		status.LinkType, status.LinkAdminState, status.VFs = cmp.Or(wanted.LinkType, status.LinkType), "up", nil
		for id := range min(wanted.NumVFs, mostVFs) {
			g := cmp.Or(groupOf(*wanted, id), &kube.VFGroup{})
			status.VFs = append(status.VFs, kube.VirtualFunction{ID: id, Driver: cmp.Or(g.DeviceType, netdevice), MTU: cmp.Or(g.MTU, status.MTU), VDPAType: g.VDPAType})
		}
	}
	return &next
}
