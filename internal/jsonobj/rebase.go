package jsonobj

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Object is a decoded API object. Functions never change the ones they are given; methods do.
type Object map[string]any

// DecodeObject reads an object. No input gives nil.
func DecodeObject(raw []byte) (Object, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	var o map[string]any
	err := kjson.Unmarshal(raw, &o)
	return o, err
}

// JSON encodes the object. Nil gives nil.
func (o Object) JSON() json.RawMessage {
	if o == nil {
		return nil
	}
	raw, _ := json.Marshal(o) // it holds only what was decoded, strings and booleans
	return raw
}

// Get returns the value at a path, or nil.
func (o Object) Get(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
	return value
}

// Set puts a value at a path, making the objects on the way. Nil is kept: in a patch it removes the key.
func (o Object) Set(value any, path ...string) {
	at := map[string]any(o)
	for _, key := range path[:len(path)-1] {
		next, ok := at[key].(map[string]any)
		if !ok {
			next = map[string]any{}
			at[key] = next
		}
		at = next
	}
	at[path[len(path)-1]] = value
}

// Remove takes away the value at a path.
func (o Object) Remove(path ...string) { unstructured.RemoveNestedField(o, path...) }

// Strip leaves only what a writer decides: no status, and none of the metadata that servers and controllers keep.
func (o Object) Strip() Object {
	o.Remove("status")
	for _, key := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink", "finalizers",
	} {
		o.Remove("metadata", key)
	}
	for _, key := range []string{"labels", "annotations"} {
		if entries, _ := o.Get("metadata", key).(map[string]any); len(entries) == 0 {
			o.Remove("metadata", key)
		}
	}
	return o
}

// Same reports whether two objects are equal.
func Same(a, b Object) bool { return reflect.DeepEqual(a, b) }

// Rebase returns live with the change from before to after made in it. Where
// both changed one value, after wins. The result shares values with its inputs.
func Rebase(before, after, live Object) Object {
	return mergeKeys(before, after, live, rebase)
}

// mergeKeys returns live with each key of before and after set to what merge makes of the three values.
func mergeKeys(before, after, live map[string]any, merge func(before, after, live any) any) map[string]any {
	result := make(map[string]any, len(live))
	maps.Copy(result, live)
	for _, side := range []map[string]any{before, after} {
		for key := range side {
			if value := merge(before[key], after[key], live[key]); value != nil {
				result[key] = value
			} else {
				delete(result, key)
			}
		}
	}
	return result
}

func rebase(before, after, live any) any {
	switch {
	case reflect.DeepEqual(before, after):
		return live
	case reflect.DeepEqual(before, live):
		return after
	}
	switch live := live.(type) {
	case map[string]any:
		was, _ := before.(map[string]any)
		if is, ok := after.(map[string]any); ok || after == nil {
			if merged := mergeKeys(was, is, live, rebase); ok || len(merged) > 0 {
				return merged
			}
		}
	case []any:
		was, _ := before.([]any)
		if is, ok := after.([]any); (ok || after == nil) && keyed(was) && keyed(is) && keyed(live) {
			if merged := rebaseList(was, is, live); len(merged) > 0 {
				return merged
			}
		}
	}
	return after
}

func keyOf(entry any) string {
	fields, _ := entry.(map[string]any)
	if path, ok := fields["path"].(string); ok {
		return path
	}
	name, _ := fields["name"].(string)
	return name
}

func keyed(list []any) bool {
	return !slices.ContainsFunc(list, func(entry any) bool { return keyOf(entry) == "" })
}

func rebaseList(before, after, live []any) []any {
	index := func(list []any) map[string]any {
		entries := make(map[string]any, len(list))
		for _, entry := range list {
			entries[keyOf(entry)] = entry
		}
		return entries
	}
	was, is, now := index(before), index(after), index(live)
	var result []any
	seen := map[string]bool{}
	for _, entry := range slices.Concat(live, after) {
		key := keyOf(entry)
		if entry = is[key]; reflect.DeepEqual(was[key], entry) {
			entry = now[key]
		}
		if entry != nil && !seen[key] {
			result = append(result, entry)
		}
		seen[key] = true
	}
	return result
}

// Patch returns the JSON merge patch that turns from into to.
func Patch(from, to Object) Object {
	patch := Object{}
	for key := range from {
		if _, kept := to[key]; !kept {
			patch[key] = nil
		}
	}
	for key, value := range to {
		if reflect.DeepEqual(from[key], value) {
			continue
		}
		was, wasObject := from[key].(map[string]any)
		if is, isObject := value.(map[string]any); wasObject && isObject {
			value = map[string]any(Patch(was, is))
		}
		patch[key] = value
	}
	return patch
}

// Revert returns live with the change from before to after taken back, wherever live still has what that change left.
func Revert(before, after, live Object) Object {
	return mergeKeys(before, after, live, revert)
}

func revert(before, after, live any) any {
	switch {
	case reflect.DeepEqual(before, after):
		return live
	case reflect.DeepEqual(after, live):
		return before
	}
	if was, is, now, ok := allOf[map[string]any](before, after, live); ok {
		if merged := mergeKeys(was, is, now, revert); len(merged) > 0 {
			return merged
		}
		return nil
	}
	if was, is, now, ok := allOf[[]any](before, after, live); ok && keyed(was) && keyed(is) && keyed(now) {
		if merged := rebaseList(is, now, was); len(merged) > 0 { // the later change, made to the list as it was
			return merged
		}
		return nil
	}
	return live
}

// allOf reports whether each of three values is a T or absent.
func allOf[T any](a, b, c any) (x, y, z T, ok bool) {
	x, isX := a.(T)
	y, isY := b.(T)
	z, isZ := c.(T)
	return x, y, z, (isX || a == nil) && (isY || b == nil) && (isZ || c == nil)
}

// Differing lists the dotted paths at which two objects have other values.
func Differing(a, b Object) []string { return differingPaths("", a, b) }

func differingPaths(prefix string, a, b map[string]any) (paths []string) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		x, xIsObject := a[key].(map[string]any)
		y, yIsObject := b[key].(map[string]any)
		switch {
		case (xIsObject || a[key] == nil) && (yIsObject || b[key] == nil):
			paths = append(paths, differingPaths(prefix+key+".", x, y)...)
		case !reflect.DeepEqual(a[key], b[key]) && !sameEntries(a[key], b[key]):
			paths = append(paths, prefix+key)
		}
	}
	return paths
}

// sameEntries reports whether two lists of keyed entries differ only in their order.
func sameEntries(a, b any) bool {
	x, _ := a.([]any)
	y, _ := b.([]any)
	return len(x) > 0 && len(x) == len(y) && keyed(x) && !slices.ContainsFunc(x, func(entry any) bool {
		return !slices.ContainsFunc(y, func(other any) bool { return reflect.DeepEqual(entry, other) })
	})
}
