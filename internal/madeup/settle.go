package madeup

import (
	"fmt"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
)

// Settle renders every pool from the state's MachineConfigs and puts each node
// on its pool's result, as if all rollouts had ended. It runs no generator.
func Settle(state *kube.State) error {
	model, members := mco.NewModel(state.Clone()), mco.Membership(state)
	sizes := map[string]int32{}
	for _, member := range members {
		sizes[member.Pool]++
	}
	targets := map[string]string{}
	for _, pool := range kube.Pools.List(state) {
		rendered, err := model.Merge(pool)
		if err != nil {
			return fmt.Errorf("pool %s: %w", pool.Name, err)
		}
		config := rendered.Config.DeepCopy()
		if config.CreationTimestamp = metav1.NewTime(installed); kube.MachineConfigs.Get(state, config.Name) == nil {
			kube.MachineConfigs.Put(state, config)
		}
		targets[pool.Name] = config.Name
		kube.Pools.Put(state, settled(pool, rendered, sizes[pool.Name]))
	}
	for _, node := range kube.Nodes.List(state) {
		if target := targets[members[node.Name].Pool]; target != "" {
			node = node.DeepCopy()
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, kube.CurrentConfigAnnotation, target)
			node.Annotations[kube.DesiredConfigAnnotation], node.Annotations[kube.StateAnnotation] = target, mco.StateDone
			kube.Nodes.Put(state, node)
		}
	}
	if configuration := kube.MachineConfigurations.Get(state, "cluster"); configuration != nil && model.Release.Policies {
		configuration = configuration.DeepCopy()
		configuration.Status.ObservedGeneration = configuration.Generation
		configuration.Status.NodeDisruptionPolicyStatus = mco.PolicyStatus(model.Release, configuration.Spec.NodeDisruptionPolicy)
		kube.MachineConfigurations.Put(state, configuration)
	}
	return nil
}

func settled(pool *mcfgv1.MachineConfigPool, rendered mco.Rendered, nodes int32) *mcfgv1.MachineConfigPool {
	pool = pool.DeepCopy()
	pool.Spec.Configuration = mcfgv1.MachineConfigPoolStatusConfiguration{ObjectReference: corev1.ObjectReference{Name: rendered.Config.Name}}
	for _, name := range rendered.Sources {
		pool.Spec.Configuration.Source = append(pool.Spec.Configuration.Source,
			corev1.ObjectReference{APIVersion: kube.MachineConfigs.APIVersion(), Kind: kube.MachineConfigs.Name, Name: name})
	}
	pool.Status = mcfgv1.MachineConfigPoolStatus{
		ObservedGeneration: pool.Generation, Configuration: pool.Spec.Configuration,
		MachineCount: nodes, UpdatedMachineCount: nodes, ReadyMachineCount: nodes,
		Conditions: []mcfgv1.MachineConfigPoolCondition{
			{Type: mcfgv1.MachineConfigPoolUpdated, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(installed)},
		},
	}
	return pool
}
