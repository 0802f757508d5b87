package apiserver

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/model/releases"
)

// rule says what is wrong with a value of the right type, or nothing.
type rule func(server, jsonobj.Value) string

// ruleSet holds rules by the pattern of their place.
type ruleSet map[string][]rule

// under returns the rules with prefix before each pattern.
func (set ruleSet) under(prefix string) ruleSet {
	moved := ruleSet{}
	for pattern, rules := range set {
		moved[prefix+pattern] = rules
	}
	return moved
}

func join(sets ...ruleSet) ruleSet {
	joined := ruleSet{}
	for _, set := range sets {
		maps.Copy(joined, set)
	}
	return joined
}

// has reports whether the server is of a release such as "4.20", or of a later one.
func (s server) has(release string) bool { return !s.release.Before(releases.Parse(release)) }

// since is for a field that the schema has from a release on.
func since(release string) rule {
	return func(s server, value jsonobj.Value) string {
		switch {
		case s.has(release) || s.previews || onlyEmptyObjects(value):
			return ""
		case releases.Newest.Before(releases.Parse(release)):
			return "unknown field: it needs a feature gate that is off, or a newer release"
		}
		return "unknown field: it needs OpenShift " + release + " or later"
	}
}

// onlyEmptyObjects reports whether a value consists only of empty objects, as a Go type writes them for a field that is not
// set.
func onlyEmptyObjects(value jsonobj.Value) bool {
	m, isMap := value.(jsonobj.Map)
	for _, inner := range m {
		if !onlyEmptyObjects(inner) {
			return false
		}
	}
	return isMap || value == nil
}

// from is for a rule that the schema has from a release on.
func from(release string, r rule) rule {
	return func(s server, value jsonobj.Value) string {
		if !s.has(release) {
			return ""
		}
		return r(s, value)
	}
}

func required(fields ...string) rule {
	return func(_ server, value jsonobj.Value) string {
		missing := slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return jsonobj.Get(value, field) != nil })
		if len(missing) == 0 {
			return ""
		}
		return "needs " + strings.Join(missing, " and ")
	}
}

func oneOf(values ...string) rule {
	return func(s server, value jsonobj.Value) string {
		if text, _ := value.(string); slices.Contains(values, text) || s.newer {
			return ""
		}
		return "must be one of " + strings.Join(slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" }), ", ")
	}
}

// matches compiles its pattern on first use, which most runs never come to.
func matches(pattern, what string) rule {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(_ server, value jsonobj.Value) string {
		if text, _ := value.(string); compiled().MatchString(text) {
			return ""
		}
		return "must be " + what
	}
}

const unbounded = 1 << 62

// between bounds a number, the characters of a string or the entries of a list or map.
func between(lowest, highest int64) rule {
	return func(_ server, value jsonobj.Value) string {
		size, _ := value.(int64)
		verb, unit := "have", " entries"
		switch value := value.(type) {
		case string:
			size, unit = int64(len([]rune(value))), " characters"
		case jsonobj.List:
			size = int64(len(value))
		case jsonobj.Map:
			size = int64(len(value))
		default:
			verb, unit = "be", ""
		}
		switch {
		case size < lowest && lowest == 1 && unit != "":
			return "must not be empty"
		case size < lowest:
			return fmt.Sprintf("must %s at least %d%s", verb, lowest, unit)
		case size > highest:
			return fmt.Sprintf("must %s at most %d%s", verb, highest, unit)
		}
		return ""
	}
}

// unique is for a list whose entries must differ in the given fields, or altogether.
func unique(fields ...string) rule {
	return func(_ server, value jsonobj.Value) string {
		seen := map[string]int{}
		list, _ := value.(jsonobj.List)
		for i, item := range list {
			identity, what := jsonobj.List{item}, "are the same"
			if len(fields) > 0 {
				identity, what = nil, "have the same "+strings.Join(fields, " and ")
				for _, field := range fields {
					identity = append(identity, jsonobj.Get(item, field))
				}
			}
			id := string(jsonobj.Encode(identity))
			if first, taken := seen[id]; taken {
				return fmt.Sprintf("the entries %d and %d %s", first, i, what)
			}
			seen[id] = i
		}
		return ""
	}
}

// exactlyWhen is for a union: member must be there if and only if the discriminator has the value.
func exactlyWhen(member, discriminator, value string) rule {
	return func(_ server, union jsonobj.Value) string {
		if (jsonobj.StringAt(union, discriminator) == value) == (jsonobj.Get(union, member) != nil) {
			return ""
		}
		return fmt.Sprintf("%s is required when %s is %s, and forbidden otherwise", member, discriminator, value)
	}
}
