package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/model/apiserver"
	"github.com/poolform/poolform/internal/model/releases"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/plan"
)

// Validate returns a plan that has only findings, and a change for each object. The error is plan.Mistakes.
func Validate(desired *plan.Desired) (*plan.Plan, error) {
	mask := diff.NewMask(desired)
	resolved, err := changeset.Alone(desired)
	if err != nil {
		return nil, mask.Mistakes(err)
	}
	type identity struct {
		code    plan.Code
		summary string
		source  plan.Source
	}
	inOldest := map[identity]bool{}
	for _, finding := range onRelease(desired, resolved, releases.Oldest) {
		inOldest[identity{finding.Code, finding.Summary, finding.Source}] = true
	}
	findings := slices.DeleteFunc(onRelease(desired, resolved, releases.Newest), func(finding plan.Finding) bool {
		return !inOldest[identity{finding.Code, finding.Summary, finding.Source}]
	})
	findings = slices.Concat(desired.Findings, findings)
	for i := range findings {
		f := &findings[i]
		f.Summary, f.Detail, f.Fix, f.Pools = mask.Text(f.Summary), mask.Text(f.Detail), mask.Text(f.Fix), nil
		f.Allow(desired.Guard.Allow)
	}
	slices.SortStableFunc(findings, func(a, b plan.Finding) int {
		return cmp.Or(cmp.Compare(a.Source.File, b.Source.File), cmp.Compare(a.Source.Line, b.Source.Line))
	})
	return &plan.Plan{Changes: resolved.Changes, Findings: findings}, nil
}

func onRelease(desired *plan.Desired, resolved changeset.Result, release releases.Release) []plan.Finding {
	before, after := kube.NewState(), resolved.After.Clone()
	kube.ClusterVersions.Put(before, &configv1.ClusterVersion{
		ObjectMeta: metav1.ObjectMeta{Name: "version"},
		Status:     configv1.ClusterVersionStatus{Desired: configv1.Release{Version: release.String() + ".0"}},
	})
	// A pool for each role, since the checks look at what a pool would get.
	for _, o := range after.List(kube.Pools.KindInfo) {
		after.Delete(o.Ref())
	}
	for _, config := range kube.MachineConfigs.List(after) {
		if role := config.Labels[kube.RoleLabel]; role != "" {
			pool := &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: role}}
			pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchLabels: map[string]string{kube.RoleLabel: role}}
			kube.Pools.Put(after, pool)
		}
	}
	findings := slices.DeleteFunc(Run(Input{
		Desired: desired, Before: before, After: after, Plan: &plan.Plan{Changes: resolved.Changes}, Origin: resolved.Origin,
	}), func(finding plan.Finding) bool {
		return !finding.Code.NeedsNoCluster() || finding.Severity == plan.Info
	})

	whole := map[plan.Ref]bool{}
	for _, object := range desired.Objects {
		whole[object.Ref] = object.Form == plan.Whole
	}
	for _, change := range resolved.Changes {
		for _, fault := range faultsOf(before, after, change, whole[change.Ref]) {
			field, _, _ := strings.Cut(fault, ": ")
			field, _, _ = strings.Cut(field, "[")
			findings = append(findings, plan.Finding{
				Code: plan.CodeRejected, Severity: plan.Error, Summary: fmt.Sprintf("The cluster would refuse %s: %s", change.Ref, fault),
				Source: resolved.Origin(change.Ref, plan.Part{Kind: plan.PartField, Name: field}).Source,
			})
		}
	}
	return findings
}

// faultsOf lists why an object would be refused. One that is not whole may be merged into a live one, which has what it lacks.
func faultsOf(before, after *kube.State, change plan.Change, whole bool) []string {
	faults := slices.DeleteFunc(apiserver.Check(before, change), func(fault string) bool { return !whole && strings.Contains(fault, "needs ") })
	if config := kube.MachineConfigs.Of(after.Get(change.Ref)); config != nil && config.Spec.Config.Raw != nil {
		if _, err := ignition.Parse(config.Spec.Config.Raw, ignition.Newest); err != nil {
			faults = append(faults, "spec.config: "+err.Error())
		}
	}
	return faults
}
