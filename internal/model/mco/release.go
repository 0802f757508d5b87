package mco

import (
	"slices"
	"strconv"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
)

// Release holds everything in which the operator differs between OpenShift releases.
type Release struct {
	// Version is the cluster's, such as 4.20.35, and Minor is its second number.
	// They are empty and 0 if the cluster does not say.
	Version string
	Minor   int
	// Row is the minor release whose rules apply: Minor, or the nearest that has a row.
	Row int

	// Rendering.
	Ignition              ignition.Version
	Extensions            []string
	ResetsCompression     bool // a plain file laid over a gzip one does not inherit the compression
	SourcesInMergeOrder   bool // else spec.configuration.source is by name
	TemplatesSetOSImage   bool // generated configs count towards osImageURL
	ChecksBareExtensions  bool // extensions are validated also in a MachineConfig with no Ignition config
	PoolSelectorAdmission bool // an admission policy limits custom pools' selectors

	// AdmissionPolicies is set where the API server has ValidatingAdmissionPolicy without a feature gate.
	AdmissionPolicies bool

	// Disruption.
	Policies               bool // node disruption policies, in place of fixed rules
	PolicyForCrioPolicies  bool // a default covers /etc/crio/policies
	PolicyForCredentials   bool // defaults cover credential providers and the internal release registry
	DrainOverrideConfigMap bool // image-registry-override-drain skips registry drains

	// Generators.
	KubeletMinor            int  // of the kubelet's Go types: 33 for 1.33
	KubeletYAML             bool // else kubelet.conf is indented JSON
	KubeletInFirstRender    bool // a new pool's first render has its KubeletConfig
	LayerStoreAuthHelper    bool // registries.conf has an additional-layer-store-auth-helper line
	AutoSizingByDefault     bool // on for workers until systemReserved is given
	KubeletLogLevelZero     bool // logLevel 0 is accepted
	KubeletSwapForbidden    bool // failSwapOn and memorySwap.swapBehavior are refused
	SystemReservedEnforced  bool // the template sets systemReservedCgroup, which some settings clear
	KubeletFollowsAPIServer bool // kubelet.conf takes the API server's TLS profile
	PolicyJSONIndented      bool // else the generated policy.json is on one line
	TLS13CiphersListed      bool // kubelet.conf lists the TLS 1.3 ciphers of a profile too
	ECDHE3DESListed         bool // and the ECDHE ciphers with 3DES
	CgroupV1                bool // the Node config may ask for cgroup v1
}

// The oldest and newest releases that have a row.
const (
	OldestRow = 16
	NewestRow = 22
)

// releases is the table. Each row says what changed since the one before.
var releases = []struct {
	minor  int
	change func(*Release)
}{
	{16, func(r *Release) {
		r.Ignition = ignition.V34
		r.Extensions = []string{"ipsec", "kerberos", "kernel-devel", "sandboxed-containers", "usbguard", "wasm"}
		r.TemplatesSetOSImage = true
		r.ChecksBareExtensions = true
		r.DrainOverrideConfigMap = true
		r.KubeletMinor, r.CgroupV1 = 29, true
	}},
	{17, func(r *Release) {
		r.SourcesInMergeOrder = true
		r.Policies, r.AdmissionPolicies = true, true
		r.KubeletMinor, r.KubeletYAML = 30, true
		r.KubeletFollowsAPIServer, r.PolicyJSONIndented = true, true
	}},
	{18, func(r *Release) {
		r.Extensions = append(r.Extensions, "sysstat")
		r.ChecksBareExtensions = false
		r.PoolSelectorAdmission = true
		r.PolicyForCrioPolicies = true
		r.KubeletMinor, r.TLS13CiphersListed = 31, true
	}},
	{19, func(r *Release) {
		r.Ignition = ignition.V35
		r.Extensions = append(r.Extensions, "two-node-ha")
		r.KubeletMinor, r.CgroupV1 = 32, false
		r.LayerStoreAuthHelper = true
	}},
	{20, func(r *Release) {
		r.ResetsCompression = true
		r.DrainOverrideConfigMap = false
		r.KubeletMinor, r.KubeletInFirstRender = 33, true
	}},
	{21, func(r *Release) {
		r.TemplatesSetOSImage = false
		r.KubeletMinor, r.KubeletSwapForbidden = 34, true
	}},
	{22, func(r *Release) {
		r.Extensions = slices.DeleteFunc(r.Extensions, func(name string) bool { return name == "wasm" })
		r.PolicyForCredentials = true
		r.KubeletMinor = 35
		r.AutoSizingByDefault, r.SystemReservedEnforced = true, true
		r.KubeletLogLevelZero, r.ECDHE3DESListed = true, true
	}},
}

// ReleaseFor returns the rules for a version such as 4.20.35. One that cannot be
// read, or is newer than the table, gets the newest.
func ReleaseFor(version string) Release {
	release := Release{Version: version, Row: NewestRow}
	if rest, ok := strings.CutPrefix(version, "4."); ok {
		minor, _, _ := strings.Cut(rest, ".")
		if number, err := strconv.Atoi(minor); err == nil {
			release.Minor, release.Row = number, min(max(number, OldestRow), NewestRow)
		}
	}
	for _, row := range releases {
		if row.minor <= release.Row {
			row.change(&release)
		}
	}
	return release
}

// ReleaseOf returns the rules for a cluster. The rendered configs say which
// controller made them, so they count before ClusterVersion.
func ReleaseOf(state *kube.State) Release {
	for _, pool := range kube.Pools.List(state) {
		rendered := kube.MachineConfigs.Get(state, pool.Spec.Configuration.Name)
		if rendered != nil && rendered.Annotations[kube.ReleaseAnnotation] != "" {
			return ReleaseFor(rendered.Annotations[kube.ReleaseAnnotation])
		}
	}
	if version := kube.ClusterVersions.Get(state, "version"); version != nil {
		return ReleaseFor(version.Status.Desired.Version)
	}
	return ReleaseFor("")
}
