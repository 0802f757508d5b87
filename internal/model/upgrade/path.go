// Package upgrade says what in a cluster's node configuration would stop an upgrade, or change its meaning.
//
// Start at [PathTo], which lists the steps, and [Check]. Where it can, a check asks the operators' models under the rules
// of two releases and compares their answers, so a new row in package releases extends it. What a release does once,
// at the upgrade itself, is in releases.go.
package upgrade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/releases"
)

// Step is one upgrade of the cluster. Every node that is not paused reboots once for it.
type Step struct{ From, To releases.Rules }

var versionForm = regexp.MustCompile(`^v?\d{1,3}\.\d{1,3}(\.\d{1,4}(-[\w.-]+)?)?$`)

// Target reads the version that a user asks for, such as 4.22 or 4.22.3.
func Target(text string) (releases.Rules, error) {
	known := strings.Join(lists.Map(releases.Known(), releases.Release.String), ", ")
	switch rules := releases.For(strings.TrimPrefix(text, "v")); {
	case !versionForm.MatchString(text):
		return rules, fmt.Errorf("%q is not a version of OpenShift. Give a release such as %s", text, releases.Newest)
	case rules.Running != rules.Modelled:
		return rules, fmt.Errorf("poolform has no rules for OpenShift %s. It knows %s", rules.Running, known)
	default:
		return rules, nil
	}
}

// Reached reports whether a cluster is known to run the target or a later version.
func Reached(cluster releases.Rules, text string) bool {
	target, err := Target(text)
	return err == nil && cluster.Version != "" &&
		(target.Running.Before(cluster.Running) || target.Running == cluster.Running && !laterPatch(cluster.Version, target.Version))
}

// PathTo returns the steps from a cluster's version to a target, one for each minor release.
func PathTo(cluster releases.Rules, text string) ([]Step, error) {
	target, err := Target(text)
	switch {
	case err != nil:
		return nil, err
	case cluster.Version == "":
		return nil, fmt.Errorf("the cluster does not say which release it runs, so the way to %s is not known. Add its ClusterVersion to the snapshot", target.Version)
	case target.Running.Before(cluster.Running):
		return nil, fmt.Errorf("the cluster runs %s, and OpenShift cannot be downgraded to %s", cluster.Version, target.Version)
	case cluster.Running != cluster.Modelled:
		return nil, fmt.Errorf("poolform has no rules for OpenShift %s, which the cluster runs. The oldest that it knows is %s", cluster.Running, releases.Oldest)
	case target.Running == cluster.Running && !laterPatch(cluster.Version, target.Version):
		return nil, fmt.Errorf("the cluster runs %s, and %s is not a later version", cluster.Version, target.Version)
	}
	var steps []Step
	for _, release := range releases.Known() {
		// 4.23 and 5.0 both follow 4.22.
		skipped := release == releases.Release{Major: 4, Minor: 23}
		if cluster.Running.Before(release) && release.Before(target.Running) && !skipped {
			next := releases.For(release.String())
			steps, cluster = append(steps, Step{cluster, next}), next
		}
	}
	return append(steps, Step{cluster, target}), nil
}

func laterPatch(running, target string) bool {
	from, fromErr := version.ParseSemantic(running)
	to, toErr := version.ParseSemantic(target)
	return fromErr == nil && toErr == nil && from.LessThan(to)
}

// allows reports whether a control plane lets kubelets stay on an earlier release. They may lag by two releases on an even
// 4.y, and otherwise by one. Upstream: the kube-apiserver operator's KubeletVersionSkewController.
func allows(controlPlane, kubelets releases.Rules) bool {
	lag := 1
	if release := controlPlane.Running; release.Major == 4 && release.Minor%2 == 0 {
		lag = 2
	}
	return controlPlane.KubeletMinor-kubelets.KubeletMinor <= lag
}

// Stretches groups the steps so that a pool which is paused for each group, and released after it, reboots least often.
func Stretches(steps []Step) [][]Step {
	var stretches [][]Step
	for len(steps) > 0 {
		end := slices.IndexFunc(steps, func(step Step) bool { return !allows(step.To, steps[0].From) })
		if end < 0 {
			end = len(steps)
		}
		end = max(end, 1)
		stretches, steps = append(stretches, steps[:end]), steps[end:]
	}
	return stretches
}
