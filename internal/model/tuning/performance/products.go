// Package performance models what the Node Tuning Operator makes of a
// PerformanceProfile. The entry points are [Validate] and [Make].
//
// The KubeletConfig and the kernel arguments are the operator's. Its scripts,
// units and other tuning are not reproduced: the model knows which files and
// units exist, and from which fields each is made.
package performance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/plan"
)

// The annotations that the operator acts on.
const (
	PauseAnnotation       = "performance.openshift.io/pause-reconcile"
	rpsAnnotation         = "performance.openshift.io/enable-rps"
	physicalRPSAnnotation = "performance.openshift.io/enable-physical-dev-rps"
	KubeletAnnotation     = "kubeletconfig.experimental"
)

// Options is what the products depend on beside the profile.
type Options struct {
	releases.Rules
	Pools       []*mcfgv1.MachineConfigPool
	Partitioned bool // the cluster was installed with workload partitioning
	MixedCPUs   bool // the MixedCPUsAllocation feature gate is on
}

// Products is what one profile generates. The RuntimeClass reaches no node and is left out.
type Products struct {
	Profile *kube.PerformanceProfile
	Pool    string
	Kubelet *mcfgv1.KubeletConfig
	Tuned   *kube.Tuned

	labels     map[string]string
	kernelType string
	entries    []entry
	cpus       CPUSets
}

// Refs names the three products of the profile with a name.
func Refs(profile string) (machineConfig, kubeletConfig, tuned plan.Ref) {
	return kube.MachineConfigs.Ref("", "50-performance-"+profile),
		kube.KubeletConfigs.Ref("", "performance-"+profile),
		kube.Tuneds.Ref(kube.TuningNamespace, tunedPrefix+profile)
}

// Paused reports whether the operator leaves the profile's products as they are.
func Paused(profile *kube.PerformanceProfile) bool {
	return profile.Annotations[PauseAnnotation] == "true"
}

// Make returns a profile's products. An error is why the operator would mark
// the profile Degraded and write nothing. Upstream: GetNewComponents.
func Make(profile *kube.PerformanceProfile, options Options) (*Products, error) {
	cpus, err := CPUSetsOf(profile)
	if err != nil {
		return nil, err
	}
	p := &Products{Profile: profile, labels: configLabels(profile.Spec), cpus: cpus}
	pool, err := poolOf(profile.Spec, p.labels, options.Pools)
	if err != nil {
		return nil, err
	}
	options.MixedCPUs = options.MixedCPUs && profile.Spec.WorkloadHints.MixedCPUs && profile.Spec.CPU.Shared != ""
	if p.Kubelet, err = p.kubeletConfig(pool, options); err != nil {
		return nil, err
	}
	p.Pool, p.Tuned = pool.Name, p.tuned(options)
	p.kernelType, p.entries = kernelType(profile.Spec), p.filesAndUnits(options)
	return p, nil
}

// configLabels are those of the MachineConfigs. Upstream: GetMachineConfigLabel.
func configLabels(spec kube.PerformanceSpec) map[string]string {
	if spec.MachineConfigLabel != nil {
		return spec.MachineConfigLabel
	}
	role, _ := roleOf(spec.NodeSelector)
	return map[string]string{kube.RoleLabel: role}
}

func roleOf(nodeSelector map[string]string) (role string, found bool) {
	if len(nodeSelector) == 0 {
		return "", false
	}
	_, role, found = strings.Cut(slices.Min(slices.Collect(maps.Keys(nodeSelector))), "/")
	return role, found
}

// SelectsPool reports whether a PerformanceProfile is for a pool, which it names by the label of the pool's nodes.
func SelectsPool(spec kube.PerformanceSpec, pool *mcfgv1.MachineConfigPool) bool {
	return mco.Selects(pool.Spec.NodeSelector, spec.NodeSelector)
}

// poolOf mirrors upstream's GetMachineConfigPoolByProfile and validateProfileMachineConfigPool.
func poolOf(spec kube.PerformanceSpec, configLabels map[string]string, pools []*mcfgv1.MachineConfigPool) (*mcfgv1.MachineConfigPool, error) {
	pools = slices.DeleteFunc(slices.Clone(pools), func(pool *mcfgv1.MachineConfigPool) bool { return !SelectsPool(spec, pool) })
	switch {
	case len(pools) == 0:
		return nil, fmt.Errorf("no pool selects nodes by the label %s of spec.nodeSelector", labels.Set(spec.NodeSelector))
	case len(pools) > 1:
		return nil, fmt.Errorf("pools %s and %s both select nodes by the label of spec.nodeSelector", pools[0].Name, pools[1].Name)
	case len(pools[0].Labels) == 0:
		return nil, errors.New("pool " + pools[0].Name + " has no label by which a KubeletConfig could select it")
	case !mco.Selects(pools[0].Spec.MachineConfigSelector, configLabels):
		return nil, fmt.Errorf("pool %s does not select MachineConfigs labelled %s: set spec.machineConfigLabel", pools[0].Name, labels.Set(configLabels))
	}
	return pools[0], nil
}

func (p *Products) meta(ref plan.Ref) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: ref.Name, Namespace: ref.Namespace}
	meta.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: kube.PerformanceProfiles.APIVersion(), Kind: kube.PerformanceProfiles.Name,
		Name: p.Profile.Name, UID: p.Profile.UID, Controller: new(true),
	}}
	return meta
}

func realTime(spec kube.PerformanceSpec) bool {
	return spec.WorkloadHints.RealTime == nil || *spec.WorkloadHints.RealTime
}
