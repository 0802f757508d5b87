// Package sriov models the SR-IOV Network Operator, which drains and reboots nodes by itself and at its own pace.
//
// Start at [Predict]. spec.go turns policies into what each node is asked for, daemon.go compares that with what the
// node reports, and pace.go says how many nodes go at once. The model covers what a change causes. It does not
// predict the drains with which the daemon repairs drift.
package sriov

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/effect"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Result is what the operator does about a plan's writes.
type Result struct {
	effect.Effects
	// Causes lists, by node, why the operator drains or reboots it.
	Causes map[string][]Cause
	// Pace says how those nodes take turns.
	Pace map[string]Pace
}

// Cause is one reason to drain or reboot a node.
type Cause struct {
	Action    plan.NodeAction
	Certainty plan.Certainty
	What, Why string
	// From lists the objects that have a part in it. Those that the plan changes are to blame.
	From []plan.Ref

	address string // of the port, if it is about one
}

// Immediate is how the plan calls a change that needs neither a drain nor a reboot.
const Immediate = "SR-IOV virtual functions"

type prediction struct {
	Result
	before   *kube.State
	after    kube.Mutable
	release  releases.Rules
	was, now inputs
	// strange holds the nodes whose present spec does not follow from the policies that were read.
	strange []string
}

// Predict works out what each node goes through, and gives after the MachineConfigs and node states that result.
func Predict(before *kube.State, after kube.Mutable) Result {
	p := prediction{
		Result: Result{Effects: effect.New(), Causes: map[string][]Cause{}, Pace: map[string]Pace{}},
		before: before, after: after, release: releases.Of(before), was: inputsOf(before, before), now: inputsOf(after.State, before),
	}
	p.followConfigs()
	if len(p.was.policies)+len(p.now.policies)+len(p.was.groups)+len(p.now.groups) == 0 {
		return p.Result
	}
	states := map[string]*kube.SRIOVNodeState{}
	for _, state := range kube.SRIOVNodeStates.List(before) {
		states[state.Name] = state
	}
	for _, node := range kube.Nodes.List(after.State) {
		old := cmp.Or(kube.Nodes.Get(before, node.Name), node)
		var causes []Cause
		switch state := states[node.Name]; {
		case state != nil && (p.now.manages(node) || !p.was.manages(old)): // the second holds if the settings were not read
			causes = p.follow(old, node, state)
		case p.now.manages(node) && (len(states) == 0 || !p.was.manages(old)):
			causes = p.guess(old, node)
		}
		if len(causes) > 0 {
			p.Causes[node.Name] = causes
		}
	}
	p.setPace()
	p.warnOfStrangeSpecs()
	return p.Result
}

// followConfigs handles the two settings that work through a MachineConfig.
func (p *prediction) followConfigs() {
	const service = "sriov-config-service"
	settings := kube.SRIOVConfigs.Ref(kube.SRIOVNamespace, "default")
	switch written := p.after.Get(settings); {
	case p.now.systemd() && !p.was.systemd():
		p.Add(p.after, settings, effect.Config{
			Name: service, Labels: effect.Role(kube.WorkerPool), Units: []string{"sriov-config.service", "sriov-config-post-network.service"},
		})
	case !p.now.systemd() && written != p.before.Get(settings):
		p.Remove(p.after, settings, service)
	}
	for _, pool := range lists.Keys(p.was.offloads, p.now.offloads) {
		name, was, now := "00-"+pool+"-ovs-hw-offload", p.was.offloads[pool], p.now.offloads[pool]
		switch from := poolConfigRef(cmp.Or(now, was)); {
		case was == nil && pool != kube.MasterPool && kube.Pools.Get(p.after.State, pool) != nil:
			p.Add(p.after, from, effect.Config{Name: name, Labels: effect.Role(pool), DropIns: map[string]string{"ovs-vswitchd.service": "10-hw-offload.conf"}})
		case now == nil && p.after.Get(from) == nil: // an edit leaves the old MachineConfig behind
			p.Remove(p.after, from, name)
		}
	}
}

func poolConfigRef(config *kube.SRIOVPoolConfig) plan.Ref {
	return kube.SRIOVPoolConfigs.Ref(config.Namespace, config.Name)
}

func policyRefs(policies []*kube.SRIOVPolicy) []plan.Ref {
	return lists.Map(policies, func(policy *kube.SRIOVPolicy) plan.Ref { return kube.SRIOVPolicies.Ref(policy.Namespace, policy.Name) })
}

// follow predicts a node that reports its cards.
func (p *prediction) follow(old, node *corev1.Node, state *kube.SRIOVNodeState) []Cause {
	if len(state.Status.Ports) == 0 {
		return nil // the operator never gives such a node a spec
	}
	d := daemon{
		release: p.release, node: node, state: state, arguments: argumentsOf(p.before, old),
		was: p.was.specOf(old, state.Status.Ports), now: p.now.specOf(node, state.Status.Ports),
	}
	changed := !d.now.same(d.was) && !d.now.same(nodeSpec{state.Spec.Ports, d.was.bridges})
	var causes []Cause
	if p.now.rdmaModeOf(node) != state.Spec.System.RDMAMode {
		causes = p.rdma(old, node)
	}
	if p.now.setsFirmware() && (changed || !p.was.setsFirmware()) {
		causes = append(causes, d.firmware()...)
	}
	if changed {
		if causes = slices.Concat(causes, d.iommu(), d.drains()); p.now.systemd() {
			causes = append(causes, Cause{Action: plan.Reboot, Certainty: plan.Exact, What: "SR-IOV policies", Why: "in systemd mode, every change to a node's policies reboots it"})
		}
		if !samePorts(d.was.ports, state.Spec.Ports) {
			p.strange = append(p.strange, node.Name)
		}
	}
	if p.now.DisableDrain {
		causes = slices.DeleteFunc(causes, func(c Cause) bool { return c.Action == plan.Drain })
	}
	if changed && len(causes) == 0 {
		p.Immediate[node.Name] = []string{Immediate}
	}
	if changed || len(causes) > 0 {
		kube.SRIOVNodeStates.Put(p.after.State, d.settled(p.now.setsFirmware(), p.now.rdmaModeOf(node)))
	}
	policies := slices.Concat(p.now.policiesOf(node), p.was.policiesOf(old))
	for i := range causes {
		if cause := &causes[i]; cause.From == nil {
			cause.From = append(policyRefs(atPort(policies, state, cause.address)), policyRefs(policies)...)
			cause.From = append(cause.From, kube.SRIOVConfigs.Ref(kube.SRIOVNamespace, "default"))
		}
	}
	return causes
}

func atPort(policies []*kube.SRIOVPolicy, state *kube.SRIOVNodeState, address string) []*kube.SRIOVPolicy {
	return lists.Filter(policies, func(policy *kube.SRIOVPolicy) bool {
		return slices.ContainsFunc(state.Status.Ports, func(port kube.SRIOVPortStatus) bool {
			return port.PCIAddress == address && selects(policy.Spec.NICSelector, port)
		})
	})
}

// rdma returns a cause if the node's RDMA mode changes, which takes a kernel argument. Upstream: configRdmaKernelArg.
func (p *prediction) rdma(old, node *corev1.Node) []Cause {
	was, now := p.was.rdmaModeOf(old), p.now.rdmaModeOf(node)
	if !p.release.SRIOVRDMAMode || was == now {
		return nil
	}
	return []Cause{{
		Action: plan.Reboot, Certainty: plan.Exact, What: "RDMA mode", Why: fmt.Sprintf("it goes from %s to %s", cmp.Or(was, "unset"), cmp.Or(now, "unset")),
		From: lists.Map(slices.Concat(p.now.groupsOf(node), p.was.groupsOf(old)), func(g group) plan.Ref { return poolConfigRef(g.SRIOVPoolConfig) }),
	}}
}

// guess predicts a node whose cards are not known. Any change to what its policies ask for counts as a reboot.
func (p *prediction) guess(old, node *corev1.Node) []Cause {
	was, now := lists.Filter(p.was.policiesOf(old), configures), lists.Filter(p.now.policiesOf(node), configures)
	if !p.was.manages(old) {
		was = nil
	}
	causes := p.rdma(old, node)
	same := slices.EqualFunc(was, now, func(a, b *kube.SRIOVPolicy) bool {
		x, y := a.Spec, b.Spec
		x.NodeSelector, y.NodeSelector = nil, nil
		x.DeviceType, y.DeviceType = cmp.Or(x.DeviceType, netdevice), cmp.Or(y.DeviceType, netdevice)
		return reflect.DeepEqual(x, y) && (a.Name == b.Name || !p.now.systemd())
	})
	if !same {
		causes = append(causes, Cause{
			Action: plan.Reboot, Certainty: plan.Unknown, What: "SR-IOV policies", Why: NoNodeState,
			From: append(policyRefs(slices.Concat(now, was)), kube.SRIOVConfigs.Ref(kube.SRIOVNamespace, "default")),
		})
	}
	return causes
}

// NoNodeState is the Why of a reboot that is assumed because the node's cards are not known.
const NoNodeState = "no SriovNetworkNodeState says which cards the node has"

func (p *prediction) warnOfStrangeSpecs() {
	if len(p.strange) == 0 {
		return
	}
	for _, name := range p.strange {
		for i := range p.Causes[name] {
			if cause := &p.Causes[name][i]; cause.Certainty == plan.Exact {
				cause.Certainty = plan.Likely
			}
		}
	}
	p.Warn(plan.Ref{}, plan.Finding{
		Code: plan.CodeSelfCheck, Nodes: p.strange,
		Summary: "The SR-IOV policies that were read do not give the present spec of " + words.ListSome(p.strange, 5),
		Detail:  "A policy may be missing from the snapshot, or the operator may not have caught up. The prediction for these nodes is only likely.",
		Fix:     "Plan against the cluster, or against a new snapshot.",
	})
}
