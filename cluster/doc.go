// Package cluster reads what a cluster holds, from its API server or from files.
//
// [Connect] and [Live.Read] read a running cluster. [ReadSnapshot] reads a
// must-gather or the output of oc, and [WriteSnapshot] writes a copy without
// secrets. Each gives a [kube.State] for the planner.
//
// Only what a plan needs is read: no Secret, and no rendered config that no node
// or pool names. Nothing here writes to a cluster.
package cluster
