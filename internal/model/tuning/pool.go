package tuning

import (
	"cmp"
	"maps"
	"slices"

	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

// crew holds the nodes whose lines decide one pool's kernel arguments, before and after the change.
type crew struct {
	pool          string
	before, after []*outlook
}

// agreement says whether a pool's nodes report the same line.
type agreement struct {
	// speaker is a node whose line the operator uses. If there is none, the operator writes nothing.
	speaker *outlook
	// lines holds each line that all nodes may report. Nodes of one pool are
	// taken to be alike wherever nothing shows otherwise.
	lines []string
}

func (a agreement) reached() bool { return a.speaker != nil && len(a.lines) > 0 }

// crews returns a crew for each pool that has or had nodes, by name.
func (f *forecast) crews() []*crew {
	byPool := map[string]*crew{}
	of := func(pool string) *crew {
		if byPool[pool] == nil {
			byPool[pool] = &crew{pool: pool}
		}
		return byPool[pool]
	}
	for _, n := range f.nodes {
		of(n.before.pool).before = append(of(n.before.pool).before, n)
		of(n.after.pool).after = append(of(n.after.pool).after, n)
	}
	delete(byPool, "")
	return slices.SortedFunc(maps.Values(byPool), func(a, b *crew) int { return cmp.Compare(a.pool, b.pool) })
}

// tuned reports whether the pool's MachineConfig is made from its nodes' lines, after.
func (c *crew) tuned() bool {
	return slices.ContainsFunc(c.after, func(n *outlook) bool { return slices.Equal(n.after.choice.pools, []string{c.pool}) })
}

func (c *crew) agree(nodes []*outlook, reportOf func(*outlook) report) agreement {
	var a agreement
	for i, n := range nodes {
		r := reportOf(n)
		if a.speaker == nil && r.speaksFor(c.pool) {
			a.speaker = n
		}
		if i == 0 {
			a.lines = distinct(r.lines)
		}
		a.lines = slices.DeleteFunc(a.lines, func(line string) bool { return !slices.Contains(r.lines, line) })
	}
	return a
}

// agreedBefore also requires that the nodes really do report one line.
func (c *crew) agreedBefore() agreement {
	a := c.agree(c.before, func(n *outlook) report { return n.before })
	for _, n := range c.before {
		if *cmp.Or(n.live, new("")) != *cmp.Or(c.before[0].live, new("")) {
			a.lines = nil
		}
	}
	return a
}

// agreedAfter prefers the reported line of a node whose line does not change to the model's own. That line is right
// whatever the hardware and the version of TuneD.
func (c *crew) agreedAfter() agreement {
	a := c.agree(c.after, func(n *outlook) report { return n.after })
	var lasting []string
	for _, n := range c.after {
		if line, lasts := n.lasting(); lasts {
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

// lasting returns the line that a node has reported and goes on reporting. An
// empty one counts as not reported yet.
func (n *outlook) lasting() (line string, lasts bool) {
	if n.live == nil || *n.live == "" || n.changed() {
		return "", false
	}
	return *n.live, true
}

// moves reports whether anything changes on which the pool's MachineConfig depends.
func (c *crew) moves() bool {
	return !slices.Equal(c.before, c.after) || slices.ContainsFunc(c.after, func(n *outlook) bool {
		return n.changed() || n.before.speaksFor(c.pool) != n.after.speaksFor(c.pool)
	})
}

// keepsItsLine reports whether the pool's arguments certainly stay the same, even if they are not known. If one node
// keeps its line, the others either agree with it or the operator writes nothing.
func (c *crew) keepsItsLine(before, after agreement) bool {
	return before.reached() && (len(after.lines) == 1 && slices.Equal(before.lines, after.lines) ||
		slices.ContainsFunc(c.after, func(n *outlook) bool { return n.before.pool == c.pool && !n.changed() }))
}

// mayAgree returns those of a node's possible lines that all other nodes could report too.
func (c *crew) mayAgree() []string {
	for _, n := range c.after {
		if slices.ContainsFunc(n.after.lines, func(line string) bool { return !tuned.Known(line) }) {
			if _, lasts := n.lasting(); !lasts {
				return n.after.lines
			}
		}
	}
	return nil
}

func namesOf(nodes []*outlook) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.node.Name
	}
	return names
}

func those(nodes []*outlook, fit func(*outlook) bool) []*outlook {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *outlook) bool { return !fit(n) })
}
