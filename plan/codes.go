package plan

// This is the table of findings. A test holds docs/findings.md to it.

// The change would be refused.
var (
	CodeRejected       = define("rejected", canError|neverAllowed)
	CodeBlocked        = define("blocked", canError|canWarn|neverAllowed)
	CodeGuard          = define("guard", canError|neverAllowed)
	CodeSyncFrozen     = define("sync-frozen", canError)
	CodeRenderDegraded = define("render-degraded", canWarn)
)

// The control plane.
var (
	CodeNodeAddressMissing = define("node-address-missing", canError|canWarn)
	CodeQuorumAtRisk       = define("quorum-at-risk", canError|canWarn)
	CodeMetadataDependency = define("metadata-dependency", canWarn)
)

// Whether the rollout ends.
var (
	CodeDrainBlocked      = define("drain-blocked", canError|canWarn)
	CodePodUnmanaged      = define("pod-unmanaged", canWarn)
	CodePodLocalData      = define("pod-local-data", canWarn|canInform)
	CodePodNowhereToGo    = define("pod-nowhere-to-go", canWarn|canInform)
	CodeDrainUnchecked    = define("drain-unchecked", canInform)
	CodePlatformPodsOnly  = define("platform-pods-only", canInform)
	CodePoolStalled       = define("pool-stalled", canError|canWarn)
	CodeNodeDegraded      = define("node-degraded", canWarn)
	CodeUpgradeInProgress = define("upgrade-in-progress", canError|canWarn)
)

// Reboots that nobody asked for.
var (
	CodeLatentReboot    = define("latent-reboot", canWarn)
	CodeConfigFlapping  = define("config-flapping", canWarn)
	CodeNeedlessReboot  = define("needless-reboot", canWarn)
	CodePolicyAvailable = define("policy-available", canInform)
	CodeRebootsTwice    = define("reboots-twice", canWarn)
	CodeSecondReboot    = define("second-reboot", canWarn)
)

// Settings that do not arrive.
var (
	CodeSettingLost      = define("setting-lost", canError|canWarn)
	CodeSettingIgnored   = define("setting-ignored", canWarn|needsNoCluster)
	CodeSettingShadowed  = define("setting-shadowed", canError|canWarn|needsNoCluster)
	CodeConfigLeftBehind = define("config-left-behind", canWarn)
	CodeSuffixRace       = define("suffix-race", canWarn)
)

// Whether a node comes back.
var (
	CodeKubeletInvalid = define("kubelet-invalid", canError|canWarn|needsNoCluster)
	CodePullBlocked    = define("pull-blocked", canError|canWarn)
	CodeNetworkBreaks  = define("network-breaks", canError|needsNoCluster)
	CodeUnitCycle      = define("unit-cycle", canWarn|needsNoCluster)
	CodeIrreversible   = define("irreversible", canWarn|needsNoCluster)
)

// Files and units.
var (
	CodeAddressMalformed      = define("address-malformed", canError|needsNoCluster)
	CodeStaticPod             = define("static-pod", canError|canWarn|canInform|needsNoCluster)
	CodeFileInUse             = define("file-in-use", canWarn)
	CodePathReadOnly          = define("path-read-only", canError|needsNoCluster)
	CodePathConflict          = define("path-conflict", canError|needsNoCluster)
	CodeGeneratedFileReplaced = define("generated-file-replaced", canWarn)
	CodeUnitUnknown           = define("unit-unknown", canWarn)
	CodeSyntaxInvalid         = define("syntax-invalid", canError|needsNoCluster)
	CodeCRLFScript            = define("crlf-script", canError|canWarn|needsNoCluster)
	CodeModeDecimal           = define("mode-decimal", canError|canWarn|needsNoCluster)
	CodeModeUnusable          = define("mode-unusable", canWarn|needsNoCluster)
	CodeFileContested         = define("file-contested", canWarn|needsNoCluster)
	CodeButaneWarning         = define("butane-warning", canWarn)
)

// Pools and nodes.
var (
	CodeNodeWithoutPool     = define("node-without-pool", canError|canWarn)
	CodeMatchesNoPool       = define("matches-no-pool", canWarn)
	CodeExceedsNode         = define("exceeds-node", canError|canWarn)
	CodePodsExceedAddresses = define("pods-exceed-addresses", canWarn)
)

// Tuning and feature discovery.
var (
	CodeMixedHardware      = define("mixed-hardware", canError|canWarn)
	CodeTuningFrozen       = define("tuning-frozen", canError|canWarn)
	CodeCPUsMissing        = define("cpus-missing", canError|canWarn)
	CodeDiscoveryUnhealthy = define("discovery-unhealthy", canError|canWarn)
	CodeLabelDropped       = define("label-dropped", canError|canWarn)
	CodeTaintEvicts        = define("taint-evicts", canError|canWarn)
	CodeFeatureUnknown     = define("feature-unknown", canWarn)
	CodeLabelFlapping      = define("label-flapping", canWarn)
	CodeLabelsUnknown      = define("labels-unknown", canWarn|canInform)
	CodeDiscoveryDeferred  = define("discovery-deferred", canWarn)
)

// Applying.
var (
	CodeHoldChanged    = define("hold-changed", canError|allowedOnce)
	CodeHoldNotKept    = define("hold-not-kept", canError|canWarn)
	CodeMasterPaused   = define("master-paused", canWarn)
	CodeGateBestEffort = define("gate-best-effort", canWarn)
	CodeLoginExpires   = define("login-expires", canWarn)
	CodeNodeLost       = define("node-lost", canError|canWarn|allowedOnce)
	CodeNotRestored    = define("not-restored", canWarn)
	CodeStartsUpgrade  = define("starts-upgrade", canError|neverAllowed)
	CodeWindow         = define("window", canWarn|canInform)
	CodeTargeted       = define("targeted", canWarn|canInform)
	CodeNotApplied     = define("not-applied", canWarn)
)

// Upgrades.
var (
	CodeUpgradeBlocked = define("upgrade-blocked", canError)
	CodeUpgradeChanges = define("upgrade-changes", canWarn|canInform)
)

// Ownership.
var (
	CodeAdoptRequired        = define("adopt-required", canError)
	CodeOwnedElsewhere       = define("owned-elsewhere", canError|canWarn)
	CodeOperatorConfigEdited = define("operator-config-edited", canError)
	CodePreventDestroy       = define("prevent-destroy", canError)
	CodeAlreadyAbsent        = define("already-absent", canWarn)
)

// Repositories, and the tools that deliver them.
var (
	CodeBasePending      = define("base-pending", canWarn|canInform)
	CodeBaseAssumed      = define("base-assumed", canInform)
	CodeLeftOut          = define("left-out", canWarn|canInform)
	CodeMusthaveLeftover = define("musthave-leftover", canWarn)
	CodePolicyInforms    = define("policy-informs", canInform)
)

// The input, and how far the plan can be trusted.
var (
	CodeSelfCheck        = define("self-check", canWarn)
	CodeUncertain        = define("uncertain", canWarn|canInform)
	CodeUnpredictable    = define("unpredictable", canWarn)
	CodeReleaseUnknown   = define("release-unknown", canWarn)
	CodeKindsAbsent      = define("kinds-absent", canInform)
	CodeNodesMissing     = define("nodes-missing", canWarn)
	CodeRedactedSnapshot = define("redacted-snapshot", canWarn)
	CodeNotPermitted     = define("not-permitted", canWarn)
	CodeNotConsidered    = define("not-considered", canWarn|canInform)
	CodeDefinedTwice     = define("defined-twice", canWarn)
	CodeVariableUnset    = define("variable-unset", canInform)
	CodeNamespaceAssumed = define("namespace-assumed", canInform)
)
