package report

import (
	"io"

	"github.com/poolform/poolform/internal/history"
	"github.com/poolform/poolform/internal/words"
)

// Comparison is the difference between two rendered configs.
type Comparison struct{ *history.Comparison }

func (c Comparison) describe(side history.Side) string {
	text := side.Config
	switch side.Kind {
	case history.NodeSubject:
		text += ", which node " + side.Name + " runs"
	case history.PoolSubject:
		text += ", the target of pool " + side.Name
	}
	if c.From.Source != c.To.Source {
		text += ", in " + side.Source
	}
	return Clean(text)
}

func (c Comparison) count() string {
	switch {
	case len(c.Changes) > 0:
		return words.Count(len(c.Changes), "difference")
	case len(c.Redacted) > 0:
		return "no difference that can be seen"
	}
	return "no difference"
}

// Text prints the comparison for a person. Its last line says what the step costs a node.
func (c Comparison) Text(w io.Writer, style Style) error {
	out := &page{Style: style}
	out.line(out.paint(bold, "From:"), " ", c.describe(c.From))
	out.line(out.paint(bold, "To:"), "   ", c.describe(c.To))
	out.gap()
	out.changes("  ", c.Changes, usualLines)
	out.gap()
	out.paragraph(redactedNote(c.Step))
	out.gap()
	out.line(out.paint(bold, "Diff:"), " ", c.count(), ".")
	out.line(out.paint(bold, "Cost to a node:"), " ", out.paint(actionInks[c.Action], stepCost(c.Step)), ".")
	return out.writeTo(w)
}

// Markdown prints the comparison as a comment, with each difference folded.
func (c Comparison) Markdown(w io.Writer) error {
	out := &comment{whole: "`-o json` has"}
	out.write("### poolform diff: %s\n\n", c.count())
	out.write("**From:** %s\\\n**To:** %s\\\n**Cost to a node:** %s.\n\n", inline(c.describe(c.From)), inline(c.describe(c.To)), inline(stepCost(c.Step)))
	if note := redactedNote(c.Step); note != "" {
		out.write("%s\n\n", inline(note))
	}
	for _, change := range c.Changes {
		out.offer("difference", foldedChange(change))
	}
	return out.writeTo(w)
}

type comparisonJSON struct {
	FormatVersion string   `json:"format_version"`
	From          sideJSON `json:"from"`
	To            sideJSON `json:"to"`
	Differs       bool     `json:"differs"`
	stepJSON
}

type sideJSON struct {
	Kind   history.SubjectKind `json:"kind"`
	Name   string              `json:"name"`
	Config string              `json:"config"`
	Source string              `json:"source"`
}

// JSON prints the comparison for programs.
func (c Comparison) JSON(w io.Writer) error {
	side := func(s history.Side) sideJSON { return sideJSON{s.Kind, s.Name, s.Config, s.Source} }
	return writeJSON(w, comparisonJSON{formatVersion, side(c.From), side(c.To), c.Differs(), stepToJSON(c.Step)})
}
