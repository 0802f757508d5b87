package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// Document is one document of a file.
type Document struct {
	Text   []byte
	Line   int // where Text starts
	isJSON bool
}

// Split gives the documents of a text that came from [Text]: a series of JSON
// values, or YAML documents. Those that hold only comments are left out.
func Split(text []byte) ([]Document, error) {
	if text = plainLines(text); isJSON(text) {
		return splitJSON(text)
	}
	return splitYAML(text), nil
}

// plainLines applies two rules of YAML ahead of the code that cuts a text at its line feeds: a lone
// CR also ends a line, and each document may start with a byte order mark, as in files joined with cat.
func plainLines(text []byte) []byte {
	text = bytes.TrimLeft(text, "\ufeff")
	if bytes.IndexByte(text, '\r') < 0 && !bytes.Contains(text, []byte("\ufeff")) {
		return text
	}
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\n\ufeff", "\n").Replace(string(text)))
}

func splitYAML(text []byte) []Document {
	var (
		documents   []Document
		start, at   int
		first, line = 1, 1
		filled      bool
	)
	end := func(next, nextLine int) {
		if filled {
			documents = append(documents, Document{Text: text[start:at], Line: first})
		}
		start, first, filled = next, nextLine, false
	}
	for current := range bytes.Lines(text) {
		content := current
		switch {
		case isMarker(current, "---"):
			end(at, line)
			content = current[3:]
		case isMarker(current, "..."), current[0] == '%' && !filled:
			end(at+len(current), line+1)
			content = nil
		}
		if !filled {
			content = bytes.TrimSpace(content)
			filled = len(content) > 0 && content[0] != '#'
		}
		at += len(current)
		line++
	}
	end(at, line)
	return documents
}

func isMarker(line []byte, marker string) bool {
	rest, found := bytes.CutPrefix(line, []byte(marker))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}

// flowStart matches a document that starts with a bracket. A second value may follow, which the conversion would drop.
var flowStart = regexp.MustCompile(`^(---|\s|#[^\n]*\n)*[\[{]`)

// CheckAliases holds a text that another library is about to parse to MaxExpansion. It accepts a text that is not YAML.
func CheckAliases(text []byte) error {
	for _, d := range splitYAML(text) {
		var root yaml.Node
		if mayHaveAliases(d.Text) && yaml.Unmarshal(d.Text, &root) == nil {
			m := measurer{shift: d.Line - 1, anchors: map[*yaml.Node]extent{}}
			if _, err := m.measure(&root, 1); err != nil {
				return err
			}
		}
	}
	return nil
}

// JSON converts the document as kubectl does. That is YAML 1.1: 0644 and 0o644
// are octal, 644 is decimal, an unquoted yes is true, and a repeated key's last value counts.
func (d Document) JSON() ([]byte, error) {
	if d.isJSON {
		return d.Text, nil
	}
	if mayHaveAliases(d.Text) || flowStart.Match(d.Text) {
		if _, err := d.Tree(); err != nil {
			return nil, err
		}
	}
	converted, err := kubeyaml.YAMLToJSON(d.Text)
	if err != nil {
		return nil, d.Explain(err)
	}
	return converted, nil
}

// Tree parses the document into nodes, whose lines count from the start of the
// file, and holds it to MaxDepth and MaxExpansion.
func (d Document) Tree() (*yaml.Node, error) {
	var root yaml.Node
	if d.isJSON {
		tree, err := jsonTree(d.Text)
		if err != nil {
			return nil, &Error{Line: d.Line, Problem: tooDeep.Problem, Fix: tooDeep.Fix}
		}
		root = *tree
	} else {
		decoder := yaml.NewDecoder(bytes.NewReader(d.Text))
		if err := decoder.Decode(&root); err != nil {
			return nil, d.Explain(err)
		}
		// The conversion to JSON would ignore what follows the first value.
		if err := decoder.Decode(new(yaml.Node)); err != nil && !errors.Is(err, io.EOF) {
			return nil, d.Explain(err)
		}
		root = *root.Content[0]
	}
	m := measurer{shift: d.Line - 1, anchors: map[*yaml.Node]extent{}}
	if _, err := m.measure(&root, 1); err != nil {
		return nil, err
	}
	return &root, nil
}

var tooDeep = Error{Problem: fmt.Sprintf("the document is nested more than %d levels deep", MaxDepth), Fix: "No Kubernetes object is: check what wrote it."}

// extent is the size of a node once its aliases are expanded.
type extent struct{ bytes, depth int }

// nodeCost stands for the memory of one decoded value, beyond its text.
const nodeCost = 64

type measurer struct {
	shift   int // added to each line
	added   int
	anchors map[*yaml.Node]extent
}

func (m *measurer) measure(node *yaml.Node, depth int) (extent, error) {
	node.Line += m.shift
	total := extent{bytes: nodeCost + len(node.Value), depth: 1}
	if node.Kind == yaml.AliasNode {
		var complete bool
		if total, complete = m.anchors[node.Alias]; !complete {
			return total, &Error{Line: node.Line, Problem: "an alias is used inside its own anchor", Fix: "Remove the alias."}
		}
		if m.added += total.bytes; m.added > MaxExpansion {
			return total, &Error{Line: node.Line, Problem: fmt.Sprintf("aliases expand to more than %d MiB", MaxExpansion>>20), Fix: "Use fewer aliases of aliases."}
		}
	}
	if depth+total.depth-1 > MaxDepth {
		return total, &Error{Line: node.Line, Problem: tooDeep.Problem, Fix: tooDeep.Fix}
	}
	for _, child := range node.Content {
		size, err := m.measure(child, depth+1)
		if err != nil {
			return total, err
		}
		total = extent{bytes: total.bytes + size.bytes, depth: max(total.depth, size.depth+1)}
	}
	if node.Anchor != "" {
		m.anchors[node] = total
	}
	return total, nil
}

// mayHaveAliases is a quick test that is never wrongly false: some *name has its &name.
func mayHaveAliases(text []byte) bool {
	anchors := namesAfter(text, '&')
	if len(anchors) == 0 {
		return false
	}
	for name := range namesAfter(text, '*') {
		if anchors[name] {
			return true
		}
	}
	return false
}

func namesAfter(text []byte, sign byte) map[string]bool {
	names := map[string]bool{}
	for at := bytes.IndexByte(text, sign); at >= 0; at = bytes.IndexByte(text, sign) {
		text = text[at+1:]
		end := 0
		for end < len(text) && isNameByte(text[end]) {
			end++
		}
		if end > 0 {
			names[string(text[:end])] = true
		}
	}
	return names
}

func isNameByte(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b == '_' || b == '-'
}

var (
	errorLine = regexp.MustCompile(`line (\d+): `)
	// The scanner's and the parser's messages are fixed words. Others quote the input.
	fixedMessage = regexp.MustCompile(`^yaml: (?:line \d+: )?((?:found|did not|could not|mapping|block|control) [a-zA-Z0-9 <>%,:'\]}-]+)$`)
	templateLine = regexp.MustCompile(`(?m)^\s*\{\{|(:|-) \{\{`)
	tabbedLine   = regexp.MustCompile(`(?m)^ *\t\s*[^\s#]`)
)

var isTemplate = Error{Problem: "the file is a template, not YAML or JSON", Fix: "Render it first, as in `helm template . | poolform plan -f -`."}

// foreignText lists what gets into a file by merging or pasting. The parser's message would not name it.
var foreignText = []struct {
	pattern      *regexp.Regexp
	problem, fix string
}{
	{regexp.MustCompile(`(?m)^(<<<<<<<|>>>>>>>) `), "the file holds a merge conflict", "Resolve it."},
	{regexp.MustCompile("(?m)^```"), "the file holds a Markdown code fence", "Remove the lines with ```."},
	{regexp.MustCompile(`(?m)(^ *|:|- ?)\x{a0}`), "a no-break space stands for a space, as in text copied from a web page", "Replace U+00A0 with a plain space."},
	{regexp.MustCompile(`^\s*(//|/\*)`), "neither JSON nor YAML has // or /* comments", "Remove the comment."},
}

// Explain turns a YAML library's error about the document into an Error that quotes nothing.
func (d Document) Explain(err error) *Error {
	message := err.Error()
	fault := &Error{Line: d.Line, Problem: "not valid YAML", Fix: "Check the indentation and the quotes here and just above."}
	if found := errorLine.FindStringSubmatch(message); found != nil {
		line, _ := strconv.Atoi(found[1]) // an absurd number gives 0
		fault.Line += max(line-1, 0)
	}
	if found := fixedMessage.FindStringSubmatch(message); found != nil {
		fault.Problem += ": " + found[1]
	}
	first := func(pattern *regexp.Regexp) int {
		if found := pattern.FindIndex(d.Text); found != nil {
			return d.Line - 1 + lineAt(d.Text, found[1]-1)
		}
		return 0
	}
	for _, foreign := range foreignText {
		if line := first(foreign.pattern); line > 0 {
			return &Error{Line: line, Problem: foreign.problem, Fix: foreign.fix}
		}
	}
	switch {
	case strings.Contains(message, "unknown anchor"):
		fault.Problem, fault.Fix = "an alias names no anchor", "Define the anchor earlier in the same document, or quote a value that starts with *."
	case strings.Contains(message, "exceeded max depth"):
		fault.Problem, fault.Fix = tooDeep.Problem, tooDeep.Fix
	case strings.Contains(message, "excessive aliasing"):
		fault.Problem, fault.Fix = "the document is nearly all aliases, which kubectl refuses too", "Use fewer aliases of aliases."
	case strings.Contains(message, "unexpected end of stream"):
		fault.Fix = "A quote is never closed, or the file is cut off."
	case strings.Contains(message, "cannot unmarshal"), strings.Contains(message, "cannot decode"):
		fault.Problem, fault.Fix = "a value has the wrong type", "Check whether the field takes a string, a number, a list or a mapping."
	case strings.Contains(message, "already defined"):
		fault.Problem, fault.Fix = "a key is given twice", "Remove one."
	case first(templateLine) > 0 && (fault.Line == d.Line || fault.Line <= first(templateLine)+1):
		return &Error{Line: first(templateLine), Problem: isTemplate.Problem, Fix: isTemplate.Fix}
	case strings.Contains(message, "tab character"), strings.Contains(message, "cannot start any token") && first(tabbedLine) > 0:
		return &Error{Line: cmp.Or(first(tabbedLine), fault.Line), Problem: "not valid YAML: a line is indented with a tab", Fix: "Indent with spaces."}
	}
	return fault
}
