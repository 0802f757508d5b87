package resolve

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/tree"
)

// key is one thing on a shared object that a configuration can own: a label, a
// field, or an entry of a list.
type key struct {
	Path []string `json:"path"`
	// Entry picks one entry of the list at Path.
	Entry string `json:"entry,omitempty"`
}

// keyedLists are the lists whose entries are owned one by one, with the fields that tell them apart.
var keyedLists = map[string][]string{
	"spec.nodeDisruptionPolicy.files": {"path"},
	"spec.nodeDisruptionPolicy.units": {"name"},
	"spec.taints":                     {"key", "effect"},
}

// atomicFields are the objects whose fields make sense only together.
var atomicFields = []string{
	"spec.nodeDisruptionPolicy.sshkey", "spec.nodeSelector", "spec.machineConfigSelector", "spec.tlsSecurityProfile",
}

func (k key) field() string { return strings.Join(k.Path, ".") }

func (k key) id() string { return strings.Join(k.Path, "\x00") + "\x00\x00" + k.Entry }

func (k key) String() string {
	if k.Entry != "" {
		return k.field() + "[" + k.Entry + "]"
	}
	return k.field()
}

func (k key) entryOf(item tree.Value) string {
	var values []string
	for _, field := range keyedLists[k.field()] {
		values = append(values, tree.StringAt(item, field))
	}
	return strings.Join(values, ":")
}

func (k key) index(list tree.List) int {
	return slices.IndexFunc(list, func(item tree.Value) bool { return k.entryOf(item) == k.Entry })
}

// get returns the key's value in an object, or nil.
func (k key) get(object tree.Map) tree.Value {
	if k.Entry == "" {
		return tree.Get(object, k.Path...)
	}
	list := tree.ListAt(object, k.Path...)
	if at := k.index(list); at >= 0 {
		return list[at]
	}
	return nil
}

// set gives the key a value, or removes it for nil.
func (k key) set(object tree.Map, value tree.Value) {
	if k.Entry != "" {
		list := slices.Clone(tree.ListAt(object, k.Path...))
		switch at := k.index(list); {
		case at >= 0 && value == nil:
			list = slices.Delete(list, at, at+1)
		case at >= 0:
			list[at] = value
		case value != nil:
			list = append(list, value)
		}
		if value = list; len(list) == 0 {
			value = nil
		}
	}
	if value == nil {
		tree.Remove(object, k.Path...)
	} else {
		tree.Set(object, value, k.Path...)
	}
}

// eachKey visits the keys that a partial object sets.
func eachKey(object tree.Map, visit func(key, tree.Value)) {
	owned := contentOf(object)
	for _, field := range []string{"labels", "annotations"} {
		tree.Set(owned, tree.Get(object, "metadata", field), "metadata", field)
	}
	atomic := func(path []string) bool { return slices.Contains(atomicFields, strings.Join(path, ".")) }
	tree.Leaves(owned, atomic, func(path []string, value tree.Value) {
		k := key{Path: path}
		list, isList := value.(tree.List)
		inner, isMap := value.(tree.Map)
		switch {
		case isMap && len(inner) == 0:
		case isList && keyedLists[k.field()] != nil:
			for _, item := range list {
				visit(key{Path: path, Entry: k.entryOf(item)}, item)
			}
		default:
			visit(k, value)
		}
	})
}

// claim is a configuration's hold on one key. The claims on an object are a stored format.
type claim struct {
	key
	Address string `json:"address,omitempty"`
	// Digest is of the value as written.
	Digest string `json:"digest"`
	// Previous is the value that comes back when the claim ends. Without one the
	// key is removed then, unless Keep is set.
	Previous tree.Value `json:"previous,omitempty"`
	Keep     bool       `json:"keep,omitempty"`
	Protect  bool       `json:"protect,omitempty"`
}

// readClaims returns a configuration's claims on an object, by key.id.
func readClaims(live *kube.Object, configuration string) map[string]claim {
	claims := map[string]claim{}
	var list []claim
	if live == nil || json.Unmarshal([]byte(live.Meta.GetAnnotations()[claimsPrefix+configuration]), &list) != nil {
		return claims
	}
	for _, held := range list {
		if len(held.Path) > 0 {
			held.Previous = tree.Of(tree.Encode(tree.Map{"v": held.Previous}))["v"] // whole numbers as int64
			claims[held.id()] = held
		}
	}
	return claims
}

func writeClaims(object tree.Map, configuration string, claims map[string]claim) {
	removeAnnotation(object, claimsPrefix+configuration)
	if len(claims) > 0 {
		list := make([]claim, 0, len(claims))
		for _, id := range sortedKeys(claims) {
			list = append(list, claims[id])
		}
		setAnnotation(object, claimsPrefix+configuration, string(tree.Encode(list)))
	}
	markFormat(object)
}

// markFormat keeps the format's version on an object for as long as it has marks.
func markFormat(object tree.Map) {
	for name := range tree.MapAt(object, "metadata", "annotations") {
		if name == recordAnnotation || strings.HasPrefix(name, claimsPrefix) {
			setAnnotation(object, kube.FormatAnnotation, marksFormat)
			return
		}
	}
	removeAnnotation(object, kube.FormatAnnotation)
}
