package kube

import (
	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	operatorv1alpha1 "github.com/openshift/api/operator/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	nfdv1alpha1 "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
)

const (
	mcoGroup      = "machineconfiguration.openshift.io"
	configGroup   = "config.openshift.io"
	operatorGroup = "operator.openshift.io"
	tunedGroup    = "tuned.openshift.io"
	nfdGroup      = "nfd.k8s-sigs.io"
	nfdForkGroup  = "nfd.openshift.io"

	clusterWide = false
	namespaced  = true
)

// Kubernetes' own kinds. Only nodes are read in full: a State holds the few
// objects of the others that a plan needs.
var (
	Nodes             = register[corev1.Node]("", "v1", "Node", "nodes", clusterWide)
	Pods              = register[corev1.Pod]("", "v1", "Pod", "pods", namespaced)
	Secrets           = register[corev1.Secret]("", "v1", "Secret", "secrets", namespaced)
	ConfigMaps        = register[corev1.ConfigMap]("", "v1", "ConfigMap", "configmaps", namespaced)
	DaemonSets        = register[appsv1.DaemonSet]("apps", "v1", "DaemonSet", "daemonsets", namespaced)
	DisruptionBudgets = register[policyv1.PodDisruptionBudget]("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced)
	Leases            = register[coordinationv1.Lease]("coordination.k8s.io", "v1", "Lease", "leases", namespaced)
)

// The Machine Config Operator's kinds.
var (
	MachineConfigs        = register[mcfgv1.MachineConfig](mcoGroup, "v1", "MachineConfig", "machineconfigs", clusterWide)
	Pools                 = register[mcfgv1.MachineConfigPool](mcoGroup, "v1", "MachineConfigPool", "machineconfigpools", clusterWide)
	KubeletConfigs        = register[mcfgv1.KubeletConfig](mcoGroup, "v1", "KubeletConfig", "kubeletconfigs", clusterWide)
	RuntimeConfigs        = register[mcfgv1.ContainerRuntimeConfig](mcoGroup, "v1", "ContainerRuntimeConfig", "containerruntimeconfigs", clusterWide)
	ControllerConfigs     = register[mcfgv1.ControllerConfig](mcoGroup, "v1", "ControllerConfig", "controllerconfigs", clusterWide)
	MachineOSConfigs      = register[mcfgv1.MachineOSConfig](mcoGroup, "v1", "MachineOSConfig", "machineosconfigs", clusterWide)
	MachineConfigurations = register[operatorv1.MachineConfiguration](operatorGroup, "v1", "MachineConfiguration", "machineconfigurations", clusterWide)
	ContentSourcePolicies = register[operatorv1alpha1.ImageContentSourcePolicy](operatorGroup, "v1alpha1", "ImageContentSourcePolicy", "imagecontentsourcepolicies", clusterWide)
)

// The cluster's configuration, where it reaches nodes or describes them.
var (
	DigestMirrorSets     = register[configv1.ImageDigestMirrorSet](configGroup, "v1", "ImageDigestMirrorSet", "imagedigestmirrorsets", clusterWide)
	TagMirrorSets        = register[configv1.ImageTagMirrorSet](configGroup, "v1", "ImageTagMirrorSet", "imagetagmirrorsets", clusterWide)
	Images               = register[configv1.Image](configGroup, "v1", "Image", "images", clusterWide)
	ClusterImagePolicies = register[configv1.ClusterImagePolicy](configGroup, "v1", "ClusterImagePolicy", "clusterimagepolicies", clusterWide)
	ImagePolicies        = register[configv1.ImagePolicy](configGroup, "v1", "ImagePolicy", "imagepolicies", namespaced)
	APIServers           = register[configv1.APIServer](configGroup, "v1", "APIServer", "apiservers", clusterWide)
	FeatureGates         = register[configv1.FeatureGate](configGroup, "v1", "FeatureGate", "featuregates", clusterWide)
	NodeConfigs          = register[configv1.Node](configGroup, "v1", "Node", "nodes", clusterWide)
	Proxies              = register[configv1.Proxy](configGroup, "v1", "Proxy", "proxies", clusterWide)
	Schedulers           = register[configv1.Scheduler](configGroup, "v1", "Scheduler", "schedulers", clusterWide)
	Networks             = register[configv1.Network](configGroup, "v1", "Network", "networks", clusterWide)
	Infrastructures      = register[configv1.Infrastructure](configGroup, "v1", "Infrastructure", "infrastructures", clusterWide)
	ClusterVersions      = register[configv1.ClusterVersion](configGroup, "v1", "ClusterVersion", "clusterversions", clusterWide)
)

// The Node Tuning Operator's kinds.
var (
	Tuneds              = register[Tuned](tunedGroup, "v1", "Tuned", "tuneds", namespaced)
	TunedProfiles       = register[TunedProfile](tunedGroup, "v1", "Profile", "profiles", namespaced)
	PerformanceProfiles = register[PerformanceProfile]("performance.openshift.io", "v2", "PerformanceProfile", "performanceprofiles", clusterWide)
)

// Node Feature Discovery's kinds. Rules and features exist in upstream's API
// group and in that of OpenShift's fork.
var (
	Discoveries      = register[NodeFeatureDiscovery](nfdForkGroup, "v1", "NodeFeatureDiscovery", "nodefeaturediscoveries", namespaced)
	FeatureRules     = register[nfdv1alpha1.NodeFeatureRule](nfdGroup, "v1alpha1", "NodeFeatureRule", "nodefeaturerules", namespaced)
	NodeFeatures     = register[nfdv1alpha1.NodeFeature](nfdGroup, "v1alpha1", "NodeFeature", "nodefeatures", namespaced)
	ForkFeatureRules = register[nfdv1alpha1.NodeFeatureRule](nfdForkGroup, "v1alpha1", "NodeFeatureRule", "nodefeaturerules", namespaced)
	ForkNodeFeatures = register[nfdv1alpha1.NodeFeature](nfdForkGroup, "v1alpha1", "NodeFeature", "nodefeatures", namespaced)
)
