package nfd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Problem is a problem with a rule or a pool, for a check to report.
type Problem struct {
	Ref     plan.Ref
	Subject string // a label or a feature; empty for all labels of a rule object
	Why     string
	// Selected is set if a pool selects nodes by the label.
	Selected bool
}

// droppedLabels lists the labels that rules name and no node would ever get.
func (m *Master) droppedLabels() (remarks []Problem) {
	selected := map[string][]string{}
	for _, pool := range kube.Pools.List(m.state) {
		maps.Copy(selected, testedBy(pool.Spec.NodeSelector))
	}
	for _, source := range kube.ForkFeatureRules.List(m.state) {
		if !m.inForce(source) {
			remarks = append(remarks, Problem{
				Ref: kube.ForkFeatureRules.Ref(source.Namespace, source.Name),
				Why: "the operator takes rules of this API group only from the namespace " + m.Namespace(),
			})
		}
	}
	if !m.Running {
		for _, o := range m.objects {
			remarks = append(remarks, Problem{Ref: o.Ref(), Why: "NFD is not running: the cluster has no NodeFeatureDiscovery and no NodeFeature"})
		}
		return remarks
	}
	for _, r := range m.rules {
		given := prefixed(r.Labels)
		for _, key := range slices.Sorted(maps.Keys(given)) {
			why := m.dropped(key, given[key])
			if dynamic, ok := strings.CutPrefix(given[key], "@"); ok {
				if why = m.dropped(key, ""); strings.Count(dynamic, ".") < 2 {
					why = "its value is not of the form @source.feature.element"
				}
			}
			// Without an instance, the master's settings are not known.
			if _, isSelected := selected[key]; why != "" && (m.Instance != nil || !strings.Contains(why, "extraLabelNs") || !m.onSomeNode(key)) {
				remarks = append(remarks, Problem{Ref: r.ref, Subject: key, Why: why, Selected: isSelected})
			}
		}
	}
	return remarks
}

func (m *Master) onSomeNode(key string) bool {
	for _, node := range kube.Nodes.List(m.state) {
		if slices.Contains(Owned(node), key) {
			return true
		}
	}
	return false
}

// builtInFeatures are those of NFD's own sources. A steady one stays as it is across a reboot into another config.
var builtInFeatures = map[string]struct{ steady bool }{
	"cpu.coprocessor": {true}, "cpu.cpuid": {}, "cpu.cstate": {}, "cpu.model": {true}, "cpu.pstate": {}, "cpu.rdt": {},
	"cpu.security": {}, "cpu.sst": {}, "cpu.topology": {},
	"kernel.config": {}, "kernel.enabledmodule": {}, "kernel.kvm": {}, "kernel.loadedmodule": {}, "kernel.selinux": {}, "kernel.version": {},
	"local.feature": {}, "local.label": {},
	"memory.hugepages": {}, "memory.numa": {true}, "memory.nv": {true}, "memory.swap": {},
	"network.device": {}, "network.virtual": {},
	"pci.device": {true}, "storage.block": {true}, "usb.device": {true},
	"system.dmiid": {true}, "system.name": {true}, "system.osrelease": {},
	backReference: {true},
}

// misspeltFeatures lists the features that rules name and neither NFD nor any node has. Why holds the likeliest one meant.
func (m *Master) misspeltFeatures() (remarks []Problem) {
	if len(m.rules) == 0 {
		return nil
	}
	known := map[string]bool{}
	add := func(name string) bool { known[name] = true; return true }
	maps.Keys(builtInFeatures)(add)
	for _, reports := range m.reports {
		for _, report := range reports {
			maps.Keys(report.Spec.Features.Flags)(add)
			maps.Keys(report.Spec.Features.Attributes)(add)
			maps.Keys(report.Spec.Features.Instances)(add)
		}
	}
	for _, r := range m.rules {
		for _, t := range r.terms() {
			if !known[t.feature] {
				remark := Problem{Ref: r.ref, Subject: t.written, Why: words.Closest(t.feature, slices.Sorted(maps.Keys(known)))}
				if !slices.Contains(remarks, remark) {
					remarks = append(remarks, remark)
				}
			}
		}
	}
	return remarks
}

// flapping lists the labels that pools select nodes by and that can come and go by themselves.
func (m *Master) flapping() (remarks []Problem) {
	for _, pool := range kube.Pools.List(m.state) {
		for _, key := range slices.Sorted(maps.Keys(testedBy(pool.Spec.NodeSelector))) {
			if why := m.flaps(key); why != "" {
				remarks = append(remarks, Problem{Ref: kube.Pools.Ref("", pool.Name), Subject: key, Why: why, Selected: true})
			}
		}
	}
	return remarks
}

func (m *Master) flaps(key string) string {
	const reboots = "%s, which a reboot into the pool's own config can change"
	fromNFD := inFeatureNamespace(key)
	for i, r := range m.rules {
		if _, gives := prefixed(r.Labels)[key]; gives && m.dropped(key, "") == "" {
			if fromNFD = true; unsteadyFeature(r, m.rules[:i]) != "" {
				return fmt.Sprintf(reboots, "it follows the feature "+unsteadyFeature(r, m.rules[:i]))
			}
		}
	}
	name := strings.TrimPrefix(key, featurePrefix)
	switch source := sourceOf(key); {
	case source == "kernel" || source == "cpu" && !strings.HasPrefix(name, "cpu-model.") || source == "system" ||
		name == "memory-swap" || name == "network-sriov.configured":
		return fmt.Sprintf(reboots, "it follows the node's "+source+" features")
	case fromNFD && m.release.PodOwnsFeatures:
		return "up to 4.17 a node loses NFD's labels for a moment whenever its worker pod is replaced"
	}
	return ""
}

// unsteadyFeature names a feature that a rule depends on, itself or through earlier ones, and that a reboot can change.
func unsteadyFeature(r *rule, earlier []*rule) string {
	wanted, all := map[string]bool{}, false
	for i := len(earlier); i >= 0; i-- {
		current := r
		if i < len(earlier) {
			current = earlier[i]
			gives := func(name string) bool { return wanted[name] }
			if !all && !slices.ContainsFunc(lists.Keys(current.Labels, current.Vars), gives) {
				continue
			}
		}
		for _, t := range current.terms() {
			if feature, builtIn := builtInFeatures[t.feature]; builtIn && !feature.steady {
				return t.feature
			}
			if t.feature == backReference {
				all = all || t.byName != nil
				for _, name := range t.names {
					wanted[name] = true
				}
			}
		}
	}
	return ""
}
