// Package marks defines the cty marks that follow a value through every expression and function that uses it. Start
// at [Sensitive] and [LineBreak].
package marks

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/poolform/poolform/internal/redact"
)

type sensitive struct{}

// Sensitive is on values that nothing may show.
var Sensitive = sensitive{}

// LineBreak is on text in which the value of a key=value line runs on into further lines.
type LineBreak struct {
	At hcl.Range // the interpolation that brought the break; zero if a function did
	// Continued is set if a backslash comes before each break, which keeps the value whole in a unit.
	Continued bool
}

var (
	runsOn = regexp.MustCompile(`[\r\n]\s*\S`)
	// Of two backslashes the first escapes the second, and the line ends.
	runsOnBare = regexp.MustCompile(`(^|[^\\])(\\\\)*[\r\n]\s*\S`)
)

// LineBreakIn gives the mark for a value, and whether it has a line break with more to follow.
func LineBreakIn(value string, at hcl.Range) (LineBreak, bool) {
	if !runsOn.MatchString(value) {
		return LineBreak{}, false
	}
	return LineBreak{At: at, Continued: !runsOnBare.MatchString(value)}, true
}

// MidLine reports whether a line has begun after text, given whether it had before.
func MidLine(before bool, text string) bool {
	end := strings.LastIndexByte(text, '\n')
	return before && end < 0 || strings.TrimSpace(text[end+1:]) != ""
}

// IsSensitive reports whether any part of value is sensitive.
func IsSensitive(value cty.Value) bool { return value.HasMarkDeep(Sensitive) }

// MayBeSecret reports whether value is sensitive, or holds a secret of a well-known form that nobody declared.
func MayBeSecret(value cty.Value) bool {
	return IsSensitive(value) || slices.ContainsFunc(appendSecrets(nil, value, true), redact.InText)
}

// Secrets lists the strings and numbers in the sensitive parts of value.
func Secrets(value cty.Value) []string { return appendSecrets(nil, value, false) }

func appendSecrets(secrets []string, value cty.Value, hidden bool) []string {
	hidden = hidden || value.HasMark(Sensitive)
	value, _ = value.Unmark()
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.CanIterateElements():
		for _, element := range value.Elements() {
			secrets = appendSecrets(secrets, element, hidden)
		}
	case hidden && value.Type() == cty.String && value.AsString() != "":
		secrets = append(secrets, value.AsString())
	case hidden && value.Type() == cty.Number:
		secrets = append(secrets, value.AsBigFloat().Text('f', -1))
	}
	return secrets
}
