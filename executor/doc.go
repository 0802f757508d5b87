// Package executor makes a cluster match a plan. It is the only package that writes.
//
// Make an [Executor] with [New], then call [Executor.Apply], [Executor.Release]
// or [Executor.Rollback]. Each plans, asks, locks the cluster and puts its work
// into the journal. From there all three run the same loop, in drive.go: look at
// the cluster, ask the state machine in internal/driver for the next step, and take it.
//
// When one returns a [*StoppedError] it had begun to write. After any other
// error it has changed no node's configuration. docs/apply.md has the protocol and its limits.
package executor
