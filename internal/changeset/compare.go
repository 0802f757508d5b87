package changeset

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/apiserver"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
)

// contentOf returns an object without its apiVersion, kind, metadata and status.
func contentOf(object jsonobj.Map) jsonobj.Map {
	content := maps.Clone(object)
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content, field)
	}
	return content
}

// settableFields returns an object's content together with its labels and annotations.
func settableFields(object jsonobj.Map) jsonobj.Map {
	fields := contentOf(object)
	for _, field := range []string{"labels", "annotations"} {
		jsonobj.Set(fields, jsonobj.Get(object, "metadata", field), "metadata", field)
	}
	return fields
}

// canonical returns an object's content in the one form that it has whether a
// person, the API server or a controller wrote it: with defaults, and through
// the controller's Go type, which adds zero values and turns 10240Mi into 10Gi.
func canonical(kind *kube.KindInfo, object jsonobj.Map) jsonobj.Map {
	content := jsonobj.Clone(contentOf(object))
	jsonobj.DropNulls(content)
	apiserver.Default(kind, content)
	if !apiserver.FitsType(kind, content) {
		dropEmpties(content)
		return content
	}
	typed, err := kind.Parse(jsonobj.Encode(content))
	if err != nil {
		return content
	}
	raw, err := json.Marshal(typed.Meta)
	if err != nil {
		return content
	}
	content = contentOf(jsonobj.Of(raw))
	jsonobj.DropNulls(content)
	dropEmptyLists(jsonobj.MapAt(content, "spec"))
	if isEmptyMap(jsonobj.Get(content, "spec", "kubeletConfig")) {
		jsonobj.Set(content, nil, "spec", "kubeletConfig")
	}
	return content
}

// dropEmpties removes empty objects and lists at any depth. It keeps two fields of a Tuned, in which an empty value
// selects other nodes than a missing one, and an empty ipsecConfig, which turns IPsec on.
func dropEmpties(value jsonobj.Value) {
	for _, item := range jsonobj.ListAt(value) {
		dropEmpties(item)
	}
	m := jsonobj.MapAt(value)
	for name, inner := range m {
		dropEmpties(inner)
		if (isEmptyMap(inner) || isEmptyList(inner)) && name != "machineConfigLabels" && name != "ipsecConfig" && (name != "match" || m["machineConfigLabels"] == nil) {
			delete(m, name)
		}
	}
}

func isEmptyMap(value jsonobj.Value) bool {
	m, ok := value.(jsonobj.Map)
	return ok && len(m) == 0
}

func isEmptyList(value jsonobj.Value) bool {
	list, ok := value.(jsonobj.List)
	return ok && len(list) == 0
}

func dropEmptyLists(spec jsonobj.Map) {
	maps.DeleteFunc(spec, func(_ string, value jsonobj.Value) bool { return isEmptyList(value) })
}

func sameContent(kind *kube.KindInfo, a, b jsonobj.Map) bool {
	return jsonobj.Equal(contentOf(a), contentOf(b)) || jsonobj.Equal(canonical(kind, a), canonical(kind, b))
}

// sameMetadata compares labels and annotations. It ignores kubectl's last-applied annotation, because a change to
// that alone is no reason to write.
func sameMetadata(a, b jsonobj.Map) bool {
	plain := func(object jsonobj.Map) jsonobj.Map {
		meta := jsonobj.Clone(jsonobj.Map{"metadata": object["metadata"]})
		jsonobj.DropNulls(meta)
		removeAnnotation(meta, corev1.LastAppliedConfigAnnotation)
		if len(jsonobj.MapAt(meta, "metadata", "labels")) == 0 {
			jsonobj.Set(meta, nil, "metadata", "labels")
		}
		dropEmptyLists(jsonobj.MapAt(meta, "metadata"))
		return meta
	}
	return jsonobj.Equal(plain(a), plain(b))
}

func digest(value jsonobj.Value) string {
	sum := sha256.Sum256(jsonobj.Encode(value))
	return hex.EncodeToString(sum[:16])
}

// keepPlaceholders puts into object the placeholders that a scrubbed snapshot has for
// the same secrets, so that they do not show as changes. It returns object.
func keepPlaceholders(object, live jsonobj.Value) jsonobj.Value {
	switch object := object.(type) {
	case string:
		if old, ok := live.(string); ok && old != object && isPlaceholderFor(old, object) {
			return old
		}
	case jsonobj.Map:
		old, _ := live.(jsonobj.Map)
		for name, value := range object {
			if old[name] != nil {
				object[name] = keepPlaceholders(value, old[name])
			}
		}
	case jsonobj.List:
		old, _ := live.(jsonobj.List)
		byIdentity := map[string]jsonobj.Value{}
		for _, item := range old {
			byIdentity[identity(item)] = item
		}
		for i, item := range object {
			if id := identity(item); id != "" {
				object[i] = keepPlaceholders(item, byIdentity[id])
			} else if i < len(old) {
				object[i] = keepPlaceholders(item, old[i])
			}
		}
	}
	return object
}

// identity is the path or name by which a list entry is known, if it has one.
func identity(item jsonobj.Value) string {
	return jsonobj.StringAt(item, "path") + jsonobj.StringAt(item, "name")
}

func isPlaceholderFor(old, value string) bool {
	if redact.IsSourcePlaceholder(old) {
		return redact.SameSource(old, value)
	}
	if redact.IsPlaceholder([]byte(old)) {
		return redact.Same([]byte(old), []byte(value))
	}
	was, _ := base64.StdEncoding.DecodeString(old) // a Secret's data
	if !redact.IsPlaceholder(was) {
		return false
	}
	now, err := base64.StdEncoding.DecodeString(value)
	return err == nil && redact.Same(was, now)
}

// fileContents decodes the contents object of an Ignition file. It is nil for anything else.
func fileContents(contents jsonobj.Map) []byte {
	source, compression := jsonobj.StringAt(contents, "source"), jsonobj.StringAt(contents, "compression")
	if source == "" {
		return nil
	}
	var file ignition.File
	file.Contents.Source, file.Contents.Compression = &source, &compression
	data, _ := ignition.Contents(file)
	return data
}

// scrubbed reports whether a snapshot replaced anything in value by a placeholder.
func scrubbed(value jsonobj.Value) bool { return holdsText(value, redact.IsPlaceholder) }

// holdsText reports whether the test accepts any string in value, or the contents of any Ignition file in it.
func holdsText(value jsonobj.Value, fits func([]byte) bool) bool {
	holds := func(inner jsonobj.Value) bool { return holdsText(inner, fits) }
	switch value := value.(type) {
	case string:
		return fits([]byte(value))
	case jsonobj.Map:
		return fits(fileContents(value)) || slices.ContainsFunc(slices.Collect(maps.Values(value)), holds)
	case jsonobj.List:
		return slices.ContainsFunc(value, holds)
	}
	return false
}
