package schema

import (
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logsv1 "k8s.io/component-base/logs/api/v1"
)

// stringEncodedTypes lists the Go structs that are encoded in JSON as a single string.
var stringEncodedTypes = map[reflect.Type]*Type{
	reflect.TypeFor[metav1.Duration]():           Duration,
	reflect.TypeFor[logsv1.TimeOrMetaDuration](): Duration,
	reflect.TypeFor[resource.Quantity]():         Quantity,
	reflect.TypeFor[resource.QuantityValue]():    Quantity,
	reflect.TypeFor[metav1.Time]():               String,
}

// typeOf derives a Type from the JSON encoding of a Go type. Attribute names are in snake_case.
func typeOf(t reflect.Type) *Type {
	if known := stringEncodedTypes[t]; known != nil {
		return known
	}
	switch t.Kind() {
	case reflect.Pointer:
		return typeOf(t.Elem())
	case reflect.String:
		return String
	case reflect.Bool:
		return Bool
	case reflect.Int32:
		return Int32
	case reflect.Uint32:
		return nonNegativeInt32
	case reflect.Int, reflect.Int64:
		return Int64
	case reflect.Float64:
		return Number
	case reflect.Slice:
		return listOf(typeOf(t.Elem()))
	case reflect.Map:
		return mapOf(typeOf(t.Elem()))
	case reflect.Struct:
		return object(fieldsOf(t, "")...)
	default:
		return Any
	}
}

// fieldsOf derives a Field from each JSON key of a struct, and puts prefix before each Path.
func fieldsOf(t reflect.Type, prefix string) []Field {
	var fields []Field
	for f := range t.Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Type == reflect.TypeFor[metav1.TypeMeta]() || key == "-" || !f.IsExported():
		case key == "" && f.Anonymous:
			fields = append(fields, fieldsOf(f.Type, prefix)...)
		default:
			fields = append(fields, field(SnakeCase(key), typeOf(f.Type), prefix+key, ""))
		}
	}
	return fields
}

var (
	// irregularAcronyms respells the acronyms that the two patterns below would split wrongly.
	irregularAcronyms = strings.NewReplacer("APIQPS", "ApiQps", "CPUs", "Cpus", "IPTables", "Iptables")
	wordStart         = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	acronymEnd        = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
)

// SnakeCase returns the HCL name for a JSON key. For example, kubeAPIQPS becomes kube_api_qps.
func SnakeCase(key string) string {
	key = acronymEnd.ReplaceAllString(irregularAcronyms.Replace(key), "${1}_$2")
	return strings.ToLower(wordStart.ReplaceAllString(key, "${1}_$2"))
}
