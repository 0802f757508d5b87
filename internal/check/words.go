package check

import (
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// about fills in the pools that a finding concerns, and their nodes.
func about(finding plan.Finding, pools ...*pool) plan.Finding {
	for _, p := range pools {
		finding.Pools, finding.Nodes = append(finding.Pools, p.Name), append(finding.Nodes, kube.Names(p.nodes)...)
	}
	slices.Sort(finding.Nodes)
	return finding
}

// merged joins findings that say the same of several pools.
func merged(findings []plan.Finding) []plan.Finding {
	var out []plan.Finding
	index := map[[3]string]int{}
	for _, finding := range findings {
		key := [3]string{finding.Summary, finding.Detail, string(finding.Severity)}
		if i, seen := index[key]; seen {
			out[i].Pools, out[i].Nodes = append(out[i].Pools, finding.Pools...), append(out[i].Nodes, finding.Nodes...)
		} else {
			index[key], out = len(out), append(out, finding)
		}
	}
	for i := range out {
		slices.Sort(out[i].Pools)
		slices.Sort(out[i].Nodes)
		out[i].Pools, out[i].Nodes = slices.Compact(out[i].Pools), slices.Compact(out[i].Nodes)
	}
	return out
}

func errorIf(worse bool) plan.Severity {
	if worse {
		return plan.Error
	}
	return plan.Warning
}

// some writes a list for a sentence, cut short if it is long.
func some(items []string) string { return atMost(3, items) }

func atMost(limit int, items []string) string {
	switch {
	case len(items) < 2:
		return strings.Join(items, "")
	case len(items) > limit+1:
		return words.ListSome(items, limit)
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}
