package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// usualVariants is how many of a group's sets of values are shown unless all are asked for.
const usualVariants = 3

// fleetTable has a stage column only if the fleet has stages.
func fleetTable(headings []string, rows [][]cell) ([]string, [][]cell) {
	at := slices.Index(headings, "Stage")
	if slices.ContainsFunc(rows, func(row []cell) bool { return row[at].text != "" }) {
		return headings, rows
	}
	return slices.Delete(headings, at, at+1), lists.Map(rows, func(row []cell) []cell { return slices.Delete(row, at, at+1) })
}

func (p *page) fleetTable(headings []string, rows [][]cell) {
	headings, rows = fleetTable(headings, rows)
	p.table(lists.Map(headings, strings.ToUpper), rows)
}

func clustersCell(names []string) cell { return cell{Clean(words.ListSome(names, 3)), plain} }

func stageCell(stage *int) cell {
	if stage == nil {
		return cell{}
	}
	return cell{strconv.Itoa(*stage), plain}
}

// table has a row for each group. Its numbers are those of one cluster.
func (f *Fleet) table() ([]string, [][]cell) {
	return fleetTable([]string{"Clusters", "Stage", "Release", "Changes", "Reboot", "Drain", "Live", "Result"}, lists.Map(f.oddFirst(), (*group).row))
}

func (g *group) row() []cell {
	row := []cell{clustersCell(g.clusters), {words.ListSome(lists.Map(g.stages, strconv.Itoa), 4), plain}}
	if g.failed {
		return append(append(row, slices.Repeat([]cell{{"?", dim}}, 5)...), cell{g.result, boldRed})
	}
	row = append(row, cell{words.ListSome(g.releases, 2), plain}, cell{strconv.Itoa(g.changes), plain})
	for _, action := range []plan.NodeAction{plan.Reboot, plan.Drain, plan.Live} {
		nodes := g.nodes[action]
		number := cell{strconv.Itoa(nodes.most), plain}
		if nodes.least < nodes.most {
			number.text = fmt.Sprintf("%d to %d", nodes.least, nodes.most)
		}
		if nodes.most > 0 {
			number.color = actionInks[action]
		}
		row = append(row, number)
	}
	if g.stopped {
		return append(row, cell{g.result, boldRed})
	}
	return append(row, cell{g.result, plain})
}

// hasDetails reports whether there is more to say of a group than its row does.
func (g *group) hasDetails() bool {
	return g.changes+len(g.impacts)+len(g.immediate) > 0 || clustersCell(g.clusters).text != clusterList(g.clusters, true)
}

// effects says what the group's nodes go through, and why.
func (g *group) effects() []string {
	together := ""
	if len(g.clusters) > 1 {
		together = " in all"
	}
	lines := lists.Map(g.impacts, func(i poolImpact) string {
		return strings.TrimSuffix(fmt.Sprintf("Pool %s, %s: %s, because of %s", i.Pool, words.Count(i.Nodes, "node")+together, i.What, i.Because), ", because of ") + "."
	})
	if len(g.immediate) > 0 {
		lines = append(lines, "At once, whatever is paused: "+words.ListSome(g.immediate, 12)+".")
	}
	if len(g.clusters) == 1 && len(g.impacts) > 0 {
		lines = append(lines, "Nodes: "+g.order+".")
	}
	return lines
}

// shownVariants also says which clusters' values are left out, if any are.
func (g *group) shownVariants(all bool) ([]*variant, string) {
	if all || len(g.variants) <= usualVariants {
		return g.variants, ""
	}
	var others []string
	for _, v := range g.variants[usualVariants:] {
		others = append(others, v.clusters...)
	}
	return g.variants[:usualVariants], "The same is written with other values in " + clusterList(others, false) + "."
}

// Text prints what changes in each group, the findings, and last the table.
func (f *Fleet) Text(w io.Writer, style Style) error {
	out := &page{Style: style}
	for _, g := range lists.Filter(f.oddFirst(), (*group).hasDetails) {
		out.line(out.paint(bold, "In "+clusterList(g.clusters, style.Full)+":"))
		variants, others := g.shownVariants(style.Full)
		for _, v := range variants {
			if len(g.variants) > 1 {
				out.line("  ", out.paint(dim, "With the values of "+clusterList(v.clusters, style.Full)+":"))
			}
			out.contents(v.whole)
		}
		if others != "" {
			out.line("  ", others, " --full shows them.")
		}
		effects := g.effects()
		if len(effects)+g.changes == 0 {
			effects = []string{words.Capitalize(words.Sentence(g.result))}
		}
		for _, text := range effects {
			out.line("  ", text)
		}
		out.gap()
	}
	out.findings(f.findings.list(style.Full))
	headings, rows := f.table()
	out.table(lists.Map(headings, strings.ToUpper), rows)
	out.line(out.paint(bold, "Clusters:"), " ", f.conclusion(), ".")
	return out.writeTo(w)
}

// Markdown prints the table as a comment on a pull request. Errors and warnings follow, and the rest is folded.
func (f *Fleet) Markdown(w io.Writer) error {
	out := &comment{}
	headings, rows := f.table()
	out.write("### poolform: %s\n\n| %s |\n|%s--:|--:|--:|--:|---|\n", f.conclusion(), strings.Join(headings, " | "), strings.Repeat("---|", len(headings)-5))
	for _, row := range rows {
		out.offerWithin(commentLimit/2, "table row", "| "+strings.Join(lists.Map(row, func(c cell) string { return inline(c.text) }), " | ")+" |\n")
	}
	out.write("\n")
	findings := f.findings.list(false)
	for _, finding := range findings {
		if finding.Severity != plan.Info {
			out.offer("finding", markdownFinding(finding))
		}
	}
	for _, g := range lists.Filter(f.oddFirst(), (*group).hasDetails) {
		body := fenced("text", append([]string{"Clusters: " + clusterList(g.clusters, false) + "."}, g.effects()...))
		variants, others := g.shownVariants(false)
		for _, v := range variants {
			suffix := ""
			if len(g.variants) > 1 {
				suffix = " in " + clustersCell(v.clusters).text
			}
			for _, b := range v.public.Blocks {
				body += folded(string(b.Action)+" "+b.Title+suffix, b.Entries)
			}
			if len(v.public.Rendered) > 0 {
				body += folded("what the operators make of it"+suffix, v.public.Rendered)
			}
		}
		if others != "" {
			body += inline(others) + "\n\n"
		}
		out.offer("group", details(clustersCell(g.clusters).text, body))
	}
	out.notes(lists.Filter(findings, func(f plan.Finding) bool { return f.Severity == plan.Info }))
	return out.writeTo(w)
}
