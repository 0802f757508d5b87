package tuning

import (
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/tuning/performance"
)

// Release holds everything in which the operator differs between OpenShift releases.
type Release struct {
	performance.Release

	ControlPlaneRole string // the node role that the default Tuned takes for the control plane
	DeferredUpdates  bool
	// DuplicatesStop is set where two texts under one name stop selection. Else one of them is used.
	DuplicatesStop     bool
	ObservedGeneration bool // a Profile's status has that field
	// EchoesDependencies is set where nodes echo the Tuned generations that their line is from.
	EchoesDependencies bool
	// ProductsWait is set where a PerformanceProfile's MachineConfig and KubeletConfig wait for 50-nto.
	ProductsWait bool
}

// releases is the table. Each row says what changed since the one before.
var releases = []struct {
	minor  int
	change func(*Release)
}{
	{16, func(r *Release) {
		r.ControlPlaneRole = "master"
		r.RPSWithRealTime, r.ARMPassthrough = true, true
	}},
	{17, func(r *Release) { r.DeferredUpdates = true }},
	{18, func(r *Release) { r.PageSizes = true }},
	{19, func(r *Release) {
		r.DuplicatesStop, r.ObservedGeneration = true, true
		r.RPSSwitch, r.ARMPassthrough = true, false
	}},
	{20, func(r *Release) {
		r.ControlPlaneRole = "control-plane"
		r.RPSWithRealTime = false
	}},
	{22, func(r *Release) { r.EchoesDependencies, r.ProductsWait = true, true }},
}

// ReleaseOf returns the rules for a cluster.
func ReleaseOf(state *kube.State) Release {
	var release Release
	minor := mco.ReleaseOf(state).Row
	for _, row := range releases {
		if row.minor <= minor {
			row.change(&release)
		}
	}
	return release
}

// DefaultName is the name of the Tuned that the operator keeps in every cluster.
const DefaultName = "default"

// DefaultTuned returns the Tuned that the operator creates when there is none of that name.
func (r Release) DefaultTuned() *kube.Tuned {
	t := &kube.Tuned{Spec: kube.TunedSpec{
		Profile: []kube.TunedText{{
			Name: "openshift",
			Data: "[main]\ninclude=-provider-${f:exec:cat:/var/lib/ocp-tuned/provider},openshift\n",
		}},
		Recommend: []kube.TunedRecommend{
			{Profile: "openshift-control-plane", Priority: new(uint64(30)), Match: []kube.TunedMatch{
				{Label: kube.NodeRolePrefix + r.ControlPlaneRole}, {Label: kube.NodeRolePrefix + "infra"},
			}},
			{Profile: "openshift-node", Priority: new(uint64(40))},
		},
	}}
	t.Name, t.Namespace = DefaultName, kube.TuningNamespace
	return t
}
