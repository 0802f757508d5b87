package mco

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
)

// The kernel types.
const (
	defaultKernel  = "default"
	realtimeKernel = "realtime"
	largePages     = "64k-pages"
)

// nameSalt precedes the spec in the hash of a rendered config's name. It is the same in every release.
const nameSalt = "107ccee48b38afaf4fe586769d9ad36e195d2ffdac6a2507ae0da0b96e115734db830cceda8d7487" +
	"bcb5c097e93e7ea54053b3770fa8d0c5926b3ae385bcee1a211aebca20ad1fea2990944f06ce1716"

// Rendered is what the render controller makes for a pool.
type Rendered struct {
	Config  *mcfgv1.MachineConfig
	Sources []string // as spec.configuration.source lists them
}

// RenderError says why a pool is RenderDegraded.
type RenderError struct {
	Config  string // the MachineConfig at fault, if one is
	Message string
	// Unfamiliar is set for an extension or Ignition version that a release newer than the table may know.
	Unfamiliar bool
}

func (e *RenderError) Error() string {
	if e.Config == "" {
		return e.Message
	}
	return "MachineConfig/" + e.Config + ": " + e.Message
}

// merge is the result for one list of sources. Pools with the same sources share it.
type merge struct {
	sources []*mcfgv1.MachineConfig
	base    baseImages
	config  *mcfgv1.MachineConfig // its name is the hash alone
	err     error
}

// Sources returns the MachineConfigs that a pool selects, in merge order: those
// of the worker role by name, then the others by name. Upstream: MergeMachineConfigs.
func (m *Model) Sources(pool *mcfgv1.MachineConfigPool) []*mcfgv1.MachineConfig {
	selector := compile(pool.Spec.MachineConfigSelector)
	var workers, others []*mcfgv1.MachineConfig
	for _, mc := range m.configs {
		switch {
		case !selector.Matches(labels.Set(mc.Labels)):
		case mc.Labels[kube.RoleLabel] == kube.WorkerPool:
			workers = append(workers, mc)
		default:
			others = append(others, mc)
		}
	}
	return append(workers, others...)
}

// Render returns the pool's next rendered config. The error is a *RenderError:
// the pool is RenderDegraded and keeps the config that it has. Whether a
// generator holds the pool back is not considered. Upstream: getRenderedMachineConfig.
func (m *Model) Render(pool *mcfgv1.MachineConfigPool) (Rendered, error) {
	rendered, err := m.Merge(pool)
	if err != nil {
		return Rendered{}, err
	}
	if present := kube.MachineConfigs.Get(m.state, pool.Spec.Configuration.Name); present != nil {
		if err := m.Accept(pool, present, rendered.Config); err != nil {
			return Rendered{}, err
		}
	}
	return rendered, nil
}

// Merge is Render without the comparison to the pool's present config. Upstream: generateRenderedMachineConfig.
func (m *Model) Merge(pool *mcfgv1.MachineConfigPool) (Rendered, error) {
	m.parseAhead(kube.MachineConfigs.Get(m.state, pool.Spec.Configuration.Name)) // callers compare the result with it
	sources := m.Sources(pool)
	if len(sources) == 0 {
		return Rendered{}, &RenderError{Message: "no MachineConfig matches the pool's machineConfigSelector"}
	}
	names := make([]string, len(sources))
	for i, source := range sources {
		names[i] = source.Name
	}
	key, base := strings.Join(names, " "), m.baseOf(pool)
	at := slices.IndexFunc(m.merges[key], func(known merge) bool {
		return known.base == base && slices.Equal(known.sources, sources)
	})
	if at < 0 {
		config, err := m.merge(sources, base)
		at, m.merges[key] = len(m.merges[key]), append(m.merges[key], merge{sources, base, config, err})
	}
	result := m.merges[key][at]
	if result.err != nil {
		return Rendered{}, result.err
	}
	if err := m.checkStream(pool, sources, result.config); err != nil {
		return Rendered{}, err
	}
	if !m.Release.SourcesInMergeOrder {
		slices.Sort(names)
	}
	return Rendered{Config: m.named(pool, sources, result.config), Sources: names}, nil
}

func (m *Model) named(pool *mcfgv1.MachineConfigPool, sources []*mcfgv1.MachineConfig, merged *mcfgv1.MachineConfig) *mcfgv1.MachineConfig {
	config := &mcfgv1.MachineConfig{Spec: merged.Spec}
	config.APIVersion, config.Kind = kube.MachineConfigs.APIVersion(), kube.MachineConfigs.Name
	config.Name = "rendered-" + pool.Name + "-" + merged.Name
	config.Annotations = map[string]string{kube.ReleaseAnnotation: m.Release.Version}
	if at := slices.IndexFunc(sources, generated); at >= 0 {
		config.Annotations[kube.GeneratedByAnnotation] = sources[at].Annotations[kube.GeneratedByAnnotation]
	}
	if config.Spec.OSImageURL != m.baseOf(pool).os {
		config.Annotations[overriddenAnnotation] = "true"
	}
	if pool.UID != "" {
		config.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pool, mcfgv1.GroupVersion.WithKind(kube.Pools.Name))}
	}
	m.parsed[config] = m.parser(merged)
	return config
}

// merge validates and folds sources. Upstream: MergeMachineConfigs.
func (m *Model) merge(sources []*mcfgv1.MachineConfig, base baseImages) (*mcfgv1.MachineConfig, error) {
	spec := mcfgv1.MachineConfigSpec{
		OSImageURL: base.os, BaseOSExtensionsContainerImage: base.extensions,
		KernelType: defaultKernel, KernelArguments: []string{}, Extensions: []string{},
	}
	for _, source := range sources {
		if err := m.Validate(source); err != nil {
			return nil, &RenderError{Config: source.Name, Message: err.Error(), Unfamiliar: m.Release.NewerThanModelled() &&
				(errors.Is(err, errUnknownExtension) || errors.Is(err, ignition.ErrUnknownVersion))}
		}
		if len(source.Labels) == 0 {
			return nil, &RenderError{Message: "its machineConfigSelector also fits MachineConfigs with no labels, such as " + source.Name}
		}
		spec.FIPS = spec.FIPS || source.Spec.FIPS
		spec.KernelArguments = append(spec.KernelArguments, source.Spec.KernelArguments...)
		spec.Extensions = append(spec.Extensions, source.Spec.Extensions...)
		if kernelType(source) != defaultKernel {
			spec.KernelType = source.Spec.KernelType
		}
		if m.Release.TemplatesSetOSImage || !generated(source) {
			spec.OSImageURL = cmp.Or(source.Spec.OSImageURL, spec.OSImageURL)
			spec.BaseOSExtensionsContainerImage = cmp.Or(source.Spec.BaseOSExtensionsContainerImage, spec.BaseOSExtensionsContainerImage)
		}
		if spec.KernelType != defaultKernel && slices.Contains(spec.Extensions, "kernel-devel") {
			return nil, &RenderError{Config: source.Name, Message: "the extension kernel-devel cannot be installed with the kernel type " + spec.KernelType}
		}
	}
	var err error
	if spec.Config.Raw, err = ignition.Encode(m.mergeIgnition(sources)); err != nil {
		return nil, &RenderError{Message: err.Error()}
	}
	// From 4.22 the controller checks the size, and before that etcd does.
	if size := len(spec.Config.Raw); size > kube.MaxObjectSize {
		return nil, &RenderError{Message: fmt.Sprintf("its merged config has %d KiB, and etcd stores at most %d KiB in one object", size>>10, kube.MaxObjectSize>>10)}
	}
	merged := &mcfgv1.MachineConfig{Spec: spec}
	m.parseAhead(merged)
	if merged.Name, err = nameHash(spec); err != nil {
		return nil, &RenderError{Message: err.Error()}
	}
	return merged, nil
}

// mergeIgnition folds sources that are known to parse.
func (m *Model) mergeIgnition(sources []*mcfgv1.MachineConfig) ignition.Config {
	var configs []ignition.Config
	reset := false
	for i, source := range sources {
		config, _ := m.Config(source)
		// Upstream: ignitionMergeSetFilesDefaultCompression.
		if m.Release.ResetsCompression && i > 0 && source.Spec.Config.Raw != nil {
			reset, config.Storage.Files = true, slices.Clone(config.Storage.Files)
			for j := range config.Storage.Files {
				contents := &config.Storage.Files[j].Contents
				contents.Compression = cmp.Or(contents.Compression, new(""))
			}
		}
		configs = append(configs, config)
	}
	merged := ignition.Merge(configs)
	for i := range merged.Storage.Files {
		file := &merged.Storage.Files[i]
		file.Overwrite = cmp.Or(file.Overwrite, new(true))
		if reset && file.Contents.Compression != nil && *file.Contents.Compression == "" {
			file.Contents.Compression = nil
		}
	}
	return merged
}

// nameHash is the end of a rendered config's name. Upstream: getMachineConfigHashedName.
func nameHash(spec mcfgv1.MachineConfigSpec) (string, error) {
	text, err := yaml.Marshal(spec)
	if err != nil {
		return "", fmt.Errorf("the merged config cannot be written as YAML: %w", err)
	}
	return saltedHash(text), nil
}

func saltedHash(text []byte) string {
	salt, _ := hex.DecodeString(nameSalt) // a constant
	sum := md5.Sum(append(salt, text...))
	return hex.EncodeToString(sum[:])
}

func kernelType(mc *mcfgv1.MachineConfig) string { return cmp.Or(mc.Spec.KernelType, defaultKernel) }
