package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Member is one cluster's plan, or why there is none.
type Member struct {
	Name  string // as the fleet file or the command line gives it
	Stage *int
	Plan  *plan.Plan
	Err   error
}

// Fleet gathers the plans of many clusters into groups that have the same outcome. It keeps only what its reports
// show, and no plan. The zero value is ready to use.
type Fleet struct {
	groups   []*group // in the order of their first clusters
	byKey    map[digest]*group
	findings fleetFindings

	clusters, reboots, rebooting, stopped, failed int
}

type digest [sha256.Size]byte

// digestOf tells plain values apart. They must hold no pointers.
func digestOf[T any](value T) digest { return sha256.Sum256(fmt.Appendf(nil, "%#v", value)) }

// group is the clusters in which the same things are written, and the same pools go through the same. Their numbers of
// nodes, their releases and the values that are written may differ.
type group struct {
	number          int
	clusters        []string
	stages          []int
	releases        []string
	failed, stopped bool
	result          string
	changes         int
	nodes           map[plan.NodeAction]span
	impacts         []poolImpact
	immediate       []string
	// order is the closing line of the first cluster's plan, which names its nodes.
	order     string
	variants  []*variant
	byContent map[digest]*variant
}

// span is the least and the most of something in one cluster of a group.
type span struct{ least, most int }

// poolImpact is what some nodes of a pool go through, in all clusters of a group together.
type poolImpact struct {
	Pool, What, Because string
	Action              plan.NodeAction
	Nodes               int
}

var closingRemarks = regexp.MustCompile(` \([^()]*\)$`)

// poolWithRemarks gives "worker", or "worker (once released)".
func (i poolImpact) poolWithRemarks() string { return i.Pool + closingRemarks.FindString(i.What) }

// variant is the clusters of a group whose differences read the same.
type variant struct {
	clusters      []string
	whole, public contents
}

type contents struct {
	Blocks   []block
	Rendered []entry
}

func contentsOf(p *plan.Plan) contents { return contents{blocksOf(p), renderedOf(p)} }

// outcomeKey is what the clusters of a group have in common.
type outcomeKey struct {
	Error, Upgrade                       string
	Changes, Impacts, Immediate, Notable []string
}

// Add takes a cluster, and returns the number of its group, from 1.
func (f *Fleet) Add(m Member) int {
	fresh, key := groupOf(m)
	g := f.byKey[digestOf(key)]
	if g == nil {
		if f.byKey == nil {
			f.byKey = map[digest]*group{}
		}
		g, fresh.number = fresh, len(f.groups)+1
		f.groups, f.byKey[digestOf(key)] = append(f.groups, g), g
	} else {
		for i, row := range fresh.impacts {
			g.impacts[i].Nodes += row.Nodes
		}
	}
	f.clusters++
	if g.clusters = append(g.clusters, m.Name); m.Stage != nil && !slices.Contains(g.stages, *m.Stage) {
		g.stages = append(g.stages, *m.Stage)
	}
	if m.Err != nil {
		f.failed++
		return g.number
	}
	g.addPlan(m.Name, m.Plan)
	f.findings.add(m.Name, m.Plan.Findings)
	if n := m.Plan.Count(plan.Reboot); n > 0 {
		if m.Plan.Upgrade != nil {
			n = m.Plan.Upgrade.Reboots
		}
		f.reboots, f.rebooting = f.reboots+n, f.rebooting+1
	}
	if g.stopped {
		f.stopped++
	}
	return g.number
}

// groupOf returns an empty group for a cluster's outcome.
func groupOf(m Member) (*group, outcomeKey) {
	if m.Err != nil {
		return &group{failed: true, result: "failed: " + firstLine(m.Err)}, outcomeKey{Error: m.Err.Error()}
	}
	p := m.Plan
	g := &group{
		stopped: p.Stopped(), changes: len(p.Changes), impacts: poolImpacts(p), order: conclusion(p),
		nodes: map[plan.NodeAction]span{}, byContent: map[digest]*variant{},
	}
	for _, node := range p.Nodes {
		for _, what := range atOnce(node) {
			g.immediate = append(g.immediate, Clean(what+" in pool "+cmp.Or(node.Pool, noPool)))
		}
	}
	g.immediate = sortedSet(g.immediate)
	g.result = g.resultOf(p)

	key := outcomeKey{Immediate: g.immediate, Impacts: lists.Map(g.impacts, func(i poolImpact) string { return i.Pool + "\n" + i.What + "\n" + i.Because })}
	if p.Upgrade != nil {
		key.Upgrade = upgradeResult(p)
	}
	for _, change := range p.Changes {
		parts := lists.Map(change.Diffs, func(d plan.Diff) plan.Part { return d.Part })
		key.Changes = append(key.Changes, fmt.Sprint(change.Action, change.Ref, change.Drift, parts))
	}
	for _, finding := range p.Findings {
		if finding.Severity != plan.Info {
			key.Notable = append(key.Notable, findingLabel(finding))
		}
	}
	key.Notable = sortedSet(key.Notable)
	return g, key
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return Clean(strings.TrimSuffix(line, ":"))
}

var pace = regexp.MustCompile(`, \d+ at a time`)

// poolImpacts leaves out the nodes to which nothing happens, and the pace, which goes with the size of a pool.
func poolImpacts(p *plan.Plan) (impacts []poolImpact) {
	for _, row := range impactsOf(p) {
		if row.What != "none" {
			impacts = append(impacts, poolImpact{row.Pool, pace.ReplaceAllString(row.What, ""), row.Because, row.Action, len(row.Nodes)})
		}
	}
	slices.SortFunc(impacts, func(a, b poolImpact) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.What, b.What), cmp.Compare(a.Because, b.Because))
	})
	return impacts
}

// resultOf gives the last cell of the group's row.
func (g *group) resultOf(p *plan.Plan) string {
	if at := slices.IndexFunc(p.Findings, func(f plan.Finding) bool { return f.Severity == plan.Error }); at >= 0 {
		return "stopped: " + Clean(p.Findings[at].Summary)
	}
	var parts, warnings []string
	for _, action := range []plan.NodeAction{plan.Blocked, plan.Reboot, plan.Drain, plan.Live} {
		if rows := lists.Filter(g.impacts, func(i poolImpact) bool { return i.Action == action }); len(rows) > 0 {
			parts = append(parts, actionVerbs[action]+": "+words.ListSome(sortedSet(lists.Map(rows, poolImpact.poolWithRemarks)), 3))
		}
	}
	if p.Upgrade != nil {
		parts = []string{upgradeResult(p)}
	} else if len(parts) == 0 {
		parts = []string{strings.ToLower(headline(p))}
	}
	for _, finding := range p.Findings {
		if finding.Severity == plan.Warning && finding.Code != plan.CodeUpgradeChanges { // upgradeResult counts those
			warnings = append(warnings, Clean(string(finding.Code)))
		}
	}
	if len(warnings) > 0 {
		parts = append(parts, "warning: "+words.ListSome(sortedSet(warnings), 2))
	}
	return strings.Join(parts, "; ")
}

func (g *group) addPlan(name string, p *plan.Plan) {
	g.releases = sortedSet(append(g.releases, Clean(p.Cluster.Release)))
	for _, action := range []plan.NodeAction{plan.Reboot, plan.Drain, plan.Live} {
		n := p.Count(action)
		was, seen := g.nodes[action]
		if !seen {
			was = span{n, n}
		}
		g.nodes[action] = span{min(was.least, n), max(was.most, n)}
	}
	whole := contentsOf(p)
	key := digestOf(whole)
	if g.byContent[key] == nil {
		g.byContent[key] = &variant{whole: whole, public: contentsOf(forPublic(p))}
		g.variants = append(g.variants, g.byContent[key])
	}
	g.byContent[key].clusters = append(g.byContent[key].clusters, name)
}

// oddFirst returns the groups that need a look before the others: those that failed or are stopped, and then the smallest.
func (f *Fleet) oddFirst() []*group {
	rank := func(g *group) int { return slices.Index([]bool{g.failed, g.stopped, true}, true) }
	return slices.SortedStableFunc(slices.Values(f.groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.clusters), len(b.clusters)))
	})
}

func (f *Fleet) conclusion() string {
	text := fmt.Sprintf("%s in %d of %s", words.Count(f.reboots, "reboot"), f.rebooting, words.Count(f.clusters, "cluster"))
	if f.stopped > 0 {
		text += fmt.Sprintf("; %d stopped by errors", f.stopped)
	}
	if f.failed > 0 {
		text += fmt.Sprintf("; %d could not be planned, so their reboots are unknown", f.failed)
	}
	return text
}
