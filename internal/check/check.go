// Package check looks over a finished prediction for what would go wrong: the
// incidents that poolform exists to prevent, rollouts that would not end, and
// mistakes that the operator accepts. [Run] is the entry point.
//
// Each check is one function in a file of its own. It reads API objects and the
// text of files, and runs or contacts nothing. What it finds about the cluster
// as it stands is a warning, unless the plan makes it worse or walks into it.
package check

import (
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// Input is a plan, complete but for its guards, with what it was made from.
type Input struct {
	Desired *plan.Desired
	// In After, each pool's spec.configuration names its predicted rendered
	// config, which is there too. Nodes keep their present annotations.
	Before, After *kube.State
	Plan          *plan.Plan
	model.Prediction
	// Origin finds the line of a part. Without it, findings point at whole objects.
	Origin func(plan.Ref, plan.Part) plan.Origin
	// Model, if set, is that of Before. It saves parsing every config again.
	Model *mco.Model
}

// rolloutChecks are about the control plane, and whether the rollout ends.
var rolloutChecks = []func(*view) []plan.Finding{
	nodeAddressMissing, quorumAtRisk, configFlapping, poolStalled, nodeDegraded, upgradeInProgress, drainForecast,
}

// contentChecks are about what is written.
var contentChecks = []func(*view) []plan.Finding{
	// Settings that do not arrive.
	generatorFindings, settingLost, settingIgnored, settingShadowed, configLeftBehind, latentKubeletReboot,
	// What is in files and units.
	metadataDependency, addressMalformed, staticPods, fileInUse, unitUnknown, syntaxInvalid, crlfScript, modeDecimal,
	// Where things go.
	pathReadOnly, pathConflict, generatedFileReplaced, operatorConfigEdited, nodeWithoutPool, matchesNoPool,
	exceedsNode, podsExceedAddresses, kubeletInvalid,
	// Tuning and feature discovery.
	mixedHardware, frozenTuning, lateTuning, secondReboots, missingCPUs, ignoredTuning,
	discoveryUnhealthy, droppedLabels, misspeltFeatures, flappingLabels, unknownLabels, deferredDiscovery,
}

// Run returns the findings of every check, in an order that depends only on the input.
func Run(in Input) []plan.Finding { return run(in, slices.Concat(rolloutChecks, contentChecks)) }

// Rollout returns the findings about moving the nodes, and none about what they are moved to.
func Rollout(in Input) []plan.Finding { return run(in, rolloutChecks) }

func run(in Input, checks []func(*view) []plan.Finding) []plan.Finding {
	v := newView(in)
	var findings []plan.Finding
	for _, check := range checks {
		findings = append(findings, check(v)...)
	}
	return findings
}

func generatorFindings(v *view) []plan.Finding { return slices.Clone(v.Generated.Findings) }
