package report

import (
	"errors"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// fleetFindings holds each finding of a fleet once, with the clusters that have it.
type fleetFindings struct {
	all   []*sharedFinding
	byKey map[digest]*sharedFinding
}

type sharedFinding struct {
	plan.Finding
	clusters []string
}

func (f *fleetFindings) add(cluster string, findings []plan.Finding) {
	for _, finding := range findings {
		key := digestOf([]string{findingLabel(finding), finding.Summary, finding.Detail, finding.Fix, finding.Snippet, finding.Source.String()})
		shared := f.byKey[key]
		switch {
		case shared == nil:
			if f.byKey == nil {
				f.byKey = map[digest]*sharedFinding{}
			}
			shared = &sharedFinding{Finding: finding}
			f.all, f.byKey[key] = append(f.all, shared), shared
		case shared.clusters[len(shared.clusters)-1] == cluster:
			shared.Nodes = slices.Concat(shared.Nodes, finding.Nodes)
			continue
		default:
			shared.Nodes = nil // they are those of one cluster
		}
		shared.clusters = append(shared.clusters, cluster)
	}
}

// list returns the findings, worst first, each with its clusters. Unless all is set, it shows those of a code only until
// they cover a few clusters, and names the clusters that have more.
func (f *fleetFindings) list(all bool) (findings []plan.Finding) {
	const mostClusters = 3
	var labels []string
	shown, left := map[string][]string{}, map[string]*sharedFinding{}
	for _, shared := range f.all {
		label, first := findingLabel(shared.Finding), shared.clusters[0]
		if len(shown[label]) < mostClusters && !slices.Contains(shown[label], first) {
			shown[label] = append(shown[label], first)
		}
		if all || slices.Contains(shown[label], first) {
			findings = append(findings, shared.withClusters(all))
			continue
		}
		if left[label] == nil {
			labels, left[label] = append(labels, label), &sharedFinding{Finding: plan.Finding{
				Code: shared.Code, Severity: shared.Severity, Allowed: shared.Allowed,
				Summary: "More clusters have a finding of this kind", Fix: "See them with --full, or plan one cluster.",
			}}
		}
		left[label].clusters = append(left[label].clusters, shared.clusters...)
	}
	for _, label := range labels {
		left[label].clusters = sortedSet(left[label].clusters)
		findings = append(findings, left[label].withClusters(all))
	}
	slices.SortStableFunc(findings, func(a, b plan.Finding) int { return a.Severity.Compare(b.Severity) })
	return findings
}

func (s *sharedFinding) withClusters(all bool) plan.Finding {
	finding := s.Finding
	finding.Detail = strings.TrimLeft(strings.TrimRight(finding.Detail, "\n")+"\nClusters: "+clusterList(s.clusters, all)+".", "\n")
	return finding
}

// clusterList names the clusters of a group or a finding.
func clusterList(names []string, all bool) string {
	if all {
		return Clean(strings.Join(names, ", "))
	}
	return Clean(words.ListSome(names, 30))
}

// FleetAnnotations is [Annotations] for many clusters. The zero value is ready to use.
type FleetAnnotations struct{ findings fleetFindings }

// Add takes a cluster.
func (a *FleetAnnotations) Add(m Member) {
	if m.Err == nil {
		a.findings.add(m.Name, Annotations(m.Plan))
	} else if diagnostics, inInput := errors.AsType[plan.Diagnostics](m.Err); inInput {
		a.findings.add(m.Name, DiagnosticAnnotations(diagnostics))
	}
}

// List returns each annotation once, with the clusters that have it.
func (a *FleetAnnotations) List() []plan.Finding { return a.findings.list(false) }
