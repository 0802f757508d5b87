package report

import (
	_ "embed" // the page
	"html/template"
	"io"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

//go:embed page/fleet.html
var fleetHTML string

type fleetPage struct {
	Policy   string
	Style    template.CSS
	Headline string
	Headings []string
	Groups   []htmlGroup
	Findings []plan.Finding
}

type htmlGroup struct {
	Number   int
	Title    string
	Cells    []htmlCell
	Clusters string
	Effects  []string
	Variants []htmlVariant
}

type htmlCell struct{ Text, Class string }

type htmlVariant struct {
	Clusters string // empty for a group's only variant
	Contents contents
}

var cellClasses = map[color]string{boldRed: "alarm", yellow: "caution"}

// HTML writes the table, and everything about each group, as one page that needs nothing beside it.
func (f *Fleet) HTML(w io.Writer) error {
	headings, rows := f.table()
	page := fleetPage{Policy: scriptlessPolicy, Style: template.CSS(pageCSS), Headline: f.conclusion(), Headings: headings, Findings: f.findings.list(true)}
	for i, g := range f.oddFirst() {
		shown := htmlGroup{
			Number: g.number, Title: rows[i][0].text, Clusters: clusterList(g.clusters, true), Effects: g.effects(),
			Cells: lists.Map(rows[i][1:], func(c cell) htmlCell { return htmlCell{c.text, cellClasses[c.color]} }),
		}
		if len(shown.Effects) == 0 {
			shown.Effects = []string{g.result}
		}
		for _, v := range g.variants {
			values := htmlVariant{Contents: v.public}
			if len(g.variants) > 1 {
				values.Clusters = clusterList(v.clusters, true)
			}
			shown.Variants = append(shown.Variants, values)
		}
		page.Groups = append(page.Groups, shown)
	}
	return pageTemplates().ExecuteTemplate(w, "fleet", page)
}
