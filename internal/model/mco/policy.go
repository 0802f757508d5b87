package mco

import (
	"path"
	"slices"
	"strings"

	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/plan"
)

const operatorConfigName = "cluster"

// Files that the operator treats specially.
const (
	RegistriesFile     = "/etc/containers/registries.conf"
	PullSecretFile     = "/var/lib/kubelet/config.json"
	CABundleFile       = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt"
	KubeletCAFile      = "/etc/kubernetes/kubelet-ca.crt"
	ProviderDropInFile = "/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf"

	signaturePolicyFile = "/etc/containers/policy.json"
	signingKeyFile      = "/etc/machine-config-daemon/no-reboot/containers-gpg.pub"
	sigstoreDirectory   = "/etc/containers/registries.d"
	nmstateDirectory    = "/etc/nmstate/openshift"
)

type (
	action     = operatorv1.NodeDisruptionPolicyStatusAction
	filePolicy = operatorv1.NodeDisruptionPolicyStatusFile
	unitPolicy = operatorv1.NodeDisruptionPolicyStatusUnit
	policies   = operatorv1.NodeDisruptionPolicyClusterStatus
)

var (
	nothing      = action{Type: operatorv1.NoneStatusAction}
	reboot       = action{Type: operatorv1.RebootStatusAction}
	special      = action{Type: operatorv1.SpecialStatusAction}
	daemonReload = action{Type: operatorv1.DaemonReloadStatusAction}
	reloadCrio   = action{Type: operatorv1.ReloadStatusAction, Reload: &operatorv1.ReloadService{ServiceName: "crio.service"}}
	restartCrio  = restart("crio.service")
)

func restart(service operatorv1.NodeDisruptionPolicyServiceName) action {
	return action{Type: operatorv1.RestartStatusAction, Restart: &operatorv1.RestartService{ServiceName: service}}
}

// defaultPolicies are the release's own. Upstream: defaultClusterPolicies.
func defaultPolicies(release releases.Rules) policies {
	var defaults policies
	file := func(path string, actions ...action) {
		defaults.Files = append(defaults.Files, filePolicy{Path: path, Actions: actions})
	}
	updateTrust := restart("coreos-update-ca-trust.service")
	file(PullSecretFile, nothing)
	file(signingKeyFile, reloadCrio)
	file(signaturePolicyFile, reloadCrio)
	file(RegistriesFile, special)
	file(sigstoreDirectory, reloadCrio)
	if release.PolicyForCrioPolicies {
		file("/etc/crio/policies", reloadCrio)
	}
	file(nmstateDirectory, nothing)
	file(CABundleFile, updateTrust, restartCrio)
	if release.PolicyForCredentials {
		const registry = "iri-registry.service"
		file("/etc/kubernetes/credential-providers", restart("kubelet.service"))
		file(ProviderDropInFile, daemonReload, restart("kubelet.service"))
		file("/etc/iri-registry", restart(registry))
		file("/usr/local/bin/load-registry-image.sh", restart(registry))
		file("/etc/pki/ca-trust/source/anchors/iri-root-ca.crt", updateTrust)
		defaults.Units = []unitPolicy{{Name: registry, Actions: []action{daemonReload, restart(registry)}}}
	}
	defaults.SSHKey.Actions = []action{nothing}
	return *defaults.DeepCopy()
}

// PolicyStatus returns the status that the operator writes for a spec: the
// release's defaults, with the user's entries replacing those of equal path or
// name. It is empty for a release without policies.
func PolicyStatus(release releases.Rules, spec operatorv1.NodeDisruptionPolicyConfig) operatorv1.NodeDisruptionPolicyStatus {
	if !release.Policies {
		return operatorv1.NodeDisruptionPolicyStatus{}
	}
	return operatorv1.NodeDisruptionPolicyStatus{ClusterPolicies: overlay(defaultPolicies(release), spec)}
}

// Upstream: MergeClusterPolicies.
func overlay(merged policies, spec operatorv1.NodeDisruptionPolicyConfig) policies {
	for _, file := range spec.Files {
		merged.Files = replace(merged.Files, filePolicy{Path: file.Path, Actions: statusActions(file.Actions)}, fileKey)
	}
	for _, unit := range spec.Units {
		merged.Units = replace(merged.Units, unitPolicy{Name: unit.Name, Actions: statusActions(unit.Actions)}, unitKey)
	}
	if len(spec.SSHKey.Actions) > 0 {
		merged.SSHKey.Actions = statusActions(spec.SSHKey.Actions)
	}
	return merged
}

func fileKey(policy filePolicy) string { return policy.Path }
func unitKey(policy unitPolicy) string { return string(policy.Name) }

func indexOf[T any](entries []T, name string, key func(T) string) int {
	return slices.IndexFunc(entries, func(entry T) bool { return key(entry) == name })
}

func replace[T any](entries []T, entry T, key func(T) string) []T {
	return lists.Upsert(entries, entry, func(other T) bool { return key(other) == key(entry) })
}

func statusActions(actions []operatorv1.NodeDisruptionPolicySpecAction) []action {
	converted := make([]action, len(actions))
	for i, a := range actions {
		converted[i] = action{Type: operatorv1.NodeDisruptionPolicyStatusActionType(a.Type), Reload: a.Reload, Restart: a.Restart}
	}
	return converted
}

// policiesInForce returns the disruption policies that nodes follow, or nil under the fixed rules of 4.16. The
// cluster's own status takes precedence over the release's defaults. If the status is behind the spec, the spec
// decides, because a daemon waits for the status to catch up.
func policiesInForce(release releases.Rules, state *kube.State) *policies {
	if !release.Policies {
		return nil
	}
	var spec operatorv1.NodeDisruptionPolicyConfig
	if operator := kube.MachineConfigurations.Get(state, operatorConfigName); operator != nil {
		status := &operator.Status.NodeDisruptionPolicyStatus.ClusterPolicies
		if len(status.Files) > 0 && operator.Status.ObservedGeneration == operator.Generation {
			return status
		}
		spec = operator.Spec.NodeDisruptionPolicy
	}
	return new(overlay(defaultPolicies(release), spec))
}

// HasPolicies reports whether nodes go by disruption policies.
func (m *Model) HasPolicies() bool { return m.policies != nil }

// Observe returns next, a later revision of MachineConfiguration/cluster, with the status that
// the operator will give it. Defaults that only the cluster's own status shows carry over.
func (m *Model) Observe(next *operatorv1.MachineConfiguration) *operatorv1.MachineConfiguration {
	next = next.DeepCopy()
	next.Status.ObservedGeneration = next.Generation
	if m.policies == nil {
		return next
	}
	var users policies
	if present := kube.MachineConfigurations.Get(m.state, operatorConfigName); present != nil {
		users = overlay(policies{}, present.Spec.NodeDisruptionPolicy)
	}
	table, defaults := defaultPolicies(m.Release), *m.policies.DeepCopy()
	defaults.Files = withoutUsers(defaults.Files, users.Files, table.Files, fileKey)
	defaults.Units = withoutUsers(defaults.Units, users.Units, table.Units, unitKey)
	if len(users.SSHKey.Actions) > 0 {
		defaults.SSHKey = table.SSHKey
	}
	next.Status.NodeDisruptionPolicyStatus.ClusterPolicies = overlay(defaults, next.Spec.NodeDisruptionPolicy)
	return next
}

// withoutUsers takes the user's entries out of a status, and brings back the defaults that they hid.
func withoutUsers[T any](status, users, table []T, key func(T) string) []T {
	var defaults []T
	for _, entry := range status {
		if indexOf(users, key(entry), key) < 0 {
			defaults = append(defaults, entry)
		} else if at := indexOf(table, key(entry), key); at >= 0 {
			defaults = append(defaults, table[at])
		}
	}
	return defaults
}

// rule returns the actions for a changed part, and the path or unit of the
// policy that gives them, if any. Upstream: calculatePostConfigChangeNodeDisruptionActionFromMCDiffs.
func (m *Model) rule(part plan.Part) (actions []action, policy string) {
	if m.policies == nil {
		return []action{fixedRule(part)}, ""
	}
	actions = []action{reboot}
	switch part.Kind {
	case plan.PartUser:
		return m.policies.SSHKey.Actions, "sshkey"
	case plan.PartUnit:
		if at := indexOf(m.policies.Units, part.Name, unitKey); at >= 0 {
			return m.policies.Units[at].Actions, part.Name
		}
	case plan.PartFile:
		// Upstream: FindClosestFilePolicyPathMatch.
		for _, file := range m.policies.Files {
			if PolicyCovers(file.Path, part.Name) && len(file.Path) > len(policy) {
				actions, policy = file.Actions, file.Path
			}
		}
	}
	return actions, policy
}

// PolicyCovers reports whether the path of a policy's entry is that of a file, or of a folder that it lies in.
func PolicyCovers(entry, file string) bool {
	return file == entry || strings.HasPrefix(path.Clean(file), path.Clean(entry)+"/")
}

// fixedRule is what a daemon does without policies. Upstream: calculatePostConfigChangeAction.
func fixedRule(part plan.Part) action {
	if part.Kind == plan.PartUser {
		return nothing
	}
	file, directory := part.Name, path.Dir(part.Name)
	switch {
	case part.Kind != plan.PartFile:
		return reboot
	case file == PullSecretFile, file == KubeletCAFile, directory == nmstateDirectory:
		return nothing
	case file == RegistriesFile:
		return special
	case file == signingKeyFile, file == signaturePolicyFile, directory == sigstoreDirectory:
		return reloadCrio
	case file == CABundleFile:
		return restartCrio
	default:
		return reboot
	}
}
