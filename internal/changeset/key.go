package changeset

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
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

func (k key) entryOf(item jsonobj.Value) string {
	var values []string
	for _, field := range keyedLists[k.field()] {
		values = append(values, jsonobj.StringAt(item, field))
	}
	return strings.Join(values, ":")
}

func (k key) index(list jsonobj.List) int {
	return slices.IndexFunc(list, func(item jsonobj.Value) bool { return k.entryOf(item) == k.Entry })
}

// get returns the key's value in an object, or nil.
func (k key) get(object jsonobj.Map) jsonobj.Value {
	if k.Entry == "" {
		return jsonobj.Get(object, k.Path...)
	}
	list := jsonobj.ListAt(object, k.Path...)
	if at := k.index(list); at >= 0 {
		return list[at]
	}
	return nil
}

// set gives the key a value, or removes it for nil.
func (k key) set(object jsonobj.Map, value jsonobj.Value) {
	if k.Entry != "" {
		list := slices.Clone(jsonobj.ListAt(object, k.Path...))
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
		jsonobj.Remove(object, k.Path...)
	} else {
		jsonobj.Set(object, value, k.Path...)
	}
}

// eachKey visits the keys that a partial object sets.
func eachKey(object jsonobj.Map, visit func(key, jsonobj.Value)) {
	atomic := func(path []string) bool { return slices.Contains(atomicFields, strings.Join(path, ".")) }
	jsonobj.Leaves(settableFields(object), atomic, func(path []string, value jsonobj.Value) {
		k := key{Path: path}
		list, isList := value.(jsonobj.List)
		switch {
		case isEmptyMap(value):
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
	Previous jsonobj.Value `json:"previous,omitempty"`
	Keep     bool          `json:"keep,omitempty"`
	Protect  bool          `json:"protect,omitempty"`
}

// readClaims returns a configuration's claims on an object, by key.id.
func readClaims(live *kube.Object, configuration string) map[string]claim {
	claims := map[string]claim{}
	var list []claim
	if live == nil || json.Unmarshal([]byte(live.Meta.GetAnnotations()[claimsPrefix+configuration]), &list) != nil {
		return claims
	}
	for _, owned := range list {
		if len(owned.Path) > 0 {
			owned.Previous = jsonobj.Of(jsonobj.Encode(jsonobj.Map{"v": owned.Previous}))["v"] // whole numbers as int64
			claims[owned.id()] = owned
		}
	}
	return claims
}

func writeClaims(object jsonobj.Map, configuration string, claims map[string]claim) {
	removeAnnotation(object, claimsPrefix+configuration)
	if len(claims) > 0 {
		list := make([]claim, 0, len(claims))
		for _, id := range lists.Keys(claims) {
			list = append(list, claims[id])
		}
		setAnnotation(object, claimsPrefix+configuration, string(jsonobj.Encode(list)))
	}
	markFormat(object)
}

// markFormat keeps the format's version on an object for as long as it has marks.
func markFormat(object jsonobj.Map) {
	for name := range jsonobj.MapAt(object, "metadata", "annotations") {
		if name == recordAnnotation || strings.HasPrefix(name, claimsPrefix) {
			setAnnotation(object, kube.FormatAnnotation, marksFormat)
			return
		}
	}
	removeAnnotation(object, kube.FormatAnnotation)
}
