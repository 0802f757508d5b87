package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Status is how a cluster stands.
type Status struct {
	State *kube.State
	// Current is the plan of no change: what each node has yet to do.
	Current *plan.Plan
	// Declared is the plan of the configuration, or nil if there is none.
	Declared *plan.Plan
	Work     executor.Status
}

// findings are the configuration's if there is one, since its plan knows their lines.
func (s Status) findings() []plan.Finding { return cmp.Or(s.Declared, s.Current).Findings }

// Concerns lists, in a few words each, why the cluster is not settled.
func (s Status) Concerns() []string {
	var concerns []string
	if journal := s.Work.Journal; journal != nil && journal.Interrupted {
		concerns = append(concerns, "an interrupted "+journal.Operation)
	} else if s.Work.Lock != nil && !s.Work.Lock.Expired {
		concerns = append(concerns, "a run under way")
	}
	if slices.ContainsFunc(s.Work.Pauses, func(p executor.Pause) bool { return p.Kind != executor.PausedByOther }) {
		concerns = append(concerns, "pools that poolform keeps paused")
	}
	if journal := s.Work.Journal; journal != nil && slices.ContainsFunc(journal.Pools, executor.JournalPool.Stopped) {
		concerns = append(concerns, "a failed gate")
	}
	if s.Work.Policy != nil {
		concerns = append(concerns, "an admission policy of poolform's")
	}
	if due := len(s.Current.Nodes) - s.Current.Count(plan.Unchanged); due > 0 {
		concerns = append(concerns, words.Count(due, "node")+" with an update due")
	}
	if s.Declared != nil && len(s.Declared.Changes) > 0 {
		concerns = append(concerns, words.Count(len(s.Declared.Changes), "object")+" not as declared")
	}
	if plan.HasFinding(s.findings(), plan.CodeSettingLost) {
		concerns = append(concerns, "a lost setting")
	}
	if slices.ContainsFunc(kube.Nodes.List(s.State), mco.Degraded) {
		concerns = append(concerns, "a degraded node")
	}
	// Windows nodes are in no pool by design.
	if plan.HasFinding(s.Current.Findings, plan.CodeNodeWithoutPool) {
		concerns = append(concerns, "a node in no pool")
	}
	if upgrade := kube.UpgradeOf(s.State); upgrade != nil {
		concerns = append(concerns, "an upgrade to "+Clean(upgrade.To)+" under way")
	} else if s.State.Access(kube.ClusterVersions.KindInfo) == kube.Forbidden {
		concerns = append(concerns, "no permission to see whether an upgrade is under way")
	}
	return concerns
}

type nodeStatus struct {
	Name   string          `json:"name"`
	Pool   *string         `json:"pool"`
	State  string          `json:"state"`
	Ready  bool            `json:"ready"`
	Cordon bool            `json:"cordoned"`
	Config string          `json:"config"`
	Due    plan.NodeAction `json:"due"`
}

type poolStatus struct {
	Name     string     `json:"name"`
	Nodes    int        `json:"nodes"`
	Updated  int        `json:"updated"`
	Rendered string     `json:"rendered"`
	Pause    *pauseJSON `json:"pause"`
}

type pauseJSON struct {
	Kind  executor.PauseKind `json:"kind"`
	By    string             `json:"by"`
	Since time.Time          `json:"since,omitzero"`
}

func (s Status) nodes() []nodeStatus {
	return lists.Map(s.Current.Nodes, func(planned plan.Node) nodeStatus {
		node := cmp.Or(kube.Nodes.Get(s.State, planned.Name), &corev1.Node{})
		return nodeStatus{
			Name: planned.Name, Pool: orNull(planned.Pool), State: node.Annotations[kube.StateAnnotation], Ready: mco.Ready(node),
			Cordon: node.Spec.Unschedulable, Config: mco.CurrentConfig(node), Due: planned.Action,
		}
	})
}

func (s Status) pools() []poolStatus {
	nodes, updated := map[string]int{}, map[string]int{}
	for _, node := range s.Current.Nodes {
		if nodes[node.Pool]++; node.Action == plan.Unchanged {
			updated[node.Pool]++
		}
	}
	return lists.Map(s.Current.Pools, func(pool plan.Pool) poolStatus {
		status := poolStatus{Name: pool.Name, Nodes: nodes[pool.Name], Updated: updated[pool.Name], Rendered: pool.RenderedBefore}
		for _, pause := range s.Work.Pauses {
			if pause.Pool == pool.Name {
				status.Pause = &pauseJSON{pause.Kind, pause.By, pause.Since}
			}
		}
		return status
	})
}

// Text prints the status for a person. Of a large cluster it lists only the nodes that need a look.
func (s Status) Text(w io.Writer, style Style) error {
	out := &page{Style: style}
	out.table([]string{"POOL", "NODES", "UPDATED", "CONFIG", "PAUSED"}, lists.Map(s.pools(), func(pool poolStatus) []cell {
		return []cell{
			{Clean(pool.Name), plain}, {strconv.Itoa(pool.Nodes), plain}, {strconv.Itoa(pool.Updated), plain},
			{Clean(pool.Rendered), plain}, {pool.Pause.describe(), yellow},
		}
	}))
	nodes := s.nodes()
	if len(nodes) > usualLines && !style.Full {
		nodes = slices.DeleteFunc(nodes, func(n nodeStatus) bool { return n.describe() == mco.StateDone && n.Due == plan.Unchanged })
		out.line("  ", words.Count(len(s.Current.Nodes)-len(nodes), "settled node"), " not listed (--full shows them)")
	}
	out.table([]string{"NODE", "POOL", "STATE", "DUE"}, lists.Map(nodes, func(node nodeStatus) []cell {
		due := cell{}
		if node.Due != plan.Unchanged {
			due = cell{string(node.Due), actionInks[node.Due]}
		}
		return []cell{{Clean(node.Name), plain}, {Clean(*cmp.Or(node.Pool, new(noPool))), plain}, {Clean(node.describe()), plain}, due}
	}))
	out.work(s.Work)
	if s.Declared != nil && len(s.Declared.Changes) > 0 {
		out.line(out.paint(bold, "Not as declared. An apply would do this:"))
		out.blocks(blocksOf(s.Declared))
		out.line("  Nodes: ", conclusion(s.Declared), ".")
		out.gap()
	}
	out.findings(s.findings())
	out.line(out.paint(bold, "Status:"), " ", cmp.Or(strings.Join(s.Concerns(), "; "), "settled"), ".")
	return out.writeTo(w)
}

func (n nodeStatus) describe() string {
	state := n.State
	if !n.Ready {
		state += ", NotReady"
	}
	if n.Cordon {
		state += ", cordoned"
	}
	return strings.TrimPrefix(state, ", ")
}

func (p *pauseJSON) describe() string {
	if p == nil {
		return ""
	}
	why := map[executor.PauseKind]string{executor.PausedByHold: "held", executor.PausedByApply: "for an apply", executor.PausedByOther: "not by poolform"}
	return why[p.Kind] + byWhom(p.By, p.Since)
}

func byWhom(who string, since time.Time) string {
	if !since.IsZero() {
		who = strings.TrimPrefix(who+", since "+words.Timestamp(since), ", ")
	}
	if who == "" {
		return ""
	}
	return " (" + Clean(who) + ")"
}

func (p *page) work(work executor.Status) {
	if lock := work.Lock; lock != nil && !lock.Expired {
		p.line(p.paint(bold, "A run holds the lock"), byWhom(lock.Holder, lock.Since), ".")
	}
	if journal := work.Journal; journal != nil {
		if journal.Interrupted {
			p.line(p.paint(boldRed, "Interrupted:"), " ", howToFinish(journal), ".")
		}
		for _, apply := range journal.Applies {
			p.journalEntry(apply)
		}
		if slices.ContainsFunc(journal.Applies, func(apply executor.JournalEntry) bool { return apply.Held }) {
			p.line("`poolform release` rolls out what is held, with one update for each node.")
			p.line("`poolform rollback ID` undoes one change, and `poolform rollback --pool POOL` what is held in one pool.")
		}
		for _, pool := range journal.Pools {
			p.unfinishedPool(pool)
		}
	}
	if work.Policy != nil {
		p.policy(*work.Policy, work.Lock != nil && !work.Lock.Expired)
	}
	p.gap()
}

func howToFinish(journal *executor.Journal) string {
	if journal.Operation == "rollback" {
		return "run `" + Clean(strings.Join(append([]string{"poolform rollback"}, journal.Arguments...), " ")) + "` again to finish it"
	}
	return "run `poolform " + Clean(journal.Operation) + "` again to finish it, or `poolform rollback` to undo it"
}

func (p *page) journalEntry(apply executor.JournalEntry) {
	input := Clean(cmp.Or(apply.Configuration, "manifests")) + byWhom(apply.By, apply.Started)
	if apply.Held {
		p.line(p.paint(bold, "Held"), " change ", p.paint(bold, apply.ID), " of ", input, ":")
	} else {
		p.line(p.paint(bold, "Unfinished apply"), " of ", input, ", with the id ", p.paint(bold, apply.ID), ":")
	}
	if apply.Note != "" {
		p.line("    Note: ", Clean(apply.Note))
	}
	for _, change := range apply.Changes {
		p.line("    ", Clean(change))
	}
	for _, cost := range apply.Cost {
		var counts []string
		for _, action := range []plan.NodeAction{plan.Blocked, plan.Reboot, plan.Drain, plan.Live} {
			if cost.Nodes[action] > 0 {
				counts = append(counts, fmt.Sprint(cost.Nodes[action], " ", actionVerbs[action]))
			}
		}
		p.line("    Cost in pool ", Clean(cost.Pool), ": ", cmp.Or(strings.Join(counts, ", "), "none"))
	}
	if apply.Cost == nil && len(apply.Waiting) > 0 {
		p.line("    Waits in pool ", Clean(words.List(apply.Waiting)), ". Its own cost was not recorded.")
	}
}

var actionVerbs = map[plan.NodeAction]string{plan.Blocked: "BLOCKED", plan.Reboot: "reboot", plan.Drain: "drain only", plan.Live: "update live"}

func (p *page) unfinishedPool(pool executor.JournalPool) {
	if pool.Stopped() {
		p.line(p.paint(boldRed, "Stopped by a gate:"), " pool ", Clean(pool.Name), ".")
	}
	if len(pool.Unchecked) > 0 {
		p.line("Not through the gates of pool ", Clean(pool.Name), ": ", Clean(words.ListSome(pool.Unchecked, 12)), ".")
	}
	if len(pool.Gates) > 0 {
		p.line("To go on with pool ", Clean(pool.Name), ", give ", strings.Join(pool.Gates, " and "), " again, or --drop-gates.")
	}
}

func (p *page) policy(policy executor.AdmissionPolicy, running bool) {
	held := "the nodes that are not yet released"
	if len(policy.Pools) > 0 {
		held += " in pool " + Clean(words.ListSome(policy.Pools, 12))
	}
	if policy.Partial {
		p.line(p.paint(bold, "Half of the admission policy "+policy.Name), byWhom(policy.By, policy.Since), " is left. It holds nothing back.")
	} else {
		p.line(p.paint(bold, "The admission policy "+policy.Name), byWhom(policy.By, policy.Since), " holds back ", held, ".")
	}
	if !running && !policy.Partial {
		p.paragraph("No run is at work, and while the policy stays it stalls every update there, an upgrade's too. " +
			"Any poolform command that writes will pause those pools and remove it.")
	}
	p.paragraph("To remove it by hand, after which a pool that is not paused rolls on with no gates:")
	p.line("    ", policy.RemoveCommand)
}
