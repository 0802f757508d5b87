package report

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/poolform/poolform/plan"
)

func asMarkdown(t *testing.T, p *plan.Plan) string {
	t.Helper()
	return printed(t, func(w io.Writer) error { return Markdown(w, p) })
}

func TestMarkdownPutsTheVerdictFirstAndFoldsDifferences(t *testing.T) {
	golden(t, "plan.md", asMarkdown(t, sample()))
}

// elements renders Markdown as GitHub's dialect, raw HTML included, and counts the tags.
func elements(t *testing.T, markdown string) (map[string]int, string) {
	t.Helper()
	var page bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := renderer.Convert([]byte(markdown), &page); err != nil {
		t.Fatal(err)
	}
	tags := map[string]int{}
	for _, tag := range regexp.MustCompile(`</?[a-z0-9]+`).FindAllString(page.String(), -1) {
		tags[tag]++
	}
	return tags, page.String()
}

func TestForeignTextAddsNoMarkup(t *testing.T) {
	got, page := elements(t, asMarkdown(t, hostile()))
	delete(got, "<br")
	want := map[string]int{}
	for tag, n := range map[string]int{
		"h3": 1, "p": 3, "strong": 5, "ul": 1, "li": 1, "table": 1, "thead": 1, "tbody": 1, "tr": 3, "th": 4, "td": 8,
		"details": 2, "summary": 2, "pre": 3, "code": 5,
	} {
		want["<"+tag], want["</"+tag] = n, n
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("elements (-want +got):\n%s\n%s", diff, page)
	}
	if outside := regexp.MustCompile(`(?s)<code.*?</code>`).ReplaceAllString(page, ""); strings.Contains(outside, "@all") {
		t.Error("a mention gets through")
	}
}

func TestALineOfAFindingCannotOpenABlock(t *testing.T) {
	for _, start := range []string{"- a", "+ a", "1. a", "1) a", "# a", "> a", "===", "---", "    a", "~~~", "[a]: b", "<div>", "$$"} {
		tags, page := elements(t, markdownFinding(plan.Finding{Severity: plan.Info, Summary: "s", Detail: start}))
		if want := map[string]int{"<p": 1, "</p": 1, "<strong": 1, "</strong": 1, "<br": 1}; !cmp.Equal(tags, want) {
			t.Errorf("%q became %s", start, page)
		}
	}
}

func TestMarkdownStaysUnderTheCommentLimitAndSaysWhatItCut(t *testing.T) {
	p := large(2000)
	p.Changes = nil
	for i := range 500 {
		p.Changes = append(p.Changes, plan.Change{
			Action: plan.Create, Ref: plan.Ref{Kind: "MachineConfig", Name: fmt.Sprint("config-", i)},
			Diffs: []plan.Diff{{Part: plan.Part{Kind: plan.PartFile, Name: "/etc/a"}, After: strings.Repeat("a line of a file\n", 300)}},
		})
	}
	p.Findings = append(p.Findings, plan.Finding{Code: "quorum-at-risk", Severity: plan.Error, Summary: strings.Repeat("long ", 50_000)})
	text := asMarkdown(t, p)
	if len(text) > 65_536 {
		t.Errorf("%d bytes", len(text))
	}
	shown := strings.Count(text, "<code>create ")
	for _, want := range []string{"1000 nodes reboot", "quorum-at-risk", "100 more lines cut", fmt.Sprintf("**Cut to fit a comment:** %d changes.", 500-shown)} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q; it ends: %s", want, text[len(text)-200:])
		}
	}
}
