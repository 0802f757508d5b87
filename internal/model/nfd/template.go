package nfd

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"
)

// Limits on one run of a template, far above real use: a label has at most 381 bytes.
const (
	maxTemplateBytes = 16 << 10
	maxOutputBytes   = 256 << 10
	maxValueBytes    = 4 << 10
	maxSteps         = 20_000 // turns of a range and calls of a template
)

// errUnpredictable is for a template that NFD may well run, and this model cannot.
var errUnpredictable = errors.New("its template cannot be predicted")

// templateData is the matched elements by source and feature.
type templateData = map[string]map[string][]element

// labelTemplate is a labelsTemplate or a varsTemplate. It is not safe for concurrent use.
type labelTemplate struct {
	text   string
	parsed *template.Template
	// broken is why it cannot run. One that has passed a limit is not run for the next node.
	broken error
	steps  int
}

var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\d{4}|\*)`)

// compileTemplate returns nil for no text.
func compileTemplate(text string) *labelTemplate {
	if text == "" {
		return nil
	}
	t := &labelTemplate{text: text}
	if len(text) > maxTemplateBytes {
		t.broken = fmt.Errorf("%w: it is longer than %d bytes", errUnpredictable, maxTemplateBytes)
		return t
	}
	// These replace the built-in functions that can make a string longer.
	functions := template.FuncMap{
		"print": bounded(fmt.Sprint), "println": bounded(fmt.Sprintln),
		"html": bounded(template.HTMLEscaper), "js": bounded(template.JSEscaper), "urlquery": bounded(template.URLQueryEscaper),
		"printf": func(format string, args ...any) (string, error) {
			if len(format) > maxValueBytes || wideVerb.MatchString(format) {
				return "", errTooLong
			}
			return bounded(func(args ...any) string { return fmt.Sprintf(format, args...) })(args...)
		},
	}
	t.parsed, t.broken = template.New("").Funcs(functions).Option("missingkey=error").Parse(text)
	if t.broken != nil {
		if strings.Contains(t.broken.Error(), "not defined") { // newer releases have Sprig's functions
			t.broken = fmt.Errorf("%w: %w", errUnpredictable, t.broken)
		}
		return t
	}
	counting := template.FuncMap{"step": t.step}
	step := template.Must(template.New("").Funcs(counting).Parse("{{step}}")).Root.Nodes[0]
	for _, defined := range t.parsed.Funcs(counting).Templates() {
		countSteps(defined.Root, step, true)
	}
	return t
}

var errTooLong = fmt.Errorf("%w: it makes too much text", errUnpredictable)

func bounded(format func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		size := 0
		for _, arg := range args {
			if size += len(fmt.Sprint(arg)); size > maxValueBytes {
				return "", errTooLong
			}
		}
		if text := format(args...); len(text) <= maxValueBytes {
			return text, nil
		}
		return "", errTooLong
	}
}

func (t *labelTemplate) step() (string, error) {
	if t.steps++; t.steps > maxSteps {
		return "", fmt.Errorf("%w: it takes more than %d steps", errUnpredictable, maxSteps)
	}
	return "", nil
}

// countSteps puts step at the start of every body that can repeat.
func countSteps(list *parse.ListNode, step parse.Node, repeats bool) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch = &node.BranchNode
		default:
			continue
		}
		countSteps(branch.List, step, branch.NodeType == parse.NodeRange)
		countSteps(branch.ElseList, step, false)
	}
	if repeats {
		list.Nodes = append([]parse.Node{step}, list.Nodes...)
	}
}

type cappedText struct{ strings.Builder }

func (c *cappedText) Write(p []byte) (int, error) {
	if c.Len()+len(p) > maxOutputBytes {
		return 0, errTooLong
	}
	return c.Builder.Write(p)
}

// expand runs the template, which may be nil, and adds its key=value lines to into. Upstream: ExpandMap.
func (t *labelTemplate) expand(data templateData, into map[string]string) error {
	if t == nil {
		return nil
	}
	if t.broken != nil {
		return t.broken
	}
	var text cappedText
	t.steps = 0
	if err := t.parsed.Execute(&text, data); err != nil {
		if errors.Is(err, errUnpredictable) {
			t.broken = err
		}
		return err
	}
	for line := range strings.Lines(text.String()) {
		if line = strings.TrimSpace(line); line != "" {
			key, value, ok := strings.Cut(line, "=")
			if !ok {
				return fmt.Errorf("its template gives the line %q, which is not key=value", line)
			}
			into[key] = value
		}
	}
	return nil
}

// mayGive reports whether the template could give a label, judging by its text alone.
func (t *labelTemplate) mayGive(key string) bool {
	if t == nil {
		return false
	}
	namespace, _, _ := strings.Cut(key, "/")
	return inFeatureNamespace(key) || strings.Contains(t.text, namespace) || strings.Contains(t.text, "}}/") || strings.Contains(t.text, "}}.")
}
