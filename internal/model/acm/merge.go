// Package acm models how the controller of ACM's ConfigurationPolicies enforces an object template. Start at [Enforce].
//
// Its merge is neither that of kubectl nor that of server-side apply. It knows nothing of the keys of lists, except
// that two items with the same name are one. Templates in {{ }} are not resolved here.
package acm

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// Enforce returns what the controller leaves of a live object. That is live itself if it complies. The methods are
// [plan.MustHave] or [plan.MustOnlyHave], and metadata may be empty. Upstream: handleKeys, checkAndUpdateResource.
func Enforce(template, live jsonobj.Map, content, metadata plan.Method) jsonobj.Map {
	result, writes := jsonobj.Clone(live), false
	for _, key := range lists.Keys(template) {
		switch key {
		case "apiVersion", "kind", "status": // a status is compared, and never written
		case "metadata":
			writes = enforceMetadata(result, jsonobj.MapAt(template, key), cmp.Or(metadata, content)) || writes
		default:
			value, adds := template[key], false
			if content == plan.MustHave {
				value, adds = merge(template[key], live[key])
			}
			_, present := live[key]
			same := compare(value, live[key], false)
			result[key], writes = value, writes || adds || !present || !same.equal || same.addsZero
		}
	}
	if content == plan.MustOnlyHave {
		size := len(result)
		maps.DeleteFunc(result, func(key string, _ jsonobj.Value) bool {
			_, named := template[key]
			return !named && key != "status" && key != "metadata"
		})
		writes = writes || len(result) < size
	}
	if !writes {
		return live
	}
	return jsonobj.Clone(result) // it must share nothing with the template
}

// enforceMetadata sets the labels and the annotations, if the template has some, and reports whether that changes them.
func enforceMetadata(object, template jsonobj.Map, method plan.Method) (changed bool) {
	for _, field := range []string{"labels", "annotations"} {
		wanted, had := maps.Clone(jsonobj.MapAt(template, field)), maps.Clone(jsonobj.MapAt(object, "metadata", field))
		if wanted == nil {
			continue
		}
		delete(wanted, corev1.LastAppliedConfigAnnotation)
		delete(had, corev1.LastAppliedConfigAnnotation)
		if method == plan.MustHave {
			merged, _ := merge(wanted, had)
			wanted = jsonobj.MapAt(merged)
		}
		changed = changed || !compare(wanted, had, false).equal
		jsonobj.Set(object, wanted, "metadata", field)
	}
	return changed
}

// merge lays a template's value over the live one, and removes nothing. It also reports whether the controller
// believes that a key is new, which makes it write even a result that it takes for equal. Upstream: mergeSpecsHelper.
func merge(template, live jsonobj.Value) (merged jsonobj.Value, adds bool) {
	liveMap, liveIsMap := live.(jsonobj.Map)
	switch template := template.(type) {
	case nil:
		if liveIsMap {
			return live, false
		}
	case jsonobj.List:
		if items := jsonobj.ListAt(live); len(items) > 0 {
			return mergeLists(template, items)
		}
	case jsonobj.Map:
		if !liveIsMap {
			break
		}
		result := jsonobj.Map{}
		maps.Copy(result, liveMap)
		for key, value := range template {
			old, present := liveMap[key]
			inner, innerAdds := merge(value, old)
			result[key], adds = inner, adds || innerAdds || !present
		}
		return result, adds
	}
	return template, false
}

// mergeLists gives the template's items, followed by each live item that none of them stands for. Upstream: mergeArrays.
func mergeLists(template, live jsonobj.List) (merged jsonobj.List, adds bool) {
	merged = append(merged, template...)
	taken := make([]bool, len(template))
	for _, run := range repeats(live) {
		for i := 0; i < len(template) && run.count > 0; i++ {
			if taken[i] {
				continue
			}
			candidate := template[i]
			if jsonobj.MapAt(candidate) != nil && jsonobj.MapAt(run.item) != nil {
				// Each attempt overwrites what earlier ones found, and counts even if the items then do not match.
				candidate, adds = merge(candidate, run.item)
			}
			name, same := jsonobj.StringAt(run.item, "name"), compare(candidate, run.item, false)
			if adds = adds || same.addsZero; same.equal || name != "" && name == jsonobj.StringAt(template[i], "name") {
				merged[i], taken[i] = candidate, true
				run.count--
			}
		}
		for range run.count {
			merged = append(merged, run.item)
		}
	}
	return merged, adds
}

// repeat is an item, and how often a list has it.
type repeat struct {
	item  jsonobj.Value
	count int
}

// repeats lists the distinct items in the order of their first appearance.
func repeats(items jsonobj.List) []repeat {
	var runs []repeat
	position := map[string]int{}
	for _, item := range items {
		key := spell(item)
		if _, seen := position[key]; !seen {
			position[key], runs = len(runs), append(runs, repeat{item: item})
		}
		runs[position[key]].count++
	}
	return runs
}
