package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/poolform/poolform/internal/lists"
)

// labelIndex finds the objects that a selector matches without trying it on all of them.
type labelIndex[T labelled] struct {
	all     []T
	byKey   map[string][]T
	byLabel map[[2]string][]T
}

type labelled interface{ GetLabels() map[string]string }

func newLabelIndex[T labelled](objects []T) *labelIndex[T] {
	x := &labelIndex[T]{all: objects, byKey: map[string][]T{}, byLabel: map[[2]string][]T{}}
	for _, object := range objects {
		for key, value := range object.GetLabels() {
			label := [2]string{key, value}
			x.byKey[key], x.byLabel[label] = append(x.byKey[key], object), append(x.byLabel[label], object)
		}
	}
	return x
}

// withLabel returns the objects that have one of the values for a key, each once.
func (x *labelIndex[T]) withLabel(key string, values ...string) []T {
	if len(values) == 1 {
		return x.byLabel[[2]string{key, values[0]}]
	}
	var objects []T
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		objects = append(objects, x.withLabel(key, value)...)
	}
	return objects
}

// matching tries the selector on the objects that meet the rarest of its requirements.
func (x *labelIndex[T]) matching(selector labels.Selector) []T {
	requirements, selectsAny := selector.Requirements()
	if !selectsAny {
		return nil
	}
	rarest, fewest := func() []T { return x.all }, len(x.all)
	for _, requirement := range requirements {
		key, values := requirement.Key(), requirement.ValuesUnsorted()
		switch requirement.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			count := 0
			for _, value := range values {
				count += len(x.withLabel(key, value))
			}
			if count < fewest {
				rarest, fewest = func() []T { return x.withLabel(key, values...) }, count
			}
		case selection.Exists:
			if count := len(x.byKey[key]); count < fewest {
				rarest, fewest = func() []T { return x.byKey[key] }, count
			}
		}
	}
	return lists.Filter(rarest(), func(object T) bool { return selector.Matches(labels.Set(object.GetLabels())) })
}

// cached returns the value of a key, which it works out if the cache lacks it.
func cached[K comparable, V any](cache map[K]V, key K, compute func() V) V {
	value, known := cache[key]
	if !known {
		value = compute()
		cache[key] = value
	}
	return value
}
