package jsonobj

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/poolform/poolform/internal/lists"
)

// Object is a whole API object, or a merge patch for one. Nil stands for an object that
// does not exist. Functions never change the Objects that they are given, but methods do.
type Object Map

// DecodeObject reads an object. No input gives nil.
func DecodeObject(raw []byte) (Object, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	var o Map
	err := kjson.Unmarshal(raw, &o)
	return o, err
}

// JSON encodes the object. Nil gives nil.
func (o Object) JSON() json.RawMessage {
	if o == nil {
		return nil
	}
	return Encode(o)
}

// Get returns the value at a path, or nil.
func (o Object) Get(path ...string) Value { return Get(Map(o), path...) }

// Set puts a value at a path. Unlike the function [Set], it stores nil as null, which in a patch removes the key.
func (o Object) Set(value Value, path ...string) { put(o, value, path) }

// Remove takes away the value at a path.
func (o Object) Remove(path ...string) { Set(o, nil, path...) }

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
		if entries, _ := o.Get("metadata", key).(Map); len(entries) == 0 {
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
func mergeKeys(before, after, live Map, merge func(before, after, live Value) Value) Map {
	result := make(Map, len(live))
	maps.Copy(result, live)
	for _, side := range []Map{before, after} {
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

func rebase(before, after, live Value) Value {
	switch {
	case reflect.DeepEqual(before, after):
		return live
	case reflect.DeepEqual(before, live):
		return after
	}
	switch live := live.(type) {
	case Map:
		was, _ := before.(Map)
		if is, ok := after.(Map); ok || after == nil {
			if merged := mergeKeys(was, is, live, rebase); ok || len(merged) > 0 {
				return merged
			}
		}
	case List:
		was, _ := before.(List)
		if is, ok := after.(List); (ok || after == nil) && keyed(was) && keyed(is) && keyed(live) {
			if merged := rebaseList(was, is, live); len(merged) > 0 {
				return merged
			}
		}
	}
	return after
}

func keyOf(entry Value) string {
	fields, _ := entry.(Map)
	if path, ok := fields["path"].(string); ok {
		return path
	}
	name, _ := fields["name"].(string)
	return name
}

func keyed(list List) bool {
	return !slices.ContainsFunc(list, func(entry Value) bool { return keyOf(entry) == "" })
}

func rebaseList(before, after, live List) List {
	index := func(list List) Map {
		entries := make(Map, len(list))
		for _, entry := range list {
			entries[keyOf(entry)] = entry
		}
		return entries
	}
	was, is, now := index(before), index(after), index(live)
	var result List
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
func Patch(from, to Object) (Object, error) {
	patch, err := jsonpatch.CreateMergePatch(from.JSON(), to.JSON())
	if err != nil {
		return nil, err
	}
	return DecodeObject(patch)
}

// Revert returns live with the change from before to after taken back, wherever live still has what that change left.
func Revert(before, after, live Object) Object {
	return mergeKeys(before, after, live, revert)
}

func revert(before, after, live Value) Value {
	switch {
	case reflect.DeepEqual(before, after):
		return live
	case reflect.DeepEqual(after, live):
		return before
	}
	if was, is, now, ok := allOf[Map](before, after, live); ok {
		if merged := mergeKeys(was, is, now, revert); len(merged) > 0 {
			return merged
		}
		return nil
	}
	if was, is, now, ok := allOf[List](before, after, live); ok && keyed(was) && keyed(is) && keyed(now) {
		if merged := rebaseList(is, now, was); len(merged) > 0 { // the later change, made to the list as it was
			return merged
		}
		return nil
	}
	return live
}

// allOf reports whether each of three values is a T or absent.
func allOf[T Map | List](a, b, c Value) (x, y, z T, ok bool) {
	x, isX := a.(T)
	y, isY := b.(T)
	z, isZ := c.(T)
	return x, y, z, (isX || a == nil) && (isY || b == nil) && (isZ || c == nil)
}

// Differing lists the dotted paths at which two objects have other values.
func Differing(a, b Object) []string { return differingPaths("", a, b) }

func differingPaths(prefix string, a, b Map) (paths []string) {
	for _, key := range lists.Keys(a, b) {
		x, xIsObject := a[key].(Map)
		y, yIsObject := b[key].(Map)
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
func sameEntries(a, b Value) bool {
	x, _ := a.(List)
	y, _ := b.(List)
	return len(x) > 0 && len(x) == len(y) && keyed(x) && !slices.ContainsFunc(x, func(entry Value) bool {
		return !slices.ContainsFunc(y, func(other Value) bool { return reflect.DeepEqual(entry, other) })
	})
}
