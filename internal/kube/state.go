package kube

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// State is what a cluster holds, as far as it was read. Any number of
// goroutines may read one that none is changing.
type State struct {
	objects map[*KindInfo]map[key]*Object
	orders  map[*KindInfo]*order
	access  map[*KindInfo]Access
	scope   map[*KindInfo]bool
	notes   []plan.Finding
}

type key struct{ namespace, name string }

// order is the objects of a kind, sorted when they are first listed. A state shares it with its clones until it changes the kind.
type order struct {
	once    sync.Once
	objects []*Object
}

// Access says what is known about a kind, beyond the objects at hand.
type Access int

const (
	// Unread means that the source says nothing: a dump lacks the kind, or it was not asked for.
	Unread Access = iota
	// Partial means that only some objects were asked for, such as etcd's pods.
	Partial
	// Listed means that the state holds all of the kind that matter, which may be none.
	Listed
	// NotServed means that the cluster has no such kind.
	NotServed
	// Forbidden means that the user may not read the kind.
	Forbidden
)

// NewState returns a state that holds the objects.
func NewState(objects ...*Object) *State {
	s := &State{
		objects: map[*KindInfo]map[key]*Object{},
		orders:  map[*KindInfo]*order{},
		access:  map[*KindInfo]Access{},
		scope:   map[*KindInfo]bool{},
	}
	for _, o := range objects {
		s.Put(o)
	}
	return s
}

// Clone returns a state that can be changed without changing s. The two share their objects.
func (s *State) Clone() *State {
	clone := &State{
		objects: make(map[*KindInfo]map[key]*Object, len(s.objects)),
		orders:  maps.Clone(s.orders),
		access:  maps.Clone(s.access),
		scope:   maps.Clone(s.scope),
		notes:   slices.Clone(s.notes),
	}
	for kind, objects := range s.objects {
		clone.objects[kind] = maps.Clone(objects)
	}
	return clone
}

// Mutable marks a state that a function changes in place, so that its signature says so.
type Mutable struct{ *State }

// Mutable returns s for a function that is to change it.
func (s *State) Mutable() Mutable { return Mutable{s} }

// Refresh takes some kinds, and the notes, from a later reading of the same source.
func (s *State) Refresh(later *State, kinds ...*KindInfo) {
	for _, kind := range kinds {
		s.objects[kind], s.orders[kind], s.access[kind] = maps.Clone(later.objects[kind]), later.orders[kind], later.access[kind]
	}
	s.notes = later.Notes()
}

// Put adds an object, or replaces the one of its name.
func (s *State) Put(o *Object) {
	if s.objects[o.Kind] == nil {
		s.objects[o.Kind] = map[key]*Object{}
	}
	s.objects[o.Kind][key{o.Meta.GetNamespace(), o.Meta.GetName()}] = o
	s.orders[o.Kind] = new(order)
}

// Delete removes an object, if it is there.
func (s *State) Delete(ref plan.Ref) {
	kind := Lookup(ref.Group, ref.Kind)
	delete(s.objects[kind], key{ref.Namespace, ref.Name})
	s.orders[kind] = new(order)
}

// Get returns an object, or nil. An object that was not replaced is the same
// pointer in a state and in its clones.
func (s *State) Get(ref plan.Ref) *Object {
	return s.objects[Lookup(ref.Group, ref.Kind)][key{ref.Namespace, ref.Name}]
}

// List returns the objects of a kind, by namespace and name. It copies them on each
// call, and sorts them after each change, so keep it out of loops over nodes.
func (s *State) List(kind *KindInfo) []*Object {
	objects, sorted := s.objects[kind], s.orders[kind]
	if len(objects) == 0 {
		return nil
	}
	sorted.once.Do(func() {
		keys := slices.SortedFunc(maps.Keys(objects), func(a, b key) int {
			return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name))
		})
		sorted.objects = lists.Map(keys, func(k key) *Object { return objects[k] })
	})
	return slices.Clone(sorted.objects)
}

// Each yields the objects of a kind in no order, and is cheaper than List.
func (s *State) Each(kind *KindInfo) iter.Seq[*Object] { return maps.Values(s.objects[kind]) }

// Len counts the objects of a kind.
func (s *State) Len(kind *KindInfo) int { return len(s.objects[kind]) }

// All returns every object, kind by kind.
func (s *State) All() []*Object {
	var all []*Object
	for _, kind := range kinds {
		all = append(all, s.List(kind)...)
	}
	return all
}

// Access says what is known about a kind.
func (s *State) Access(kind *KindInfo) Access { return s.access[kind] }

// SetAccess records what a reader learned about a kind.
func (s *State) SetAccess(kind *KindInfo, access Access) { s.access[kind] = access }

// Namespaced reports whether this cluster serves the kind in namespaces.
func (s *State) Namespaced(kind *KindInfo) bool {
	if scope, known := s.scope[kind]; known {
		return scope
	}
	return kind.Has(Namespaced)
}

// SetNamespaced records the scope in which this cluster serves a kind.
func (s *State) SetNamespaced(kind *KindInfo, namespaced bool) { s.scope[kind] = namespaced }

// Notes returns the findings about the source, such as kinds that could not be read. They go into every plan.
func (s *State) Notes() []plan.Finding { return slices.Clone(s.notes) }

// Note records a finding about the source.
func (s *State) Note(finding plan.Finding) { s.notes = append(s.notes, finding) }
