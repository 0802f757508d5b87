// Package ignition reads the Ignition configs inside MachineConfigs the way the
// Machine Config Operator does, and decodes and encodes the contents of files.
package ignition

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	cjson "github.com/clarketm/json"
	"github.com/coreos/ign-converter/translate/v23tov30"
	v2 "github.com/coreos/ignition/config/v2_2"
	v2translate "github.com/coreos/ignition/config/v2_3"
	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/translate"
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

// Parse validates a config of any version up to highest and lifts it to that
// one. No config at all is an empty one. Upstream: ParseAndConvertConfig.
func Parse(raw []byte, highest Version) (Config, error) {
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		return Config{Ignition: types.Ignition{Version: string(highest)}}, nil
	}
	config, err := parseV3(raw, highest)
	if errors.Is(err, ignerrors.ErrUnknownVersion) {
		config, err = parseV2(raw, highest)
	}
	config.Ignition.Version = string(highest)
	return config, err
}

// Encode gives the JSON that the operator writes, which leaves out empty structs.
func Encode(config Config) ([]byte, error) { return cjson.Marshal(config) }

func parseV3(raw []byte, highest Version) (Config, error) {
	if highest == V34 {
		config, problems, err := v3_4.ParseCompatibleVersion(raw)
		if err != nil {
			return Config{}, explain(err, problems)
		}
		return translate.Translate(config), nil
	}
	config, problems, err := v3_5.ParseCompatibleVersion(raw)
	return config, explain(err, problems)
}

func parseV2(raw []byte, highest Version) (Config, error) {
	old, problems, err := v2.Parse(raw)
	if err != nil {
		if problems.IsFatal() {
			return Config{}, fmt.Errorf("%w: %s", err, strings.TrimSpace(problems.String()))
		}
		return Config{}, fmt.Errorf("%w: this release reads Ignition 2.2 and 3.0 to %s", err, highest)
	}
	converted, err := v23tov30.Translate(v2translate.Translate(old), map[string]string{"root": "/"})
	if err != nil {
		return Config{}, fmt.Errorf("converting from Ignition 2: %w", err)
	}
	if raw, err = cjson.Marshal(converted); err != nil {
		return Config{}, err
	}
	return parseV3(raw, highest)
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
