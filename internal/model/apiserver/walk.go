package apiserver

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
)

// walker checks an object against a Go type, which gives the fields and their
// types as the schema has them, and against the rules for its kind.
type walker struct {
	server
	rules        ruleSet
	faults       []string
	metadataFits bool
}

// place is where a value is: path for people, and pattern for looking up rules,
// with [] for each index and * for each key of a map.
type place struct{ path, pattern string }

func (p place) field(name string) place {
	if p.path == "" {
		return place{name, name}
	}
	return place{p.path + "." + name, p.pattern + "." + name}
}

func (w *walker) fault(at place, format string, args ...any) {
	w.faults = append(w.faults, at.path+": "+fmt.Sprintf(format, args...))
}

func (w *walker) object(kind *kube.KindInfo, object jsonobj.Map) {
	w.value(place{}.field("metadata"), reflect.TypeFor[metav1.ObjectMeta](), object["metadata"])
	w.metadataFits = len(w.faults) == 0
	rest := maps.Clone(object)
	delete(rest, "metadata")
	delete(rest, "status") // a write ignores it
	w.value(place{}, typeOf(kind), rest)
}

func typeOf(kind *kube.KindInfo) reflect.Type {
	if own := ownTypes[kind]; own != nil {
		return own
	}
	empty, _ := kind.Parse([]byte("{}"))
	return reflect.TypeOf(empty.Meta)
}

func (w *walker) value(at place, t reflect.Type, value jsonobj.Value) {
	if value == nil {
		return
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if want := wrongType(t, value); want != "" {
		w.fault(at, "must be %s, not %s", want, describe(value))
		return
	}
	if _, special := specialTypes[t]; !special {
		w.inside(at, t, value)
	}
	for _, r := range w.rules[at.pattern] {
		if why := r(w.server, value); why != "" && at.path == "" {
			w.faults = append(w.faults, "object: "+why)
		} else if why != "" {
			w.fault(at, "%s", why)
		}
	}
}

func (w *walker) inside(at place, t reflect.Type, value jsonobj.Value) {
	switch value := value.(type) {
	case jsonobj.List:
		for i, item := range value {
			element := place{at.path + "[" + strconv.Itoa(i) + "]", at.pattern + "[]"}
			if item == nil {
				w.fault(element, "must not be null")
			}
			w.value(element, t.Elem(), item)
		}
	case jsonobj.Map:
		for _, name := range lists.Keys(value) {
			if t.Kind() == reflect.Map {
				w.value(place{at.path + "." + name, at.pattern + ".*"}, t.Elem(), value[name])
			} else if field, known := fieldsOf(t)[name]; known {
				w.value(at.field(name), field, value[name])
			} else if !w.newer && value[name] != nil {
				w.fault(at.field(name), "unknown field.%s", words.DidYouMean(name, slices.Collect(maps.Keys(fieldsOf(t)))))
			}
		}
	}
}

var fieldCache sync.Map // reflect.Type -> map[string]reflect.Type

// fieldsOf gives the types of a struct's fields by their names in JSON.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "" && f.Anonymous:
			inner := f.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			maps.Copy(fields, fieldsOf(inner))
		case name != "" && name != "-":
			fields[name] = f.Type
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

type special struct {
	want string
	fits func(jsonobj.Value) bool
}

// specialTypes are the Go types whose JSON does not follow their fields.
var specialTypes = map[reflect.Type]special{
	reflect.TypeFor[runtime.RawExtension](): {"an object", is[jsonobj.Map]},
	reflect.TypeFor[metav1.FieldsV1]():      {"an object", is[jsonobj.Map]},
	reflect.TypeFor[json.RawMessage]():      {"", func(jsonobj.Value) bool { return true }},
	reflect.TypeFor[metav1.Time]():          {"a time", is[string]},
	reflect.TypeFor[metav1.MicroTime]():     {"a time", is[string]},
	reflect.TypeFor[metav1.Duration]():      {"a duration", is[string]},
	reflect.TypeFor[intstr.IntOrString]():   {"a whole number or a string", func(v jsonobj.Value) bool { return is[string](v) || is[int64](v) }},
	reflect.TypeFor[resource.Quantity](): {"a quantity such as 10Gi", func(v jsonobj.Value) bool {
		text, _ := v.(string)
		_, err := resource.ParseQuantity(text)
		return is[int64](v) || err == nil && strings.ContainsAny(text, "0123456789")
	}},
	reflect.TypeFor[[]byte](): {"base64", func(v jsonobj.Value) bool {
		text, ok := v.(string)
		_, err := base64.StdEncoding.DecodeString(text)
		return ok && err == nil
	}},
}

func is[T any](value jsonobj.Value) bool {
	_, ok := value.(T)
	return ok
}

// wrongType says what a value of the type must be, if this one is not.
func wrongType(t reflect.Type, value jsonobj.Value) string {
	s, found := specialTypes[t]
	if !found {
		switch t.Kind() {
		case reflect.String:
			s = special{"a string", is[string]}
		case reflect.Bool:
			s = special{"true or false", is[bool]}
		case reflect.Slice:
			s = special{"a list", is[jsonobj.List]}
		case reflect.Struct, reflect.Map:
			s = special{"an object", is[jsonobj.Map]}
		case reflect.Float32, reflect.Float64:
			s = special{"a number", func(v jsonobj.Value) bool { return is[int64](v) || is[float64](v) }}
		default:
			s = special{"a whole number", is[int64]}
		}
	}
	if s.fits(value) {
		return ""
	}
	return s.want
}

func describe(value jsonobj.Value) string {
	switch value.(type) {
	case string:
		return "this string"
	case bool:
		return "a boolean"
	case jsonobj.List:
		return "a list"
	case jsonobj.Map:
		return "an object"
	case int64:
		return "a number"
	}
	return "a fraction"
}
