package cluster

import (
	"bytes"
	"encoding/json"
)

// tree is a JSON object, for edits that must keep fields that no Go type has.
type tree = map[string]any

func decodeTree(raw []byte) (tree, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var root tree
	err := decoder.Decode(&root)
	return root, err
}

// child returns the object at a path, or nil.
func child(t tree, path ...string) tree {
	for _, key := range path {
		t, _ = t[key].(tree)
	}
	return t
}

// children returns the objects in the array at key.
func children(t tree, key string) []tree {
	items, _ := t[key].([]any)
	var objects []tree
	for _, item := range items {
		if object, ok := item.(tree); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

func text(t tree, key string) string {
	value, _ := t[key].(string)
	return value
}

// rewrite calls edit for each value in an object or array, outermost first, and
// puts its result in the value's place. Items of an array have the array's key.
func rewrite(key string, value any, edit func(key string, value any) any) any {
	switch value := edit(key, value).(type) {
	case tree:
		for name, member := range value {
			value[name] = rewrite(name, member, edit)
		}
		return value
	case []any:
		for i, item := range value {
			value[i] = rewrite(key, item, edit)
		}
		return value
	default:
		return value
	}
}
