// Package madeup builds small imaginary clusters for tests, examples and
// benchmarks. Its entry point is [Cluster].
//
// Their rendered configs come from package mco, so they say nothing about
// whether that model is right. Only the recorded cases do.
package madeup

import (
	"cmp"
	"fmt"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
)

// Options shape a cluster. The zero value gives 4.20 with three masters and four workers.
type Options struct {
	Release string
	// Masters of 1 makes a single-node topology.
	Masters int
	// Workers of 0, with Masters set, makes the masters workers too, as on a compact cluster.
	Workers int
}

// installed is when every made-up cluster came to be.
var installed = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Generation: 1, CreationTimestamp: metav1.NewTime(installed)}
}

// Cluster returns a healthy cluster whose nodes all run their pool's config.
// They are master-0, master-1, ... and worker-0, worker-1, ..., and update in that order.
func Cluster(options Options) *kube.State {
	if options.Masters == 0 {
		options.Masters, options.Workers = 3, cmp.Or(options.Workers, 4)
	}
	release := mco.ReleaseFor(cmp.Or(options.Release, "4.20.0"))
	topology := configv1.HighlyAvailableTopologyMode
	if options.Masters == 1 {
		topology = configv1.SingleReplicaTopologyMode
	}

	state := kube.NewState()
	addSettings(state, release, topology)
	for _, role := range []string{kube.MasterPool, kube.WorkerPool} {
		kube.Pools.Put(state, Pool(role))
		for _, config := range templates(role, release) {
			kube.MachineConfigs.Put(state, config)
		}
	}
	masterRoles := []string{kube.MasterPool, "control-plane"}
	if options.Workers == 0 {
		masterRoles = append(masterRoles, kube.WorkerPool)
	}
	for i := range options.Masters + options.Workers {
		node := newNode(fmt.Sprint("master-", i), i, i*len(zones)/options.Masters, masterRoles)
		if n := i - options.Masters; n >= 0 {
			node = newNode(fmt.Sprint("worker-", n), i, n*len(zones)/options.Workers, []string{kube.WorkerPool})
		}
		node.Annotations[kube.TopologyAnnotation] = string(topology)
		kube.Nodes.Put(state, node)
	}
	for _, kind := range []*kube.KindInfo{
		kube.KubeletConfigs.KindInfo, kube.RuntimeConfigs.KindInfo, kube.DigestMirrorSets.KindInfo,
		kube.TagMirrorSets.KindInfo, kube.ContentSourcePolicies.KindInfo, kube.MachineOSConfigs.KindInfo,
	} {
		state.SetAccess(kind, kube.Listed)
	}
	for _, o := range state.All() {
		state.SetAccess(o.Kind, kube.Listed)
	}
	if err := Settle(state); err != nil {
		panic(fmt.Sprint("the made-up cluster does not render: ", err))
	}
	return state
}

// Pool returns a pool as the installer makes it, or as the documentation says to make a custom one.
func Pool(name string) *mcfgv1.MachineConfigPool {
	pool := &mcfgv1.MachineConfigPool{ObjectMeta: named(name)}
	pool.Labels = map[string]string{kube.PoolLabelPrefix + name: ""}
	pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{kube.NodeRolePrefix + name: ""}}
	if mco.Custom(name) {
		pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: kube.RoleLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{kube.WorkerPool, name}},
		}}
	} else {
		pool.Labels[kube.BuiltInLabel] = ""
		pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchLabels: map[string]string{kube.RoleLabel: name}}
	}
	return pool
}

func addSettings(state *kube.State, release mco.Release, topology configv1.TopologyMode) {
	since := metav1.NewTime(installed)
	image := "registry.example.com/release:" + release.Version
	kube.ClusterVersions.Put(state, &configv1.ClusterVersion{
		ObjectMeta: named("version"),
		Spec:       configv1.ClusterVersionSpec{ClusterID: "00000000-0000-4000-8000-000000000001"},
		Status: configv1.ClusterVersionStatus{
			Desired: configv1.Release{Version: release.Version, Image: image}, ObservedGeneration: 1,
			History: []configv1.UpdateHistory{{State: configv1.CompletedUpdate, Version: release.Version, Image: image, StartedTime: since, CompletionTime: &since}},
			Conditions: []configv1.ClusterOperatorStatusCondition{
				{Type: configv1.OperatorAvailable, Status: configv1.ConditionTrue, LastTransitionTime: since},
				{Type: configv1.OperatorProgressing, Status: configv1.ConditionFalse, LastTransitionTime: since},
			},
		},
	})
	infrastructure := &configv1.Infrastructure{ObjectMeta: named("cluster"), Status: configv1.InfrastructureStatus{
		InfrastructureName: "made-up", ControlPlaneTopology: topology, InfrastructureTopology: topology,
		Platform: configv1.NonePlatformType, PlatformStatus: &configv1.PlatformStatus{Type: configv1.NonePlatformType},
	}}
	kube.Infrastructures.Put(state, infrastructure)
	kube.Images.Put(state, &configv1.Image{ObjectMeta: named("cluster")})
	kube.NodeConfigs.Put(state, &configv1.Node{ObjectMeta: named("cluster")})

	controller := &mcfgv1.ControllerConfig{
		ObjectMeta: named(mco.ControllerConfigName),
		Spec: mcfgv1.ControllerConfigSpec{
			ClusterDNSIP: "172.30.0.10", IPFamilies: mcfgv1.IPFamiliesIPv4, ReleaseImage: image, Images: map[string]string{},
			BaseOSContainerImage:           "registry.example.com/os:" + release.Version,
			BaseOSExtensionsContainerImage: "registry.example.com/os-extensions:" + release.Version,
			KubeAPIServerServingCAData:     []byte("made up"), RootCAData: []byte("made up"),
			Infra: infrastructure.DeepCopy(),
		},
		Status: mcfgv1.ControllerConfigStatus{ObservedGeneration: 1, Conditions: []mcfgv1.ControllerConfigStatusCondition{
			{Type: mcfgv1.TemplateControllerCompleted, Status: "True", LastTransitionTime: since},
		}},
	}
	controller.Annotations = map[string]string{kube.ReleaseAnnotation: release.Version}
	kube.ControllerConfigs.Put(state, controller)

	configuration := &operatorv1.MachineConfiguration{ObjectMeta: named("cluster")}
	configuration.Spec.ManagementState = operatorv1.Managed
	kube.MachineConfigurations.Put(state, configuration)
}
