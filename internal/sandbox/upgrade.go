package sandbox

import (
	"context"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/kube"
)

func init() { register(standIn{name: Upgrade, share: 4, start: startUpgrade}) }

// startUpgrade plays the one part of an upgrade that the fault KubeletLost needs. It acts once after each load, when
// a pool has finished rolling out a KubeletConfig.
func startUpgrade(w *world, q *queue) handlers {
	struck := false
	wake := func() {
		if w.fault(KubeletLost, "") {
			q.add(string(KubeletLost))
		}
	}
	wake()
	return handlers{
		changed: func(_, after *kube.Object) {
			if kube.Pools.Of(after) != nil {
				wake()
			}
		},
		faultChanged: wake,
		sync: func(ctx context.Context, _ string) error {
			mc := rolledOutKubeletConfig(w.state())
			if mc == nil || struck || !w.fault(KubeletLost, "") {
				return nil
			}
			w.logf("%s vanishes", mc.Meta.GetName())
			err := w.as(controllerManager).remove(ctx, mc)
			struck = err == nil
			return err
		},
	}
}

// rolledOutKubeletConfig finds the last generated MachineConfig of a KubeletConfig that an unpaused pool's nodes all run.
func rolledOutKubeletConfig(state *kube.State) (found *kube.Object) {
	generated := map[string]bool{}
	for _, config := range kube.KubeletConfigs.List(state) {
		for _, name := range config.Finalizers {
			generated[name] = true
		}
	}
	for _, pool := range kube.Pools.List(state) {
		if pool.Spec.Paused || pool.Status.MachineCount == 0 || pool.Status.Configuration.Name != pool.Spec.Configuration.Name ||
			!poolConditionTrue(pool.Status, mcfgv1.MachineConfigPoolUpdated) {
			continue
		}
		for _, name := range kube.SourceNames(pool.Spec.Configuration) {
			if generated[name] {
				found = state.Get(kube.MachineConfigs.Ref("", name))
			}
		}
	}
	return found
}
