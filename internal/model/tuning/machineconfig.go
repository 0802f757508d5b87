package tuning

import (
	"cmp"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

// ConfigName is that of the MachineConfig which holds a pool's tuned arguments.
func ConfigName(pool string) string { return "50-nto-" + pool }

// Generated returns the MachineConfigs that the operator takes for its own.
func Generated(state *kube.State) []*mcfgv1.MachineConfig {
	return slices.DeleteFunc(kube.MachineConfigs.List(state), func(mc *mcfgv1.MachineConfig) bool {
		_, generated := mc.Annotations[GeneratedAnnotation]
		return !generated
	})
}

// leadsTo reports whether the pools that select some labels make them lead to a
// MachineConfig's name. Only the first counts. Upstream: GetMachineConfigNameForPools.
func leadsTo(pools []string, name string) bool { return len(pools) > 0 && ConfigName(pools[0]) == name }

// Orphans returns the MachineConfigs that the operator deletes, because no
// recommend entry leads to their name. Upstream: pruneMachineConfigs.
func (o *Operator) Orphans() []*mcfgv1.MachineConfig {
	if o.Unmanaged {
		return nil
	}
	return slices.DeleteFunc(Generated(o.state), func(mc *mcfgv1.MachineConfig) bool {
		return slices.ContainsFunc(o.entries, func(e entry) bool { return leadsTo(e.choice.pools, mc.Name) })
	})
}

// Sync is what the operator makes of the lines that nodes report.
type Sync struct {
	Write []*mcfgv1.MachineConfig // to create or update, by name
	// Agreed lists the pools whose nodes report one line.
	Agreed []string
	// Conflicts lists the pools whose nodes disagree, so that nothing is written.
	Conflicts []string
}

// Sync reads the nodes' bootcmdline annotations. Applied says whether a node
// runs the profile of a name. Upstream: syncProfile, syncMachineConfig.
func (o *Operator) Sync(applied func(node *corev1.Node, profile string) bool) Sync {
	lines := map[string]map[string]bool{} // by pool; a node that has not reported counts as empty
	speakers := map[string]*corev1.Node{}
	for _, node := range o.nodes {
		line, reported := node.Annotations[kube.BootCmdlineAnnotation]
		pool := o.members[node.Name].Pool
		if lines[pool] == nil {
			lines[pool] = map[string]bool{}
		}
		lines[pool][line] = true
		choice, chosen := o.Choose(node)
		if chosen && reported && len(choice.pools) == 1 && choice.pools[0] == pool && applied(node, choice.Profile) {
			speakers[pool] = node
		}
	}
	var sync Sync
	for _, pool := range slices.Sorted(maps.Keys(speakers)) {
		if len(lines[pool]) > 1 {
			sync.Conflicts = append(sync.Conflicts, pool)
			continue
		}
		sync.Agreed = append(sync.Agreed, pool)
		choice, _ := o.Choose(speakers[pool])
		if mc := o.Config(pool, choice.Labels, speakers[pool].Annotations[kube.BootCmdlineAnnotation]); mc != nil {
			sync.Write = append(sync.Write, mc)
		}
	}
	return sync
}

// Config returns a pool's MachineConfig for a line, or nil if the operator has
// nothing to write. An update keeps the labels and replaces the annotations.
func (o *Operator) Config(pool string, labels map[string]string, line string) *mcfgv1.MachineConfig {
	arguments := tuned.Split(line)
	mc := kube.MachineConfigs.Get(o.state, ConfigName(pool))
	switch {
	case mc == nil && line == "", mc != nil && slices.Equal(mc.Spec.KernelArguments, arguments):
		return nil
	case mc == nil:
		mc = &mcfgv1.MachineConfig{}
		mc.Name, mc.Labels = ConfigName(pool), labels
	default:
		mc = mc.DeepCopy()
	}
	mc.Annotations = map[string]string{GeneratedAnnotation: cmp.Or(releases.Of(o.state).Version, "unknown")}
	mc.Spec.KernelArguments, mc.Spec.Config.Raw = arguments, nil
	return mc
}

// argumentsOf returns the arguments that a pool's MachineConfig holds, if it has one.
func argumentsOf(state *kube.State, pool string) (arguments []string, exists bool) {
	mc := kube.MachineConfigs.Get(state, ConfigName(pool))
	if mc == nil {
		return nil, false
	}
	return mc.Spec.KernelArguments, true
}
