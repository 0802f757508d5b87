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
	sriovGroup    = "sriovnetwork.openshift.io"

	// watchedInput is for a kind that users write and apply waits on.
	watchedInput = ReadAll | Watched | Owned | UniqueName
)

// Kubernetes' own kinds.
var (
	Nodes             = register[corev1.Node]("", "v1", "Node", "nodes", ReadAll|Watched|Shared|FeedsRender).short("no")
	Pods              = register[corev1.Pod]("", "v1", "Pod", "pods", Namespaced|Workload)
	Secrets           = register[corev1.Secret]("", "v1", "Secret", "secrets", Namespaced|NotInSnapshots|FeedsTemplates)
	ConfigMaps        = register[corev1.ConfigMap]("", "v1", "ConfigMap", "configmaps", Namespaced).short("cm")
	DaemonSets        = register[appsv1.DaemonSet]("apps", "v1", "DaemonSet", "daemonsets", Namespaced|Workload)
	DisruptionBudgets = register[policyv1.PodDisruptionBudget]("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", Namespaced|Workload)
	Events            = register[corev1.Event]("", "v1", "Event", "events", Namespaced|ForHistory|Workload)
	Leases            = register[coordinationv1.Lease]("coordination.k8s.io", "v1", "Lease", "leases", Namespaced|NotInSnapshots|Workload)
)

// The Machine Config Operator's kinds.
var (
	// A plan reads every MachineConfig except the rendered ones that nothing uses.
	MachineConfigs = register[mcfgv1.MachineConfig](mcoGroup, "v1", "MachineConfig", "machineconfigs",
		watchedInput&^ReadAll|FeedsRender).short("mc")
	Pools = register[mcfgv1.MachineConfigPool](mcoGroup, "v1", "MachineConfigPool", "machineconfigpools",
		watchedInput|FeedsRender).short("mcp")
	ControllerConfigs = register[mcfgv1.ControllerConfig](mcoGroup, "v1", "ControllerConfig", "controllerconfigs",
		ReadAll|Watched|ExpectedInSnapshots)
	MachineConfigurations = register[operatorv1.MachineConfiguration](operatorGroup, "v1", "MachineConfiguration", "machineconfigurations",
		ReadAll|Watched|ExpectedInSnapshots|Shared|UniqueName|FeedsRender)
	KubeletConfigs = register[mcfgv1.KubeletConfig](mcoGroup, "v1", "KubeletConfig", "kubeletconfigs",
		watchedInput|ExpectedInSnapshots|FeedsNumberedConfigs)
	RuntimeConfigs = register[mcfgv1.ContainerRuntimeConfig](mcoGroup, "v1", "ContainerRuntimeConfig", "containerruntimeconfigs",
		watchedInput|ExpectedInSnapshots|FeedsNumberedConfigs).short("ctrcfg")
	MachineOSConfigs = register[mcfgv1.MachineOSConfig](mcoGroup, "v1", "MachineOSConfig", "machineosconfigs",
		watchedInput|WasPreview|FeedsImageBuilds).short("mosc")
	MachineOSBuilds = register[mcfgv1.MachineOSBuild](mcoGroup, "v1", "MachineOSBuild", "machineosbuilds",
		ReadAll|Watched|WasPreview|Workload).short("mosb")
	OSImageStreams = register[mcfgv1.OSImageStream](mcoGroup, "v1", "OSImageStream", "osimagestreams",
		ReadAll|Watched|WasPreview|Shared|UniqueName|FeedsRender)
	PinnedImageSets = register[mcfgv1.PinnedImageSet](mcoGroup, "v1", "PinnedImageSet", "pinnedimagesets",
		watchedInput|WasPreview|FeedsPinnedImages)
)

// The kinds that say where images come from.
var (
	Images = register[configv1.Image](configGroup, "v1", "Image", "images",
		ReadAll|Watched|ExpectedInSnapshots|Shared|FeedsRegistries)
	DigestMirrorSets = register[configv1.ImageDigestMirrorSet](configGroup, "v1", "ImageDigestMirrorSet", "imagedigestmirrorsets",
		watchedInput|ExpectedInSnapshots|FeedsRegistries).short("idms")
	TagMirrorSets = register[configv1.ImageTagMirrorSet](configGroup, "v1", "ImageTagMirrorSet", "imagetagmirrorsets",
		watchedInput|ExpectedInSnapshots|FeedsRegistries).short("itms")
	ContentSourcePolicies = register[operatorv1alpha1.ImageContentSourcePolicy](operatorGroup, "v1alpha1", "ImageContentSourcePolicy", "imagecontentsourcepolicies",
		watchedInput|ExpectedInSnapshots|FeedsRegistries).short("icsp")
	ClusterImagePolicies = register[configv1.ClusterImagePolicy](configGroup, "v1", "ClusterImagePolicy", "clusterimagepolicies",
		ReadAll|Watched|WasPreview|Owned|FeedsSignatures)
	ImagePolicies = register[configv1.ImagePolicy](configGroup, "v1", "ImagePolicy", "imagepolicies",
		Namespaced|ReadAll|Watched|WasPreview|Owned|FeedsSignatures)
	CredentialProviders = register[configv1.CRIOCredentialProviderConfig](configGroup, "v1", "CRIOCredentialProviderConfig", "criocredentialproviderconfigs",
		ReadAll|WasPreview|Shared|UniqueName|FeedsTemplates)
)

// The cluster's settings, where they reach nodes or describe them.
var (
	APIServers      = register[configv1.APIServer](configGroup, "v1", "APIServer", "apiservers", ReadAll|Shared|FeedsTemplates)
	FeatureGates    = register[configv1.FeatureGate](configGroup, "v1", "FeatureGate", "featuregates", ReadAll|Shared|FeedsTemplates)
	NodeConfigs     = register[configv1.Node](configGroup, "v1", "Node", "nodes", ReadAll|Shared|FeedsTemplates)
	Proxies         = register[configv1.Proxy](configGroup, "v1", "Proxy", "proxies", ReadAll|Shared|FeedsTemplates)
	Schedulers      = register[configv1.Scheduler](configGroup, "v1", "Scheduler", "schedulers", ReadAll|Shared)
	Networks        = register[configv1.Network](configGroup, "v1", "Network", "networks", ReadAll)
	Infrastructures = register[configv1.Infrastructure](configGroup, "v1", "Infrastructure", "infrastructures", ReadAll)
	ClusterVersions = register[configv1.ClusterVersion](configGroup, "v1", "ClusterVersion", "clusterversions", ReadAll)
)

// The Node Tuning Operator's kinds.
var (
	Tuneds = register[Tuned](tunedGroup, "v1", "Tuned", "tuneds",
		Namespaced|watchedInput|ExpectedInSnapshots|FeedsTuning).in(TuningNamespace)
	TunedProfiles = register[TunedProfile](tunedGroup, "v1", "Profile", "profiles",
		Namespaced|ReadAll|Watched).in(TuningNamespace)
	PerformanceProfiles = register[PerformanceProfile]("performance.openshift.io", "v2", "PerformanceProfile", "performanceprofiles",
		watchedInput|FeedsTuning)
)

// Node Feature Discovery's kinds. Rules and features exist both in upstream's API
// group and in that of OpenShift's fork.
var (
	Discoveries = register[NodeFeatureDiscovery](nfdForkGroup, "v1", "NodeFeatureDiscovery", "nodefeaturediscoveries",
		Namespaced|watchedInput|FeedsDiscovery).in(DiscoveryNamespace)
	FeatureRules = register[nfdv1alpha1.NodeFeatureRule](nfdGroup, "v1alpha1", "NodeFeatureRule", "nodefeaturerules",
		Namespaced|watchedInput|FeedsDiscovery).short("nfr")
	NodeFeatures = register[nfdv1alpha1.NodeFeature](nfdGroup, "v1alpha1", "NodeFeature", "nodefeatures",
		Namespaced|ReadAll|Watched).in(DiscoveryNamespace)
	ForkFeatureRules = register[nfdv1alpha1.NodeFeatureRule](nfdForkGroup, "v1alpha1", "NodeFeatureRule", "nodefeaturerules",
		Namespaced|watchedInput&^UniqueName|FeedsDiscovery)
	ForkNodeFeatures = register[nfdv1alpha1.NodeFeature](nfdForkGroup, "v1alpha1", "NodeFeature", "nodefeatures",
		Namespaced|ReadAll|Watched).in(DiscoveryNamespace)
)

// The kinds of the other operators that drain or reboot nodes.
var (
	SRIOVPolicies = register[SRIOVPolicy](sriovGroup, "v1", "SriovNetworkNodePolicy", "sriovnetworknodepolicies",
		Namespaced|ReadAll|Foreign|UniqueName|FeedsSRIOV).in(SRIOVNamespace)
	SRIOVPoolConfigs = register[SRIOVPoolConfig](sriovGroup, "v1", "SriovNetworkPoolConfig", "sriovnetworkpoolconfigs",
		Namespaced|ReadAll|Foreign|UniqueName|FeedsSRIOV).in(SRIOVNamespace)
	SRIOVConfigs = register[SRIOVConfig](sriovGroup, "v1", "SriovOperatorConfig", "sriovoperatorconfigs",
		Namespaced|ReadAll|Foreign|UniqueName|FeedsSRIOV).in(SRIOVNamespace)
	SRIOVNodeStates = register[SRIOVNodeState](sriovGroup, "v1", "SriovNetworkNodeState", "sriovnetworknodestates",
		Namespaced|ReadAll|Workload).in(SRIOVNamespace)
	NetworkOperators = register[operatorv1.Network](operatorGroup, "v1", "Network", "networks", ReadAll|Foreign)
	KataConfigs      = register[KataConfig]("kataconfiguration.openshift.io", "v1", "KataConfig", "kataconfigs", ReadAll|Foreign|UniqueName)
	NUMAOperators    = register[NUMAOperator]("nodetopology.openshift.io", "v1", "NUMAResourcesOperator", "numaresourcesoperators",
		ReadAll|Foreign|UniqueName)
	VirtualMachines = register[VirtualMachineInstance]("kubevirt.io", "v1", "VirtualMachineInstance", "virtualmachineinstances", Namespaced|Workload)
)

// Drained are the kinds that say whether a drain will finish.
var Drained = []*KindInfo{Pods.KindInfo, DisruptionBudgets.KindInfo, VirtualMachines.KindInfo}

// Essential are the kinds without which there is nothing to plan against.
var Essential = []*KindInfo{Pools.KindInfo, MachineConfigs.KindInfo, Nodes.KindInfo}
