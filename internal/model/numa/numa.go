// Package numa models the NUMA Resources Operator, which installs an SELinux policy with a MachineConfig for each of
// its pools. Start at [Predict]. The rules were read in upstream's release-4.20 (MachineConfigsState).
package numa

import (
	"fmt"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/effect"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/plan"
)

const policyAnnotation = "config.node.openshift-kni.io/selinux-policy"

// target is a pool of one of the operator's node groups.
type target struct {
	pool *mcfgv1.MachineConfigPool
	from plan.Ref
	// wanted says whether the pool is to have the MachineConfig.
	wanted bool
}

// targets returns the pools of all node groups, by the name of their MachineConfig.
func targets(state *kube.State, release releases.Rules) map[string]target {
	found := map[string]target{}
	for _, operator := range kube.NUMAOperators.List(state) {
		for _, group := range operator.Spec.NodeGroups {
			for _, pool := range kube.Pools.List(state) {
				if pool.Name == group.PoolName || mco.Selects(group.PoolSelector, pool.Labels) {
					found["51-"+operator.Name+"-"+pool.Name] = target{
						pool, kube.NUMAOperators.Ref("", operator.Name), !release.NUMAPolicyOnDemand || group.Annotations[policyAnnotation] == "custom",
					}
				}
			}
		}
	}
	return found
}

// Predict changes the MachineConfigs in after as the operator would.
func Predict(before *kube.State, after kube.Mutable) effect.Effects {
	effects, release := effect.New(), releases.Of(before)
	was, now := targets(before, release), targets(after.State, release)
	for _, name := range lists.Keys(was, now) {
		old, had := was[name]
		next, has := now[name]
		exists := kube.MachineConfigs.Get(after.State, name) != nil
		switch {
		case !has:
			effects.Remove(after, old.from, name)
		case exists == next.wanted:
		case had && old.wanted == next.wanted && exists == (kube.MachineConfigs.Get(before, name) != nil):
			if release.NUMAPolicyOnDemand && old.pool.Spec.Paused {
				effects.Warn(next.from, owed(name, next))
			}
		case next.wanted:
			effects.Add(after, next.from, outline(name, next.pool))
		default:
			effects.Remove(after, next.from, name)
		}
	}
	return effects
}

// outline takes its labels as GetMachineConfigLabel does.
func outline(name string, pool *mcfgv1.MachineConfigPool) effect.Config {
	labels := effect.Role(pool.Name)
	if selector := pool.Spec.MachineConfigSelector; selector != nil && len(selector.MatchLabels) > 0 {
		labels = selector.MatchLabels
	}
	return effect.Config{Name: name, Labels: labels, Files: []string{"/etc/selinux/rte.cil"}, Units: []string{"rte-selinux-policy-install.service"}}
}

func owed(name string, t target) plan.Finding {
	verb := "delete"
	if t.wanted {
		verb = "create"
	}
	return plan.Finding{
		Code: plan.CodeLatentReboot, Pools: []string{t.pool.Name},
		Summary: fmt.Sprintf("The NUMA Resources Operator will %s %s when pool %s is unpaused", verb, name, t.pool.Name),
		Detail:  "It leaves paused pools alone. The pool's nodes then reboot, and those that have begun another update by then reboot twice.",
	}
}
