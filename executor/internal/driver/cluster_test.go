package driver_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/kube"
)

// This file is a small model of a cluster: pools, nodes, the operator's controllers and the API server's admission.
// It shares no code with the driver.

// The contents that a pool can render. A change is written in two halves.
const (
	old      = "old"
	half     = "half"
	changed  = "changed"
	stranger = "stranger"
)

type pool struct {
	name                 string
	maxUnavailable       int
	paused               bool
	mark                 string
	reservedFor          []string
	generation, observed int
	sriov                bool
	// content is what poolform's objects say, and foreign is set while a stranger's config is there too.
	content  string
	foreign  bool
	revision int
	rendered string
	// syncing has the nodes that a sync of the node controller has chosen and not yet sent. It acts on the pool as it was when it began.
	syncing    []*node
	syncTarget string
}

func (p *pool) wanted() string {
	if p.foreign {
		return "rendered-" + p.name + "-" + p.content + stranger
	}
	return "rendered-" + p.name + "-" + p.content
}

func (p *pool) setPause(paused bool, mark string, reservedFor []string) {
	if paused != p.paused {
		p.generation++
	}
	p.paused, p.mark, p.reservedFor = paused, mark, reservedFor
}

type node struct {
	name, uid, pool  string
	turn             int
	current, desired string
	down, cordoned   bool
	label            string
}

func (n *node) done() bool { return n.current == n.desired && !n.down }

type cluster struct {
	random *rand.Rand
	pools  []*pool
	nodes  []*node
	joined int
	// policy has the pools of the admission policy, and is nil if there is none.
	policy []string
}

func newCluster(random *rand.Rand) *cluster {
	c := &cluster{random: random}
	for _, name := range []string{kube.WorkerPool, kube.MasterPool, "infra"}[:1+random.IntN(3)] {
		p := &pool{name: name, maxUnavailable: 1, content: old}
		if p.rendered = p.wanted(); name != kube.MasterPool {
			p.maxUnavailable += random.IntN(3)
		}
		c.pools = append(c.pools, p)
		turns := 1 + random.IntN(8) // few turns make many ties
		for range 1 + random.IntN(5) {
			c.join(p, p.rendered).turn = random.IntN(turns)
		}
	}
	return c
}

func (c *cluster) join(p *pool, config string) *node {
	c.joined++
	n := &node{name: fmt.Sprintf("%s-%02d", p.name, c.joined), uid: fmt.Sprint(c.joined), pool: p.name, turn: 100 + c.joined, current: config, desired: config}
	c.nodes = append(c.nodes, n)
	return n
}

func (c *cluster) pool(name string) *pool {
	return c.pools[slices.IndexFunc(c.pools, func(p *pool) bool { return p.name == name })]
}

func (c *cluster) members(p *pool) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.pool != p.name })
}

// candidates is the node controller's choice, with ties broken by name.
func (c *cluster) candidates(p *pool) (nodes []*node, capacity int) {
	capacity = p.maxUnavailable
	for _, n := range c.members(p) {
		if !n.done() || n.cordoned {
			capacity--
		}
		if n.desired != p.rendered && !n.down && !n.cordoned {
			nodes = append(nodes, n)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(a.turn, b.turn) })
	return nodes, max(capacity, 0)
}

// sync takes one step of the node controller, and returns the node that it has sent to a config, if any.
func (c *cluster) sync(p *pool) *node {
	if len(p.syncing) == 0 {
		if p.observed = p.generation; !p.paused {
			nodes, capacity := c.candidates(p)
			c.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
			if capacity < len(nodes) { // else it takes them unsorted
				slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(a.turn, b.turn) })
			}
			p.syncing, p.syncTarget = nodes[:min(capacity, len(nodes))], p.rendered
		}
		return nil
	}
	n := p.syncing[0]
	if !slices.Contains(c.nodes, n) || slices.Contains(c.policy, p.name) && !strings.HasSuffix(p.syncTarget, "-"+n.label) {
		p.syncing = nil // it gives up at the first refusal
		return nil
	}
	p.syncing, n.desired = p.syncing[1:], p.syncTarget
	return n
}

// update takes one step of a node's daemon.
func (n *node) update() {
	if n.down {
		n.down, n.current = false, n.desired
	} else if n.current != n.desired {
		n.down = true
	}
}

// observe gives the facts as the executor would, for a process that has opened some pools and guards others.
func (c *cluster) observe(opened map[string]bool, guarded map[string]int) *driver.Cluster {
	facts := &driver.Cluster{Pools: map[string]*driver.Pool{}, Nodes: map[string]*driver.Node{}}
	for _, n := range c.nodes {
		facts.Nodes[n.name] = &driver.Node{
			Name: n.name, UID: n.uid, Pool: n.pool, Current: n.current, Desired: n.desired, Done: n.done(), InFlight: n.current != n.desired,
			Ready: !n.down, Address: true, ReleasedTo: n.label, Rank: fmt.Sprint(n.turn),
		}
	}
	named := func(nodes []*node) (named []*driver.Node) {
		for _, n := range nodes {
			named = append(named, facts.Nodes[n.name])
		}
		return named
	}
	for _, p := range c.pools {
		pausedAt, isGuarded := guarded[p.name]
		if p.sriov {
			delete(guarded, p.name)
		}
		if isGuarded = isGuarded && !p.sriov; !isGuarded {
			pausedAt = p.generation
		}
		fact := &driver.Pool{
			Name: p.name, ReservedFor: p.reservedFor, Opened: opened[p.name], PauseVanished: isGuarded && !p.paused, Observed: p.observed >= pausedAt,
			PausedBySRIOV: p.sriov, Rendered: p.rendered, Revision: fmt.Sprint(p.revision), Nodes: named(c.members(p)), MaxUnavailable: p.maxUnavailable,
			Candidates: func() ([]*driver.Node, int) {
				nodes, capacity := c.candidates(p)
				return named(nodes), capacity
			},
		}
		if p.paused {
			fact.Pause = cmp.Or(p.mark, driver.PausedByOther)
		}
		facts.Pools[p.name] = fact
	}
	return facts
}
