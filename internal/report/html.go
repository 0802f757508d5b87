package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // the page's three files
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string

	pageTemplates = sync.OnceValue(func() *template.Template {
		page := template.Must(template.New("page").Funcs(template.FuncMap{"clean": Clean, "lines": CleanLines, "count": words.Count}).Parse(pageHTML))
		template.Must(page.New("fleet").Parse(fleetHTML))
		return page
	})
)

// compactAbove is the number of nodes from which tiles give up their names to fit.
const compactAbove = 120

type htmlPage struct {
	Style    template.CSS
	Script   template.JS
	Policy   string
	Cluster  plan.Cluster
	Name     string
	Headline string
	Tally    string
	Estimate string
	Upgrade  []string
	Compact  bool
	Legend   []htmlCount
	Pools    []htmlPool
	Timeline []htmlLane
	Findings []plan.Finding
	Blocks   []block
	Rendered []entry
	// Cases are shown one at a time beside the grid. Nodes that fare alike share one.
	Cases []htmlCase
	// Diffs are shown under the cases that name their pool.
	Diffs []htmlDiffs
}

type htmlCount struct {
	Action plan.NodeAction
	Count  int
}

type htmlPool struct {
	Name    string
	Nodes   int
	Remarks []string
	Zones   []htmlZone
}

type htmlZone struct {
	Name  string
	Tiles []htmlTile
}

type htmlTile struct {
	Name   string
	Action plan.NodeAction
	Case   int
	Wave   int // counted through all pools, from 1; 0 for none
}

type htmlCase struct {
	Pool      string
	Action    plan.NodeAction
	What      string
	Immediate []string
	Reasons   []htmlReason
}

type htmlReason struct{ What, Costs, From, Detail string }

type htmlDiffs struct {
	Pool    string
	Entries []entry
}

// HTML writes a plan as one page that needs nothing beside it.
func HTML(w io.Writer, p *plan.Plan) error {
	p = forPublic(p)
	blocks := blocksOf(p)
	page := htmlPage{
		Style: template.CSS(pageCSS), Script: template.JS(pageJS),
		// Should escaping ever fail, the browser still runs and loads nothing but our script.
		Policy:  scriptlessPolicy + "; script-src 'sha256-" + scriptHash() + "'",
		Cluster: p.Cluster, Name: p.Name, Headline: headline(p), Tally: changeCounts(p, blocks), Estimate: estimate(p), Upgrade: upgradeLines(p),
		Compact: len(p.Nodes) > compactAbove, Findings: p.Findings, Blocks: blocks, Rendered: renderedOf(p),
	}
	for _, action := range []plan.NodeAction{plan.Blocked, plan.Reboot, plan.Drain, plan.Live, plan.Unchanged} {
		if n := p.Count(action); n > 0 || action != plan.Blocked {
			page.Legend = append(page.Legend, htmlCount{action, n})
		}
	}
	var waves map[string]int
	page.Timeline, waves = timelineOf(p)
	page.addNodes(p, waves)
	for _, pool := range p.Pools {
		page.Diffs = append(page.Diffs, htmlDiffs{pool.Name, poolEntries(pool.Diffs)})
	}
	return pageTemplates().Execute(w, page)
}

// scriptlessPolicy is the Content-Security-Policy of a page that loads nothing and runs nothing.
const scriptlessPolicy = "default-src 'none'; style-src 'unsafe-inline'"

func scriptHash() string {
	sum := sha256.Sum256([]byte(pageJS))
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (h *htmlPage) addNodes(p *plan.Plan, waves map[string]int) {
	pools := poolsByName(p)
	cases := map[string]int{}
	tiles := map[string]map[string][]htmlTile{} // by pool and zone
	for _, node := range p.Nodes {
		c := caseOf(node, pools[node.Pool])
		key := fmt.Sprint(c)
		if _, seen := cases[key]; !seen {
			cases[key], h.Cases = len(h.Cases), append(h.Cases, c)
		}
		if tiles[node.Pool] == nil {
			tiles[node.Pool] = map[string][]htmlTile{}
		}
		tiles[node.Pool][node.Zone] = append(tiles[node.Pool][node.Zone], htmlTile{node.Name, node.Action, cases[key], waves[node.Name]})
	}
	for _, name := range slices.Sorted(maps.Keys(tiles)) {
		pool := htmlPool{Name: cmp.Or(name, noPool)}
		for _, zone := range slices.Sorted(maps.Keys(tiles[name])) {
			pool.Zones = append(pool.Zones, htmlZone{cmp.Or(zone, "no zone"), tiles[name][zone]})
			pool.Nodes += len(tiles[name][zone])
		}
		if pools[name].Paused {
			pool.Remarks = append(pool.Remarks, "paused")
		}
		if certainty := pools[name].Certainty; certainty != "" {
			pool.Remarks = append(pool.Remarks, "prediction: "+string(certainty))
		}
		h.Pools = append(h.Pools, pool)
	}
}

func caseOf(node plan.Node, pool plan.Pool) htmlCase {
	return htmlCase{
		Pool: node.Pool, Action: node.Action, What: whatHappens(node, pool), Immediate: atOnce(node),
		Reasons: lists.Map(node.Reasons, func(r plan.Reason) htmlReason {
			return htmlReason{partName(r.Part), string(r.Action), declaredAt(r.Config, r.Origin), Clean(r.Detail)}
		}),
	}
}
