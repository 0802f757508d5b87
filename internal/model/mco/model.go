package mco

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/releases"
)

const (
	// ControllerConfigName is the name of the only ControllerConfig.
	ControllerConfigName = "machine-config-controller"
	// DrainOverrideName is the ConfigMap, in the operator's namespace, that skips drains for registry changes.
	DrainOverrideName = "image-registry-override-drain"

	overriddenAnnotation = "machineconfiguration.openshift.io/os-image-url-overridden"
	tuningAnnotation     = "tuned.openshift.io/generated-by-controller-version"
)

// Model answers questions about one state, which must not change meanwhile. It
// remembers what it has worked out, and is not safe for concurrent use.
type Model struct {
	Release releases.Rules

	state      *kube.State
	configs    []*mcfgv1.MachineConfig // by name
	base       baseImages              // of a cluster without streams
	streams    streams
	extensions []string        // those that the release knows
	versions   map[string]bool // of the controllers that made the cluster's configs
	policies   *operatorv1.NodeDisruptionPolicyClusterStatus
	tolerated  []operatorv1.IrreconcilableValidationOverridesStorage
	parsed     map[*mcfgv1.MachineConfig]parsed
	digests    map[*mcfgv1.MachineConfig]string
	merges     map[string][]merge
	steps      map[stepKey]Step
}

// parsed parses a config at its first call.
type parsed func() (ignition.Config, error)

// NewModel returns the model of a state.
func NewModel(state *kube.State) *Model {
	m := &Model{
		Release: releases.Of(state),
		parsed:  map[*mcfgv1.MachineConfig]parsed{},
		digests: map[*mcfgv1.MachineConfig]string{},
		merges:  map[string][]merge{},
	}
	m.load(state)
	m.base = cmp.Or(m.base, m.inferImages(kube.Pools.List(state)))
	m.inferStreams()
	m.extensions = slices.Concat(m.Release.Extensions, m.runningExtensions())
	m.versions = map[string]bool{}
	for _, mc := range m.configs {
		if generated(mc) {
			m.versions[mc.Annotations[kube.GeneratedByAnnotation]] = true
		}
	}
	return m
}

// With returns the model of a later state of the same cluster. The two share
// what they have parsed and merged, and what was inferred about the cluster.
func (m *Model) With(state *kube.State) *Model {
	later := *m
	later.load(state)
	return &later
}

// Under returns a model of the same state under the rules of another release, as after an upgrade.
func (m *Model) Under(release releases.Rules) *Model {
	other := *m
	other.Release, other.steps = release, map[stepKey]Step{}
	other.parsed, other.digests, other.merges = map[*mcfgv1.MachineConfig]parsed{}, map[*mcfgv1.MachineConfig]string{}, map[string][]merge{}
	other.extensions = slices.Concat(release.Extensions, slices.DeleteFunc(slices.Clone(m.extensions), func(name string) bool {
		return slices.Contains(m.Release.Extensions, name)
	}))
	return &other
}

func (m *Model) load(state *kube.State) {
	m.state, m.configs, m.steps = state, kube.MachineConfigs.List(state), map[stepKey]Step{}
	m.policies, m.tolerated = policiesInForce(m.Release, state), nil
	if operator := kube.MachineConfigurations.Get(state, operatorConfigName); operator != nil {
		m.tolerated = operator.Spec.IrreconcilableValidationOverrides.Storage
	}
	m.loadImages()
}

// runningExtensions lists what nodes already run, which the cluster evidently
// knows even if the table does not.
func (m *Model) runningExtensions() []string {
	var extensions []string
	seen := map[string]bool{}
	for _, node := range kube.Nodes.List(m.state) {
		if name := CurrentConfig(node); !seen[name] {
			seen[name] = true
			if running := kube.MachineConfigs.Get(m.state, name); running != nil {
				extensions = append(extensions, running.Spec.Extensions...)
			}
		}
	}
	return extensions
}

// Config returns a MachineConfig's Ignition config, lifted to the release's
// version. The result is shared: do not change it.
func (m *Model) Config(mc *mcfgv1.MachineConfig) (ignition.Config, error) {
	return m.parser(mc)()
}

func (m *Model) parser(mc *mcfgv1.MachineConfig) parsed {
	if m.parsed[mc] == nil {
		release, raw := m.Release, mc.Spec.Config.Raw
		m.parsed[mc] = sync.OnceValues(func() (ignition.Config, error) { return release.ParseIgnition(raw) })
	}
	return m.parsed[mc]
}

// parseAhead parses on another processor a config that is large and will soon be needed. Config reports any error.
func (m *Model) parseAhead(mc *mcfgv1.MachineConfig) {
	if mc != nil && m.parsed[mc] == nil {
		parse := m.parser(mc)
		go func() { _, _ = parse() }()
	}
}

// SingleNode reports whether the node's daemon skips drains. Upstream: drainRequired.
func (m *Model) SingleNode(node *corev1.Node) bool {
	topology := configv1.TopologyMode(node.Annotations[kube.TopologyAnnotation])
	if controller := kube.ControllerConfigs.Get(m.state, ControllerConfigName); controller != nil && controller.Spec.Infra != nil {
		topology = cmp.Or(topology, controller.Spec.Infra.Status.ControlPlaneTopology)
	}
	if infrastructure := kube.Infrastructures.Get(m.state, "cluster"); infrastructure != nil {
		topology = cmp.Or(topology, infrastructure.Status.ControlPlaneTopology)
	}
	return topology == configv1.SingleReplicaTopologyMode
}

func generated(mc *mcfgv1.MachineConfig) bool {
	return mc.Annotations[kube.GeneratedByAnnotation] != ""
}

// operatorNames fits what operators make without marking it.
var operatorNames = regexp.MustCompile(
	`^(rendered-.+-[0-9a-f]{32}|0[01]-(master|worker|arbiter)(-kubelet|-container-runtime)?|00-override-.+|50-.+-auto-sizing-.+|50-nto-.+|9[789]-.+-generated-(kubelet|containerruntime|registries|credentialproviderconfig)(-\d+)?)$`)

// MadeByOperator reports whether an operator, and not an admin or the installer, made a MachineConfig.
func MadeByOperator(mc *mcfgv1.MachineConfig) bool {
	if generated(mc) || mc.Annotations[tuningAnnotation] != "" || operatorNames.MatchString(mc.Name) {
		return true
	}
	for _, owner := range mc.OwnerReferences {
		if group, _, _ := strings.Cut(owner.APIVersion, "/"); strings.HasSuffix(group, ".openshift.io") {
			return true
		}
	}
	return false
}
