package decode

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// As in encoding/json, the last of two equal names counts.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// newDecoder reads text in place: given a bytes.Buffer, jsontext neither copies nor changes it.
// Without its last line end, a text that stops inside a string is seen to be cut off.
func newDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimRight(text, " \t\n")), lenient...)
}

// jsonStart matches the start of an object or an array, but not one of YAML's flow style, whose first name has no quotes.
var jsonStart = regexp.MustCompile(`^\s*[\[{][\s\[{]*(["\]}/]|$)`)

// isJSON chooses the decoder for a text. JSON values with "---" between them are YAML documents.
func isJSON(text []byte) bool {
	return jsonStart.Match(text) && !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{{")) && !bytes.Contains(text, []byte("\n---"))
}

func splitJSON(text []byte) ([]Document, error) {
	var documents []Document
	lines := lineCounter{text: text}
	for decoder := newDecoder(text); ; {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, jsonError(text, err)
		}
		documents = append(documents, Document{Text: value, Line: lines.at(int(decoder.InputOffset()) - len(value)), isJSON: true})
	}
}

const cutOffFix = "Copy or write it again: a full disk or an interrupted command leaves such files."

func jsonError(text []byte, err error) *Error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return &Error{Line: lineAt(text, len(bytes.TrimSpace(text))), Problem: "the file is cut off: its JSON does not end", Fix: cutOffFix}
	}
	fault := &Error{Problem: "not valid JSON", Fix: "Check the commas, quotes and brackets here. JSON has no comments."}
	var syntax *jsontext.SyntacticError
	if errors.As(err, &syntax) {
		fault.Line = lineAt(text, int(syntax.ByteOffset))
		if rest := text[max(min(int(syntax.ByteOffset), len(text))-1, 0):]; bytes.Contains(rest[:min(len(rest), 3)], []byte("{{")) {
			fault.Problem, fault.Fix = isTemplate.Problem, isTemplate.Fix
		}
		if syntax.Err != nil && syntax.Err.Error() == "exceeded max depth" {
			fault.Problem, fault.Fix = tooDeep.Problem, tooDeep.Fix
		}
	}
	return fault
}

// lineCounter gives the lines of offsets that never decrease, in linear time.
type lineCounter struct {
	text         []byte
	offset, ends int
}

func (c *lineCounter) at(offset int) int {
	c.ends += bytes.Count(c.text[c.offset:offset], []byte("\n"))
	c.offset = offset
	return c.ends + 1
}

// jsonTree gives valid JSON the nodes that YAML has, for their lines. A YAML
// parser will not do: it refuses some of JSON's escapes. It fails only past MaxDepth.
func jsonTree(text []byte) (*yaml.Node, error) {
	decoder, lines := newDecoder(text), lineCounter{text: text}
	open := []*yaml.Node{{}}
	for len(open) <= MaxDepth+1 {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		parent, node := open[len(open)-1], &yaml.Node{Kind: yaml.ScalarNode, Line: lines.at(int(decoder.InputOffset()))}
		switch token.Kind() {
		case '}', ']':
			open, node = open[:len(open)-1], nil
		case '{':
			open, node.Kind = append(open, node), yaml.MappingNode
		case '[':
			open, node.Kind = append(open, node), yaml.SequenceNode
		default:
			node.Value = token.String()
		}
		if node != nil {
			parent.Content = append(parent.Content, node)
		}
		if len(open) == 1 {
			return open[0].Content[0], nil
		}
	}
	return nil, &tooDeep
}
