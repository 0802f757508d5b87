package ignition

import (
	"github.com/coreos/ignition/v2/config/v3_5"
)

// Merge merges configs in order with Ignition's own merge, and changes none of them. Ignition's merge walks the
// whole parent each time, which takes quadratic time over hundreds of configs. To avoid that, each call gets only
// the files and units that the child names.
func Merge(configs []Config) Config {
	var (
		rest  Config
		files = newEntries(func(f File) string { return f.Path })
		units = newEntries(func(u Unit) string { return u.Name })
	)
	for _, child := range configs {
		rest.Storage.Files = files.take(paths(child))
		rest.Systemd.Units = units.take(units.keys(child.Systemd.Units))
		rest = v3_5.Merge(rest, child)
		files.put(rest.Storage.Files)
		units.put(rest.Systemd.Units)
	}
	rest.Storage.Files, rest.Systemd.Units = files.list(), units.list()
	return rest
}

// paths lists the paths of files, directories and links, because a directory or a link replaces a file at its path.
func paths(config Config) []string {
	var all []string
	for _, file := range config.Storage.Files {
		all = append(all, file.Path)
	}
	for _, directory := range config.Storage.Directories {
		all = append(all, directory.Path)
	}
	for _, link := range config.Storage.Links {
		all = append(all, link.Path)
	}
	return all
}

// entries is a list in which an entry that is taken out and put straight back keeps its place.
type entries[T any] struct {
	key      func(T) string
	slots    []*T
	position map[string]int
	taken    map[string]int
}

func newEntries[T any](key func(T) string) *entries[T] {
	return &entries[T]{key: key, position: map[string]int{}}
}

func (e *entries[T]) keys(items []T) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = e.key(item)
	}
	return keys
}

func (e *entries[T]) take(keys []string) []T {
	var items []T
	e.taken = map[string]int{}
	for _, key := range keys {
		if at, ok := e.position[key]; ok {
			items = append(items, *e.slots[at])
			e.slots[at], e.taken[key] = nil, at
			delete(e.position, key)
		}
	}
	return items
}

func (e *entries[T]) put(items []T) {
	for _, item := range items {
		key := e.key(item)
		at, ok := e.taken[key]
		if !ok {
			at, e.slots = len(e.slots), append(e.slots, nil)
		}
		e.slots[at], e.position[key] = &item, at
	}
}

func (e *entries[T]) list() []T {
	var items []T
	for _, slot := range e.slots {
		if slot != nil {
			items = append(items, *slot)
		}
	}
	return items
}
