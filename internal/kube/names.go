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
	// after their block is gone, and in snapshots. A rendered config gets it when
	// an apply writes, changes or deletes the object that supplies such a value.
	SensitiveAnnotation = "poolform.io/sensitive"
	// PauseAnnotation marks a pool that poolform paused, with PausedByApply or PausedByHold.
	PauseAnnotation = "poolform.io/paused"
	// PausedForAnnotation lists, with commas between, the inputs whose apply may lift a PausedByApply.
	// If it is absent, any apply may.
	PausedForAnnotation = PauseAnnotation + "-for"
	// ReleasedLabel is on a node while the admission policy lets it be sent to
	// the rendered config whose name ends in the label's value.
	ReleasedLabel = "poolform.io/released-to"
	// RetiringLabel is on no node. A pool that is being deleted selects it, so that its nodes leave first.
	RetiringLabel = "poolform.io/retiring-pool"
	// MarkerLabel is on the empty MachineConfigs that apply creates to learn when a pool has rendered all earlier writes.
	MarkerLabel = "poolform.io/marker"
)

// MarkerPrefix begins the names of the MachineConfigs that have MarkerLabel.
const MarkerPrefix = "99-poolform-marker-"

// FieldManager is the name under which poolform writes objects.
const FieldManager = "poolform"

// SystemNamespace holds the lock, the journal and the record of runs, so that apply needs no right to an operator's Secrets.
const SystemNamespace = "poolform-system"

// RunLog is the ConfigMap with the record of the runs that have ended.
var RunLog = ConfigMaps.Ref(SystemNamespace, "poolform-history")

// GatePolicy names the ValidatingAdmissionPolicy, and its binding, with which a rollout holds nodes back.
const GatePolicy = "poolform-gate"

// ControllerUser is the service account of the Machine Config Controller, which sends nodes to configs.
const ControllerUser = "system:serviceaccount:" + MCONamespace + ":machine-config-controller"

// The values of PauseAnnotation.
const (
	PausedByApply = "apply" // an apply is under way, or was interrupted and is to be run again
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
	CurrentImageAnnotation  = "machineconfiguration.openshift.io/currentImage"
	DesiredImageAnnotation  = "machineconfiguration.openshift.io/desiredImage"
	StateAnnotation         = "machineconfiguration.openshift.io/state"
	ReasonAnnotation        = "machineconfiguration.openshift.io/reason"
	TopologyAnnotation      = "machineconfiguration.openshift.io/controlPlaneTopology"
	SuffixAnnotation        = "machineconfiguration.openshift.io/mc-name-suffix"
	ReleaseAnnotation       = "machineconfiguration.openshift.io/release-image-version"
	GeneratedByAnnotation   = "machineconfiguration.openshift.io/generated-by-controller-version"
	CurrentBuildAnnotation  = "machineconfiguration.openshift.io/current-machine-os-build"
	RebuildAnnotation       = "machineconfiguration.openshift.io/rebuild"
	BootCmdlineAnnotation   = "tuned.openshift.io/bootcmdline"
)

// Namespaces of the operators.
const (
	MCONamespace       = "openshift-machine-config-operator"
	TuningNamespace    = "openshift-cluster-node-tuning-operator"
	DiscoveryNamespace = "openshift-nfd"
	SRIOVNamespace     = "openshift-sriov-network-operator"
	EtcdNamespace      = "openshift-etcd"
	ConfigNamespace    = "openshift-config"
)

// UserCABundle names the ConfigMap, in ConfigNamespace, whose certificates all nodes trust.
const UserCABundle = "user-ca-bundle"

// ReleasePolicy names the ClusterImagePolicy for OpenShift's own images.
const ReleasePolicy = "openshift"

// The built-in pools.
const (
	MasterPool = "master"
	WorkerPool = "worker"
)
