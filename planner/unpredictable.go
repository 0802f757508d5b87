package planner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

// noteUnpredictable raises one finding for each reason why parts of the input cannot be predicted. It returns the
// reasons for a reboot by pool, and keeps those of SR-IOV policies by node.
func (r *run) noteUnpredictable() map[string][]plan.Reason {
	type group struct {
		first        plan.Unpredictable
		names, pools sets.Set[string]
	}
	byPool, groups := map[string][]plan.Reason{}, map[string]*group{}
	r.unknownSRIOV = map[string][]plan.Reason{}
	for _, u := range slices.Concat(r.desired.Unpredictable, r.resolved.Unpredictable) {
		reason := r.unknownReason(u.Origin.Address, u.Why, u.Origin)
		pools, nodes := r.reachOf(u)
		if len(pools)+len(nodes) == 0 {
			continue
		}
		for pool := range pools {
			byPool[pool] = append(byPool[pool], reason)
		}
		for node := range nodes {
			r.unknownSRIOV[node] = append(r.unknownSRIOV[node], reason)
		}
		g := cmp.Or(groups[u.Why], &group{first: u, names: sets.New[string](), pools: sets.New[string]()})
		g.names, g.pools, groups[u.Why] = g.names.Insert(u.Origin.Address), g.pools.Union(pools), g
	}
	for _, g := range groups {
		verb := "counts"
		if len(g.names) > 1 {
			verb = "count"
		}
		r.note(plan.Finding{
			Code: plan.CodeUnpredictable, Severity: plan.Warning, Pools: sets.List(g.pools), Source: g.first.Origin.Source,
			Summary: fmt.Sprintf("%s cannot be predicted, and %s as a reboot", some(sets.List(g.names)), verb), Detail: g.first.Why, Fix: g.first.Fix,
		})
	}
	return byPool
}

// targeting is the part of any object that says which nodes it is for.
type targeting struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		PoolSelector *metav1.LabelSelector `json:"machineConfigPoolSelector"`
		NodeSelector map[string]string     `json:"nodeSelector"`
	} `json:"spec"`
}

// reachOf returns the pools that something unpredictable may reach or, for an SR-IOV policy, the nodes. It counts both
// where the object is to go and where it goes now.
func (r *run) reachOf(u plan.Unpredictable) (pools, nodes sets.Set[string]) {
	pools, nodes = sets.New[string](), sets.New[string]()
	if kube.ConfigMaps.Is(u.Ref) && u.Ref.Name != "" && !generate.ReadsConfigMap(r.after, u.Ref.Name) {
		return pools, nodes
	}
	all := kube.Pools.List(r.after)
	versions := [][]byte{u.Known}
	if live := r.before.Get(u.Ref); live != nil {
		versions = append(versions, live.JSON)
	}
	selecting := func(set map[string]string) []string {
		return kube.Names(lists.Filter(all, func(pool *mcfgv1.MachineConfigPool) bool { return mco.Selects(pool.Spec.MachineConfigSelector, set) }))
	}
	for _, raw := range versions {
		var t targeting
		known := json.Unmarshal(raw, &t) == nil
		switch {
		case known && kube.MachineConfigs.Is(u.Ref) && t.Metadata.Labels != nil:
			pools.Insert(selecting(t.Metadata.Labels)...)
		case known && kube.FeedsNumberedConfigs.Match(u.Ref) && t.Spec.PoolSelector != nil:
			for _, pool := range all {
				if mco.Selects(t.Spec.PoolSelector, pool.Labels) {
					pools.Insert(selecting(map[string]string{kube.RoleLabel: pool.Name})...)
				}
			}
		case kube.SRIOVPolicies.Is(u.Ref):
			nodes.Insert(kube.Names(lists.Filter(kube.Nodes.List(r.after), func(node *corev1.Node) bool {
				return !known || labels.ValidatedSetSelector(t.Spec.NodeSelector).Matches(labels.Set(node.Labels))
			}))...)
		default:
			pools.Insert(kube.Names(all)...)
		}
	}
	return pools, nodes
}
