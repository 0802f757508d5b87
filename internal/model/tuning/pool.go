package tuning

import (
	"cmp"
	"maps"
	"slices"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

// poolTuning holds the nodes whose lines decide one pool's kernel arguments, before and after the change.
type poolTuning struct {
	pool          string
	before, after []*nodeTuning
}

// agreement says whether a pool's nodes report the same line.
type agreement struct {
	// reporter is a node whose line the operator uses. If there is none, the operator writes nothing.
	reporter *nodeTuning
	// lines holds each line that all nodes may report. Nodes of one pool are
	// taken to be alike wherever nothing shows otherwise.
	lines []string
}

func (a agreement) reached() bool { return a.reporter != nil && len(a.lines) > 0 }

// pools returns each pool that has or had nodes, by name.
func (f *forecast) pools() []*poolTuning {
	byPool := map[string]*poolTuning{}
	of := func(pool string) *poolTuning {
		if byPool[pool] == nil {
			byPool[pool] = &poolTuning{pool: pool}
		}
		return byPool[pool]
	}
	for _, n := range f.nodes {
		of(n.before.pool).before = append(of(n.before.pool).before, n)
		of(n.after.pool).after = append(of(n.after.pool).after, n)
	}
	delete(byPool, "")
	return slices.SortedFunc(maps.Values(byPool), func(a, b *poolTuning) int { return cmp.Compare(a.pool, b.pool) })
}

// tuned reports whether the pool's MachineConfig is made from its nodes' lines, after.
func (c *poolTuning) tuned() bool {
	return slices.ContainsFunc(c.after, func(n *nodeTuning) bool { return slices.Equal(n.after.choice.pools, []string{c.pool}) })
}

func (c *poolTuning) agree(nodes []*nodeTuning, reportOf func(*nodeTuning) report) agreement {
	var a agreement
	for i, n := range nodes {
		r := reportOf(n)
		if a.reporter == nil && r.reportsFor(c.pool) {
			a.reporter = n
		}
		if i == 0 {
			a.lines = distinct(r.lines)
		}
		a.lines = slices.DeleteFunc(a.lines, func(line string) bool { return !slices.Contains(r.lines, line) })
	}
	return a
}

// agreedBefore also requires that the nodes really do report one line.
func (c *poolTuning) agreedBefore() agreement {
	a := c.agree(c.before, func(n *nodeTuning) report { return n.before })
	for _, n := range c.before {
		if *cmp.Or(n.live, new("")) != *cmp.Or(c.before[0].live, new("")) {
			a.lines = nil
		}
	}
	return a
}

// agreedAfter prefers the reported line of a node whose line does not change to the model's own. That line is right
// whatever the hardware and the version of TuneD.
func (c *poolTuning) agreedAfter() agreement {
	a := c.agree(c.after, func(n *nodeTuning) report { return n.after })
	var lasting []string
	for _, n := range c.after {
		if line, lasts := n.unchangedLine(); lasts {
			lasting = append(lasting, line)
		}
	}
	if lasting = distinct(lasting); len(lasting) > 1 {
		a.lines = nil
	} else if len(lasting) == 1 && len(a.lines) > 0 {
		a.lines = lasting
	}
	return a
}

// unchangedLine returns the line that a node has reported and goes on reporting. An
// empty one counts as not reported yet.
func (n *nodeTuning) unchangedLine() (line string, lasts bool) {
	if n.live == nil || *n.live == "" || n.changed() {
		return "", false
	}
	return *n.live, true
}

// moves reports whether anything changes on which the pool's MachineConfig depends.
func (c *poolTuning) moves() bool {
	return !slices.Equal(c.before, c.after) || slices.ContainsFunc(c.after, func(n *nodeTuning) bool {
		return n.changed() || n.before.reportsFor(c.pool) != n.after.reportsFor(c.pool)
	})
}

// keepsItsLine reports whether the pool's arguments certainly stay the same, even if they are not known. If one node
// keeps its line, the others either agree with it or the operator writes nothing.
func (c *poolTuning) keepsItsLine(before, after agreement) bool {
	return before.reached() && (len(after.lines) == 1 && slices.Equal(before.lines, after.lines) ||
		slices.ContainsFunc(c.after, func(n *nodeTuning) bool { return n.before.pool == c.pool && !n.changed() }))
}

// mayAgree returns those of a node's possible lines that all other nodes could report too.
func (c *poolTuning) mayAgree() []string {
	for _, n := range c.after {
		if slices.ContainsFunc(n.after.lines, func(line string) bool { return !tuned.Known(line) }) {
			if _, lasts := n.unchangedLine(); !lasts {
				return n.after.lines
			}
		}
	}
	return nil
}

func namesOf(nodes []*nodeTuning) []string {
	return lists.Map(nodes, func(n *nodeTuning) string { return n.node.Name })
}

func those(nodes []*nodeTuning, fit func(*nodeTuning) bool) []*nodeTuning {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *nodeTuning) bool { return !fit(n) })
}
