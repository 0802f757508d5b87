// Package executor makes a cluster match a plan. It is the only package that writes.
//
// Make an [Executor] with [New], then call [Executor.Apply], [Executor.Release]
// or [Executor.Rollback]. Each locks the cluster, keeps a journal in it, and
// holds pools paused until the operators have rendered what was approved. When
// one returns a [*StoppedError] it had begun to write; after any other error
// it has changed no node's configuration.
//
// The gate between waves is best effort: if the process dies in the seconds
// that a pool is unpaused, the Machine Config Operator rolls the verified config
// out without it. docs/apply.md has the protocol and its limits.
package executor
