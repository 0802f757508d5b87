package acm

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/lists"
)

// likeness is the controller's verdict on two values.
type likeness struct {
	equal bool
	// addsZero is set if they count as equal only because a missing field is taken for false or 0.
	addsZero bool
}

// spell gives a value's text, by which the controller compares scalars: 1 and "1" are the same.
func spell(value jsonobj.Value) string {
	if text, ok := value.(string); ok {
		return text
	}
	return fmt.Sprint(value)
}

// compare ignores the order of lists. Inside a list, an empty map also equals a missing one. Upstream: deeplyEquivalent.
func compare(next, old jsonobj.Value, inList bool) likeness {
	switch next := next.(type) {
	case jsonobj.Map:
		if old, ok := old.(jsonobj.Map); ok {
			return compareMaps(next, old, inList)
		}
		return likeness{}
	case jsonobj.List:
		if old, ok := old.(jsonobj.List); ok {
			return compareLists(old, next) // upstream passes them the other way round here
		}
		return likeness{equal: len(next) == 0 && old == nil}
	}
	return likeness{equal: spell(next) == spell(old)}
}

func compareMaps(next, old jsonobj.Map, inList bool) (result likeness) {
	if len(next) < len(old) {
		return result
	}
	for _, key := range lists.Keys(next) {
		had, present := old[key]
		field := compareFields(next[key], had, present, inList)
		if result.addsZero = result.addsZero || field.addsZero; !field.equal {
			return result
		}
	}
	result.equal = true
	return result
}

func compareFields(next, old jsonobj.Value, present, inList bool) likeness {
	switch next := next.(type) {
	case jsonobj.Map:
		if old, ok := old.(jsonobj.Map); ok {
			return compareMaps(next, old, inList)
		}
		return likeness{equal: inList && len(next) == 0}
	case jsonobj.List:
		if old, ok := old.(jsonobj.List); ok {
			return compareLists(next, old)
		}
		return likeness{equal: len(next) == 0}
	case string:
		amount, isAmount := quantity(next)
		if !isAmount {
			return likeness{equal: present && next == spell(old)}
		}
		other, otherIsAmount := quantity(jsonobj.StringAt(old))
		return likeness{equal: otherIsAmount && amount.Equal(other)}
	}
	if old == nil && next != nil {
		return likeness{equal: reflect.ValueOf(next).IsZero(), addsZero: true}
	}
	return likeness{equal: spell(next) == spell(old)}
}

// modest matches the quantities that are quick to compare. One such as 1e999999999 is compared as text.
var modest = regexp.MustCompile(`^[-+]?[0-9.]{0,30}([a-zA-Z]{0,2}|[eE][-+]?[0-9]{1,2})$`)

func quantity(text string) (resource.Quantity, bool) {
	if !modest.MatchString(text) {
		return resource.Quantity{}, false
	}
	amount, err := resource.ParseQuantity(text)
	return amount, err == nil
}

func compareLists(next, old jsonobj.List) (result likeness) {
	if len(next) != len(old) {
		return result
	}
	next, old = inOrder(next), inOrder(old)
	for i := range old {
		item := likeness{equal: spell(next[i]) == spell(old[i])}
		if jsonobj.MapAt(old[i]) != nil {
			item = compare(jsonobj.MapAt(next[i]), old[i], true)
			item.equal = item.equal && jsonobj.MapAt(next[i]) != nil
		}
		if result.addsZero = result.addsZero || item.addsZero; !item.equal {
			return result
		}
	}
	result.equal = true
	return result
}

func inOrder(items jsonobj.List) jsonobj.List {
	type keyed struct {
		key  string
		item jsonobj.Value
	}
	sorted := lists.Map(items, func(item jsonobj.Value) keyed { return keyed{sortKey(item), item} })
	slices.SortStableFunc(sorted, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	return lists.Map(sorted, func(k keyed) jsonobj.Value { return k.item })
}

// sortKey is a value's text with every list in it sorted.
func sortKey(value jsonobj.Value) string {
	switch value := value.(type) {
	case jsonobj.Map:
		keys := make(map[string]string, len(value))
		for name, inner := range value {
			keys[name] = sortKey(inner)
		}
		return fmt.Sprint(keys)
	case jsonobj.List:
		return fmt.Sprint(slices.Sorted(slices.Values(lists.Map(value, sortKey))))
	}
	return spell(value)
}
