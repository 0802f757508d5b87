package cluster

import "github.com/poolform/poolform/internal/jsonobj"

// children returns the objects in the array at key.
func children(t jsonobj.Map, key string) []jsonobj.Map {
	var objects []jsonobj.Map
	for _, item := range jsonobj.ListAt(t, key) {
		if object, ok := item.(jsonobj.Map); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// rewrite calls edit for each value in an object or array, outermost first, and
// puts its result in the value's place. Items of an array have the array's key.
func rewrite(key string, value any, edit func(key string, value any) any) any {
	switch value := edit(key, value).(type) {
	case jsonobj.Map:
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
