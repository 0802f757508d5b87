package report

import (
	"io"
	"time"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

type statusJSON struct {
	FormatVersion string        `json:"format_version"`
	Cluster       clusterJSON   `json:"cluster"`
	Settled       bool          `json:"settled"`
	Concerns      []string      `json:"concerns"`
	Pools         []poolStatus  `json:"pools"`
	Nodes         []nodeStatus  `json:"nodes"`
	Lock          *lockJSON     `json:"lock"`
	Journal       *journalJSON  `json:"journal"`
	Policy        *policyJSON   `json:"admission_policy"`
	Findings      []findingJSON `json:"findings"`
	Plan          *planJSON     `json:"plan"`
}

type lockJSON struct {
	Holder  string    `json:"holder"`
	Since   time.Time `json:"since"`
	Renewed time.Time `json:"renewed"`
	Expired bool      `json:"expired"`
}

type journalJSON struct {
	Operation   string            `json:"operation"`
	Arguments   []string          `json:"arguments"`
	Interrupted bool              `json:"interrupted"`
	Applies     []applyJSON       `json:"applies"`
	Pools       []journalPoolJSON `json:"pools"`
}

type journalPoolJSON struct {
	Name      string   `json:"name"`
	State     string   `json:"state"`
	Unchecked []string `json:"unchecked"`
	Gates     []string `json:"gates"`
}

type policyJSON struct {
	Name          string    `json:"name"`
	Pools         []string  `json:"pools"`
	By            string    `json:"by"`
	Since         time.Time `json:"since,omitzero"`
	Partial       bool      `json:"partial"`
	RemoveCommand string    `json:"remove_command"`
}

type applyJSON struct {
	ID            string     `json:"id"`
	Held          bool       `json:"held"`
	Note          string     `json:"note"`
	Configuration *string    `json:"configuration"`
	By            string     `json:"by"`
	Started       time.Time  `json:"started"`
	Changes       []string   `json:"changes"`
	Pools         []string   `json:"pools"`
	Waiting       []string   `json:"waiting"`
	Cost          []costJSON `json:"cost"`
}

type costJSON struct {
	Pool    string `json:"pool"`
	Reboot  int    `json:"reboot"`
	Drain   int    `json:"drain"`
	Live    int    `json:"live"`
	Blocked int    `json:"blocked"`
}

func applyToJSON(a executor.JournalEntry) applyJSON {
	document := applyJSON{a.ID, a.Held, a.Note, orNull(a.Configuration), a.By, a.Started, list(a.Changes), list(a.Pools), list(a.Waiting), nil}
	for _, c := range a.Cost {
		document.Cost = append(document.Cost, costJSON{c.Pool, c.Nodes[plan.Reboot], c.Nodes[plan.Drain], c.Nodes[plan.Live], c.Nodes[plan.Blocked]})
	}
	return document
}

// JSON prints the status for programs.
func (s Status) JSON(w io.Writer) error { return writeJSON(w, s.toJSON()) }

func (s Status) toJSON() statusJSON {
	concerns := s.Concerns()
	document := statusJSON{
		FormatVersion: formatVersion, Cluster: clusterJSON(s.Current.Cluster), Settled: len(concerns) == 0, Concerns: list(concerns),
		Pools: s.pools(), Nodes: s.nodes(), Findings: lists.Map(s.findings(), findingToJSON),
	}
	if lock := s.Work.Lock; lock != nil {
		document.Lock = &lockJSON{lock.Holder, lock.Since, lock.Renewed, lock.Expired}
	}
	if journal := s.Work.Journal; journal != nil {
		document.Journal = &journalJSON{journal.Operation, list(journal.Arguments), journal.Interrupted, lists.Map(journal.Applies, applyToJSON), lists.Map(journal.Pools, func(p executor.JournalPool) journalPoolJSON {
			return journalPoolJSON{p.Name, p.State, list(p.Unchecked), list(p.Gates)}
		})}
	}
	if policy := s.Work.Policy; policy != nil {
		document.Policy = &policyJSON{policy.Name, list(policy.Pools), policy.By, policy.Since, policy.Partial, policy.RemoveCommand}
	}
	if s.Declared != nil {
		document.Plan = new(planToJSON(s.Declared))
	}
	return document
}
