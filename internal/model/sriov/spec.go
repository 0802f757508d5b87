package sriov

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
)

const (
	netdevice = "netdevice"
	vfio      = "vfio-pci"
	// webhookPriority is what the operator's webhook gives a policy that is written without a priority.
	webhookPriority = 99
)

// inputs are the operator's objects in one state.
type inputs struct {
	kube.SRIOVSettings
	// policies are in the order of application: the strongest comes last.
	policies []*kube.SRIOVPolicy
	groups   []group
	// offloads gives, by pool, the PoolConfig that turns on hardware offload.
	offloads map[string]*kube.SRIOVPoolConfig
}

// group is a SriovNetworkPoolConfig that selects nodes.
type group struct {
	*kube.SRIOVPoolConfig
	selector labels.Selector
}

// inputsOf reads a state. The policies that are not in stored yet pass through the webhook.
func inputsOf(state, stored *kube.State) inputs {
	in := inputs{offloads: map[string]*kube.SRIOVPoolConfig{}}
	for _, config := range kube.SRIOVConfigs.List(state) {
		if config.Name == "default" {
			in.SRIOVSettings = config.Spec
		}
	}
	for _, policy := range kube.SRIOVPolicies.List(state) {
		if written := kube.SRIOVPolicies.GetIn(stored, policy.Namespace, policy.Name) != policy; written && in.Webhook && policy.Spec.Priority == nil {
			defaulted := *policy
			defaulted.Spec.Priority, policy = new(webhookPriority), &defaulted
		}
		if policy.Name != "default" {
			in.policies = append(in.policies, policy)
		}
	}
	slices.SortStableFunc(in.policies, func(a, b *kube.SRIOVPolicy) int {
		return cmp.Or(cmp.Compare(priority(b), priority(a)), cmp.Compare(a.Name, b.Name))
	})
	for _, config := range kube.SRIOVPoolConfigs.List(state) {
		if pool := config.Spec.Offload.Pool; pool != "" {
			in.offloads[pool] = config
		} else if selector, err := metav1.LabelSelectorAsSelector(cmp.Or(config.Spec.NodeSelector, &metav1.LabelSelector{})); err == nil {
			in.groups = append(in.groups, group{config, selector})
		}
	}
	return in
}

func priority(policy *kube.SRIOVPolicy) int { return *cmp.Or(policy.Spec.Priority, new(0)) }

func (in inputs) systemd() bool { return in.ConfigurationMode == "systemd" }

func (in inputs) setsFirmware() bool { return !slices.Contains(in.DisablePlugins, "mellanox") }

func hasLabels(node *corev1.Node, wanted map[string]string) bool {
	return labels.ValidatedSetSelector(wanted).Matches(labels.Set(node.Labels))
}

// manages reports whether the operator's daemon runs on a node.
func (in inputs) manages(node *corev1.Node) bool {
	if len(in.DaemonNodeSelector) > 0 {
		return hasLabels(node, in.DaemonNodeSelector)
	}
	return metav1.HasLabel(node.ObjectMeta, kube.NodeRolePrefix+kube.WorkerPool) && node.Labels[corev1.LabelOSStable] != "windows"
}

func (in inputs) policiesOf(node *corev1.Node) []*kube.SRIOVPolicy {
	return lists.Filter(in.policies, func(policy *kube.SRIOVPolicy) bool { return hasLabels(node, policy.Spec.NodeSelector) })
}

func (in inputs) groupsOf(node *corev1.Node) []group {
	return lists.Filter(in.groups, func(g group) bool { return g.selector.Matches(labels.Set(node.Labels)) })
}

func (in inputs) rdmaModeOf(node *corev1.Node) string {
	if groups := in.groupsOf(node); len(groups) == 1 {
		return groups[0].Spec.RDMAMode
	}
	return ""
}

// nodeSpec is what the operator asks of one node.
type nodeSpec struct {
	ports []kube.SRIOVPort
	// bridges holds the software bridge of each port that has one.
	bridges map[string]string
}

func (s nodeSpec) same(other nodeSpec) bool {
	return samePorts(s.ports, other.ports) && maps.Equal(s.bridges, other.bridges)
}

// samePorts takes a missing deviceType for the default that the API server fills in.
func samePorts(a, b []kube.SRIOVPort) bool {
	return slices.EqualFunc(a, b, func(a, b kube.SRIOVPort) bool {
		sameGroups := slices.EqualFunc(a.Groups, b.Groups, func(a, b kube.VFGroup) bool {
			a.DeviceType, b.DeviceType = cmp.Or(a.DeviceType, netdevice), cmp.Or(b.DeviceType, netdevice)
			return a == b
		})
		a.Groups, b.Groups = nil, nil
		return sameGroups && reflect.DeepEqual(a, b)
	})
}

func portAt(ports []kube.SRIOVPort, address string) *kube.SRIOVPort {
	if at := slices.IndexFunc(ports, func(port kube.SRIOVPort) bool { return port.PCIAddress == address }); at >= 0 {
		return &ports[at]
	}
	return nil
}

// specOf applies a node's policies to the ports that it reports. Upstream: syncSriovNetworkNodeState, Apply.
func (in inputs) specOf(node *corev1.Node, reported []kube.SRIOVPortStatus) nodeSpec {
	spec, previous := nodeSpec{bridges: map[string]string{}}, -1
	for _, policy := range in.policiesOf(node) {
		for _, status := range reported {
			if !configures(policy) || !selects(policy.Spec.NICSelector, status) {
				continue
			}
			port := portFor(policy, status)
			if weaker := portAt(spec.ports, port.PCIAddress); weaker != nil {
				*weaker = layOver(port, *weaker, previous == priority(policy))
			} else {
				spec.ports = append(spec.ports, port)
			}
			if bridge := jsonobj.Of(policy.Spec.Bridge); in.FeatureGates["manageSoftwareBridges"] && len(bridge) > 0 {
				spec.bridges[port.PCIAddress] = string(jsonobj.Encode(bridge))
			} else {
				delete(spec.bridges, port.PCIAddress)
			}
		}
		previous = priority(policy)
	}
	return spec
}

// configures reports whether a policy can do anything to a port.
func configures(policy *kube.SRIOVPolicy) bool {
	s := policy.Spec.NICSelector
	return policy.Spec.NumVFs > 0 && (s.Vendor+s.DeviceID+s.NetFilter != "" || len(s.RootDevices)+len(s.PFNames) > 0)
}

func selects(s kube.NICSelector, port kube.SRIOVPortStatus) bool {
	_, named := rangeIn(s.PFNames, port.Name)
	unspaced := func(text string) string { return strings.Join(strings.Fields(text), "") }
	return (s.Vendor == "" || s.Vendor == port.Vendor) && (s.DeviceID == "" || s.DeviceID == port.DeviceID) &&
		(len(s.RootDevices) == 0 || slices.Contains(s.RootDevices, port.PCIAddress)) && (len(s.PFNames) == 0 || named) &&
		(s.NetFilter == "" || unspaced(s.NetFilter) == unspaced(port.NetFilter))
}

// rangeIn finds a port among pfNames, and returns the range of VFs that follows its name.
func rangeIn(names []string, port string) (vfs string, found bool) {
	for _, entry := range names {
		if name, vfs, _ := strings.Cut(entry, "#"); name == port {
			return vfs, true
		}
	}
	return "", false
}

// bounds reads a range such as 0-3. One that cannot be read is empty.
func bounds(vfs string) (first, last int) {
	from, to, _ := strings.Cut(vfs, "-")
	first, err1 := strconv.Atoi(from)
	last, err2 := strconv.Atoi(to)
	if err1 != nil || err2 != nil {
		return 0, -1
	}
	return first, last
}

func portFor(policy *kube.SRIOVPolicy, status kube.SRIOVPortStatus) kube.SRIOVPort {
	s := policy.Spec
	first, last := 0, s.NumVFs-1
	if vfs, _ := rangeIn(s.NICSelector.PFNames, status.Name); vfs != "" {
		first, last = bounds(vfs)
	}
	return kube.SRIOVPort{
		PCIAddress: status.PCIAddress, Name: status.Name, NumVFs: s.NumVFs, MTU: s.MTU,
		LinkType: s.LinkType, ESwitchMode: s.ESwitchMode, ExternallyManaged: s.ExternallyManaged,
		Groups: []kube.VFGroup{{
			ResourceName: s.ResourceName, DeviceType: s.DeviceType, Range: fmt.Sprintf("%d-%d", first, last),
			Policy: policy.Name, MTU: s.MTU, IsRDMA: s.IsRDMA, VDPAType: s.VDPAType,
		}},
	}
}

// layOver keeps the weaker groups that the stronger one leaves room for. Upstream: mergeConfigs.
func layOver(stronger, weaker kube.SRIOVPort, samePriority bool) kube.SRIOVPort {
	own := stronger.Groups[0]
	first, last := bounds(own.Range)
	for _, other := range weaker.Groups {
		if from, to := bounds(other.Range); other.ResourceName != own.ResourceName && (to < first || last < from) {
			stronger.Groups = append(stronger.Groups, other)
		}
	}
	if samePriority || len(stronger.Groups) > 1 {
		stronger.MTU, stronger.NumVFs = max(stronger.MTU, weaker.MTU), max(stronger.NumVFs, weaker.NumVFs)
	}
	return stronger
}

// groupOf returns the group that configures a VF, or nil.
func groupOf(port kube.SRIOVPort, vf int) *kube.VFGroup {
	for i, g := range port.Groups {
		if first, last := bounds(g.Range); first <= vf && vf <= last {
			return &port.Groups[i]
		}
	}
	return nil
}
