package mco

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/ignition"
	"github.com/poolform/poolform/plan"
)

// Differences lists the parts that a daemon sees as changed between two
// configs: the kernel and OS first, then files and units by name, then the
// user. Contents are not decoded, so another encoding is a change. A config that
// does not parse counts as empty. Upstream: newMachineConfigDiff, CalculateConfigFileDiffs.
func (m *Model) Differences(from, to *mcfgv1.MachineConfig) []plan.Part {
	var parts []plan.Part
	add := func(differs bool, kind plan.PartKind) {
		if differs {
			parts = append(parts, plan.Part{Kind: kind})
		}
	}
	add(from.Spec.OSImageURL != to.Spec.OSImageURL, plan.PartOSImage)
	add(kernelType(from) != kernelType(to), plan.PartKernelType)
	add(!slices.Equal(from.Spec.KernelArguments, to.Spec.KernelArguments), plan.PartKernelArguments)
	add(!slices.Equal(from.Spec.Extensions, to.Spec.Extensions), plan.PartExtensions)

	old, _ := m.Config(from)
	next, _ := m.Config(to)
	parts = append(parts, changed(plan.PartFile, old.Storage.Files, next.Storage.Files, func(f ignition.File) string { return f.Path }, sameFile)...)
	parts = append(parts, changed(plan.PartUnit, old.Systemd.Units, next.Systemd.Units, func(u ignition.Unit) string { return u.Name }, sameUnit)...)
	if !samePasswd(old, next) {
		parts = append(parts, plan.Part{Kind: plan.PartUser, Name: ignition.CoreUser})
	}
	return parts
}

func changed[T any](kind plan.PartKind, old, next []T, key func(T) string, same func(a, b T) bool) []plan.Part {
	left := make(map[string]T, len(old))
	for _, entry := range old {
		left[key(entry)] = entry
	}
	var names []string
	for _, entry := range next {
		if before, ok := left[key(entry)]; !ok || !same(before, entry) {
			names = append(names, key(entry))
		}
		delete(left, key(entry))
	}
	for name := range left {
		names = append(names, name)
	}
	slices.Sort(names)
	parts := make([]plan.Part, len(names))
	for i, name := range names {
		parts[i] = plan.Part{Kind: kind, Name: name}
	}
	return parts
}

func sameFile(a, b ignition.File) bool     { return reflect.DeepEqual(a, b) }
func sameUnit(a, b ignition.Unit) bool     { return reflect.DeepEqual(a, b) }
func samePasswd(a, b ignition.Config) bool { return reflect.DeepEqual(a.Passwd, b.Passwd) }

// Digest identifies the content of a rendered config, order and encodings included.
func Digest(mc *mcfgv1.MachineConfig) string {
	config, err := ignition.Parse(mc.Spec.Config.Raw, ignition.Newest)
	return digest(mc, config, err)
}

// Digest is the function of that name, on the model's parsed configs.
func (m *Model) Digest(mc *mcfgv1.MachineConfig) string {
	config, err := m.Config(mc)
	return digest(mc, config, err)
}

func digest(mc *mcfgv1.MachineConfig, config ignition.Config, unreadable error) string {
	spec := mc.Spec
	spec.KernelType = kernelType(mc)
	spec.KernelArguments = append([]string{}, spec.KernelArguments...)
	spec.Extensions = append([]string{}, spec.Extensions...)
	spec.Config.Raw, spec.Config.Object = nil, nil
	config.Ignition.Version = ""

	hash := sha256.New()
	// Plain structs always encode, and a hash takes any bytes.
	_ = json.NewEncoder(hash).Encode(spec)
	_ = json.NewEncoder(hash).Encode(config)
	if unreadable != nil {
		hash.Write(mc.Spec.Config.Raw)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
