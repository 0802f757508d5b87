package cluster

import "github.com/poolform/poolform/internal/tree"

// children returns the objects in the array at key.
func children(t tree.Map, key string) []tree.Map {
	var objects []tree.Map
	for _, item := range tree.ListAt(t, key) {
		if object, ok := item.(tree.Map); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// rewrite calls edit for each value in an object or array, outermost first, and
// puts its result in the value's place. Items of an array have the array's key.
func rewrite(key string, value any, edit func(key string, value any) any) any {
	switch value := edit(key, value).(type) {
	case tree.Map:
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
