package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func sriovObject(kind, name, rest string) string {
	return fmt.Sprintf("{apiVersion: sriovnetwork.openshift.io/v1, kind: %s, metadata: {name: %s, namespace: %s}, %s}", kind, name, kube.SRIOVNamespace, rest)
}

// vfs is a policy for the first port of worker-0. Later keys of spec win.
func vfs(name, spec string) string {
	return sriovObject("SriovNetworkNodePolicy", name,
		fmt.Sprintf("spec: {resourceName: %s, numVfs: 8, nicSelector: {pfNames: [p0]}, nodeSelector: {kubernetes.io/hostname: worker-0}, %s}", name, spec))
}

func everywhere(policy string) string {
	return strings.Replace(policy, "kubernetes.io/hostname: worker-0", "", 1)
}

func settings(spec string) string {
	return sriovObject("SriovOperatorConfig", "default", "spec: {"+spec+"}")
}

func poolConfig(name, spec string) string {
	return sriovObject("SriovNetworkPoolConfig", name, "spec: {"+spec+"}")
}

// withCards gives each worker a card with two unused ports, and then lets the documents take effect.
func withCards(t *testing.T, vendor string, documents ...string) *kube.State {
	t.Helper()
	state := lab()
	for i := range 4 {
		port := "{name: p%d, pciAddress: '0000:3b:00.%[1]d', vendor: '" + vendor + "', mtu: 1500, linkType: ETH}"
		state.Put(parse(t, sriovObject("SriovNetworkNodeState", fmt.Sprint("worker-", i), "spec: {}, status: {interfaces: ["+fmt.Sprintf(port, 0)+", "+fmt.Sprintf(port, 1)+"]}")))
	}
	for _, document := range documents {
		state = with(t, state, document)
	}
	return state
}

func TestSRIOVRebootsDrainsOrDoesNeither(t *testing.T) {
	const intel, mellanox = "8086", "15b3"
	eight := vfs("a", "")
	for name, c := range map[string]struct {
		vendor string
		live   []string
		change string
		want   string
	}{
		"the first policy":           {intel, nil, eight, "......."},
		"the first, with firmware":   {mellanox, nil, eight, "...r..."},
		"the plugin is off":          {mellanox, []string{settings("disablePlugins: [mellanox]")}, eight, "......."},
		"the plugin comes on":        {mellanox, []string{settings("disablePlugins: [mellanox]"), eight}, settings("disablePlugins: []"), "...r..."},
		"more VFs":                   {intel, []string{eight}, vfs("a", "numVfs: 16"), "...d..."},
		"more VFs without a drain":   {intel, []string{settings("disableDrain: true"), eight}, vfs("a", "numVfs: 16"), "......."},
		"another link type":          {mellanox, []string{eight}, vfs("a", "linkType: ib"), "...r..."},
		"the second port, with more": {mellanox, []string{eight}, vfs("b", "numVfs: 16, nicSelector: {pfNames: [p1]}"), "...r..."},
		"vfio-pci":                   {intel, nil, vfs("a", "deviceType: vfio-pci"), "...r..."},
		"vfio-pci with an IOMMU":     {intel, []string{arguments("iommu=pt intel_iommu=on")}, vfs("a", "deviceType: vfio-pci"), "......."},
		"a second vfio-pci port":     {intel, []string{vfs("a", "deviceType: vfio-pci")}, vfs("b", "deviceType: vfio-pci, nicSelector: {pfNames: [p1]}"), "......."},
		"externally managed":         {intel, []string{vfs("a", "externallyManaged: true")}, vfs("b", "nicSelector: {pfNames: [p1]}"), "...d..."},
		"a new name in systemd mode": {intel, []string{settings("configurationMode: systemd"), eight}, vfs("a", "resourceName: b"), "...r..."},
		"to systemd mode":            {intel, nil, settings("configurationMode: systemd"), "...rrrr"},
		"from systemd mode":          {intel, []string{settings("configurationMode: systemd")}, settings("configurationMode: daemon"), "...rrrr"},
		"an RDMA mode":               {intel, nil, poolConfig("p", "rdmaMode: exclusive"), "...rrrr"},
		"only a pace":                {intel, []string{eight}, poolConfig("p", "maxUnavailable: 2"), "......."},
		"hardware offload":           {intel, nil, poolConfig("p", "ovsHardwareOffloadConfig: {name: worker}"), "...rrrr"},
		"no priority is strongest":   {intel, []string{vfs("a", "priority: 10")}, vfs("b", "numVfs: 4"), "...d..."},
		"unless the webhook runs":    {intel, []string{settings("enableOperatorWebhook: true"), vfs("a", "priority: 10")}, vfs("b", "numVfs: 4"), "......."},
		"a label that a policy selects": {
			mellanox, []string{vfs("a", "nodeSelector: {node-role.kubernetes.io/fast: ''}")}, role("worker-2", "fast"), ".....r.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := withCards(t, c.vendor, c.live...)
			result := planned(t, state, manifests(t, c.change)).acts(c.want).lacks("self-check", "rejected")
			for _, node := range result.Nodes {
				if node.Action != plan.Unchanged && node.Reasons[0].Origin.Source.File != "input.yaml" {
					t.Errorf("%s has no line: %+v", node.Name, node.Reasons)
				}
			}
			planned(t, with(t, state, c.change), manifests(t, c.change)).acts(".......")
		})
	}
}

func TestSRIOVGoesAtItsOwnPace(t *testing.T) {
	for _, c := range []struct {
		live    []string
		atOnce  int
		stalled bool
	}{
		{nil, 1, false},
		{[]string{poolConfig("p", "")}, 4, false},
		{[]string{poolConfig("p", "maxUnavailable: 50%, nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ''}}")}, 2, false},
		{[]string{poolConfig("p", "maxUnavailable: 10%")}, 1, true},
		{[]string{poolConfig("p", ""), poolConfig("q", "")}, 1, true},
		{[]string{settings("disableDrain: true")}, 4, false},
	} {
		result := planned(t, withCards(t, "15b3", c.live...), manifests(t, everywhere(vfs("a", "")))).acts("...rrrr")
		equal(t, "at once", min(result.node("worker-0").Outside.AtOnce, 4), c.atOnce)
		equal(t, "estimate", result.Estimate, 40*time.Minute/time.Duration(c.atOnce))
		equal(t, "stalled", plan.HasFinding(result.Findings, plan.CodePoolStalled), c.stalled)
		equal(t, "waves of the pool", len(result.pool("worker").Waves), 0)
		equal(t, "drained", result.node("worker-0").Drain, !slices.Contains(c.live, settings("disableDrain: true")))
	}
}

func TestSRIOVMeetsThePoolsOwnUpdates(t *testing.T) {
	state := withCards(t, "15b3")
	equal(t, "twice", planned(t, state, manifests(t, vfs("a", ""), arguments("a"))).finds("reboots-twice", plan.Warning).Nodes[0], "worker-0")
	pause(state, "")
	held := planned(t, state, manifests(t, vfs("a", "")))
	held.finds("hold-not-kept", plan.Warning)
	equal(t, "deferred", held.node("worker-0").Deferred, false)
}

func TestWithoutNodeStatesOnlyAChangedSRIOVPolicyCountsAsAReboot(t *testing.T) {
	base := []string{everywhere(vfs("a", ""))}
	planned(t, lab(), revision(t, nil, base...)).acts("...rrrr").finds("unpredictable", plan.Warning)
	planned(t, lab(), revision(t, base, base...)).acts(".......").lacks("unpredictable", "base-pending")
	planned(t, lab(), revision(t, base, base[0], vfs("b", ""))).acts("...r...")
	planned(t, lab(), revision(t, base, settings(""))).acts("...rrrr")
	planned(t, lab(), &plan.Desired{Delete: []plan.Ref{kube.SRIOVPolicies.Ref(kube.SRIOVNamespace, "a")}}).finds("unpredictable", plan.Warning)
}

func network(spec string) string {
	return "{apiVersion: operator.openshift.io/v1, kind: Network, metadata: {name: cluster}, spec: {" + spec + "}}"
}

func TestTheNetworkOperatorRebootsForIPsecAndEachStepOfAMigration(t *testing.T) {
	ovn := func(fields string) string { return network("defaultNetwork: {ovnKubernetesConfig: {" + fields + "}}") }
	migration := func(to int) string {
		return network(fmt.Sprintf("migration: {mtu: {network: {from: 1400, to: %d}}}", to))
	}
	users := func(role string) string {
		return strings.Replace(config("80-ours-"+role, role, ""), "labels:", "annotations: {user-ipsec-machine-config: 'true'}, labels:", 1)
	}
	for _, c := range []struct {
		live         []string
		change, want string
	}{
		{[]string{ovn("")}, ovn("ipsecConfig: {}"), "rrrrrrr"},
		{[]string{ovn("ipsecConfig: {mode: Full}")}, ovn("ipsecConfig: {mode: External}"), "......."},
		{[]string{ovn("ipsecConfig: {mode: Full}")}, ovn("ipsecConfig: {mode: Disabled}"), "rrrrrrr"},
		{[]string{users("master"), users("worker")}, ovn("ipsecConfig: {mode: Full}"), "......."},
		{nil, ovn("gatewayConfig: {routingViaHost: true}"), "......."},
		{nil, migration(8900), "rrrrrrr"},
		{[]string{migration(8900)}, migration(8800), "rrrrrrr"},
		{[]string{migration(8900)}, network("migration: null"), "rrrrrrr"},
	} {
		result := planned(t, with(t, lab(), c.live...), manifests(t, c.change)).acts(c.want).lacks("unpredictable", "rejected")
		if c.want != "......." {
			equal(t, "line", result.node("worker-0").Reasons[0].Origin.Source.File, "input.yaml")
		}
		if text := asJSON(t, result.Pools); strings.Contains(text, "An operator writes") {
			t.Errorf("a placeholder is shown as text: %s", text)
		}
	}
	planned(t, with(t, lab(), ovn("mtu: 1400")), manifests(t, ovn("mtu: 8900"))).finds("rejected", plan.Error)
}

func TestKataMovesTheNodesThatItSelects(t *testing.T) {
	kata := func(spec string) string {
		return "{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, metadata: {name: kata}, spec: {" + spec + "}}"
	}
	selecting := kata("kataConfigPoolSelector: {matchLabels: {node-role.kubernetes.io/vm: ''}}")
	equal(t, "pool", planned(t, lab(), manifests(t, kata(""))).acts("...rrrr").node("worker-0").Pool, "kata-oc")
	planned(t, lab(), manifests(t, kata("checkNodeEligibility: true"))).acts(".......")
	equal(t, "pools", len(planned(t, fixture.Cluster(fixture.Options{Masters: 3}), manifests(t, kata(""))).acts("rrr").Pools), 2)
	planned(t, with(t, lab(), customPool("infra"), role("worker-0", "infra")), manifests(t, kata(""))).finds("node-without-pool", plan.Error)

	state := with(t, lab(), selecting, role("worker-1", "vm"))
	planned(t, state, manifests(t, role("worker-2", "vm"))).acts(".....r.")
	planned(t, state, manifests(t, strings.Replace(selecting, "spec: {", "spec: {enablePeerPods: true, ", 1))).acts("....r..")
	planned(t, state, deleting(kube.KataConfigs.KindInfo, "kata")).acts("....r..").lacks("blocked")
	editNode(state, "worker-3", func(n *corev1.Node) { n.Labels["node-role.kubernetes.io/vm"] = "" })
	planned(t, state, manifests(t, workerFields("maxUnavailable: 2"))).acts(".......")
}

func TestNUMAResourcesRebootOnlyForTheSELinuxPolicy(t *testing.T) {
	numa := func(group string) string {
		return "{apiVersion: nodetopology.openshift.io/v1, kind: NUMAResourcesOperator, metadata: {name: numa}, spec: {nodeGroups: [{poolName: worker, " + group + "}]}}"
	}
	custom := numa("annotations: {config.node.openshift-kni.io/selinux-policy: custom}")
	planned(t, fixture.Cluster(fixture.Options{Release: "4.17.0"}), manifests(t, numa(""))).acts("...rrrr")
	planned(t, lab(), manifests(t, numa(""))).acts(".......")
	planned(t, lab(), manifests(t, custom)).acts("...rrrr")
	state := with(t, lab(), custom)
	planned(t, state, manifests(t, numa(""))).acts("...rrrr")
	planned(t, state, deleting(kube.NUMAOperators.KindInfo, "numa")).acts("...rrrr")
	pause(state, "")
	planned(t, state, &plan.Desired{}).lacks("latent-reboot")
	state.Put(parse(t, numa("")))
	planned(t, state, &plan.Desired{}).finds("latent-reboot", plan.Warning)
}
