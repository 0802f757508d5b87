package tuned

import (
	"errors"
	"regexp"
	"strings"
)

// expander holds TuneD's variables while one profile loads.
type expander struct {
	budget
	host      Host
	variables map[string]string
	// leftover holds the variables of the profile that the daemon ran before.
	leftover map[string]string
	// unreadFile is a variables file on the node, which may define any name.
	unreadFile string
}

var (
	variableName    = regexp.MustCompile(`^[\pL\pN_]+$`)
	reference       = regexp.MustCompile(`\\?\$\{[\pL\pN_]+\}`)
	escapedVariable = regexp.MustCompile(`\\(\$\{[\pL\pN_]+\})`)
	escapedFunction = regexp.MustCompile(`\\(\$\{f:.*\})`)
)

// define evaluates a [variables] section, once and in order. Upstream: Variables.add_from_cfg.
func (e *expander) define(variables *section) error {
	for _, name := range variables.keys {
		value := variables.values[name]
		var err error
		switch {
		case name == "include":
			err = e.readFile(value)
		case variableName.MatchString(name):
			e.variables[name], err = e.expand(value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *expander) readFile(path string) error {
	if stock, found := stockVariableFiles[path]; found {
		return e.define(stock)
	}
	if path == "" {
		return nil
	}
	e.unreadFile = path
	for name, value := range e.variables {
		e.variables[name] = opaque(causeFile, path, name, value)
	}
	return nil
}

func (e *expander) lookup(name string) (string, bool) {
	if value, found := e.variables[name]; found {
		return value, true
	}
	if e.unreadFile != "" {
		return opaque(causeFile, e.unreadFile, name), true
	}
	value, found := e.leftover[name]
	return value, found
}

// expand replaces variables, then calls functions. Upstream: Variables.expand.
func (e *expander) expand(text string) (string, error) {
	if !strings.Contains(text, "${") {
		return text, e.spend(len(text))
	}
	size := len(text)
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '\\' || size > maxValue {
			return match
		}
		value, found := e.lookup(match[2 : len(match)-1])
		if !found {
			return match
		}
		size += len(value)
		return value
	})
	if size > maxValue {
		return "", errValueTooLong
	}
	if err := e.spend(size + stepCost); err != nil {
		return "", err
	}
	text, err := e.callFunctions(unescape(escapedVariable, text))
	return unescape(escapedFunction, text), err
}

func unescape(escaped *regexp.Regexp, text string) string {
	if !strings.Contains(text, `\${`) {
		return text
	}
	return escaped.ReplaceAllString(text, "$1")
}

// callFunctions replaces each ${f:...}, innermost first, and does not look at
// the results again. Upstream: Functions._process.
func (e *expander) callFunctions(text string) (string, error) {
	var out []byte
	var open []int // where each unclosed ${ starts in out
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], "${") {
			open = append(open, len(out))
		}
		if text[i] != '}' {
			out = append(out, text[i])
			continue
		}
		if len(open) == 0 {
			return string(out) + text[i:], nil // upstream gives up on the rest
		}
		start := open[len(open)-1]
		open = open[:len(open)-1]
		if start > 0 && out[start-1] == '\\' {
			out = append(out, '}')
			continue
		}
		result, err := e.call(string(out[start:]))
		switch {
		case errors.Is(err, errNoResult):
			out = append(out, '}')
			continue
		case err != nil:
			return "", err
		}
		if out = append(out[:start], result...); len(out) > maxValue {
			return "", errValueTooLong
		}
		if len(out) == 0 && i+1 < len(text) {
			// Upstream's cursor cannot go below 0, so it passes over one character.
			i++
			out = append(out, text[i])
		}
	}
	return string(out), nil
}

// splitCall splits "${f:name:argument" on the colons that have no backslash before them.
func splitCall(call string) []string {
	var parts []string
	start := 0
	for i := range len(call) {
		if call[i] == ':' && (i == 0 || call[i-1] != '\\') {
			parts, start = append(parts, call[start:i]), i+1
		}
	}
	parts = append(parts, call[start:])
	for i := range parts {
		parts[i] = strings.ReplaceAll(parts[i], `\:`, ":")
	}
	return parts
}
