package report

import (
	"cmp"
	"io"
	"strings"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// Explanation prints why a node does what the plan says, or where one of its files comes from.
func Explanation(w io.Writer, e *plan.Explanation, style Style) error {
	out := &page{Style: style}
	node := e.Node
	pool := cmp.Or(node.Pool, noPool)
	if node.PoolBefore != node.Pool {
		pool = cmp.Or(node.PoolBefore, noPool) + " -> " + pool
	}
	config := e.From
	if node.Action != plan.Unchanged {
		config += " -> " + cmp.Or(e.To, "(a name that cannot be known)")
	}
	out.line(out.paint(bold, Clean(node.Name)), ": ", out.paint(actionInks[node.Action], cost(node.Action, node.Services)))
	out.line("  pool    ", Clean(pool))
	out.line("  config  ", Clean(config))
	if node.Deferred && node.Action != plan.Unchanged {
		out.line("  Its pool stays paused: this happens once it is released.")
	}
	if node.Pending {
		out.line("  It had an update due before this plan.")
	}
	for _, what := range node.Immediate {
		out.line("  At once: ", Clean(what))
	}
	out.gap()

	if e.Part != nil {
		out.history(e.Part)
	} else if len(node.Reasons) > 0 {
		out.table([]string{"DIFFERENCE", "COSTS", "FROM", "WHY"}, lists.Map(node.Reasons, func(r plan.Reason) []cell {
			return []cell{{partName(r.Part), plain}, {string(r.Action), actionInks[r.Action]}, {declaredAt(r.Config, r.Origin), plain}, {Clean(r.Detail), plain}}
		}))
	}
	for _, diff := range e.Diffs {
		out.line("  ", out.paint(signInks[signOf(diff.Action)], string(signOf(diff.Action))+" "+partName(diff.Part)))
		out.diffLines(linesOf(diff))
	}
	return out.writeTo(w)
}

func (p *page) history(h *plan.PartHistory) {
	name := partName(h.Part)
	if len(h.Suppliers) == 0 {
		p.line("  No MachineConfig of its pool has ", name, ".")
	} else {
		p.line("  ", p.paint(bold, name), " comes from:")
	}
	var rows [][]cell
	for i := len(h.Suppliers) - 1; i >= 0; i-- {
		supplier, role := h.Suppliers[i], cell{"overridden", dim}
		if i == len(h.Suppliers)-1 {
			role = cell{"in force", green}
		}
		made := ""
		if supplier.GeneratedBy != "" {
			made = "generated from " + Clean(supplier.GeneratedBy)
		}
		rows = append(rows, []cell{role, {declaredAt(supplier.Config, supplier.Origin), plain}, {made, plain}})
	}
	for _, text := range p.aligned(rows) {
		p.line("    ", text)
	}
	rule := "no disruption policy covers it"
	if h.Policy != "" {
		rule = "the policy for " + Clean(h.Policy)
	}
	p.line("  A change to it costs: ", cost(h.Action, h.Services), " (", rule, ").")
	p.gap()
}

func cost(action plan.NodeAction, services []string) string {
	return Clean(strings.Join(append([]string{string(action)}, services...), ", "))
}

func declaredAt(config string, origin plan.Origin) string {
	if source := origin.Source.String(); source != "" {
		return Clean(strings.TrimSpace(config + " (" + source + ")"))
	}
	return Clean(config)
}

type explanationJSON struct {
	FormatVersion string       `json:"format_version"`
	Node          nodeJSON     `json:"node"`
	From          string       `json:"from"`
	To            *string      `json:"to"`
	Diffs         []diffJSON   `json:"diffs"`
	Part          *historyJSON `json:"part"`
}

type historyJSON struct {
	Kind      plan.PartKind   `json:"kind"`
	Name      string          `json:"name"`
	Suppliers []supplierJSON  `json:"suppliers"`
	Action    plan.NodeAction `json:"action"`
	Services  []string        `json:"services"`
	Policy    *string         `json:"policy"`
}

type supplierJSON struct {
	Config      string `json:"config"`
	GeneratedBy string `json:"generated_by"`
	Address     string `json:"address"`
	Source      string `json:"source"`
}

// ExplanationJSON prints an explanation for programs.
func ExplanationJSON(w io.Writer, e *plan.Explanation) error {
	document := explanationJSON{formatVersion, nodeToJSON(e.Node), e.From, orNull(e.To), lists.Map(e.Diffs, diffToJSON), nil}
	if h := e.Part; h != nil {
		document.Part = &historyJSON{
			Kind: h.Part.Kind, Name: h.Part.Name, Action: h.Action, Services: list(h.Services), Policy: orNull(h.Policy),
			Suppliers: lists.Map(h.Suppliers, func(s plan.Supplier) supplierJSON {
				return supplierJSON{s.Config, s.GeneratedBy, s.Origin.Address, s.Origin.Source.String()}
			}),
		}
	}
	return writeJSON(w, document)
}
