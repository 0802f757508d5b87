package report

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/poolform/poolform/plan"
)

func asText(t *testing.T, p *plan.Plan, style Style) string {
	t.Helper()
	return printed(t, func(w io.Writer) error { return Text(w, p, style) })
}

func TestTextShowsBlocksPoolsAndWhoReboots(t *testing.T) {
	golden(t, "plan.txt", asText(t, sample(), Style{}))
}

func TestColorAddsNothingButColor(t *testing.T) {
	colored := asText(t, sample(), Style{Color: true})
	if !strings.Contains(colored, "\x1b[1;31mREBOOT") {
		t.Error("a reboot is not shown in red")
	}
	if got := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored, ""); got != asText(t, sample(), Style{}) {
		t.Errorf("without its colors the text differs:\n%s", got)
	}
}

func TestClosingLineCountsEveryRebootThatItDoesNotName(t *testing.T) {
	p := large(2000)
	p.Nodes[0].Deferred, p.Nodes[2].Caused = true, false
	want := "1000 reboot (node-0000, then node-0004, then node-0008, then node-0012, then node-0016, then node-0020 and 994 more; " +
		"1 only once released; 1 with or without this plan), 0 drain only, 1000 update live, 0 untouched"
	if got := conclusion(p); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLongDifferencesAreCutUnlessAllIsAskedFor(t *testing.T) {
	p := sample()
	p.Changes[1].Diffs = []plan.Diff{{Part: plan.Part{Kind: plan.PartFile, Name: "/a"}, After: strings.Repeat("line\n", 99) + "last\n"}}
	if got := asText(t, p, Style{}); !strings.Contains(got, "# 40 more lines (--full shows them)") || strings.Contains(got, "+ last") {
		t.Errorf("not cut:\n%s", got)
	}
	if got := asText(t, p, Style{Full: true}); !strings.Contains(got, "+ last") {
		t.Errorf("cut:\n%s", got)
	}
}

func TestForeignTextCannotSteerATerminalOrARunner(t *testing.T) {
	p := hostile()
	explanation := &plan.Explanation{Node: p.Nodes[0], From: attack, To: attack, Diffs: p.Pools[0].Diffs}
	history := *explanation
	history.Part = &plan.PartHistory{Part: p.Pools[0].Diffs[0].Part, Policy: attack, Suppliers: []plan.Supplier{{Config: attack, GeneratedBy: attack}}}
	for name, write := range map[string]func(io.Writer) error{
		"plan":     func(w io.Writer) error { return Text(w, p, Style{}) },
		"explain":  func(w io.Writer) error { return Explanation(w, explanation, Style{}) },
		"history":  func(w io.Writer) error { return Explanation(w, &history, Style{}) },
		"clusters": func(w io.Writer) error { return hostileFleet().Text(w, Style{}) },
		"mistakes": func(w io.Writer) error {
			return Diagnostics(w, plan.Diagnostics{{Summary: attack, Detail: attack, Snippet: plan.Snippet{Text: attack}, Source: plan.Source{File: attack}}}, Style{})
		},
	} {
		text := printed(t, write)
		if at := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }); at >= 0 {
			t.Errorf("%s: a control code gets through: %q", name, text[at:])
		}
		if regexp.MustCompile(`(?m)^\s*::error`).MatchString(text) {
			t.Errorf("%s: a workflow command gets through:\n%s", name, text)
		}
		if !strings.Contains(text, `x\x1b[2J\r`) {
			t.Errorf("%s: the text is not shown at all:\n%s", name, text)
		}
	}
}

func TestCleanLeavesOrdinaryTextAlone(t *testing.T) {
	for _, text := range []string{"::1 localhost", "fd00::1", "Zürich\t東京", `a\nb`} {
		if got := Clean(text); got != text {
			t.Errorf("Clean(%q) = %q", text, got)
		}
	}
}

func TestAnnotationsSitOnTheirLines(t *testing.T) {
	annotations := Annotations(sample())
	golden(t, "github.txt", printed(t, func(w io.Writer) error { return GitHub(w, annotations) }))
	golden(t, "gitlab.json", printed(t, func(w io.Writer) error { return GitLab(w, annotations) }))

	annotations = Annotations(hostile())
	text := printed(t, func(w io.Writer) error { return GitHub(w, annotations) })
	if lines := strings.Count(text, "\n"); lines != len(annotations) {
		t.Errorf("%d annotations became %d lines:\n%s", len(annotations), lines, text)
	}
}
