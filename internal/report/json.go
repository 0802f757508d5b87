package report

import (
	"encoding/json"
	"io"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// formatVersion is that of every JSON document here. Keys may be added under
// it; none is removed or changes its meaning. The schemas are in schema/.
const formatVersion = "1"

type planJSON struct {
	FormatVersion string         `json:"format_version"`
	Configuration *string        `json:"configuration"`
	Cluster       clusterJSON    `json:"cluster"`
	Changes       []changeJSON   `json:"changes"`
	Pools         []poolJSON     `json:"pools"`
	Nodes         []nodeJSON     `json:"nodes"`
	Findings      []findingJSON  `json:"findings"`
	Outputs       []outputJSON   `json:"outputs"`
	Estimate      estimateJSON   `json:"estimate"`
	Upgrade       *upgradeJSON   `json:"upgrade"`
	Targeting     *targetingJSON `json:"targeting"`
	Stopped       bool           `json:"stopped"`
	Summary       summaryJSON    `json:"summary"`
}

type clusterJSON struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Release string `json:"release"`
}

type changeJSON struct {
	Action    plan.ChangeAction `json:"action"`
	Group     string            `json:"group"`
	Kind      string            `json:"kind"`
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Address   string            `json:"address"`
	Source    string            `json:"source"`
	Drift     bool              `json:"drift"`
	AppliedBy *string           `json:"applied_by"`
	InBase    bool              `json:"in_base"`
	Note      string            `json:"note"`
	Diffs     []diffJSON        `json:"diffs"`
}

type diffJSON struct {
	Kind    plan.PartKind     `json:"kind"`
	Name    string            `json:"name"`
	Action  plan.ChangeAction `json:"action"`
	Before  string            `json:"before"`
	After   string            `json:"after"`
	Notes   []string          `json:"notes"`
	Secret  bool              `json:"secret"`
	Private bool              `json:"private"`
	Unknown bool              `json:"unknown"`
	Source  string            `json:"source"`
}

type poolJSON struct {
	Name            string         `json:"name"`
	RenderedBefore  string         `json:"rendered_before"`
	Rendered        *string        `json:"rendered"`
	Changed         bool           `json:"changed"`
	Certainty       plan.Certainty `json:"certainty"`
	Paused          bool           `json:"paused"`
	BuildsImage     bool           `json:"builds_image"`
	MaxUnavailable  int            `json:"max_unavailable"`
	NodeSeconds     int            `json:"node_seconds"`
	Sources         []string       `json:"sources"`
	KernelArguments argumentsJSON  `json:"kernel_arguments"`
	Waves           [][]string     `json:"waves"`
	Diffs           []diffJSON     `json:"diffs"`
}

type argumentsJSON struct {
	Before []string `json:"before"`
	After  []string `json:"after"`
}

type nodeJSON struct {
	Name           string          `json:"name"`
	Zone           string          `json:"zone"`
	PoolBefore     *string         `json:"pool_before"`
	Pool           *string         `json:"pool"`
	Action         plan.NodeAction `json:"action"`
	Drain          bool            `json:"drain"`
	Immediate      []string        `json:"immediate"`
	Services       []string        `json:"services"`
	Deferred       bool            `json:"deferred"`
	HeldBack       *string         `json:"held_back"`
	Pending        bool            `json:"pending"`
	Caused         bool            `json:"caused"`
	OwedByBase     bool            `json:"owed_by_base"`
	UpgradeReboots int             `json:"upgrade_reboots"`
	Outside        *outsideJSON    `json:"outside"`
	Reasons        []reasonJSON    `json:"reasons"`
	LabelsGained   []string        `json:"labels_gained"`
	LabelsLost     []string        `json:"labels_lost"`
}

type outsideJSON struct {
	By        string          `json:"by"`
	Action    plan.NodeAction `json:"action"`
	AtOnce    int             `json:"at_once"`
	Certainty plan.Certainty  `json:"certainty"`
}

type reasonJSON struct {
	Kind    plan.PartKind   `json:"kind"`
	Name    string          `json:"name"`
	Action  plan.NodeAction `json:"action,omitempty"`
	Config  string          `json:"config"`
	Address string          `json:"address"`
	Source  string          `json:"source"`
	Detail  string          `json:"detail"`
}

type findingJSON struct {
	Code     plan.Code     `json:"code"`
	Severity plan.Severity `json:"severity"`
	Summary  string        `json:"summary"`
	Detail   string        `json:"detail"`
	Fix      string        `json:"fix"`
	Snippet  string        `json:"snippet"`
	Nodes    []string      `json:"nodes"`
	Pools    []string      `json:"pools"`
	Source   string        `json:"source"`
	Allowed  bool          `json:"allowed"`
}

type outputJSON struct {
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"`
}

type estimateJSON struct {
	Seconds     int `json:"seconds"`
	NodeSeconds int `json:"node_seconds"`
	Measured    int `json:"measured_reboots"`
}

type summaryJSON struct {
	Reboot    int `json:"reboot"`
	Drain     int `json:"drain"`
	Live      int `json:"live"`
	Blocked   int `json:"blocked"`
	Unchanged int `json:"unchanged"`
}

// JSON prints a plan for programs.
func JSON(w io.Writer, p *plan.Plan) error { return writeJSON(w, planToJSON(p)) }

func writeJSON[T any](w io.Writer, document T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

func planToJSON(p *plan.Plan) planJSON {
	return planJSON{
		FormatVersion: formatVersion,
		Configuration: orNull(p.Name),
		Cluster:       clusterJSON(p.Cluster),
		Changes:       lists.Map(p.Changes, changeToJSON),
		Pools:         lists.Map(p.Pools, poolToJSON),
		Nodes:         lists.Map(p.Nodes, nodeToJSON),
		Findings:      lists.Map(p.Findings, findingToJSON),
		Outputs:       lists.Map(p.Outputs, func(o plan.Output) outputJSON { return outputJSON(o) }),
		Estimate:      estimateJSON{int(p.Estimate.Seconds()), int(p.NodeTime.Seconds()), p.Measured},
		Upgrade:       upgradeToJSON(p.Upgrade),
		Targeting:     targetingToJSON(p.Targeting),
		Stopped:       p.Stopped(),
		Summary:       summaryOf(p),
	}
}

func summaryOf(p *plan.Plan) summaryJSON {
	return summaryJSON{p.Count(plan.Reboot), p.Count(plan.Drain), p.Count(plan.Live), p.Count(plan.Blocked), p.Count(plan.Unchanged)}
}

func changeToJSON(c plan.Change) changeJSON {
	return changeJSON{
		Action: c.Action, Group: c.Ref.Group, Kind: c.Ref.Kind, Namespace: c.Ref.Namespace, Name: c.Ref.Name,
		Address: c.Origin.Address, Source: c.Origin.Source.String(), Drift: c.Drift, Note: c.Note,
		AppliedBy: orNull(c.AppliedBy), InBase: c.InBase, Diffs: lists.Map(c.Diffs, diffToJSON),
	}
}

func diffToJSON(d plan.Diff) diffJSON {
	return diffJSON{
		Kind: d.Part.Kind, Name: d.Part.Name, Action: d.Action, Before: d.Before, After: d.After,
		Notes: list(d.Notes), Secret: d.Secret, Private: d.Private, Unknown: d.Unknown, Source: d.Source.String(),
	}
}

func poolToJSON(p plan.Pool) poolJSON {
	arguments := argumentsJSON{Before: list(p.KernelArguments.Before)}
	if !p.KernelArguments.Unknown {
		arguments.After = list(p.KernelArguments.After)
	}
	return poolJSON{
		Name: p.Name, RenderedBefore: p.RenderedBefore, Rendered: p.Rendered, Changed: p.Changed,
		Certainty: p.Certainty, Paused: p.Paused, BuildsImage: p.BuildsImage, MaxUnavailable: p.MaxUnavailable, Sources: list(p.Sources),
		NodeSeconds: int(p.NodeTime.Seconds()), KernelArguments: arguments, Waves: list(p.Waves), Diffs: lists.Map(p.Diffs, diffToJSON),
	}
}

func nodeToJSON(n plan.Node) nodeJSON {
	var outside *outsideJSON
	if o := n.Outside; o != nil {
		outside = &outsideJSON{o.By, o.Action, o.AtOnce, o.Certainty}
	}
	return nodeJSON{
		OwedByBase: n.OwedByBase, UpgradeReboots: n.UpgradeReboots, Outside: outside, HeldBack: orNull(string(n.HeldBack)),
		Name: n.Name, Zone: n.Zone, PoolBefore: orNull(n.PoolBefore), Pool: orNull(n.Pool), Action: n.Action,
		Drain: n.Drain, Immediate: list(n.Immediate), Services: list(n.Services), Deferred: n.Deferred,
		Pending: n.Pending, Caused: n.Caused, LabelsGained: list(n.LabelsGained), LabelsLost: list(n.LabelsLost),
		Reasons: lists.Map(n.Reasons, func(r plan.Reason) reasonJSON {
			return reasonJSON{
				Kind: r.Part.Kind, Name: r.Part.Name, Action: r.Action, Config: r.Config,
				Address: r.Origin.Address, Source: r.Origin.Source.String(), Detail: r.Detail,
			}
		}),
	}
}

func findingToJSON(f plan.Finding) findingJSON {
	return findingJSON{
		Code: f.Code, Severity: f.Severity, Summary: f.Summary, Detail: f.Detail, Fix: f.Fix, Snippet: f.Snippet,
		Nodes: list(f.Nodes), Pools: list(f.Pools), Source: f.Source.String(), Allowed: f.Allowed,
	}
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
