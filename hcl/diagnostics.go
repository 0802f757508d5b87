package hcl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/hcl/internal/objects"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/plan"
)

// maxDiagnostics keeps a file that is not HCL at all from filling the screen.
const maxDiagnostics = 100

// newDiagnostics sorts HCL's diagnostics by file and line. No part of the result shows a sensitive value.
func newDiagnostics(diags hcl.Diagnostics, sources map[string]syntax.Source, sensitive []string) plan.Diagnostics {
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
	var list plan.Diagnostics
	for _, d := range diags {
		key := sort{at(d), d.Summary}
		if slices.Contains(seen[key], d.Detail) || len(seen[key]) >= repeats && d.Subject != nil && d.Subject.Filename != "" {
			continue
		}
		if len(list) == maxDiagnostics {
			return append(list, plan.Diagnostic{Summary: "Too many mistakes", Detail: fmt.Sprintf("Only the first %d are shown.", maxDiagnostics)})
		}
		seen[key] = append(seen[key], d.Detail)
		list = append(list, plan.Diagnostic{
			Summary: printable(d.Summary), Detail: printable(hide(d.Detail, sensitive)), Source: objects.SourceOf(at(d)), Snippet: snippets.at(at(d)),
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
