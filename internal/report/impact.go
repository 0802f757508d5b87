package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

const noPool = "(no pool)"

// impact is a row of the table: the nodes of a pool that go through the same thing.
type impact struct {
	Pool    string
	Nodes   []string
	Action  plan.NodeAction
	What    string
	Because string
}

func poolsByName(p *plan.Plan) map[string]plan.Pool {
	pools := map[string]plan.Pool{}
	for _, pool := range p.Pools {
		pools[pool.Name] = pool
	}
	return pools
}

func impactsOf(p *plan.Plan) []impact {
	pools := poolsByName(p)
	var rows []impact
	index := map[[3]string]int{}
	peers, why := map[string]plan.Node{}, map[string]string{} // by pool: most of its nodes have the same reasons
	for _, node := range p.Nodes {
		if peer := peers[node.Pool]; peer.Action != node.Action || !slices.Equal(peer.Reasons, node.Reasons) {
			peers[node.Pool], why[node.Pool] = node, because(node)
		}
		row := impact{
			Pool: Clean(cmp.Or(node.Pool, noPool)), Action: node.Action,
			What: whatHappens(node, pools[node.Pool]), Because: why[node.Pool],
		}
		key := [3]string{row.Pool, row.What, row.Because}
		if _, seen := index[key]; !seen {
			index[key] = len(rows)
			rows = append(rows, row)
		}
		rows[index[key]].Nodes = append(rows[index[key]].Nodes, Clean(node.Name))
	}
	for _, pool := range p.Pools {
		if pool.Changed && !slices.ContainsFunc(rows, func(row impact) bool { return row.Pool == pool.Name }) {
			rows = append(rows, impact{Pool: Clean(pool.Name), Action: plan.Unchanged, What: "a new config, but no nodes"})
		}
		if pool.BuildsImage && !slices.ContainsFunc(rows, func(row impact) bool { return row.Pool == pool.Name }) {
			rows = append(rows, impact{Pool: Clean(pool.Name), Action: plan.Unchanged, What: "a new image, but no nodes"})
		}
	}
	slices.SortStableFunc(rows, func(a, b impact) int { return cmp.Compare(a.Pool, b.Pool) })
	return rows
}

func whatHappens(node plan.Node, pool plan.Pool) string {
	outside := node.Outside
	if outside == nil {
		return whatTheUpdateDoes(node, pool)
	}
	what := fmt.Sprintf("%s by %s, %d at a time", strings.ToUpper(string(outside.Action)), outside.By, outside.AtOnce)
	if !node.Drain {
		what += ", with no drain"
	}
	what = withRemarks(what, node, outside.Certainty)
	if node.Action, node.Drain = outside.Update, outside.UpdateDrains; node.Action == plan.Unchanged {
		return what
	}
	return whatTheUpdateDoes(node, pool) + "; then " + what
}

func whatTheUpdateDoes(node plan.Node, pool plan.Pool) string {
	services := Clean(strings.Join(node.Services, ", "))
	pace := fmt.Sprintf(", %d at a time", max(pool.MaxUnavailable, 1))
	var what string
	switch node.Action {
	case plan.Unchanged:
		if what = "none"; node.ChangesAtOnce() {
			what = "changes at once"
		}
		if node.HeldBack != "" {
			what += " (stays paused, with its update waiting: " + string(node.HeldBack) + ")"
		}
	case plan.Live:
		what = cmp.Or(services, "update live")
	case plan.Drain:
		what = strings.TrimSuffix("DRAIN, "+services, ", ") + pace
	case plan.Reboot:
		if what = "REBOOT"; node.UpgradeReboots > 1 {
			what = fmt.Sprintf("REBOOT %d times", node.UpgradeReboots)
		}
		if !node.Drain {
			pace = ", with no drain"
		}
		if what += pace; pool.BuildsImage {
			what = "build an image, then " + what
		}
	case plan.Blocked:
		what = "BLOCKED"
	}
	return withRemarks(what, node, pool.Certainty)
}

func withRemarks(what string, node plan.Node, certainty plan.Certainty) string {
	var remarks []string
	switch {
	case node.Action == plan.Unchanged:
	case node.Deferred:
		remarks = append(remarks, "once released")
	case node.Pending && !node.Caused:
		remarks = append(remarks, "already due")
	}
	if node.OwedByBase {
		remarks = append(remarks, "owed by the base")
	}
	switch certainty {
	case plan.Likely:
		remarks = append(remarks, "likely")
	case plan.Unknown:
		remarks = append(remarks, "assumed")
	}
	if len(remarks) > 0 {
		what += " (" + strings.Join(remarks, ", ") + ")"
	}
	return what
}

// decisive returns the reasons that cost as much as the node's action, and leaves out the cheaper ones.
func decisive(node plan.Node) []plan.Reason {
	reasons := slices.DeleteFunc(slices.Clone(node.Reasons), func(r plan.Reason) bool { return node.Action.WorseThan(r.Action) })
	if len(reasons) == 0 {
		return node.Reasons
	}
	return reasons
}

func because(node plan.Node) string {
	return words.ListSome(lists.Map(decisive(node), func(reason plan.Reason) string {
		if source := reason.Origin.Source.String(); source != "" {
			return partName(reason.Part) + " (" + Clean(source) + ")"
		}
		return partName(reason.Part)
	}), 2)
}

// atOnce lists what changes on a node as soon as the plan is written.
func atOnce(node plan.Node) []string {
	changes := slices.Clone(node.Immediate)
	if len(node.LabelsGained) > 0 {
		changes = append(changes, "the new label "+words.ListSome(node.LabelsGained, 4))
	}
	if len(node.LabelsLost) > 0 {
		changes = append(changes, "the loss of the label "+words.ListSome(node.LabelsLost, 4))
	}
	return changes
}

// countAtOnce counts the nodes that take no update, and still change.
func countAtOnce(p *plan.Plan) int {
	return len(lists.Filter(p.Nodes, func(n plan.Node) bool { return n.Action == plan.Unchanged && n.ChangesAtOnce() }))
}

// immediateOf lists what takes effect on writing, with its nodes.
func immediateOf(p *plan.Plan) []string {
	var order []string
	nodes := map[string][]string{}
	for _, node := range p.Nodes {
		for _, what := range atOnce(node) {
			if nodes[what] == nil {
				order = append(order, what)
			}
			nodes[what] = append(nodes[what], node.Name)
		}
	}
	const most = 12
	lines := lists.Map(order, func(what string) string { return Clean(what + " on " + words.ListSome(nodes[what], 4)) })
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more, which -o json lists", len(lines)-most))
	}
	return lines
}

// inRolloutOrder returns the pools as apply takes them: the control plane last.
func inRolloutOrder(pools []plan.Pool) []plan.Pool {
	ordered := slices.DeleteFunc(slices.Clone(pools), func(pool plan.Pool) bool { return pool.Name == kube.MasterPool })
	if at := slices.IndexFunc(pools, func(pool plan.Pool) bool { return pool.Name == kube.MasterPool }); at >= 0 {
		ordered = append(ordered, pools[at])
	}
	return ordered
}

// rebootOrder names the nodes that reboot, wave by wave. Of many it names the first few.
func rebootOrder(p *plan.Plan) string {
	const most = 6
	left := map[string]bool{}
	var inNoWave [][]string
	for _, node := range p.Nodes {
		if node.Action == plan.Reboot {
			left[node.Name] = true
			inNoWave = append(inNoWave, []string{node.Name})
		}
	}
	var waves [][]string
	for _, pool := range inRolloutOrder(p.Pools) {
		waves = append(waves, pool.Waves...)
	}
	text, total := "", len(left)
	for _, wave := range append(waves, inNoWave...) {
		joint := ", then "
		for _, name := range wave {
			if !left[name] {
				continue
			}
			if text == "" {
				joint = ""
			} else if total-len(left) == most {
				return fmt.Sprintf("%s and %d more", text, len(left))
			}
			text, joint = text+joint+Clean(name), " with "
			delete(left, name)
		}
	}
	return text
}

// conclusion is the closing line, without its label: who reboots.
func conclusion(p *plan.Plan) string {
	text := fmt.Sprintf("%d reboot", p.Count(plan.Reboot))
	if order := rebootOrder(p); order != "" {
		text += " (" + strings.Join(append([]string{order}, rebootRemarks(p)...), "; ") + ")"
	}
	text += fmt.Sprintf(", %d drain only, %d update live", p.Count(plan.Drain), p.Count(plan.Live))
	if changed := countAtOnce(p); changed > 0 {
		text += fmt.Sprintf(", %d change at once", changed)
	}
	text += fmt.Sprintf(", %d untouched", p.Count(plan.Unchanged)-countAtOnce(p))
	if blocked := p.Count(plan.Blocked); blocked > 0 {
		text += fmt.Sprintf(", %d BLOCKED", blocked)
	}
	return text
}

func rebootRemarks(p *plan.Plan) []string {
	deferred, due, owed := 0, 0, 0
	for _, node := range p.Nodes {
		if node.Action == plan.Reboot && node.OwedByBase {
			owed++
		}
		if node.Action == plan.Reboot && node.Deferred {
			deferred++
		} else if node.Action == plan.Reboot && !node.Caused {
			due++
		}
	}
	var remarks []string
	if deferred > 0 {
		remarks = append(remarks, fmt.Sprintf("%d only once released", deferred))
	}
	if due > 0 {
		remarks = append(remarks, fmt.Sprintf("%d with or without this plan", due))
	}
	if owed > 0 {
		remarks = append(remarks, fmt.Sprintf("%d owed by the base", owed))
	}
	return remarks
}

func estimate(p *plan.Plan) string {
	if p.Estimate == 0 || p.Count(plan.Reboot)+p.Count(plan.Drain) == 0 {
		return ""
	}
	if p.Measured == 0 {
		return fmt.Sprintf("about %s, at %s for a reboot", words.Estimate(p.Estimate), words.Estimate(p.NodeTime))
	}
	var times []time.Duration
	for _, pool := range p.Pools {
		if len(pool.Waves) > 0 && !pool.Paused {
			times = append(times, pool.NodeTime)
		}
	}
	if len(times) == 0 {
		times = []time.Duration{p.NodeTime}
	}
	span := slices.Compact([]string{words.Estimate(slices.Min(times)), words.Estimate(slices.Max(times))})
	return fmt.Sprintf("about %s, at %s for a reboot as measured on this cluster", words.Estimate(p.Estimate), strings.Join(span, " to "))
}

func countFindings(p *plan.Plan, severity plan.Severity) int {
	total := 0
	for _, finding := range p.Findings {
		if finding.Severity == severity {
			total++
		}
	}
	return total
}

// headline is the verdict in a few words.
func headline(p *plan.Plan) string {
	var text string
	switch reboots, drains := p.Count(plan.Reboot), p.Count(plan.Drain); {
	case reboots == 1:
		text = "1 node reboots"
	case reboots > 1:
		text = fmt.Sprintf("%d nodes reboot", reboots)
	case drains > 0:
		text = "No node reboots; " + words.Count(drains, "node") + " to drain"
	case countAtOnce(p) > 0:
		text = "No node reboots; " + words.Count(countAtOnce(p), "node") + " to change at once"
	case !p.HasChanges() && p.Count(plan.Unchanged) == len(p.Nodes):
		text = "No changes"
	default:
		text = "No node reboots"
	}
	if p.Upgrade != nil {
		text = "Upgrade to " + Clean(p.Upgrade.To()) + ": " + text
	}
	if p.Stopped() {
		text = "Stopped by " + words.Count(countFindings(p, plan.Error), "error") + ". " + text
	}
	return text
}
