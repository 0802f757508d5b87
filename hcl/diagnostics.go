package hcl

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/mitchellh/go-wordwrap"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/hcl/internal/objects"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/plan"
)

// Diagnostic is one mistake in a configuration. No part of it shows a sensitive value.
type Diagnostic struct {
	Summary string
	Detail  string // what is wrong and how to fix it
	Source  plan.Source

	snippet snippet
}

// Diagnostics is every mistake of one run, by file and line.
type Diagnostics []Diagnostic

// maxDiagnostics keeps a file that is not HCL at all from filling the screen.
const maxDiagnostics = 100

func newDiagnostics(diags hcl.Diagnostics, sources map[string]syntax.Source, sensitive []string) Diagnostics {
	at := func(d *hcl.Diagnostic) hcl.Range { return *cmp.Or(d.Subject, &hcl.Range{}) }
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(at(a).Filename, at(b).Filename), cmp.Compare(at(a).Start.Byte, at(b).Start.Byte))
	})
	// Each instance of a block repeats its mistakes, perhaps with other values.
	type sort struct {
		at      hcl.Range
		summary string
	}
	const repeats = 3
	seen := map[sort][]string{}
	snippets := newSnippets(sources, sensitive)
	var list Diagnostics
	for _, d := range diags {
		key := sort{at(d), d.Summary}
		if slices.Contains(seen[key], d.Detail) || len(seen[key]) >= repeats && d.Subject != nil && d.Subject.Filename != "" {
			continue
		}
		if len(list) == maxDiagnostics {
			return append(list, Diagnostic{Summary: "Too many mistakes", Detail: fmt.Sprintf("Only the first %d are shown.", maxDiagnostics)})
		}
		seen[key] = append(seen[key], d.Detail)
		list = append(list, Diagnostic{
			Summary: printable(d.Summary), Detail: printable(hide(d.Detail, sensitive)), Source: objects.SourceOf(at(d)), snippet: snippets.at(at(d)),
		})
	}
	return list
}

// hide is the last line of defence: messages avoid sensitive values in the first
// place. A short one is hidden only in quotes, since it may also be part of any word.
func hide(text string, sensitive []string) string {
	const short = 6
	for _, value := range slices.SortedFunc(slices.Values(sensitive), func(a, b string) int { return len(b) - len(a) }) {
		if text = strings.ReplaceAll(text, strconv.Quote(value), decode.Hidden); len(value) >= short {
			text = strings.ReplaceAll(text, value, decode.Hidden)
		}
	}
	return text
}

// printable keeps a file's control codes from reaching the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case unicode.IsSpace(c):
			return ' '
		case !unicode.IsGraphic(c):
			return utf8.RuneError
		}
		return c
	}, text)
}

// Error lists all the mistakes, one on each line.
func (d Diagnostics) Error() string { return d.Plain().Error() }

// Plain gives the diagnostics in the form that plain manifests and the planner use.
func (d Diagnostics) Plain() plan.Diagnostics {
	mistakes := make(plan.Diagnostics, len(d))
	for i, one := range d {
		mistakes[i] = plan.Diagnostic{Summary: one.Summary, Detail: one.Detail, Source: one.Source, Snippet: one.snippet.text}
	}
	return mistakes
}

// Write prints the diagnostics for a person, with text wrapped at width columns unless that is 0.
func (d Diagnostics) Write(w io.Writer, width int, color bool) error {
	paint := func(code, text string) string {
		if !color {
			return text
		}
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	const red, bold = "1;31", "1"
	var out strings.Builder
	for i, one := range d {
		if i > 0 {
			out.WriteByte('\n')
		}
		fmt.Fprintf(&out, "%s %s\n", paint(red, "Error:"), paint(bold, one.Summary))
		if one.Source.Line > 0 {
			fmt.Fprintf(&out, "  %s\n", printable(one.Source.String()))
		}
		if s := one.snippet; s.text != "" {
			line := strconv.Itoa(one.Source.Line)
			fmt.Fprintf(&out, "  %s | %s\n", line, s.text)
			fmt.Fprintf(&out, "  %*s | %*s%s\n", len(line), "", s.column, "", paint(red, strings.Repeat("^", s.width)))
		}
		if detail := strings.Join(strings.Fields(one.Detail), " "); detail != "" {
			if width > 2 {
				detail = wordwrap.WrapString(detail, uint(width-2))
			}
			fmt.Fprintf(&out, "  %s\n", strings.ReplaceAll(detail, "\n", "\n  "))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
