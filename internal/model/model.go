// Package model predicts what the cluster's operators do about a set of writes.
//
// Start at [Predict]. It runs the models in the folders below in the order of
// [Operators], and apply waits for the real operators in the same order. The
// models do no I/O and read no clock. Each compares its own result for the
// cluster before with its own result for the cluster after, so that a model that
// is slightly off still invents no change.
package model

import (
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/effect"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/model/nfd"
	"github.com/poolform/poolform/internal/model/sriov"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/plan"
)

// Prediction is what the operators do about a plan's writes.
type Prediction struct {
	// After is the cluster once they have caught up. Its pools are not rendered yet: package mco does that.
	After *kube.State
	// Effects has one entry for each of Operators, in the same order.
	Effects []OperatorEffects

	// The models' detailed results, for the checks that need them.
	Discovery nfd.Result
	Tuning    tuning.Result
	Generated generate.Result
	SRIOV     sriov.Result
}

// OperatorEffects is what one operator does.
type OperatorEffects struct {
	Operator *Operator
	effect.Effects
}

// Predict runs every model. Before is the cluster as it was read, and written is
// the same cluster with the plan's writes in it. Predict changes neither.
func Predict(before, written *kube.State) Prediction {
	p := Prediction{After: written.Clone()}
	for _, operator := range Operators {
		p.Effects = append(p.Effects, OperatorEffects{operator, operator.predict(before, &p)})
	}
	return p
}

// Immediate lists what takes effect on a node as soon as it is written, even if its pool is paused.
func (p Prediction) Immediate(node string) (changes []string) {
	for _, effects := range p.Effects {
		changes = append(changes, effects.Immediate[node]...)
	}
	return changes
}

// From lists the objects that a MachineConfig is generated from, beginning with the direct ones.
func (p Prediction) From(config string) (sources []plan.Ref) {
	for _, effects := range slices.Backward(p.Effects) {
		sources = append(sources, effects.From[config]...)
	}
	return sources
}

// LabelsFrom lists the objects that make an operator change a node's labels.
func (p Prediction) LabelsFrom(node string) (sources []plan.Ref) {
	for _, effects := range p.Effects {
		sources = append(sources, effects.LabelsFrom[node]...)
	}
	return sources
}
