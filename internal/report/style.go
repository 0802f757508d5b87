package report

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// Style says how text is printed.
type Style struct {
	Color bool
	// Full shows long differences whole.
	Full bool
}

// color is an SGR parameter.
type color string

const (
	plain   color = ""
	bold    color = "1"
	dim     color = "2"
	red     color = "31"
	green   color = "32"
	yellow  color = "33"
	cyan    color = "36"
	boldRed color = "1;31"
)

var (
	signInks     = map[sign]color{added: green, removed: red, changed: yellow, remark: dim}
	actionInks   = map[plan.NodeAction]color{plan.Unchanged: dim, plan.Live: green, plan.Drain: yellow, plan.Reboot: boldRed, plan.Blocked: boldRed}
	severityInks = map[plan.Severity]color{plan.Error: boldRed, plan.Warning: yellow, plan.Info: cyan}
)

// page gathers text for a terminal or a log. All that it is given must be clean.
type page struct {
	Style
	text strings.Builder
}

func (p *page) paint(with color, text string) string {
	if !p.Color || with == plain || text == "" {
		return text
	}
	return "\x1b[" + string(with) + "m" + text + "\x1b[0m"
}

func (p *page) line(parts ...string) {
	p.text.WriteString(strings.TrimRight(strings.Join(parts, ""), " "))
	p.text.WriteByte('\n')
}

// gap ends a section with one empty line.
func (p *page) gap() {
	if text := p.text.String(); text != "" && !strings.HasSuffix(text, "\n\n") {
		p.line()
	}
}

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.text.String())
	return err
}

type cell struct {
	text  string
	color color
}

// widestAligned keeps one long cell from pushing a whole column off the screen.
const widestAligned = 60

// aligned pads cells into columns and returns a line for each row.
func (p *page) aligned(rows [][]cell) []string {
	var widths []int
	for _, row := range rows {
		for i, c := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if width := utf8.RuneCountInString(c.text); width <= widestAligned {
				widths[i] = max(widths[i], width)
			}
		}
	}
	return lists.Map(rows, func(row []cell) string {
		var text strings.Builder
		for i, c := range row {
			text.WriteString(p.paint(c.color, c.text))
			text.WriteString(strings.Repeat(" ", max(widths[i]-utf8.RuneCountInString(c.text), 0)+2))
		}
		return strings.TrimRight(text.String(), " ")
	})
}

func (p *page) table(headings []string, rows [][]cell) {
	head := lists.Map(headings, func(heading string) cell { return cell{heading, bold} })
	for _, text := range p.aligned(append([][]cell{head}, rows...)) {
		p.line("  ", text)
	}
	p.gap()
}

const textWidth = 100

// paragraph prints foreign text, indented and folded between words.
func (p *page) paragraph(text string) {
	const indent = "  "
	for _, line := range cleanLines(text) {
		for part := range strings.SplitSeq(wordwrap.WrapString(line, textWidth-uint(len(indent))), "\n") {
			// A word that now starts a line could be a command to a CI runner.
			if rest, found := strings.CutPrefix(strings.TrimLeftFunc(part, unicode.IsSpace), "::"); found {
				part = `:\:` + rest
			}
			p.line(indent, part)
		}
	}
}
