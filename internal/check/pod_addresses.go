package check

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

// podsExceedAddresses finds a maxPods that a node's range of pod addresses cannot hold.
func podsExceedAddresses(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, p := range v.pools {
		settings := v.kubeletOf(p.to)
		for _, n := range p.nodes {
			bits := v.podPrefixLength(n)
			if bits == 0 {
				continue
			}
			// The network, broadcast, gateway and management addresses go to no pod.
			if room, pods := max(int64(1)<<(32-bits)-4, 0), settings.podCapacity(n); pods > room {
				findings = append(findings, plan.Finding{
					Code: plan.CodePodsExceedAddresses, Severity: plan.Warning, Pools: []string{p.Name}, Nodes: []string{n.Name},
					Source:  v.fileSource(p.winner(generate.KubeletConfPath), generate.KubeletConfPath),
					Summary: fmt.Sprintf("Nodes may run %d pods, but their /%d range has addresses for %d", pods, bits, room),
					Detail:  "The scheduler goes by maxPods. Pods beyond the range, unless they use the host's network, hang in ContainerCreating.",
					Fix:     fmt.Sprintf("Set max_pods to %d or less. The hostPrefix of a cluster's network is fixed at installation.", room),
				})
			}
		}
	}
	return merged(findings)
}

// podPrefixLength returns that of a node's IPv4 range for pods, or 0 if it has none or none is known.
func (v *view) podPrefixLength(n *node) int {
	var ovn struct{ Default []string }
	_ = json.Unmarshal([]byte(n.Annotations["k8s.ovn.org/node-subnets"]), &ovn) // other networks have no such annotation
	for _, text := range slices.Concat(ovn.Default, n.Spec.PodCIDRs) {
		if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Addr().Is4() {
			return prefix.Bits()
		}
	}
	if network := kube.Networks.Get(v.After, "cluster"); network != nil {
		for _, entry := range network.Spec.ClusterNetwork {
			if prefix, err := netip.ParsePrefix(entry.CIDR); err == nil && prefix.Addr().Is4() && entry.HostPrefix <= 32 {
				return int(entry.HostPrefix)
			}
		}
	}
	return 0
}
