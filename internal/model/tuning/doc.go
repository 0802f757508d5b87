// Package tuning models the Node Tuning Operator: which profile each node gets,
// which kernel arguments it reports, and when those reach its pool as the
// MachineConfig 50-nto-<pool>. The entry points are [Predict], for a plan, and
// [SettledSince], for an apply. Both are pure.
//
// TuneD's own computation is in package tuned and PerformanceProfiles are in
// package performance. Hosted control planes are not modelled.
package tuning
