package generate

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	storageconfig "github.com/containers/storage/pkg/config"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
)

// RuntimeConfig returns the MachineConfig that the controller makes of crc for a
// pool. An error is the message of the Failure condition that it would set.
func RuntimeConfig(state *kube.State, crc *mcfgv1.ContainerRuntimeConfig, pool *mcfgv1.MachineConfigPool) (*mcfgv1.MachineConfig, error) {
	return newGenerator(state, state).generateOne(runtimeInput(crc), pool)
}

const (
	minPidsLimit = 20
	minLogSize   = 8192
)

var runtimeLogLevels = []string{"fatal", "panic", "error", "warn", "info", "debug", "trace"}

// validateRuntime mirrors validateUserContainerRuntimeConfig.
func validateRuntime(c *mcfgv1.ContainerRuntimeConfiguration) error {
	switch {
	case c == nil:
		return nil
	case c.PidsLimit != nil && *c.PidsLimit != 0 && *c.PidsLimit < minPidsLimit:
		return fmt.Errorf("pidsLimit is %d, but must be 0 or at least %d", *c.PidsLimit, minPidsLimit)
	case c.LogSizeMax != nil && c.LogSizeMax.Value() > 0 && c.LogSizeMax.Value() <= minLogSize:
		return fmt.Errorf("logSizeMax is %s, but must be above %d bytes, or negative for no limit", c.LogSizeMax, minLogSize)
	case c.OverlaySize != nil && c.OverlaySize.Value() < 0:
		return fmt.Errorf("overlaySize is %s, but cannot be negative", c.OverlaySize)
	case c.LogLevel != "" && !slices.Contains(runtimeLogLevels, c.LogLevel):
		return fmt.Errorf("logLevel is %q, but must be one of %s", c.LogLevel, strings.Join(runtimeLogLevels, ", "))
	case c.DefaultRuntime != "" && c.DefaultRuntime != "crun" && c.DefaultRuntime != "runc":
		return fmt.Errorf("defaultRuntime is %q, but must be crun or runc", c.DefaultRuntime)
	}
	return nil
}

// runtimeFiles gives one file for each field that is set. Upstream: createCRIODropinFiles.
func (g *generator) runtimeFiles(c *mcfgv1.ContainerRuntimeConfiguration, pool string) ([]ignition.File, error) {
	if c == nil {
		return nil, nil
	}
	if g.gateOff("AdditionalStorageConfig") {
		c = c.DeepCopy()
		c.AdditionalLayerStores, c.AdditionalImageStores, c.AdditionalArtifactStores = nil, nil, nil
	}
	var files []ignition.File
	if isSet(c.OverlaySize) || len(c.AdditionalLayerStores)+len(c.AdditionalImageStores) > 0 {
		storage, err := g.storageConf(c, pool)
		if err != nil {
			return nil, err
		}
		files = append(files, file(StoragePath, storage))
	}
	dropIn := func(field, key, value string) {
		files = append(files, file(RuntimeDropIn+field, fmt.Appendf(nil, "[crio]\n  [crio.runtime]\n    %s = %s\n", key, value)))
	}
	if c.LogLevel != "" {
		dropIn("logLevel", "log_level", fmt.Sprintf("%q", c.LogLevel))
	}
	if c.PidsLimit != nil {
		dropIn("pidsLimit", "pids_limit", fmt.Sprint(*c.PidsLimit))
	}
	if isSet(c.LogSizeMax) {
		dropIn("logSizeMax", "log_size_max", fmt.Sprint(c.LogSizeMax.Value()))
	}
	if c.DefaultRuntime != "" {
		dropIn("defaultRuntime", "default_runtime", fmt.Sprintf("%q", c.DefaultRuntime))
	}
	if len(c.AdditionalArtifactStores) > 0 {
		var paths []string
		for _, store := range c.AdditionalArtifactStores {
			paths = append(paths, fmt.Sprintf("%q", store.Path))
		}
		dropIn("additionalArtifactStores", "additional_artifact_stores", "["+strings.Join(paths, ", ")+"]")
	}
	return files, nil
}

func isSet(size *resource.Quantity) bool { return size != nil && !size.IsZero() }

// storageConf decodes the template and encodes it again, which loses its
// comments and whatever this type lacks. Upstream: updateStorageConfig.
func (g *generator) storageConf(c *mcfgv1.ContainerRuntimeConfiguration, pool string) ([]byte, error) {
	template, err := g.template(pool, StoragePath)
	if err != nil {
		return nil, err
	}
	var conf struct {
		Storage struct {
			Driver    string                      `toml:"driver"`
			RunRoot   string                      `toml:"runroot"`
			GraphRoot string                      `toml:"graphroot"`
			Options   storageconfig.OptionsConfig `toml:"options"`
		} `toml:"storage"`
	}
	if err := toml.Unmarshal(template, &conf); err != nil {
		return nil, fmt.Errorf("%w: their storage.conf cannot be read: %w", errNoTemplate, err)
	}
	options := &conf.Storage.Options
	if isSet(c.OverlaySize) {
		size := c.OverlaySize.DeepCopy() // String caches its result in the receiver
		options.Size = size.String()
	}
	if len(c.AdditionalLayerStores) > 0 {
		options.AdditionalLayerStores = nil
		for _, store := range c.AdditionalLayerStores {
			options.AdditionalLayerStores = append(options.AdditionalLayerStores, strings.TrimSuffix(string(store.Path), ":ref")+":ref")
		}
	}
	if len(c.AdditionalImageStores) > 0 {
		options.AdditionalImageStores = nil
		for _, store := range c.AdditionalImageStores {
			options.AdditionalImageStores = append(options.AdditionalImageStores, string(store.Path))
		}
	}
	var out bytes.Buffer
	err = toml.NewEncoder(&out).Encode(conf)
	return out.Bytes(), err
}
