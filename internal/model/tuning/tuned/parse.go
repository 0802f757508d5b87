package tuned

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ordered is a Python dictionary: a key that is set again keeps its place.
type ordered[V any] struct {
	keys   []string
	values map[string]V
}

func (o *ordered[V]) set(key string, value V) {
	if _, exists := o.values[key]; !exists {
		o.keys = append(o.keys, key)
	}
	if o.values == nil {
		o.values = map[string]V{}
	}
	o.values[key] = value
}

func (o *ordered[V]) remove(keys ...string) {
	before := len(o.values)
	for _, key := range keys {
		delete(o.values, key)
	}
	if len(o.values) != before {
		o.keys = slices.DeleteFunc(o.keys, func(key string) bool {
			_, kept := o.values[key]
			return !kept
		})
	}
}

type (
	section  = ordered[string]
	document = ordered[*section]
)

// pairs lists a section's keys and values in turn.
func pairs(s *section) []string {
	var list []string
	for _, key := range s.keys {
		list = append(list, key, s.values[key])
	}
	return list
}

// defaultSection lends its keys to every other section of its file.
const defaultSection = "DEFAULT"

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parse reads a profile as Python's configparser does with TuneD's settings.
// Its errors quote nothing from the text. Upstream: Loader._load_config_data.
func parse(text string) (*document, error) {
	var (
		raw     ordered[*ordered[[]string]]
		current *ordered[[]string]
		key     string
		indent  int
	)
	for number, line := range strings.Split(lineEnds.Replace(text), "\n") {
		value, commented := withoutComment(line)
		depth := utf8.RuneCountInString(line) - utf8.RuneCountInString(strings.TrimLeftFunc(line, unicode.IsSpace))
		switch {
		case key != "" && (value == "" && !commented || value != "" && depth > indent):
			current.set(key, append(current.values[key], value))
			continue
		case value == "":
			continue
		}
		indent = depth
		if end := strings.IndexByte(value, ']'); value[0] == '[' && end > 1 {
			name := value[1:end]
			if raw.values[name] == nil {
				raw.set(name, &ordered[[]string]{})
			}
			current, key = raw.values[name], ""
			continue
		}
		if current == nil {
			return nil, fmt.Errorf("line %d comes before the first [section]", number+1)
		}
		name, rest, found := strings.Cut(value, "=")
		if key = strings.TrimSpace(name); !found || key == "" {
			return nil, fmt.Errorf("line %d is neither key=value, a [section] nor a comment", number+1)
		}
		current.set(key, []string{strings.TrimSpace(rest)})
	}
	return joinValues(&raw)
}

func withoutComment(line string) (value string, commented bool) {
	value = strings.TrimSpace(line)
	if strings.HasPrefix(value, "#") || strings.HasPrefix(value, ";") {
		return "", true
	}
	previous := rune(0)
	for i, r := range value {
		if r == '#' && unicode.IsSpace(previous) {
			return strings.TrimSpace(value[:i]), true
		}
		previous = r
	}
	return value, false
}

func joinValues(raw *ordered[*ordered[[]string]]) (*document, error) {
	var doc document
	var work budget
	for _, name := range raw.keys {
		if name == defaultSection {
			continue
		}
		joined := &section{}
		for _, from := range []*ordered[[]string]{raw.values[name], raw.values[defaultSection]} {
			if from == nil {
				continue
			}
			for _, key := range from.keys {
				if _, own := joined.values[key]; own {
					continue
				}
				value := strings.TrimRightFunc(strings.Join(from.values[key], "\n"), unicode.IsSpace)
				if err := work.spend(len(key) + len(value) + stepCost); err != nil {
					return nil, err
				}
				joined.set(key, value)
			}
		}
		doc.set(name, joined)
	}
	return &doc, nil
}
