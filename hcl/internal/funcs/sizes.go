package funcs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/hcl/internal/meter"
	"github.com/poolform/poolform/hcl/internal/syntax"
)

// sizeCheck refuses a call whose result would be far larger than its arguments.
type sizeCheck func(m *meter.Meter, args []cty.Value) error

var sizeChecks = map[string]sizeCheck{
	"format":     func(m *meter.Meter, args []cty.Value) error { return formatted(m, args, 1) },
	"formatlist": func(m *meter.Meter, args []cty.Value) error { return formatted(m, args, longest(args)) },
	"indent": func(m *meter.Meter, args []cty.Value) error {
		spaces, _ := args[0].AsBigFloat().Float64()
		return m.Allow(0, spaces*float64(1+strings.Count(args[1].AsString(), "\n")))
	},
	"join": func(m *meter.Meter, args []cty.Value) error {
		return m.Allow(0, bytesIn(args[0])*longest(args)*float64(len(args)-1))
	},
	"split": func(m *meter.Meter, args []cty.Value) error {
		return m.Allow(float64(strings.Count(args[1].AsString(), args[0].AsString())), 0)
	},
	"regexall": func(m *meter.Meter, args []cty.Value) error {
		return m.Allow(matches(args[0].AsString(), args[1].AsString())*float64(1+strings.Count(args[0].AsString(), "(")), 0)
	},
	"replace": func(m *meter.Meter, args []cty.Value) error {
		subject, replacement := args[0].AsString(), args[2].AsString()
		if pattern, ok := slashed(args[1].AsString()); ok {
			count := matches(pattern, subject)
			return m.Allow(count, count*bytesIn(args[2])+float64(strings.Count(replacement, "$"))*bytesIn(args[0]))
		}
		return m.Allow(0, float64(strings.Count(subject, args[1].AsString()))*bytesIn(args[2]))
	},
	"setproduct": func(m *meter.Meter, args []cty.Value) error {
		size := float64(len(args) + 1)
		for _, arg := range args {
			size *= longest([]cty.Value{arg})
		}
		return m.Allow(size, 0)
	},
	// distinct compares every pair.
	"distinct": func(m *meter.Meter, args []cty.Value) error { return m.Step(int(longest(args) * longest(args) / 8)) },
	"parseint": func(m *meter.Meter, args []cty.Value) error { return digits(m, args[0]) },
	"tonumber": func(m *meter.Meter, args []cty.Value) error { return digits(m, args[0]) },
	"csvdecode": func(m *meter.Meter, args []cty.Value) error {
		return m.Allow(float64(strings.Count(args[0].AsString(), ",")+strings.Count(args[0].AsString(), "\n")), 0)
	},
	"jsondecode": func(_ *meter.Meter, args []cty.Value) error { return syntax.CheckJSON([]byte(args[0].AsString())) },
	"yamldecode": func(m *meter.Meter, args []cty.Value) error { return checkYAML(m, args[0].AsString()) },
}

func bytesIn(text cty.Value) float64 { return float64(len(text.AsString())) }

func longest(args []cty.Value) float64 {
	length := 1
	for _, arg := range args {
		if arg.CanIterateElements() {
			length = max(length, arg.LengthInt())
		}
	}
	return float64(length)
}

func digits(m *meter.Meter, value cty.Value) error {
	if value.Type() == cty.String && bytesIn(value) > 1024 {
		return m.Refuse("a number has more than 1024 digits")
	}
	return nil
}

func matches(pattern, subject string) float64 {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return 0 // the function reports it
	}
	return float64(len(compiled.FindAllStringIndex(subject, meter.MaxElements+1)))
}

var verb = regexp.MustCompile(`%(?:%|[-+# 0]*(\d*)(?:\.(\d*))?(\[)?)`)

// formatted bounds the widths of a format, and the arguments that it can repeat.
func formatted(m *meter.Meter, args []cty.Value, times float64) error {
	size, largest := bytesIn(args[0]), 0.0
	for _, arg := range args[1:] {
		if arg.Type() != cty.String {
			continue
		}
		size, largest = size+bytesIn(arg), max(largest, bytesIn(arg))
		if number, err := cty.ParseNumberVal(arg.AsString()); len(arg.AsString()) < 64 && err == nil && numeric.MatchString(args[0].AsString()) {
			_ = m.Made(number)
		}
	}
	for _, found := range verb.FindAllStringSubmatch(args[0].AsString(), -1) {
		width, _ := strconv.ParseFloat(found[1], 64)
		precision, _ := strconv.ParseFloat(found[2], 64)
		if size += width + precision; found[3] != "" {
			size += largest
		}
	}
	return m.Allow(0, size*times)
}

// numeric finds a verb that turns a string into a number.
var numeric = regexp.MustCompile(`%[-+# 0-9.\[\]]*[bdoxXeEfgG]`)

// checkYAML refuses a document whose aliases expand too far, or whose strings would change.
func checkYAML(m *meter.Meter, text string) error {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	count := 0
	var walk func(node *yaml.Node, depth int) error
	walk = func(node *yaml.Node, depth int) error {
		if count++; depth > meter.MaxNesting {
			return fmt.Errorf("it is nested more than %d deep", meter.MaxNesting)
		}
		if node.Alias != nil {
			return walk(node.Alias, depth+1)
		}
		for _, child := range node.Content {
			if err := walk(child, depth+1); err != nil {
				return err
			}
		}
		return errors.Join(m.Allow(float64(count), 0), syntax.Exact(node.Value))
	}
	return walk(&document, 0)
}
