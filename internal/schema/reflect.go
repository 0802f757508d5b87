package schema

import (
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logsv1 "k8s.io/component-base/logs/api/v1"
)

// textual holds the Go structs that JSON has as one string.
var textual = map[reflect.Type]*Type{
	reflect.TypeFor[metav1.Duration]():           Duration,
	reflect.TypeFor[logsv1.TimeOrMetaDuration](): Duration,
	reflect.TypeFor[resource.Quantity]():         Quantity,
	reflect.TypeFor[resource.QuantityValue]():    Quantity,
	reflect.TypeFor[metav1.Time]():               String,
}

// typeOf gives the type of a Go type's JSON, with its keys in snake_case.
func typeOf(t reflect.Type) *Type {
	if known := textual[t]; known != nil {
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
		return natural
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

// fieldsOf lists a struct's fields, with prefix before each path.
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
	// Runs of capitals whose words no rule can tell apart.
	irregular = strings.NewReplacer("APIQPS", "ApiQps", "CPUs", "Cpus", "IPTables", "Iptables")
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	runEnd    = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
)

// SnakeCase gives the language's name for a JSON key: kubeAPIQPS is kube_api_qps.
func SnakeCase(key string) string {
	key = runEnd.ReplaceAllString(irregular.Replace(key), "${1}_$2")
	return strings.ToLower(wordStart.ReplaceAllString(key, "${1}_$2"))
}
