package kube_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
)

func TestEveryKindIsFoundByItsNameAndParses(t *testing.T) {
	short := map[string]bool{}
	for _, kind := range kube.Kinds() {
		o, err := kube.Parse([]byte(`{"apiVersion":"` + kind.APIVersion() + `","kind":"` + kind.Name + `","metadata":{"name":"a"}}`))
		if err != nil || o.Kind != kind || o.Ref() != kind.Ref("", "a") {
			t.Errorf("%s of %s parses as %+v, %v", kind.Name, kind.Group, o, err)
		}
		if kind.ShortName != "" && short[kind.ShortName] {
			t.Errorf("two kinds have the short name %s", kind.ShortName)
		}
		short[kind.ShortName] = true
	}
}

func TestTheTraitsOfEachKindFitTogether(t *testing.T) {
	// Apply waits for these controllers by looking at their inputs, so it would wait on stale data if one were not watched.
	const awaited = kube.FeedsRender | kube.FeedsNumberedConfigs | kube.FeedsRegistries | kube.FeedsTuning | kube.FeedsDiscovery
	for _, kind := range kube.Kinds() {
		for fault, found := range map[string]bool{
			"is awaited but not watched":             kind.Has(awaited) && !kind.Has(kube.Watched),
			"is both owned and shared":               kind.Has(kube.Owned) && kind.Has(kube.Shared),
			"can be written but is not read":         kind.Has(kube.Owned|kube.Shared) && !kind.Has(kube.ReadAll) && kind != kube.MachineConfigs.KindInfo,
			"is read but left out of snapshots":      kind.Has(kube.ReadAll|kube.ExpectedInSnapshots) && kind.Has(kube.NotInSnapshots),
			"has a default namespace but needs none": kind.DefaultNamespace != "" && !kind.Has(kube.Namespaced),
		} {
			if found {
				t.Errorf("%s %s", kind.Name, fault)
			}
		}
	}
}

func TestTheRolesInDeployFollowTheTable(t *testing.T) {
	text, err := os.ReadFile("../../deploy/rbac.yaml")
	if err != nil {
		t.Fatal(err)
	}
	roles := map[string][]rbacv1.PolicyRule{}
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var role rbacv1.ClusterRole
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		if role.Kind == "ClusterRole" {
			roles[role.Name] = role.Rules
		}
	}
	for _, kind := range kube.Kinds() {
		grants := func(role, verb string) bool {
			return slices.ContainsFunc(roles[role], func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.APIGroups, kind.Group) && slices.Contains(rule.Resources, kind.Resource) && slices.Contains(rule.Verbs, verb)
			})
		}
		if kind.Has(kube.ReadAll) && !grants("poolform-plan", "list") || kind.Has(kube.NotInSnapshots) && grants("poolform-plan", "list") {
			t.Errorf("poolform-plan is wrong about listing %s", kind.Resource)
		}
		watched := kind.Has(kube.Watched)
		if watched && !grants("poolform-apply", "watch") {
			t.Errorf("poolform-apply may not watch %s", kind.Resource)
		}
		for verb, want := range map[string]bool{
			"patch": watched && kind.Has(kube.Owned|kube.Shared), "create": watched && kind.Has(kube.Owned), "delete": watched && kind.Has(kube.Owned),
		} {
			if grants("poolform-apply", verb) != want {
				t.Errorf("may poolform-apply %s %s? The table says %t", verb, kind.Resource, want)
			}
		}
	}
}
