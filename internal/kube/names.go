package kube

// Labels and annotations that poolform puts on objects. They are a stored
// format: a later release must go on reading what an earlier one wrote.
const (
	// OwnerLabel holds the name of the configuration that owns the whole object.
	OwnerLabel = "poolform.io/configuration"
	// FormatAnnotation holds the version of poolform's marks on the object.
	FormatAnnotation = "poolform.io/format"
	// SensitiveAnnotation lists the parts of an object that hold sensitive
	// values, as a JSON array of "kind:name" (plan.Part). It keeps them secret
	// after their block is gone, and in snapshots.
	SensitiveAnnotation = "poolform.io/sensitive"
	// PauseAnnotation marks a pool that poolform paused, with PausedByApply or PausedByHold.
	PauseAnnotation = "poolform.io/paused"
	// MarkerLabel is on the empty MachineConfigs that prove a render final.
	MarkerLabel = "poolform.io/marker"
)

// The values of PauseAnnotation.
const (
	PausedByApply = "apply" // an apply is under way, or was interrupted: the next one lifts the pause
	PausedByHold  = "hold"  // only release or rollback lifts it
)

// Labels and annotations of the operators.
const (
	RoleLabel       = "machineconfiguration.openshift.io/role"
	BuiltInLabel    = "machineconfiguration.openshift.io/mco-built-in"
	PoolLabelPrefix = "pools.operator.machineconfiguration.openshift.io/"
	NodeRolePrefix  = "node-role.kubernetes.io/"

	CurrentConfigAnnotation = "machineconfiguration.openshift.io/currentConfig"
	DesiredConfigAnnotation = "machineconfiguration.openshift.io/desiredConfig"
	StateAnnotation         = "machineconfiguration.openshift.io/state"
	ReasonAnnotation        = "machineconfiguration.openshift.io/reason"
	TopologyAnnotation      = "machineconfiguration.openshift.io/controlPlaneTopology"
	SuffixAnnotation        = "machineconfiguration.openshift.io/mc-name-suffix"
	ReleaseAnnotation       = "machineconfiguration.openshift.io/release-image-version"
	GeneratedByAnnotation   = "machineconfiguration.openshift.io/generated-by-controller-version"
	BootCmdlineAnnotation   = "tuned.openshift.io/bootcmdline"
)

// Namespaces of the operators.
const (
	MCONamespace       = "openshift-machine-config-operator"
	TuningNamespace    = "openshift-cluster-node-tuning-operator"
	DiscoveryNamespace = "openshift-nfd"
	EtcdNamespace      = "openshift-etcd"
	ConfigNamespace    = "openshift-config"
)

// The built-in pools.
const (
	MasterPool = "master"
	WorkerPool = "worker"
)
