package generate

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// object is a JSON object that keeps the order of its keys, which 4.16's kubelet.conf shows.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject reports false if raw is not a JSON object.
func parseObject(raw []byte) (object, bool) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, false
	}
	parsed := object{}
	for decoder.More() {
		token, err := decoder.Token()
		key, _ := token.(string)
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return nil, false
		}
		parsed = append(parsed, member{key, value})
	}
	return parsed, true
}

func (o object) encode() []byte {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		key, _ := json.Marshal(m.key) // a string always encodes
		out = slices.Concat(out, key, []byte{':'}, m.value)
	}
	return append(out, '}')
}

// get ignores case, as encoding/json does. It returns nil for a missing key.
func (o object) get(key string) json.RawMessage {
	for _, m := range o {
		if strings.EqualFold(m.key, key) {
			return m.value
		}
	}
	return nil
}

// has reports whether the dotted path is there.
func (o object) has(path string) bool {
	key, rest, nested := strings.Cut(path, ".")
	value := o.get(key)
	if !nested {
		return value != nil
	}
	inner, _ := parseObject(value)
	return inner.has(rest)
}

// without returns a copy that lacks the dotted path.
func (o object) without(path string) object {
	key, rest, nested := strings.Cut(path, ".")
	kept := make(object, 0, len(o))
	for _, m := range o {
		if strings.EqualFold(m.key, key) {
			if !nested {
				continue
			}
			if inner, ok := parseObject(m.value); ok {
				m.value = inner.without(rest).encode()
			}
		}
		kept = append(kept, m)
	}
	return kept
}
