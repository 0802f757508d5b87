package kube

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/poolform/poolform/plan"
)

// KindInfo describes a kind that poolform reads.
type KindInfo struct {
	Name     string
	Group    string
	Version  string
	Resource string // the plural in URLs and must-gather folders
	Traits   Traits
	// ShortName is the abbreviation that oc accepts, if there is one.
	ShortName string
	// DefaultNamespace is where the kind's operator looks for its objects, if it has such a place.
	DefaultNamespace string

	empty func() metav1.Object
}

// APIVersion is what objects of the kind carry in that field.
func (k *KindInfo) APIVersion() string { return k.GVR().GroupVersion().String() }

// GVR names the kind's resource on the API server.
func (k *KindInfo) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

// Ref names an object of the kind.
func (k *KindInfo) Ref(namespace, name string) plan.Ref {
	return plan.Ref{Group: k.Group, Kind: k.Name, Namespace: namespace, Name: name}
}

// Is reports whether ref names an object of the kind.
func (k *KindInfo) Is(ref plan.Ref) bool { return ref.Kind == k.Name && ref.Group == k.Group }

// Kind is a KindInfo together with its Go type.
type Kind[T any] struct{ *KindInfo }

var kinds []*KindInfo

func register[T any, P interface {
	*T
	metav1.Object
}](group, version, name, resource string, traits Traits) Kind[T] {
	info := &KindInfo{
		Name: name, Group: group, Version: version, Resource: resource, Traits: traits,
		empty: func() metav1.Object { return P(new(T)) },
	}
	kinds = append(kinds, info)
	return Kind[T]{info}
}

func (k Kind[T]) short(name string) Kind[T] {
	k.ShortName = name
	return k
}

func (k Kind[T]) in(namespace string) Kind[T] {
	k.DefaultNamespace = namespace
	return k
}

// Kinds lists every kind that poolform reads.
func Kinds() []*KindInfo { return slices.Clone(kinds) }

// Lookup finds a kind, or returns nil.
func Lookup(group, name string) *KindInfo {
	for _, kind := range kinds {
		if kind.Name == name && kind.Group == group {
			return kind
		}
	}
	return nil
}

// Of returns the decoded object, or nil if o is nil or of another type.
func (k Kind[T]) Of(o *Object) *T {
	if o == nil {
		return nil
	}
	decoded, _ := any(o.Meta).(*T)
	return decoded
}

// List returns the state's objects of the kind, by namespace and name.
func (k Kind[T]) List(s *State) []*T {
	objects := s.List(k.KindInfo)
	decoded := make([]*T, len(objects))
	for i, o := range objects {
		decoded[i] = k.Of(o)
	}
	return decoded
}

// Get returns an object that has no namespace, or nil.
func (k Kind[T]) Get(s *State, name string) *T { return k.GetIn(s, "", name) }

// GetIn returns an object of a namespace, or nil.
func (k Kind[T]) GetIn(s *State, namespace, name string) *T {
	return k.Of(s.Get(k.Ref(namespace, name)))
}

// New makes an Object of value, which it takes over, and fills in its kind.
// Embedded raw JSON in value must be valid.
func (k Kind[T]) New(value *T) *Object {
	if typed, ok := any(value).(interface{ GetObjectKind() schema.ObjectKind }); ok {
		typed.GetObjectKind().SetGroupVersionKind(k.GVR().GroupVersion().WithKind(k.Name))
	}
	raw, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encoding a %s: %v", k.Name, err))
	}
	meta, _ := any(value).(metav1.Object) // register's constraint guarantees it
	return &Object{Kind: k.KindInfo, JSON: raw, Meta: meta}
}

// Put stores value, which it takes over, in the state.
func (k Kind[T]) Put(s *State, value *T) { s.Put(k.New(value)) }
