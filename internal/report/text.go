package report

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// usualLines is how much of one difference is shown unless all is asked for.
const usualLines = 60

// Text prints a plan for a person. Its last line says who reboots.
func Text(w io.Writer, p *plan.Plan, style Style) error {
	out := &page{Style: style}
	blocks := blocksOf(p)
	out.contents(contents{blocks, renderedOf(p)})
	out.impacts(p)
	out.findings(p.Findings)
	out.outputs(p.Outputs)

	if p.Stopped() {
		consequence := "This plan cannot be applied."
		if p.Upgrade != nil {
			consequence = "Do not start the upgrade yet."
		}
		out.line(out.paint(boldRed, "Stopped:"), " ", words.Count(countFindings(p, plan.Error), "error"), " above. ", consequence)
	}
	if lines := upgradeLines(p); lines != nil {
		out.line(out.paint(bold, "Upgrade:"), " ", lines[0])
		for _, text := range lines[1:] {
			out.line("  ", text)
		}
	}
	out.line(out.paint(bold, "Plan:"), " ", changeCounts(p, blocks), ".")
	if time := estimate(p); time != "" {
		out.line(out.paint(bold, "Time:"), " ", time, ".")
	}
	out.line(out.paint(bold, "Nodes:"), " ", conclusion(p), ".")
	return out.writeTo(w)
}

func (p *page) contents(c contents) {
	if len(c.Blocks) > 0 {
		p.blocks(c.Blocks)
	}
	if len(c.Rendered) > 0 {
		p.line("  ", p.paint(bold, "What the operators make of it:"))
		for _, e := range c.Rendered {
			p.line("    ", e.What)
			p.diffLines(e.Lines)
		}
		p.gap()
	}
}

func (p *page) blocks(blocks []block) {
	var rows [][]cell
	var lines [][]line
	for _, b := range blocks {
		title := cell{string(signOf(b.Action)) + " " + b.Title, signInks[signOf(b.Action)]}
		for _, e := range b.Entries {
			rows, lines = append(rows, []cell{title, {e.What, plain}, {e.Source, dim}}), append(lines, e.Lines)
			title = cell{}
		}
	}
	for i, text := range p.aligned(rows) {
		p.line("  ", text)
		p.diffLines(lines[i])
	}
	p.gap()
}

func (p *page) diffLines(lines []line) {
	if !p.Full {
		lines = atMost(lines, usualLines, " (--full shows them)")
	}
	for _, l := range lines {
		p.line("      ", p.paint(signInks[l.Sign], l.String()))
	}
}

func (p *page) impacts(of *plan.Plan) {
	p.table([]string{"POOL", "NODES", "IMPACT", "BECAUSE"}, lists.Map(impactsOf(of), func(row impact) []cell {
		return []cell{{row.Pool, plain}, {strconv.Itoa(len(row.Nodes)), plain}, {row.What, actionInks[row.Action]}, {row.Because, plain}}
	}))
	if immediate := immediateOf(of); len(immediate) > 0 {
		p.line("  ", p.paint(bold, "At once, with no reboot and whatever is paused:"))
		for _, text := range immediate {
			p.line("    ", text)
		}
		p.gap()
	}
}

// Findings prints findings on their own.
func Findings(w io.Writer, findings []plan.Finding, style Style) error {
	out := &page{Style: style}
	out.findings(findings)
	return out.writeTo(w)
}

func (p *page) findings(findings []plan.Finding) {
	for _, f := range findings {
		p.line(p.paint(severityInks[f.Severity], findingLabel(f)+":"), " ", p.paint(bold, Clean(f.Summary)))
		if source := f.Source.String(); source != "" {
			p.line("  ", p.paint(dim, "at "+Clean(source)))
		}
		p.paragraph(f.Detail)
		if len(f.Nodes) > 0 {
			p.paragraph("Nodes: " + words.ListSome(f.Nodes, 8))
		}
		if f.Fix != "" {
			p.paragraph("Fix: " + f.Fix)
		}
		for _, text := range cleanLines(f.Snippet) {
			p.line("      ", text)
		}
		p.gap()
	}
}

// findingLabel gives "warning [static-pod]".
func findingLabel(f plan.Finding) string {
	if f.Allowed {
		return string(f.Severity) + " [" + Clean(string(f.Code)) + ", allowed]"
	}
	return string(f.Severity) + " [" + Clean(string(f.Code)) + "]"
}

func (p *page) outputs(outputs []plan.Output) {
	if len(outputs) == 0 {
		return
	}
	p.line(p.paint(bold, "Outputs:"))
	for _, output := range outputs {
		value := "(sensitive)"
		if !output.Sensitive {
			value = Clean(string(output.Value))
		}
		p.line("  ", Clean(output.Name), " = ", value)
	}
	p.gap()
}

// Diagnostics prints faults of the input.
func Diagnostics(w io.Writer, diagnostics plan.Diagnostics, style Style) error {
	out := &page{Style: style}
	for _, d := range diagnostics {
		out.gap()
		out.line(out.paint(boldRed, "Error:"), " ", out.paint(bold, Clean(d.Summary)))
		if source := d.Source.String(); source != "" {
			out.line("  ", Clean(source))
		}
		if number := strconv.Itoa(d.Source.Line); d.Snippet.Text != "" {
			out.line("  ", number, " | ", Clean(d.Snippet.Text))
			out.line(fmt.Sprintf("  %*s | %*s", len(number), "", d.Snippet.Column, ""), out.paint(boldRed, strings.Repeat("^", d.Snippet.Width)))
		}
		out.paragraph(d.Detail)
	}
	return out.writeTo(w)
}
