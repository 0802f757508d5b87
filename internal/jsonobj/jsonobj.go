// Package jsonobj edits API objects as decoded JSON. It is for the places where a
// Go type would lose something: a field that the type lacks, or the difference
// between a zero value and none.
//
// Start at [Decode], which gives a [Map]. An [Object] is a Map that is about to
// be written to a cluster: see [Rebase], [Revert] and [Patch].
package jsonobj

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/poolform/poolform/internal/lists"
)

// Value is a Map, a List, a string, a bool, an int64, a float64 or nil.
type Value = any

// Map is a JSON object.
type Map = map[string]Value

// List is a JSON array.
type List = []Value

// Decode reads a JSON object.
func Decode(raw []byte) (Map, error) {
	var decoded Map
	if err := kjson.Unmarshal(raw, &decoded); err != nil {
		return nil, err
	}
	if decoded == nil {
		return nil, errors.New("null is not an object")
	}
	return decoded, nil
}

// Of decodes JSON that is known to be an object, such as that of a kube.Object.
// Anything else gives an empty Map.
func Of(raw []byte) Map {
	decoded, err := Decode(raw)
	if err != nil {
		return Map{}
	}
	return decoded
}

// Encode gives JSON with sorted keys.
func Encode(value Value) json.RawMessage {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encoding what was decoded from JSON: %v", err))
	}
	return raw
}

// Clone returns a deep copy.
func Clone(m Map) Map { return runtime.DeepCopyJSON(m) }

// Equal reports whether two values are the same JSON.
func Equal(a, b Value) bool { return reflect.DeepEqual(a, b) }

// Get returns what is at path, or nil.
func Get(value Value, path ...string) Value {
	for _, key := range path {
		m, _ := value.(Map)
		value = m[key]
	}
	return value
}

// MapAt returns the object at path, or nil.
func MapAt(value Value, path ...string) Map {
	m, _ := Get(value, path...).(Map)
	return m
}

// ListAt returns the array at path, or nil.
func ListAt(value Value, path ...string) List {
	list, _ := Get(value, path...).(List)
	return list
}

// StringAt returns the string at path, or nothing.
func StringAt(value Value, path ...string) string {
	text, _ := Get(value, path...).(string)
	return text
}

// Set puts value at path, making objects on the way. A nil value removes what is there.
func Set(m Map, value Value, path ...string) {
	if last := len(path) - 1; value == nil {
		delete(MapAt(m, path[:last]...), path[last])
	} else {
		put(m, value, path)
	}
}

func put(m Map, value Value, path []string) {
	last := len(path) - 1
	for _, key := range path[:last] {
		next, ok := m[key].(Map)
		if !ok || next == nil {
			next = Map{}
			m[key] = next
		}
		m = next
	}
	m[path[last]] = value
}

// Remove takes out what is at path, and then each object that this leaves
// empty. Top-level fields such as spec stay.
func Remove(m Map, path ...string) {
	Set(m, nil, path...)
	for depth := len(path) - 1; depth > 1 && len(MapAt(m, path[:depth]...)) == 0; depth-- {
		Set(m, nil, path[:depth]...)
	}
}

// DropNulls removes every field that is null, at any depth.
func DropNulls(value Value) {
	switch value := value.(type) {
	case Map:
		for key, field := range value {
			if field == nil {
				delete(value, key)
			}
			DropNulls(field)
		}
	case List:
		for _, item := range value {
			DropNulls(item)
		}
	}
}

// Leaves calls visit, in key order, for everything in m but objects with
// fields. It does not look inside an object for whose path whole, if given, holds.
func Leaves(m Map, whole func(path []string) bool, visit func(path []string, value Value)) {
	var walk func(prefix []string, m Map)
	walk = func(prefix []string, m Map) {
		for _, key := range lists.Keys(m) {
			path := append(slices.Clip(prefix), key)
			if inner, _ := m[key].(Map); len(inner) > 0 && (whole == nil || !whole(path)) {
				walk(path, inner)
			} else {
				visit(path, m[key])
			}
		}
	}
	walk(nil, m)
}
