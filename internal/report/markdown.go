package report

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

const (
	// commentLimit keeps a report inside GitHub's 65,536 characters, with room
	// for what a pipeline puts around it. It counts bytes, which is stricter.
	commentLimit = 60_000
	// longestInline bounds one name or sentence, so that none can crowd out the rest.
	longestInline = 2_000
	markdownLines = 200
)

// Markdown prints a plan as a comment on a pull request. The verdict, the table and what happens at once come first.
// Errors and warnings follow, and the rest is folded. What does not fit is left out, and counted at the end.
func Markdown(w io.Writer, p *plan.Plan) error {
	out := &comment{}
	p = forPublic(p)
	blocks := blocksOf(p)
	out.write("### poolform: %s\n\n", inline(headline(p)))
	out.write("**Nodes:** %s.\\\n**Plan:** %s.", inline(conclusion(p)), changeCounts(p, blocks))
	if time := estimate(p); time != "" {
		out.write("\\\n**Time:** %s.", time)
	}
	if lines := upgradeLines(p); lines != nil {
		out.write("\\\n**Upgrade:** %s", inline(strings.Join(lines, " ")))
	}
	out.write("\n\n| Pool | Nodes | Impact | Because |\n|---|--:|---|---|\n")
	for _, row := range impactsOf(p) {
		what := inline(row.What)
		if row.Action.WorseThan(plan.Live) {
			what = "**" + what + "**"
		}
		// Half the room at most: errors must not be crowded out by a long table.
		out.offerWithin(commentLimit/2, "table row", fmt.Sprintf("| %s | %d | %s | %s |\n", inline(row.Pool), len(row.Nodes), what, inline(row.Because)))
	}
	out.write("\n")
	if changes := immediateOf(p); len(changes) > 0 {
		out.offer("note", "**At once, whatever is paused:**\n\n- "+strings.Join(lists.Map(changes, inline), "\n- ")+"\n\n")
	}
	for _, severity := range []plan.Severity{plan.Error, plan.Warning} {
		for _, finding := range p.Findings {
			if finding.Severity == severity {
				out.offer("finding", markdownFinding(finding))
			}
		}
	}
	out.changes(blocks)
	if rendered := renderedOf(p); len(rendered) > 0 {
		out.offer("change", folded("what the operators make of it", rendered))
	}
	out.notes(lists.Filter(p.Findings, func(f plan.Finding) bool { return f.Severity == plan.Info }))
	return out.writeTo(w)
}

// changes folds each change. Those that are not this revision's, or that reach no node, are only named.
func (c *comment) changes(blocks []block) {
	var owed, idle []string
	for _, b := range blocks {
		switch title := string(b.Action) + " " + b.Title; {
		case b.ReachesNoNode:
			idle = append(idle, title)
		case b.InBase:
			owed = append(owed, title)
		default:
			c.offer("change", folded(title, b.Entries))
		}
	}
	if len(owed) > 0 {
		c.offer("change", details(words.Count(len(owed), "change")+" that the base revision already has", fenced("text", owed)))
	}
	if len(idle) > 0 {
		c.offer("change", details(words.Count(len(idle), "ConfigMap")+" that no node gets", fenced("text", idle)))
	}
}

// notes folds the findings that only inform. The objects that reach no node get a line of their own.
func (c *comment) notes(findings []plan.Finding) {
	var notes, others []string
	for _, f := range findings {
		if f.Code == plan.CodeNotConsidered {
			others = append(others, details(Clean(f.Summary), fenced("text", cleanLines(f.Detail))))
		} else {
			notes = append(notes, markdownFinding(f))
		}
	}
	if len(notes) > 0 {
		c.offer("finding", details(words.Count(len(notes), "note"), strings.Join(notes, "")))
	}
	for _, text := range others {
		c.offer("finding", text)
	}
}

// comment gathers Markdown up to the limit.
type comment struct {
	text strings.Builder
	cut  []omission
	// whole names the format that has what is cut, with its verb, if that is not a plan's.
	whole string
}

type omission struct {
	noun  string
	count int
}

func (c *comment) write(format string, values ...any) { fmt.Fprintf(&c.text, format, values...) }

func (c *comment) offer(noun, piece string) { c.offerWithin(commentLimit, noun, piece) }

func (c *comment) offerWithin(limit int, noun, piece string) {
	const roomToSaySo = 300
	if c.text.Len()+len(piece) <= limit-roomToSaySo {
		c.text.WriteString(piece)
		return
	}
	if len(c.cut) == 0 || c.cut[len(c.cut)-1].noun != noun {
		c.cut = append(c.cut, omission{noun: noun})
	}
	c.cut[len(c.cut)-1].count++
}

func (c *comment) writeTo(w io.Writer) error {
	if len(c.cut) > 0 {
		cut := lists.Map(c.cut, func(o omission) string { return words.Count(o.count, o.noun) })
		c.write("\n**Cut to fit a comment:** %s. %s everything.\n", strings.Join(cut, ", "), cmp.Or(c.whole, "`-o text` and `-o html` have"))
	}
	_, err := io.WriteString(w, strings.TrimRight(c.text.String(), "\n")+"\n")
	return err
}

func markdownFinding(f plan.Finding) string {
	text := "**" + inline(findingLabel(f)) + "** " + inline(Clean(f.Summary))
	if source := f.Source.String(); source != "" {
		text += " (" + inline(Clean(source)) + ")"
	}
	lines := cleanLines(f.Detail)
	if len(f.Nodes) > 0 {
		lines = append(lines, Clean("Nodes: "+words.ListSome(f.Nodes, 8)))
	}
	if f.Fix != "" {
		lines = append(lines, cleanLines("Fix: "+f.Fix)...)
	}
	for _, detail := range lines {
		if detail = strings.TrimSpace(detail); detail != "" {
			text += "\\\n" + inline(detail)
		}
	}
	text += "\n\n"
	if f.Snippet != "" {
		text += fenced("hcl", cleanLines(f.Snippet))
	}
	return text
}

func folded(title string, entries []entry) string {
	var lines []string
	for _, e := range entries {
		lines = append(lines, "@@ "+strings.TrimSpace(e.What+"  "+e.Source)+" @@")
		lines = append(lines, lists.Map(atMost(e.Lines, markdownLines, " cut"), line.String)...)
	}
	return details(title, fenced("diff", lines))
}

// details folds Markdown under a title.
func details(title, body string) string {
	// Inside <summary> Markdown is not read, and inside <code> nobody is mentioned.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")
	return "<details><summary><code>" + escape.Replace(shortened(title)) + "</code></summary>\n\n" + body + "</details>\n\n"
}

var backticks = regexp.MustCompile("`{3,}")

// fenced puts clean lines in a code block that none of them can close.
func fenced(language string, lines []string) string {
	body := strings.Join(lists.Map(lines, shortened), "\n")
	fence := "```"
	for _, run := range backticks.FindAllString(body, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return fence + language + "\n" + body + "\n" + fence + "\n\n"
}

var (
	// markup is what Markdown could act on anywhere, or at the start of a line.
	markup = regexp.MustCompile("[\\\\`*_{}\\[\\]<>#|~&$!:]|^[-+=/]")
	// references are what a forge turns into a mention or a link after it has read the Markdown.
	references = regexp.MustCompile(`(?i)@|\\#|\\!|\bwww|^\d+`)
)

// inline makes a clean line safe inside a paragraph or a table.
func inline(text string) string {
	return references.ReplaceAllStringFunc(markup.ReplaceAllString(shortened(text), `\$0`), func(start string) string {
		if start[0] >= '0' && start[0] <= '9' && !strings.HasPrefix(text[len(start):], ".") && !strings.HasPrefix(text[len(start):], ")") {
			return start // a number, but not one that opens a list
		}
		return start + "&#8203;"
	})
}

func shortened(text string) string {
	if len(text) <= longestInline {
		return text
	}
	return strings.ToValidUTF8(text[:longestInline], "") + " (cut)"
}
