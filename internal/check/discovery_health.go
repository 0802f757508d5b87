package check

import (
	"fmt"
	"slices"

	"github.com/poolform/poolform/internal/model/nfd"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// discoveryUnhealthy reports an NFD that is installed but labels no node. That is an error for a plan that adds or
// edits rules, unless the plan also changes NFD's settings, which may repair it.
func discoveryUnhealthy(v *view) []plan.Finding {
	health := v.Discovery.Health
	finding := plan.Finding{Code: plan.CodeDiscoveryUnhealthy, Nodes: slices.Clone(health.Unlabelled)}
	var pods []string
	for _, crash := range health.Crashing {
		pods, finding.Nodes = append(pods, crash.String()), append(finding.Nodes, crash.Node)
	}
	switch {
	case len(pods) > 0:
		finding.Summary = "Node Feature Discovery cannot run " + words.Count(len(pods), "pod")
		finding.Detail = fmt.Sprintf("These do not start: %s. While a worker is down, its node's feature labels are missing or stale.", some(pods))
		finding.Fix = fmt.Sprintf("Read why with `oc logs --previous -n %s %s`.", health.Crashing[0].Namespace, health.Crashing[0].Pod)
	case len(health.Unlabelled) > 0:
		finding.Summary = "Node Feature Discovery is set up, but has not labelled " + some(health.Unlabelled)
		finding.Detail = "A worker should run on each of them. Pools and profiles that go by feature labels pass them over."
		finding.Fix = "Look at the pods of the DaemonSet " + nfd.WorkerName + " and of nfd-master, in the namespace of the NodeFeatureDiscovery."
	default:
		return nil
	}
	slices.Sort(finding.Nodes)
	finding.Nodes = slices.Compact(finding.Nodes)
	needs := v.Discovery.Needs
	if finding.Severity = errorIf(len(needs) > 0 && len(pods) > 0); len(needs) > 0 {
		finding.Source = v.source(needs[0], plan.Part{})
		finding.Detail += " An apply would wait in vain for the labels of " + needs[0].Name + "."
	}
	return []plan.Finding{finding}
}
