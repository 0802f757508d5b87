package mco

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

// Digest identifies the content of a rendered config, order and encodings
// included. It is the same for a config and for its copy in a scrubbed snapshot.
func Digest(mc *mcfgv1.MachineConfig) string {
	config, err := ignition.Parse(mc.Spec.Config.Raw, ignition.Newest)
	return digest(mc, config, err)
}

// Digest is the function of that name, on the model's parsed configs.
func (m *Model) Digest(mc *mcfgv1.MachineConfig) string {
	if _, ok := m.digests[mc]; !ok {
		config, err := m.Config(mc)
		m.digests[mc] = digest(mc, config, err)
	}
	return m.digests[mc]
}

func digest(mc *mcfgv1.MachineConfig, config ignition.Config, unreadable error) string {
	spec := mc.Spec
	spec.KernelType = kernelType(mc)
	spec.KernelArguments = placeholderAll(spec.KernelArguments)
	spec.Extensions = append([]string{}, spec.Extensions...)
	spec.Config.Raw, spec.Config.Object = nil, nil
	config.Ignition.Version = ""
	config.Storage.Files = lists.Map(config.Storage.Files, placeholderFile)
	config.Systemd.Units = lists.Map(config.Systemd.Units, placeholderUnit)
	config.Passwd = placeholderPasswd(config.Passwd)

	hash := sha256.New()
	// Plain structs always encode, and a hash takes any bytes.
	_ = json.NewEncoder(hash).Encode(spec)
	_ = json.NewEncoder(hash).Encode(config)
	if unreadable != nil {
		hash.Write(mc.Spec.Config.Raw)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// The following functions replace every value that a snapshot could scrub with its placeholder, whether or not it is
// a secret. A value and its placeholder then give the same digest.

func placeholderFile(file ignition.File) ignition.File {
	if file.Contents.Source != nil {
		file.Contents.Source = new(redact.SourceDigest(*file.Contents.Source))
	}
	return file
}

func placeholderUnit(unit ignition.Unit) ignition.Unit {
	unit.Contents = placeholderOptional(unit.Contents)
	unit.Dropins = lists.Map(unit.Dropins, func(dropin types.Dropin) types.Dropin {
		dropin.Contents = placeholderOptional(dropin.Contents)
		return dropin
	})
	return unit
}

func placeholderPasswd(passwd types.Passwd) types.Passwd {
	passwd.Users = lists.Map(passwd.Users, func(user types.PasswdUser) types.PasswdUser {
		user.PasswordHash = placeholderOptional(user.PasswordHash)
		user.SSHAuthorizedKeys = lists.Map(user.SSHAuthorizedKeys, placeholderOf)
		return user
	})
	return passwd
}

func placeholderOptional(text *string) *string {
	if text == nil {
		return nil
	}
	return new(placeholderOf(*text))
}

func placeholderAll(texts []string) []string { return lists.Map(texts, placeholderOf) }

func placeholderOf[T ~string](text T) T { return T(redact.Scrub([]byte(text))) }

// withheld reports whether a snapshot holds only a placeholder for a file.
func (m *Model) withheld(mc *mcfgv1.MachineConfig, path string) bool {
	config, _ := m.Config(mc)
	file := ignition.Find(config, path)
	if file == nil {
		return false
	}
	contents, _ := ignition.Contents(*file)
	return redact.IsPlaceholder(contents)
}

// Redacted lists the files and units of which a must-gather has kept only the
// length. Two of those can look equal and differ.
func (m *Model) Redacted(mc *mcfgv1.MachineConfig) []plan.Part {
	const longestPlaceholder = 512
	var parts []plan.Part
	config, _ := m.Config(mc)
	for _, file := range config.Storage.Files {
		if file.Contents.Source == nil || len(*file.Contents.Source) > longestPlaceholder {
			continue
		}
		if contents, _ := ignition.Contents(file); redact.IsRedacted(contents) {
			parts = append(parts, plan.Part{Kind: plan.PartFile, Name: file.Path})
		}
	}
	redacted := func(text *string) bool { return text != nil && redact.IsRedacted([]byte(*text)) }
	for _, unit := range config.Systemd.Units {
		if redacted(unit.Contents) || slices.ContainsFunc(unit.Dropins, func(d types.Dropin) bool { return redacted(d.Contents) }) {
			parts = append(parts, plan.Part{Kind: plan.PartUnit, Name: unit.Name})
		}
	}
	return parts
}
