package planfile

import (
	"cmp"
	"fmt"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// Differences has a line for each thing in which now is not what was approved.
func Differences(approved, now Outcome) []string {
	return compare(approved, now, false)
}

// Excess is like Differences, for an apply that is partly done. Work that is no longer needed is not a difference.
func Excess(approved, now Outcome) []string {
	return compare(approved, now, true)
}

// WithNodesOf returns an outcome as it would be with the nodes that the cluster has now. Those that have left are
// dropped. One that has joined is added if it fares like a node that was in its pool already.
func (o Outcome) WithNodesOf(now Outcome) Outcome {
	fates := map[string]bool{}
	for _, node := range o.Nodes {
		fates[node.String()] = fates[node.String()] || node.matters()
	}
	var nodes []Node
	pair(o.Nodes, now.Nodes, func(n Node) string { return n.Name }, func(was, is *Node) {
		if was != nil && is != nil {
			nodes = append(nodes, *was)
		} else if is != nil && fates[is.String()] {
			nodes = append(nodes, *is)
		}
	})
	o.Nodes = nodes
	return o
}

// OtherCluster says how now is for another cluster, or nothing if it may be for the same.
func OtherCluster(approved, now Cluster) string {
	switch {
	case approved.ID != "" && approved.ID != now.ID:
		return fmt.Sprintf("it is for another cluster: %s, and this is %s", approved.ID, cmp.Or(now.ID, "one with no ID"))
	case approved.Name != "" && now.Name != "" && approved.Name != now.Name:
		return fmt.Sprintf("it is for another cluster: %s, and this is %s", approved.Name, now.Name)
	}
	return ""
}

func compare(approved, now Outcome, begun bool) []string {
	if other := OtherCluster(approved.Cluster, now.Cluster); other != "" {
		return []string{other}
	}
	var lines []string
	// unchecked is set if the plan overwrites an object and does not say what that object was.
	unchecked := false
	pair(approved.Changes, now.Changes, func(c Change) Ref { return c.Ref }, func(was, is *Change) {
		switch {
		case was == nil:
			lines = append(lines, fmt.Sprintf("%s: not in the plan", is))
		case is == nil && !begun:
			lines = append(lines, fmt.Sprintf("%s: no longer needed", was))
		case is == nil:
		case !begun && was.String() != is.String():
			lines = append(lines, fmt.Sprintf("planned %s, now %s", was, is))
		case was.Action != plan.Create && was.Before == "":
			unchecked = true
		case overwritesOther(was, is, begun):
			lines = append(lines, fmt.Sprintf("%s has changed since the plan was made, and the plan would overwrite that change", plan.Ref(is.Ref)))
		}
	})
	touched := map[string]bool{}
	pair(approved.Nodes, now.Nodes, func(n Node) string { return n.Name }, func(was, is *Node) {
		for _, node := range []*Node{was, is} {
			if node.matters() {
				touched[node.Pool] = true
			}
		}
		if line := nodeDifference(was, is, begun); line != "" {
			lines = append(lines, line)
		}
	})
	pair(approved.Pools, now.Pools, func(p Pool) string { return p.Name }, func(was, is *Pool) {
		if was != nil && is != nil && (was.Moves || is.Moves || touched[is.Name]) {
			if line := poolDifference(was, is, begun, unchecked); line != "" {
				lines = append(lines, "pool "+is.Name+": "+line)
			}
		}
	})
	return lines
}

// overwritesOther reports whether a write would now replace something else than it was planned to.
func overwritesOther(was, is *Change, begun bool) bool {
	if !begun {
		return is.Before != was.Before
	}
	// Pools and disruption policies are written in two steps, and a run may have stopped between them.
	ref := plan.Ref(is.Ref)
	return is.Before != was.Before && is.Before != "" && is.Before != is.After && !kube.Pools.Is(ref) && !kube.MachineConfigurations.Is(ref)
}

// matters reports whether the plan does anything to the node. An update that goes on without it does not count.
func (n *Node) matters() bool {
	return n != nil && (n.Caused && n.Action != plan.Unchanged || len(n.Immediate) > 0)
}

func nodeDifference(was, is *Node, begun bool) string {
	switch {
	case !was.matters() && !is.matters():
		return ""
	case begun:
		// Nodes that joined meanwhile need the update like the others.
		if was == nil || !is.matters() || !is.Exceeds(*was) {
			return ""
		}
	case was == nil:
		return fmt.Sprintf("node %s: not in the plan, now %s", is.Name, is)
	case is == nil:
		return fmt.Sprintf("node %s: planned %s, now gone", was.Name, was)
	case was.String() == is.String():
		return ""
	}
	return fmt.Sprintf("node %s: planned %s, now %s", is.Name, was, is)
}

func poolDifference(was, is *Pool, begun, unchecked bool) string {
	exact := was.Digest != "" && is.Digest != ""
	switch {
	case exact && was.Digest != is.Digest:
		if was.RenderedBefore != is.RenderedBefore {
			return fmt.Sprintf("it would render other content than planned, having moved from %s to %s", was.RenderedBefore, is.RenderedBefore)
		}
		return "it would render other content than planned"
	case begun:
		return ""
	case (!exact || unchecked) && was.RenderedBefore != is.RenderedBefore:
		return fmt.Sprintf("it has moved from %s to %s", was.RenderedBefore, is.RenderedBefore)
	case was.MaxUnavailable != is.MaxUnavailable:
		return fmt.Sprintf("planned %d at a time, now %d", was.MaxUnavailable, is.MaxUnavailable)
	}
	return ""
}

// pair calls visit for each key of either list, with nil for the side that lacks it.
func pair[T any, K comparable](old, now []T, key func(T) K, visit func(was, is *T)) {
	remaining := make(map[K]*T, len(now))
	for i := range now {
		remaining[key(now[i])] = &now[i]
	}
	for i := range old {
		visit(&old[i], remaining[key(old[i])])
		delete(remaining, key(old[i]))
	}
	for i := range now {
		if remaining[key(now[i])] != nil {
			visit(nil, &now[i])
		}
	}
}
