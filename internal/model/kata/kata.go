// Package kata models the OpenShift sandboxed containers operator, which moves workers into a pool of its own and gives
// them an extension. Start at [Predict]. The rules were read in upstream's source of October 2024. Later versions can
// also install without a MachineConfig, and the model still predicts a reboot for them.
package kata

import (
	"cmp"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/effect"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

const (
	poolName        = "kata-oc"
	nodeLabel       = kube.NodeRolePrefix + poolName
	extensionConfig = "50-enable-sandboxed-containers-extension"
)

// peerPodFiles gives the file in each of the MachineConfigs that peer pods add.
var peerPodFiles = map[string]string{
	"40-worker-kata-remote-config": "/opt/kata/configuration-remote.toml",
	"50-kata-remote":               "/etc/crio/crio.conf.d/50-kata-remote",
}

// configOf returns the cluster's KataConfig, or nil. The operator's webhook allows only one.
func configOf(state *kube.State) *kube.KataConfig {
	if configs := kube.KataConfigs.List(state); len(configs) > 0 {
		return configs[0]
	}
	return nil
}

// Predict changes the pools, MachineConfigs and node labels in after as the operator would.
func Predict(before *kube.State, after kube.Mutable) effect.Effects {
	effects := effect.New()
	was, now := configOf(before), configOf(after.State)
	if was == nil && now == nil {
		return effects
	}
	from, role := kube.KataConfigs.Ref("", cmp.Or(now, was).Name), poolName
	if converged(after.State) {
		role = kube.MasterPool
	} else {
		relabel(&effects, before, after, from)
	}
	switch {
	case now == nil:
		effects.Remove(after, from, extensionConfig)
		after.Delete(kube.Pools.Ref("", poolName))
	case was == nil:
		if role == poolName && kube.Pools.Get(after.State, poolName) == nil {
			kube.Pools.Put(after.State, newPool())
		}
		effects.Add(after, from, effect.Config{Name: extensionConfig, Labels: effect.Role(role), Extensions: []string{"sandboxed-containers"}})
	}
	had, has := was != nil && was.Spec.EnablePeerPods, now != nil && now.Spec.EnablePeerPods
	for name, path := range peerPodFiles {
		if has && !had {
			effects.Add(after, from, effect.Config{Name: name, Labels: effect.Role(role), Files: []string{path}})
		} else if had && !has {
			effects.Remove(after, from, name)
		}
	}
	return effects
}

// converged mirrors checkConvergedCluster: the control plane runs the workloads, and no pool is made.
func converged(state *kube.State) bool {
	return state.Len(kube.Pools.KindInfo) == 2 && len(mco.NodesByPool(state)[kube.WorkerPool]) == 0
}

// relabel mirrors updateNodeLabels, for the nodes that the plan moves into or out of the selector.
func relabel(effects *effect.Effects, before *kube.State, after kube.Mutable, from plan.Ref) {
	was := configOf(before)
	selected, selects := selectorOf(was), selectorOf(configOf(after.State))
	for _, node := range kube.Nodes.List(after.State) {
		_, labelled := node.Labels[nodeLabel]
		old, want := kube.Nodes.Get(before, node.Name), selects(node)
		if _, worker := node.Labels[kube.NodeRolePrefix+kube.WorkerPool]; !worker || want == labelled {
			continue
		}
		if was != nil && old != nil && selected(old) == want && metav1.HasLabel(old.ObjectMeta, nodeLabel) == labelled {
			continue // the operator was behind already
		}
		node = node.DeepCopy()
		if delete(node.Labels, nodeLabel); want {
			node.Labels[nodeLabel] = ""
		}
		kube.Nodes.Put(after.State, node)
		effects.LabelsFrom[node.Name] = []plan.Ref{from}
	}
}

func selectorOf(config *kube.KataConfig) func(*corev1.Node) bool {
	if config == nil {
		return func(*corev1.Node) bool { return false }
	}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(config.Spec.PoolSelector, &metav1.LabelSelector{}))
	return func(node *corev1.Node) bool {
		eligible := !config.Spec.CheckNodeEligibility || node.Labels["feature.node.kubernetes.io/runtime.kata"] == "true"
		return err == nil && eligible && selector.Matches(labels.Set(node.Labels))
	}
}

func newPool() *mcfgv1.MachineConfigPool {
	pool := &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: poolName, Labels: map[string]string{kube.PoolLabelPrefix + poolName: ""}}}
	pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{nodeLabel: ""}}
	pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: kube.RoleLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{poolName, kube.WorkerPool}},
	}}
	return pool
}
