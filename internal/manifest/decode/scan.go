package decode

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Dump is what a file, or a page from the API server, holds.
type Dump struct {
	Items []Item
	Lists []List // also the empty ones, which say that there is none of a kind
}

// List is the head of a list. Kind is that of its items, and empty for a v1 List.
type List struct{ APIVersion, Kind, ResourceVersion, Continue string }

// Item is an object that has been found but not decoded.
type Item struct {
	APIVersion, Kind string // the list's, where the item has none
	Namespace, Name  string
	Line             int

	text []byte
	yaml *Reader // set if text is a YAML sequence of one item, not JSON
	// Whether the text lacks these fields.
	noVersion, noKind bool
}

// Group is the item's API group.
func (i Item) Group() string { return Group(i.APIVersion) }

// Group gives the API group in an apiVersion.
func Group(apiVersion string) string {
	if group, _, found := strings.Cut(apiVersion, "/"); found {
		return group
	}
	return ""
}

var (
	versionPattern = regexp.MustCompile(`^([a-z0-9.-]+/)?[a-z][a-z0-9-]*$`)
	kindPattern    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

// WellFormed reports whether any API could have this apiVersion and kind. An
// object that fails is damaged, and must not pass for one of some other kind.
func WellFormed(apiVersion, kind string) bool {
	return versionPattern.MatchString(apiVersion) && kindPattern.MatchString(kind)
}

// JSON returns the object, with its kind. It does not share memory with the
// dump, so that a few objects do not keep a large file alive.
func (i Item) JSON() ([]byte, error) {
	text := i.text
	if i.yaml != nil {
		converted, err := i.yaml.convert(Document{Text: text, Line: i.Line})
		if err != nil {
			return nil, err
		}
		text = converted[1 : len(converted)-1]
	}
	scratch := scratchBuffers.Get().(*[]byte)
	defer scratchBuffers.Put(scratch)
	object := (*scratch)[:0]
	object = append(object, '{')
	for _, field := range []struct {
		missing     bool
		name, value string
	}{{i.noVersion, `"apiVersion":`, i.APIVersion}, {i.noKind, `"kind":`, i.Kind}} {
		if field.missing {
			object, _ = jsontext.AppendQuote(append(object, field.name...), field.value) // it mends bad UTF-8
			object = append(object, ',')
		}
	}
	if bytes.TrimSpace(text[1:])[0] == '}' {
		object = bytes.TrimSuffix(object, []byte(","))
	}
	// Indentation is most of a dump of nodes. No line break is inside a string, so dropping it takes no parsing.
	for line := range bytes.Lines(text[1:]) {
		for len(line) > len(spaces) && string(line[:len(spaces)]) == spaces {
			line = line[len(spaces):]
		}
		object = append(object, bytes.TrimSpace(line)...)
	}
	*scratch = object
	return bytes.Clone(object), nil
}

// spaces is as much indentation as one comparison of machine words finds.
const spaces = "        "

var scratchBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Scan finds the objects in a text that came from [Text]: single ones, and the
// items of lists and arrays. Values that have no kind are passed over.
func Scan(text []byte) (Dump, error) { return new(Reader).Scan(text) }

// Reader scans the files of one dump, and parses only once the YAML that repeats in them. It holds
// on to that YAML, so drop it with the dump. Any number of goroutines may use it, and the items that it finds.
type Reader struct{ repeats sync.Pool }

func (r *Reader) convert(d Document) ([]byte, error) {
	known, ok := r.repeats.Get().(*repeats)
	if !ok {
		known = newRepeats()
	}
	defer r.repeats.Put(known)
	return known.json(d)
}

// Scan is the function of that name, for one file of the dump.
func (r *Reader) Scan(text []byte) (Dump, error) {
	// Valid JSON with plain line ends is most of what is large, and this saves it two passes.
	if jsonStart.Match(text) && bytes.IndexByte(text, '\r') < 0 {
		if dump, err := ScanJSON(text); err == nil {
			return dump, nil
		}
	}
	if text = plainLines(text); isJSON(text) {
		return ScanJSON(text)
	}
	return r.scanYAML(splitYAML(text))
}

// ScanJSON is Scan for a text that must be JSON. It reads only the kind and the name of each
// object, because most objects of a large dump are never needed and decoding them would take most of a plan's time.
func ScanJSON(text []byte) (Dump, error) {
	s := scanner{text: text, decoder: newDecoder(text), lines: lineCounter{text: text}}
	for {
		if err := s.value(); errors.Is(err, io.EOF) {
			break
		} else if fault := (*Error)(nil); errors.As(err, &fault) {
			return Dump{}, fault
		} else if err != nil {
			return Dump{}, jsonError(text, err)
		}
	}
	s.dump.Items = slices.DeleteFunc(s.dump.Items, func(item Item) bool { return item.Kind == "" })
	return s.dump, nil
}

// oc writes a list's kind after its items, so a list that ends early has none.
var errCutOffList = &Error{Problem: "the file is cut off: its list has items but no `kind: List` after them", Fix: cutOffFix}

type scanner struct {
	text    []byte
	decoder *jsontext.Decoder
	lines   lineCounter
	dump    Dump
}

func (s *scanner) value() error {
	if s.decoder.StackDepth() > MaxDepth {
		return &Error{Line: s.lines.at(int(s.decoder.InputOffset())), Problem: tooDeep.Problem, Fix: tooDeep.Fix}
	}
	switch s.decoder.PeekKind() {
	case '{':
		return s.object()
	case '[':
		return s.inside(']', s.value)
	}
	return s.skip()
}

func (s *scanner) skip() error {
	_, err := s.decoder.ReadValue() // faster than SkipValue, which goes token by token
	return err
}

// inside calls each until the array or object that comes next has ended.
func (s *scanner) inside(end jsontext.Kind, each func() error) error {
	_, err := s.decoder.ReadToken()
	for err == nil && s.decoder.PeekKind() != end {
		err = each()
	}
	if err == nil {
		_, err = s.decoder.ReadToken()
	}
	return err
}

// members reads the object that comes next. It stores the strings that are
// wanted, and hands any other member to rest.
func (s *scanner) members(wanted func(name string) *string, rest func(name string) error) error {
	return s.inside('}', func() error {
		token, err := s.decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		target := wanted(name)
		if target == nil || s.decoder.PeekKind() != '"' {
			return rest(name)
		}
		if token, err = s.decoder.ReadToken(); err == nil {
			*target = token.String()
		}
		return err
	})
}

func (s *scanner) object() error {
	var (
		item     Item
		list     List
		hasItems bool
		first    = len(s.dump.Items)
		start    = int(s.decoder.InputOffset())
	)
	start += bytes.IndexByte(s.text[start:], '{')
	item.Line = s.lines.at(start)
	err := s.members(func(name string) *string {
		switch name {
		case "apiVersion":
			return &item.APIVersion
		case "kind":
			return &item.Kind
		}
		return nil
	}, func(name string) error {
		switch {
		case name == "items":
			hasItems = true
			return s.value()
		case name == "metadata" && s.decoder.PeekKind() == '{':
			return s.metadata(&item, &list)
		}
		return s.skip()
	})
	if err != nil {
		return err
	}
	var isList bool
	switch list.Kind, isList = strings.CutSuffix(item.Kind, "List"); {
	case hasItems && item.Kind == "" && item.APIVersion != "":
		return errCutOffList
	case isList && (hasItems || item.Name == ""):
		list.APIVersion = item.APIVersion
		return s.dump.adopt(list, first)
	case hasItems && item.Kind == "": // as from jq '{items}'
	default:
		item.text, item.noVersion, item.noKind = s.text[start:s.decoder.InputOffset()], item.APIVersion == "", item.Kind == ""
		s.dump.Items = append(s.dump.Items[:first], item)
	}
	return nil
}

func (s *scanner) metadata(item *Item, list *List) error {
	return s.members(func(name string) *string {
		switch name {
		case "name":
			return &item.Name
		case "namespace":
			return &item.Namespace
		case "resourceVersion":
			return &list.ResourceVersion
		case "continue":
			return &list.Continue
		}
		return nil
	}, func(string) error { return s.skip() })
}

// adopt records a list, and gives its kind to the items from first on that lack one.
func (d *Dump) adopt(list List, first int) error {
	d.Lists = append(d.Lists, list)
	for i := first; i < len(d.Items); i++ {
		item := &d.Items[i]
		if list.Kind != "" {
			item.APIVersion, item.Kind = cmp.Or(item.APIVersion, list.APIVersion), cmp.Or(item.Kind, list.Kind)
		}
		likePrevious := i > first && item.APIVersion == d.Items[i-1].APIVersion && item.Kind == d.Items[i-1].Kind
		if !likePrevious && !WellFormed(item.APIVersion, item.Kind) {
			return &Error{Line: item.Line, Problem: "an item of the list lacks a valid apiVersion or kind", Fix: "Write the list again with `oc get -o yaml` or `-o json`, and leave it unedited."}
		}
	}
	return nil
}
