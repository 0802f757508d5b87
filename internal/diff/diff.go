// Package diff turns two versions of an object into differences that a person can read. It decodes files, leaves out
// bookkeeping and withholds secrets.
//
// Start at [Objects]. What a difference costs a node is decided in package mco.
package diff

import (
	"maps"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// Objects returns the differences between two versions of an object. Either may be nil.
func Objects(before, after *kube.Object, mask Mask) []plan.Diff {
	if before == nil && after == nil {
		return nil
	}
	var diffs []plan.Diff
	oldFields, newFields := fieldsOf(before), fieldsOf(after)
	oldConfig, oldReadable := configOf(before)
	newConfig, newReadable := configOf(after)
	if kindOf(before, after) == kube.MachineConfigs.KindInfo {
		diffs = configs(oldConfig, newConfig, oldReadable && newReadable, mask)
		// The role label of a config that comes or goes says nothing that its name does not.
		whole := before == nil || after == nil
		for _, fields := range []map[string]string{oldFields, newFields} {
			maps.DeleteFunc(fields, func(path, _ string) bool { return inConfig(path) || whole && isMetadata(path) })
		}
	}
	secretKind := kindOf(before, after) == kube.Secrets.KindInfo
	for _, path := range lists.Keys(oldFields, newFields) {
		diff, differs := compare(plan.Part{Kind: plan.PartField, Name: path}, lookup(oldFields, path), lookup(newFields, path))
		if differs {
			diff.Secret = secretKind && !isMetadata(path)
			diffs = append(diffs, diff)
		}
	}
	for i := range diffs {
		mask.apply(&diffs[i])
	}
	return diffs
}

func kindOf(before, after *kube.Object) *kube.KindInfo {
	if before != nil {
		return before.Kind
	}
	return after.Kind
}

// compare makes the Diff of two texts, of which nil is absent, and reports whether they differ.
func compare(part plan.Part, before, after *string) (plan.Diff, bool) {
	diff := plan.Diff{Part: part, Action: plan.Update}
	switch {
	case before == nil && after == nil:
		return diff, false
	case before == nil:
		diff.Action, diff.After = plan.Create, *after
	case after == nil:
		diff.Action, diff.Before = plan.Delete, *before
	default:
		diff.Before, diff.After = *before, *after
		return diff, *before != *after
	}
	return diff, true
}

func lookup[T any](values map[string]T, key string) *T {
	if value, ok := values[key]; ok {
		return &value
	}
	return nil
}
