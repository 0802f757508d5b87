package sandbox

import (
	"cmp"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
)

// singleton is the name of the only object of a kind that configures the cluster.
const singleton = "cluster"

// complete returns a copy of state with what every cluster has and it lacks.
func complete(state *kube.State) *kube.State {
	state = state.Clone()
	release := releases.Of(state)
	for _, node := range kube.Nodes.List(state) {
		if _, counted := node.Annotations[RebootsAnnotation]; counted || node.Status.NodeInfo.BootID == "" {
			node = node.DeepCopy()
			delete(node.Annotations, RebootsAnnotation)
			node.Status.NodeInfo.BootID = cmp.Or(node.Status.NodeInfo.BootID, string(uuid.NewUUID()))
			kube.Nodes.Put(state, node)
		}
	}
	addRenderedOwners(state)
	addEtcdPods(state)
	addDefaultTuned(state)
	if kube.Images.Get(state, singleton) == nil {
		kube.Images.Put(state, &configv1.Image{ObjectMeta: metav1.ObjectMeta{Name: singleton}})
	}
	if kube.ClusterVersions.Get(state, "version") == nil {
		version := &configv1.ClusterVersion{ObjectMeta: metav1.ObjectMeta{Name: "version"}}
		version.Spec.ClusterID, version.Status.Desired.Version = configv1.ClusterID(uuid.NewUUID()), release.Version
		kube.ClusterVersions.Put(state, version)
	}
	if kube.MachineConfigurations.Get(state, singleton) == nil {
		operator := &operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: singleton, Generation: 1}}
		if operator.Spec.ManagementState = operatorv1.Managed; release.Policies {
			operator.Status.ObservedGeneration = 1
			operator.Status.NodeDisruptionPolicyStatus = mco.PolicyStatus(release, operator.Spec.NodeDisruptionPolicy)
		}
		kube.MachineConfigurations.Put(state, operator)
	}
	if kube.ControllerConfigs.Get(state, mco.ControllerConfigName) == nil {
		kube.ControllerConfigs.Put(state, controllerConfig(state, release))
	}
	for _, standIn := range standIns {
		if standIn.prepare != nil {
			standIn.prepare(state)
		}
	}
	return state
}

// addRenderedOwners makes each pool own its rendered configs, so that deleting it collects them.
func addRenderedOwners(state *kube.State) {
	for _, o := range state.List(kube.MachineConfigs.KindInfo) {
		rest, rendered := strings.CutPrefix(o.Meta.GetName(), "rendered-")
		if !rendered || len(o.Meta.GetOwnerReferences()) > 0 {
			continue
		}
		if pool := state.Get(kube.Pools.Ref("", rest[:max(strings.LastIndex(rest, "-"), 0)])); pool != nil {
			mc := kube.MachineConfigs.Of(o).DeepCopy()
			mc.OwnerReferences = ownedBy(pool)
			kube.MachineConfigs.Put(state, mc)
		}
	}
}

func isEtcd(pod *corev1.Pod) bool {
	return pod.Namespace == kube.EtcdNamespace && pod.Labels["app"] == "etcd"
}

// addEtcdPods gives each control-plane node its etcd pod, unless the state has any.
func addEtcdPods(state *kube.State) {
	if slices.ContainsFunc(kube.Pods.List(state), isEtcd) {
		return
	}
	for _, node := range kube.Nodes.List(state) {
		_, master := node.Labels[kube.NodeRolePrefix+"master"]
		if _, controlPlane := node.Labels[kube.NodeRolePrefix+"control-plane"]; !master && !controlPlane {
			continue
		}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: kube.EtcdNamespace, Name: "etcd-" + node.Name,
				Labels:          map[string]string{"app": "etcd", "k8s-app": "etcd", "etcd": "true"},
				Annotations:     map[string]string{corev1.MirrorPodAnnotationKey: "sandbox"},
				OwnerReferences: ownedBy(state.Get(kube.Nodes.Ref("", node.Name))),
			},
			Spec: corev1.PodSpec{
				NodeName:   node.Name,
				Containers: []corev1.Container{{Name: "etcd", Image: "registry.example.com/etcd"}},
			},
		}
		setRunning(pod, kube.KubeletReady(node) && internalAddresses(node) != nil)
		kube.Pods.Put(state, pod)
	}
}

func addDefaultTuned(state *kube.State) {
	if kube.Tuneds.GetIn(state, kube.TuningNamespace, "default") != nil {
		return
	}
	kube.Tuneds.Put(state, &kube.Tuned{
		ObjectMeta: metav1.ObjectMeta{Namespace: kube.TuningNamespace, Name: "default"},
		Spec: kube.TunedSpec{
			Profile: []kube.TunedText{{Name: "openshift", Data: "[main]\nsummary=The sandbox's default\ninclude=openshift\n"}},
			Recommend: []kube.TunedRecommend{
				{Profile: "openshift-control-plane", Priority: new(uint64(30)), Match: []kube.TunedMatch{
					{Label: kube.NodeRolePrefix + "master"}, {Label: kube.NodeRolePrefix + "control-plane"}, {Label: kube.NodeRolePrefix + "infra"},
				}},
				{Profile: "openshift-node", Priority: new(uint64(40))},
			},
		},
	})
}

// controllerConfig makes the ControllerConfig that would have given the state its rendered configs.
func controllerConfig(state *kube.State, release releases.Rules) *mcfgv1.ControllerConfig {
	config := &mcfgv1.ControllerConfig{ObjectMeta: metav1.ObjectMeta{
		Name: mco.ControllerConfigName, Generation: 1, Annotations: map[string]string{kube.ReleaseAnnotation: release.Version},
	}}
	for _, pool := range kube.Pools.List(state) {
		rendered := kube.MachineConfigs.Get(state, pool.Spec.Configuration.Name)
		if rendered != nil && (config.Spec.BaseOSContainerImage == "" || pool.Name == kube.MasterPool) {
			config.Spec.BaseOSContainerImage = rendered.Spec.OSImageURL
			config.Spec.BaseOSExtensionsContainerImage = rendered.Spec.BaseOSExtensionsContainerImage
		}
	}
	config.Spec.ReleaseImage = kube.ClusterVersions.Get(state, "version").Status.Desired.Image
	infra := &configv1.Infrastructure{ObjectMeta: metav1.ObjectMeta{Name: singleton}}
	if given := kube.Infrastructures.Get(state, singleton); given != nil {
		infra.Spec, infra.Status = given.Spec, given.Status
	}
	for _, node := range kube.Nodes.List(state) {
		infra.Status.ControlPlaneTopology = cmp.Or(infra.Status.ControlPlaneTopology, configv1.TopologyMode(node.Annotations[kube.TopologyAnnotation]))
	}
	infra.APIVersion, infra.Kind = kube.Infrastructures.APIVersion(), kube.Infrastructures.Name
	config.Spec.Infra = infra
	config.Status = mcfgv1.ControllerConfigStatus{ObservedGeneration: 1, Conditions: []mcfgv1.ControllerConfigStatusCondition{
		{Type: mcfgv1.TemplateControllerCompleted, Status: corev1.ConditionTrue, LastTransitionTime: now()},
	}}
	return config
}
