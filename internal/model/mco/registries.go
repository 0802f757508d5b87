package mco

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/BurntSushi/toml"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/model/ignition"
)

// registryRisk says why a change to registries.conf needs a drain, or nothing
// if it is safe. Upstream: isSafeContainerRegistryConfChanges.
func (m *Model) registryRisk(from, to *mcfgv1.MachineConfig) (string, error) {
	if m.withheld(from, RegistriesFile) || m.withheld(to, RegistriesFile) {
		return "the snapshot withholds the file, so the change cannot be shown to be safe", nil
	}
	old, err := m.registries(from)
	if err != nil {
		return "", err
	}
	next, err := m.registries(to)
	if err != nil {
		return "", err
	}
	searched := old.UnqualifiedSearchRegistries
	if len(searched) > len(next.UnqualifiedSearchRegistries) || !slices.Equal(searched, next.UnqualifiedSearchRegistries[:len(searched)]) {
		return "the search registries change other than by additions at the end", nil
	}
	before, after := byScope(old.Registries), byScope(next.Registries)
	for _, registry := range old.Registries {
		if _, kept := after[scope(registry)]; !kept {
			return "the entry for " + scope(registry) + " is removed", nil
		}
	}
	for _, entry := range next.Registries {
		name := scope(entry)
		risk := newRegistryRisk(after[name])
		if was, kept := before[name]; kept {
			risk = keptRegistryRisk(was, after[name])
		}
		if risk != "" {
			return name + " " + risk, nil
		}
	}
	return "", nil
}

func (m *Model) registries(mc *mcfgv1.MachineConfig) (sysregistriesv2.V2RegistriesConf, error) {
	var conf sysregistriesv2.V2RegistriesConf
	config, _ := m.Config(mc)
	found := ignition.Find(config, RegistriesFile)
	if found == nil {
		return conf, nil
	}
	// The daemon reads this file without decompressing it. Upstream: GetIgnitionFileDataByPath.
	file := *found
	file.Contents.Compression = nil
	data, err := ignition.Contents(file)
	if err != nil {
		return conf, fmt.Errorf("%s cannot be read: %w", RegistriesFile, err)
	}
	if _, err := toml.Decode(string(data), &conf); err != nil {
		if compression := found.Contents.Compression; compression != nil && *compression != "" {
			return conf, fmt.Errorf("%s is compressed, and the daemon reads it as it is", RegistriesFile)
		}
		return conf, fmt.Errorf("%s is not valid TOML: %w", RegistriesFile, err)
	}
	return conf, nil
}

func scope(registry sysregistriesv2.Registry) string {
	return cmp.Or(registry.Prefix, registry.Location)
}

func byScope(registries []sysregistriesv2.Registry) map[string]sysregistriesv2.Registry {
	index := make(map[string]sysregistriesv2.Registry, len(registries))
	for _, registry := range registries {
		index[scope(registry)] = registry
	}
	return index
}

func servesTags(mirror sysregistriesv2.Endpoint) bool {
	return mirror.PullFromMirror != sysregistriesv2.MirrorByDigestOnly
}

// Upstream: allDigestOnlyMirror.
func newRegistryRisk(registry sysregistriesv2.Registry) string {
	switch {
	case len(registry.Mirrors) == 0 && !registry.MirrorByDigestOnly:
		return "gets an entry with no mirrors"
	case slices.ContainsFunc(registry.Mirrors, servesTags):
		return "gets a mirror that serves tags"
	default:
		return ""
	}
}

func keptRegistryRisk(old, next sysregistriesv2.Registry) string {
	switch {
	case slices.Equal(old.Mirrors, next.Mirrors) && old.Endpoint == next.Endpoint && old.Prefix == next.Prefix && old.Blocked == next.Blocked &&
		old.MirrorByDigestOnly == next.MirrorByDigestOnly:
		return ""
	case old.Prefix != next.Prefix || old.Location != next.Location:
		return "changes its prefix or location"
	case old.Blocked != next.Blocked:
		return "is blocked or unblocked"
	case old.Insecure != next.Insecure:
		return "changes whether it is insecure"
	}
	find := func(mirrors []sysregistriesv2.Endpoint, location string) int {
		return slices.IndexFunc(mirrors, func(m sysregistriesv2.Endpoint) bool { return m.Location == location })
	}
	for _, mirror := range old.Mirrors {
		if find(next.Mirrors, mirror.Location) < 0 {
			return "loses the mirror " + mirror.Location
		}
	}
	for _, mirror := range next.Mirrors {
		at := find(old.Mirrors, mirror.Location)
		added := at < 0 && !next.MirrorByDigestOnly
		changedKind := at >= 0 && old.Mirrors[at].PullFromMirror != mirror.PullFromMirror
		if servesTags(mirror) && (added || changedKind) {
			return "gets tags from the mirror " + mirror.Location
		}
	}
	return ""
}
