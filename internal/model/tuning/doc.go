// Package tuning models the Node Tuning Operator: which profile each node gets, which kernel arguments the node
// reports, and when those reach its pool as the MachineConfig 50-nto-<pool>.
//
// Start at [Predict] for a plan, and at [Settled] for an apply. In this package a "line" is a kernel command
// line, as a node reports it in its bootcmdline annotation. TuneD's own computation is in package tuned, and
// PerformanceProfiles are in package performance. Hosted control planes are not modelled.
package tuning
