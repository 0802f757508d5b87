package planfile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// Outcome is what a plan does, without what may differ between two equal plans: resourceVersions, the order of waves
// and wording. It is stored in saved plans, approvals and journals, so a change to its JSON needs a new version of
// each.
type Outcome struct {
	Cluster Cluster  `json:"cluster"`
	Changes []Change `json:"changes,omitempty"`
	Pools   []Pool   `json:"pools,omitempty"`
	Nodes   []Node   `json:"nodes,omitempty"`
}

// Cluster is plan.Cluster, as it is stored.
type Cluster struct {
	ID      string `json:"id,omitempty"`
	Name    string `json:"name,omitempty"`
	Release string `json:"release,omitempty"`
}

// Ref is plan.Ref, as it is stored.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// Part is plan.Part, as it is stored.
type Part struct {
	Kind plan.PartKind `json:"kind"`
	Name string        `json:"name,omitempty"`
}

// Change is what happens to an object.
type Change struct {
	Action plan.ChangeAction `json:"action"`
	Ref    Ref               `json:"ref"`
	Parts  []Part            `json:"parts,omitempty"`
	// Before and After are plan.Write's digests. A saved plan of format 1 has neither.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Pool is what a pool renders.
type Pool struct {
	Name           string `json:"name"`
	RenderedBefore string `json:"rendered_before,omitempty"`
	// Digest is set only where the prediction is exact.
	Digest         string `json:"digest,omitempty"`
	Paused         bool   `json:"paused,omitempty"`
	MaxUnavailable int    `json:"max_unavailable,omitempty"`
	// Moves is set when the plan changes the pool's config.
	Moves bool `json:"moves,omitempty"`
}

// Node is what a node goes through.
type Node struct {
	Name      string          `json:"name"`
	Pool      string          `json:"pool,omitempty"`
	Action    plan.NodeAction `json:"action"`
	Drain     bool            `json:"drain,omitempty"`
	Services  []string        `json:"services,omitempty"`
	Immediate []string        `json:"immediate,omitempty"`
	Deferred  bool            `json:"deferred,omitempty"`
	Caused    bool            `json:"caused,omitempty"`
}

// Of returns a plan's outcome.
func Of(p *plan.Plan) Outcome {
	o := Outcome{Cluster: Cluster(p.Cluster)}
	for _, change := range p.Changes {
		if kube.ClusterVersions.Is(change.Ref) {
			continue // apply never writes it
		}
		stored := Change{Action: change.Action, Ref: Ref(change.Ref), Before: change.Write.BeforeDigest, After: change.Write.AfterDigest}
		for _, diff := range change.Diffs {
			stored.Parts = append(stored.Parts, Part(diff.Part))
		}
		o.Changes = append(o.Changes, stored)
	}
	for _, pool := range p.Pools {
		stored := Pool{Name: pool.Name, RenderedBefore: pool.RenderedBefore, Paused: pool.Paused, MaxUnavailable: pool.MaxUnavailable, Moves: pool.Changed}
		if pool.Certainty == plan.Exact {
			stored.Digest = pool.Digest
		}
		o.Pools = append(o.Pools, stored)
	}
	for _, node := range p.Nodes {
		o.Nodes = append(o.Nodes, NodeOf(node))
	}
	return o
}

// NodeOf returns one node's outcome.
func NodeOf(node plan.Node) Node {
	return Node{node.Name, node.Pool, node.Action, node.Drain, node.Services, node.Immediate, node.Deferred, node.Caused}
}

// Plan returns a plan with this outcome and nothing else, so that Of gives the outcome back.
func (o Outcome) Plan() *plan.Plan {
	p := &plan.Plan{Cluster: plan.Cluster(o.Cluster)}
	for _, stored := range o.Changes {
		change := plan.Change{Action: stored.Action, Ref: plan.Ref(stored.Ref), Write: plan.Write{BeforeDigest: stored.Before, AfterDigest: stored.After}}
		for _, part := range stored.Parts {
			change.Diffs = append(change.Diffs, plan.Diff{Part: plan.Part(part)})
		}
		p.Changes = append(p.Changes, change)
	}
	for _, stored := range o.Pools {
		pool := plan.Pool{
			Name: stored.Name, RenderedBefore: stored.RenderedBefore, Digest: stored.Digest, Changed: stored.Moves,
			Certainty: plan.Likely, Paused: stored.Paused, MaxUnavailable: stored.MaxUnavailable,
		}
		if stored.Digest != "" {
			pool.Certainty = plan.Exact
		}
		p.Pools = append(p.Pools, pool)
	}
	for _, n := range o.Nodes {
		p.Nodes = append(p.Nodes, plan.Node{
			Name: n.Name, Pool: n.Pool, Action: n.Action, Drain: n.Drain,
			Services: n.Services, Immediate: n.Immediate, Deferred: n.Deferred, Caused: n.Caused,
		})
	}
	return p
}

// Fingerprint tells outcomes apart.
func (o Outcome) Fingerprint() string {
	encoded, _ := json.Marshal(o) // plain data always encodes
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// Exceeds reports whether the node goes through more than was approved.
func (n Node) Exceeds(approved Node) bool {
	if n.Action.WorseThan(approved.Action) || n.Drain && !approved.Drain {
		return true
	}
	return approved.Action != plan.Reboot && slices.ContainsFunc(n.Services, func(service string) bool {
		return !slices.Contains(approved.Services, service)
	})
}

// String says what the node goes through, such as "live (restart chronyd.service) in pool worker".
func (n Node) String() string {
	text := string(n.Action)
	if details := slices.Concat(n.Services, n.Immediate); len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	if n.Action == plan.Reboot && !n.Drain {
		text += " without a drain"
	}
	if n.Deferred && n.Action != plan.Unchanged {
		text += " at release"
	}
	if n.Pool == "" {
		return text + " in no pool"
	}
	return text + " in pool " + n.Pool
}

// String says what happens to the object, such as "update MachineConfig/99-worker-chrony (/etc/chrony.conf)".
func (c Change) String() string {
	text := string(c.Action) + " " + plan.Ref(c.Ref).String()
	if c.Action != plan.Update || len(c.Parts) == 0 {
		return text
	}
	parts := make([]string, len(c.Parts))
	for i, part := range c.Parts {
		parts[i] = part.String()
	}
	return text + " (" + strings.Join(parts, ", ") + ")"
}

func (p Part) String() string {
	if p.Name == "" {
		return strings.ReplaceAll(string(p.Kind), "_", " ")
	}
	return p.Name
}
