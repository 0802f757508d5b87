package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/fleet"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
)

// notStarted is the outcome of a cluster that has work, and whose turn did not come.
const notStarted executor.Outcome = "not-started"

func outcomeIn(c *fleet.Cluster) executor.Outcome {
	if outcome := outcomeOf(c.Result, c.Err); outcome != "" {
		return outcome
	}
	return notStarted
}

// ClusterResult says in one line how a cluster's run ended.
func ClusterResult(c *fleet.Cluster) string {
	text := strings.ReplaceAll(string(outcomeIn(c)), "-", " ")
	if outcomeIn(c) == stopped {
		return firstLine(c.Err) // it begins with that word
	} else if c.Err != nil {
		return text + ": " + firstLine(c.Err)
	}
	if c.Result.Outcome == executor.Done || len(c.Result.Updated) > 0 {
		text += ": " + updatedCounts(c.Result)
	}
	if len(c.Result.Held) > 0 {
		text += "; pools held: " + Clean(words.ListSome(c.Result.Held, 4))
	}
	if len(c.Result.Ungated) > 0 {
		text += "; moved before the gates allowed it: " + Clean(words.ListSome(c.Result.Ungated, 4))
	}
	return text
}

// FleetResult prints how far a rollout came. The clusters of a stage that fared alike share a row.
func FleetResult(w io.Writer, clusters []*fleet.Cluster, style Style) error {
	type row struct{ stage, result cell }
	var rows []row
	names, counts := map[row][]string{}, map[executor.Outcome]int{}
	for _, c := range clusters {
		key := row{stageCell(c.Stage), cell{ClusterResult(c), plain}}
		if c.Err != nil {
			key.result.color = boldRed
		}
		if names[key] = append(names[key], c.Name); len(names[key]) == 1 {
			rows = append(rows, key)
		}
		counts[outcomeIn(c)]++
	}
	out := &page{Style: style}
	out.line()
	out.fleetTable([]string{"Clusters", "Stage", "Result"}, lists.Map(rows, func(r row) []cell {
		if style.Full {
			return []cell{{clusterList(names[r], true), plain}, r.stage, r.result}
		}
		return []cell{clustersCell(names[r]), r.stage, r.result}
	}))
	var parts []string
	for _, outcome := range []executor.Outcome{executor.Done, executor.Held, executor.NothingToDo, stopped, failed, notStarted} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprint(counts[outcome], " ", strings.NewReplacer("nothing-", "with nothing ", "-", " ").Replace(string(outcome))))
		}
	}
	out.line(out.paint(bold, "Fleet:"), " ", strings.Join(parts, ", "), ".")
	return out.writeTo(w)
}

type fleetResultJSON struct {
	Outcome  executor.Outcome    `json:"outcome"`
	Error    *string             `json:"error"`
	Clusters []clusterResultJSON `json:"clusters"`
}

type clusterResultJSON struct {
	Name    string           `json:"name"`
	Stage   *int             `json:"stage"`
	Outcome executor.Outcome `json:"outcome"`
	Error   *string          `json:"error"`
}

// Fleet prints how a fleet's rollout ended, with the error that ended it, if any.
func (s Stream) Fleet(clusters []*fleet.Cluster, err error) error {
	result := fleetResultJSON{Outcome: executor.NothingToDo, Error: errorOrNull(err), Clusters: lists.Map(clusters, func(c *fleet.Cluster) clusterResultJSON {
		return clusterResultJSON{c.Name, c.Stage, outcomeIn(c), errorOrNull(c.Err)}
	})}
	has := func(outcome executor.Outcome) bool {
		return slices.ContainsFunc(result.Clusters, func(c clusterResultJSON) bool { return c.Outcome == outcome })
	}
	switch {
	case err != nil && slices.ContainsFunc(clusters, (*fleet.Cluster).Written):
		result.Outcome = stopped
	case err != nil:
		result.Outcome = failed
	case has(notStarted):
		result.Outcome = executor.Declined
	case has(executor.Held):
		result.Outcome = executor.Held
	case has(executor.Done):
		result.Outcome = executor.Done
	}
	return s.print(eventJSON{Type: "fleet", Time: time.Now(), Fleet: &result})
}
