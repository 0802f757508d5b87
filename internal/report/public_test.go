package report

import (
	"bytes"
	"strings"
	"testing"

	"github.com/poolform/poolform/plan"
)

// forms prints a plan as text, Markdown and HTML.
func forms(t *testing.T, p *plan.Plan) (text, markdown, page string) {
	t.Helper()
	var plainText, html bytes.Buffer
	if Text(&plainText, p, Style{}) != nil || HTML(&html, p) != nil {
		t.Fatal("the plan cannot be printed")
	}
	return plainText.String(), asMarkdown(t, p), html.String()
}

func TestPublishedReportsWithholdPrivateFilesAndOnlyNameUnknownOnes(t *testing.T) {
	file := func(name string) plan.Part { return plan.Part{Kind: plan.PartFile, Name: name} }
	private := plan.Diff{Part: file("/etc/key"), Action: plan.Update, Before: "hunter1\n", After: "hunter2\n", Private: true}
	p := sample()
	p.Changes[1].Diffs = append(p.Changes[1].Diffs, private)
	p.Pools[1].Diffs = append(p.Pools[1].Diffs, private, plan.Diff{Part: file("/etc/a"), Unknown: true}, plan.Diff{Part: file("/etc/b"), Unknown: true})
	text, markdown, page := forms(t, p)
	if !strings.Contains(text, "+ hunter2") || strings.Contains(markdown+page, "hunter") || p.Pools[1].Diffs[len(p.Pools[1].Diffs)-3].After == "" {
		t.Errorf("the private file is in the wrong reports:\n%s\n%s", text, markdown)
	}
	for _, form := range []string{text, markdown, page} {
		if !strings.Contains(form, "~ /etc/a, /etc/b") {
			t.Errorf("the unknown files are not on one line:\n%s", form)
		}
	}
}

func TestANodeThatChangesAtOnceIsNotUntouched(t *testing.T) {
	_, markdown, _ := forms(t, &plan.Plan{Changes: []plan.Change{{Action: plan.Create}}, Nodes: []plan.Node{
		{Name: "a", Pool: "worker", Action: plan.Unchanged, Immediate: []string{"tuning profile fast"}},
		{Name: "b", Pool: "worker", Action: plan.Unchanged, LabelsLost: []string{"a=b"}},
		{Name: "c", Pool: "worker", Action: plan.Unchanged},
	}})
	for _, want := range []string{"No node reboots; 2 nodes to change at once", "2 change at once, 1 untouched", "| worker | 2 | changes at once |", "- the loss of the label a=b on b"} {
		if !strings.Contains(markdown, want) {
			t.Errorf("%q is missing from:\n%s", want, markdown)
		}
	}
}

func TestNoWrappedWordStartsALineAsAWorkflowCommand(t *testing.T) {
	for _, word := range []string{"::error::a", "::ERROR file=a::b", "::stop-commands", "::", "\u00a0::error::a"} {
		for length := textWidth - 20; length < textWidth; length++ {
			text, _, _ := forms(t, &plan.Plan{Findings: []plan.Finding{{Severity: plan.Info, Detail: strings.Repeat("x", length) + " " + word + " more"}}})
			for line := range strings.Lines(text) {
				if strings.HasPrefix(strings.TrimSpace(line), "::") {
					t.Fatalf("a line starts with a command: %q", line)
				}
			}
		}
	}
}
