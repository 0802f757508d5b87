package history

import (
	"bytes"
	"hash/maphash"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// outline is an Ignition config whose files and units are still text. Decoding and validating a whole rendered config
// takes many times as long, and two of them have nearly everything in common.
type outline struct {
	Ignition jsontext.Value `json:"ignition,omitzero"`
	Storage  struct {
		Files []jsontext.Value          `json:"files,omitempty"`
		Rest  map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // the library takes this option for all other members
	} `json:"storage,omitempty"`
	Systemd struct {
		Units []jsontext.Value `json:"units,omitempty"`
	} `json:"systemd,omitempty"`
	Rest map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // the library takes this option for all other members
}

// outlineOf returns nil for a config that has none, or one that is not of Ignition's shape. The outline shares the config's text.
func outlineOf(mc *mcfgv1.MachineConfig) *outline {
	o, raw := &outline{}, mc.Spec.Config.Raw
	inPlace := jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, text *jsontext.Value) error {
		value, err := decoder.ReadValue()
		end := int(decoder.InputOffset())
		*text = raw[end-len(value) : end : end]
		return err
	})
	if jsonv2.Unmarshal(raw, o, jsontext.AllowDuplicateNames(true), jsonv2.WithUnmarshalers(inPlace)) != nil || o.Ignition == nil {
		return nil
	}
	return o
}

// narrowed returns a config without the files, units and sections that have the same text in another. The two narrowed
// configs have the same differences as the whole ones. Each gets the given name, and no other metadata.
func narrowed(name string, mc *mcfgv1.MachineConfig, own, other *outline) *mcfgv1.MachineConfig {
	narrow := &mcfgv1.MachineConfig{Spec: mc.Spec}
	if narrow.Name = name; own == nil || other == nil {
		return narrow
	}
	rest := outline{Ignition: own.Ignition, Rest: maps.Clone(own.Rest)}
	rest.Storage.Files, rest.Storage.Rest = onlyIn(own.Storage.Files, other.Storage.Files), own.Storage.Rest
	rest.Systemd.Units = onlyIn(own.Systemd.Units, other.Systemd.Units)
	maps.DeleteFunc(rest.Rest, func(key string, text jsontext.Value) bool { return bytes.Equal(text, other.Rest[key]) })
	if raw, err := jsonv2.Marshal(rest, jsontext.AllowDuplicateNames(true)); err == nil {
		narrow.Spec.Config.Raw = raw
	}
	return narrow
}

func onlyIn(entries, others []jsontext.Value) []jsontext.Value {
	seed, byHash := maphash.MakeSeed(), make(map[uint64]jsontext.Value, len(others))
	for _, other := range others {
		byHash[maphash.Bytes(seed, other)] = other
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry jsontext.Value) bool { return bytes.Equal(entry, byHash[maphash.Bytes(seed, entry)]) })
}
