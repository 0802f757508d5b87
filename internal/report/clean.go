package report

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// logCommand matches what a CI runner would obey in a job's log.
var logCommand = regexp.MustCompile(`^[\s\p{Z}]*::\pL|##(vso)?\[`)

// Clean makes one line of foreign text safe to print. Control codes, line
// breaks among them, and marks that reorder text are spelled out.
func Clean(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r != '\t' && r < utf8.RuneSelf && unicode.IsControl(r):
			fmt.Fprintf(&out, `\x%02x`, r)
		case r >= utf8.RuneSelf && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	clean := out.String()
	if !strings.Contains(clean, "::") && !strings.Contains(clean, "##") { // far quicker than the pattern
		return clean
	}
	return logCommand.ReplaceAllStringFunc(clean, func(command string) string {
		return strings.NewReplacer("::", `:\:`, "##", `#\#`).Replace(command)
	})
}

// CleanLines is Clean for text that may run over several lines.
func CleanLines(text string) string { return strings.Join(cleanLines(text), "\n") }

func cleanLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, Clean(strings.TrimSuffix(line, "\n")))
	}
	return lines
}
