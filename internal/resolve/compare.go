package resolve

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/admit"
	"github.com/poolform/poolform/internal/ignition"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/secret"
	"github.com/poolform/poolform/internal/tree"
)

// contentOf returns an object's fields but for its identity, metadata and status.
func contentOf(object tree.Map) tree.Map {
	content := maps.Clone(object)
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content, field)
	}
	return content
}

// canonical returns an object's content in the one form that it has whether a
// person, the API server or a controller wrote it: with defaults, and through
// the controller's Go type, which adds zero values and turns 10240Mi into 10Gi.
func canonical(kind *kube.KindInfo, object tree.Map) tree.Map {
	content := tree.Clone(contentOf(object))
	tree.DropNulls(content)
	admit.Default(kind, content)
	if !admit.FitsType(kind, content) {
		dropEmpties(content)
		return content
	}
	typed, err := kind.Parse(tree.Encode(content))
	if err != nil {
		return content
	}
	raw, err := json.Marshal(typed.Meta)
	if err != nil {
		return content
	}
	content = contentOf(tree.Of(raw))
	tree.DropNulls(content)
	dropEmptyLists(tree.MapAt(content, "spec"))
	if isEmptyMap(tree.Get(content, "spec", "kubeletConfig")) {
		tree.Set(content, nil, "spec", "kubeletConfig")
	}
	return content
}

// dropEmpties removes empty objects and lists at any depth, but for the two
// fields of a Tuned in which empty and absent choose different nodes.
func dropEmpties(value tree.Value) {
	for _, item := range tree.ListAt(value) {
		dropEmpties(item)
	}
	m := tree.MapAt(value)
	for name, inner := range m {
		dropEmpties(inner)
		list, isList := inner.(tree.List)
		if (isEmptyMap(inner) || isList && len(list) == 0) && name != "machineConfigLabels" && (name != "match" || m["machineConfigLabels"] == nil) {
			delete(m, name)
		}
	}
}

func dropEmptyLists(spec tree.Map) {
	maps.DeleteFunc(spec, func(_ string, value tree.Value) bool {
		list, ok := value.(tree.List)
		return ok && len(list) == 0
	})
}

func sameContent(kind *kube.KindInfo, a, b tree.Map) bool {
	return tree.Equal(contentOf(a), contentOf(b)) || tree.Equal(canonical(kind, a), canonical(kind, b))
}

// sameMetadata leaves out kubectl's record of the last apply, which alone is no reason to write.
func sameMetadata(a, b tree.Map) bool {
	plain := func(object tree.Map) tree.Map {
		meta := tree.Clone(tree.Map{"metadata": object["metadata"]})
		tree.DropNulls(meta)
		removeAnnotation(meta, corev1.LastAppliedConfigAnnotation)
		if len(tree.MapAt(meta, "metadata", "labels")) == 0 {
			tree.Set(meta, nil, "metadata", "labels")
		}
		dropEmptyLists(tree.MapAt(meta, "metadata"))
		return meta
	}
	return tree.Equal(plain(a), plain(b))
}

func digest(value tree.Value) string {
	sum := sha256.Sum256(tree.Encode(value))
	return hex.EncodeToString(sum[:16])
}

// keepStandIns puts into object the stand-ins that a scrubbed snapshot has for
// the same secrets, so that they do not show as changes. It returns object.
func keepStandIns(object, live tree.Value) tree.Value {
	switch object := object.(type) {
	case string:
		if old, ok := live.(string); ok && old != object && standsFor(old, object) {
			return old
		}
	case tree.Map:
		old, _ := live.(tree.Map)
		for name, value := range object {
			if old[name] != nil {
				object[name] = keepStandIns(value, old[name])
			}
		}
	case tree.List:
		old, _ := live.(tree.List)
		byIdentity := map[string]tree.Value{}
		for _, item := range old {
			byIdentity[identity(item)] = item
		}
		for i, item := range object {
			if id := identity(item); id != "" {
				object[i] = keepStandIns(item, byIdentity[id])
			} else if i < len(old) {
				object[i] = keepStandIns(item, old[i])
			}
		}
	}
	return object
}

// identity is the path or name by which a list entry is known, if it has one.
func identity(item tree.Value) string {
	return tree.StringAt(item, "path") + tree.StringAt(item, "name")
}

func standsFor(old, value string) bool {
	if secret.IsSourceStandIn(old) {
		return secret.SameSource(old, value)
	}
	if secret.IsStandIn([]byte(old)) {
		return secret.Same([]byte(old), []byte(value))
	}
	was, _ := base64.StdEncoding.DecodeString(old) // a Secret's data
	if !secret.IsStandIn(was) {
		return false
	}
	now, err := base64.StdEncoding.DecodeString(value)
	return err == nil && secret.Same(was, now)
}

// fileContents decodes the contents object of an Ignition file. It is nil for anything else.
func fileContents(contents tree.Map) []byte {
	source, compression := tree.StringAt(contents, "source"), tree.StringAt(contents, "compression")
	if source == "" {
		return nil
	}
	var file ignition.File
	file.Contents.Source, file.Contents.Compression = &source, &compression
	data, _ := ignition.Contents(file)
	return data
}

// scrubbed reports whether a snapshot replaced anything in value by a stand-in.
func scrubbed(value tree.Value) bool { return holdsText(value, secret.IsStandIn) }

// holdsText reports whether any string in value, or any Ignition file's contents, fits.
func holdsText(value tree.Value, fits func([]byte) bool) bool {
	holds := func(inner tree.Value) bool { return holdsText(inner, fits) }
	switch value := value.(type) {
	case string:
		return fits([]byte(value))
	case tree.Map:
		return fits(fileContents(value)) || slices.ContainsFunc(slices.Collect(maps.Values(value)), holds)
	case tree.List:
		return slices.ContainsFunc(value, holds)
	}
	return false
}
