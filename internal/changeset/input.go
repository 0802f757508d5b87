package changeset

import (
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// configurationPrefix begins the name of an input that is HCL. The names are a stored format.
const configurationPrefix = "configuration/"

// InputNames returns the names by which a later run is recognised as a rerun of this one. That is the
// configuration's name or, for plain manifests, the objects that they change.
func InputNames(desired *plan.Desired, changes []plan.Change) []string {
	if !desired.IsManifests() {
		return []string{configurationPrefix + desired.Name}
	}
	var configs, nodes []string
	for _, change := range changes {
		if kube.Nodes.Is(change.Ref) {
			nodes = append(nodes, change.Ref.String())
		} else {
			configs = append(configs, change.Ref.String())
		}
	}
	switch {
	case len(configs) > 0: // many unrelated manifests name a node
		return configs
	case len(nodes) > 0:
		return nodes
	}
	return declaredNames(desired)
}

// Continues reports whether an apply of desired may continue an unfinished rollout. The rollout may be reserved for
// the named inputs, and any input may continue one that is not reserved. A forget never continues one.
func Continues(desired *plan.Desired, reservedFor []string) bool {
	switch {
	case desired.Forgets():
		return false
	case len(reservedFor) == 0:
		return true
	case !desired.IsManifests():
		return slices.Contains(reservedFor, configurationPrefix+desired.Name)
	}
	return slices.ContainsFunc(declaredNames(desired), func(name string) bool { return slices.Contains(reservedFor, name) })
}

func declaredNames(desired *plan.Desired) []string {
	var names []string
	for _, o := range desired.Objects {
		names = append(names, o.Ref.String())
	}
	for _, ref := range desired.Delete {
		names = append(names, ref.String())
	}
	return names
}
