// Package lists has the few generic helpers that the standard slices and maps packages lack, such as [Map] and [Filter].
package lists

import (
	"maps"
	"slices"
)

// Map converts every item. The result is never nil, so JSON shows an empty one as [].
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Filter returns a copy that has only the items to keep.
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// Upsert overwrites the first item that matches, or else appends.
func Upsert[T any](items []T, item T, matches func(T) bool) []T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		items[i] = item
		return items
	}
	return append(items, item)
}

// Keys returns the keys of all the maps, sorted, each once.
func Keys[M ~map[string]V, V any](all ...M) []string {
	var keys []string
	for _, m := range all {
		keys = slices.AppendSeq(keys, maps.Keys(m))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
