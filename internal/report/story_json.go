package report

import (
	"io"
	"time"

	"github.com/poolform/poolform/internal/history"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/plan"
)

type storyJSON struct {
	FormatVersion string         `json:"format_version"`
	Since         *time.Time     `json:"since"`
	Node          *nodeStoryJSON `json:"node"`
	Pools         []timelineJSON `json:"pools"`
	Runs          []runlog.Run   `json:"runs"`
	Gaps          []string       `json:"gaps"`
}

type nodeStoryJSON struct {
	Name     string   `json:"name"`
	Pool     *string  `json:"pool"`
	Current  *string  `json:"current_config"`
	Desired  *string  `json:"desired_config"`
	LastBoot bootJSON `json:"last_boot"`
}

type bootJSON struct {
	Time      *time.Time    `json:"time"`
	TimeBasis *string       `json:"time_basis"`
	Config    *string       `json:"config"`
	From      *string       `json:"from"`
	Basis     history.Basis `json:"basis"`
	Why       string        `json:"why"`
}

type timelineJSON struct {
	Name    string      `json:"name"`
	Target  *string     `json:"target"`
	Earlier int         `json:"earlier"`
	Entries []entryJSON `json:"entries"`
}

type entryJSON struct {
	Config    string         `json:"config"`
	Time      *time.Time     `json:"time"`
	TimeBasis *string        `json:"time_basis"`
	Missing   bool           `json:"missing"`
	Previous  *string        `json:"previous"`
	Step      *stepJSON      `json:"step"`
	Upgrade   *string        `json:"upgrade"`
	Run       *string        `json:"run"`
	WentBack  bool           `json:"went_back"`
	Vanished  []vanishedJSON `json:"vanished"`
	Updates   []updateJSON   `json:"updates"`
	Running   []string       `json:"running"`
}

type vanishedJSON struct {
	partJSON
	Setting    *string `json:"setting"`
	Was        *string `json:"was"`
	Now        *string `json:"now"`
	DeclaredBy *string `json:"declared_by"`
}

type updateJSON struct {
	Node   string          `json:"node"`
	Time   time.Time       `json:"time"`
	Action plan.NodeAction `json:"action"`
	Run    *string         `json:"run"`
	Gate   *string         `json:"gate"`
}

// JSON prints the story for programs.
func (s Story) JSON(w io.Writer) error {
	document := storyJSON{FormatVersion: formatVersion, Since: timeOrNull(s.Since), Runs: list(s.Runs), Gaps: list(s.Gaps)}
	document.Pools = lists.Map(s.Pools, func(t history.Timeline) timelineJSON {
		return timelineJSON{t.Pool, orNull(t.Target), t.Earlier, lists.Map(t.Entries, entryToJSON)}
	})
	if n := s.Node; n != nil {
		boot := bootJSON{timeOrNull(n.Boot.Time), orNull(string(n.Boot.TimeBasis)), orNull(n.Boot.Config), orNull(n.Boot.From), n.Boot.Basis, n.Boot.Why}
		document.Node = &nodeStoryJSON{n.Name, orNull(n.Pool), orNull(n.Current), orNull(n.Desired), boot}
	}
	return writeJSON(w, document)
}

func entryToJSON(e history.Entry) entryJSON {
	document := entryJSON{
		Config: e.Config, Time: timeOrNull(e.Time), TimeBasis: orNull(string(e.TimeBasis)), Missing: e.Missing, Previous: orNull(e.Previous),
		Upgrade: orNull(e.Upgrade), WentBack: e.WentBack, Running: list(e.Running),
		Vanished: lists.Map(e.Vanished, func(v history.Vanished) vanishedJSON {
			return vanishedJSON{partJSON(v.Part), orNull(v.Setting), orNull(v.Was), orNull(v.Now), refOrNull(v.DeclaredBy)}
		}),
		Updates: lists.Map(e.Updates, func(u history.Update) updateJSON {
			return updateJSON{u.Node, u.Time.UTC(), u.Action, orNull(u.Run), orNull(string(u.Gate))}
		}),
	}
	if e.Step != nil {
		document.Step = new(stepToJSON(*e.Step))
	}
	if e.Run != nil {
		document.Run = &e.Run.ID
	}
	return document
}
