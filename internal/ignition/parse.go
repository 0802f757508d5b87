// Package ignition reads the Ignition configs inside MachineConfigs the way the
// Machine Config Operator does, and decodes and encodes the contents of files.
package ignition

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	cjson "github.com/clarketm/json"
	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/vcontext/report"
)

// The parts of a config. Every version is held in the types of the newest.
type (
	Config = types.Config
	File   = types.File
	Unit   = types.Unit
)

// Version is the highest Ignition version that a release accepts, and the one that it renders.
type Version string

// The versions that releases render.
const (
	V34    Version = "3.4.0"
	V35    Version = "3.5.0"
	Newest         = V35
)

// ErrUnknownVersion is returned for a version that the release does not read.
var ErrUnknownVersion = ignerrors.ErrUnknownVersion

// Parse validates a config of any version up to highest and lifts it to that
// one. No config at all is an empty one. Upstream: ParseAndConvertConfig.
func Parse(raw []byte, highest Version) (Config, error) {
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		return Config{Ignition: types.Ignition{Version: string(highest)}}, nil
	}
	config, err := parseV3(raw, highest)
	if errors.Is(err, ErrUnknownVersion) {
		config, err = parseV2(raw, highest)
	}
	config.Ignition.Version = string(highest)
	return config, err
}

// Encode gives the JSON that the operator writes, which leaves out empty structs.
func Encode(config Config) ([]byte, error) { return cjson.Marshal(config) }

func parseV3(raw []byte, highest Version) (Config, error) {
	version, problems, err := util.GetConfigVersion(raw)
	if err != nil {
		return Config{}, explain(err, problems)
	}
	if version.Major != 3 || version.String() > string(highest) {
		return Config{}, ErrUnknownVersion
	}
	config, problems, err := v3_5.ParseCompatibleVersion(raw)
	if err != nil {
		return Config{}, explain(err, problems)
	}
	if version.Minor < 4 {
		clearSpecialBits(&config)
	}
	return config, nil
}

// clearSpecialBits drops setuid, setgid and sticky bits, as the operator's
// Ignition library does when it lifts a config to 3.4. Later libraries keep them.
func clearSpecialBits(config *Config) {
	const special = 0o7000
	for _, file := range config.Storage.Files {
		if file.Mode != nil {
			*file.Mode &^= special
		}
	}
	for _, directory := range config.Storage.Directories {
		if directory.Mode != nil {
			*directory.Mode &^= special
		}
	}
}

func explain(err error, problems report.Report) error {
	if err == nil {
		return nil
	}
	var faults []string
	for _, entry := range problems.Entries {
		if entry.Kind.IsFatal() {
			faults = append(faults, entry.Context.String()+": "+entry.Message)
		}
	}
	if len(faults) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s", err, strings.Join(faults, "; "))
}
