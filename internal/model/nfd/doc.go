// Package nfd models Node Feature Discovery: the labels that its master gives
// each node, from what the workers report in NodeFeature objects and from the
// NodeFeatureRules.
//
// [Predict] applies a plan's writes to the nodes' labels, and [Settled] says
// whether NFD has caught up. [Read] gives the master's view of one state.
//
// The model follows upstream's source and has not been compared with a running NFD.
// It predicts labels, not taints, annotations or extended resources. What a worker
// will find on a node that has not reported is unknown, never empty. Templates
// run in text/template with its built-in functions alone, within fixed limits.
package nfd
