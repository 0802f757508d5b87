package mco_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
)

func readLists(t *testing.T, folder string) *kube.State {
	t.Helper()
	state := kube.NewState()
	files := fixture.Glob(t, filepath.Join(folder, "*.json"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var list struct{ Items []json.RawMessage }
		if err := json.Unmarshal(data, &list); err != nil {
			t.Fatal(err)
		}
		for _, item := range list.Items {
			object, err := kube.Parse(item)
			if err != nil {
				t.Fatal(err)
			}
			state.Put(object)
		}
	}
	return state
}

func TestRecordedClustersRenderToTheirOwnNamesAndPolicies(t *testing.T) {
	folders := fixture.Glob(t, recorded.Path(t, "clusters", "*"))
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			state := readLists(t, folder)
			model := mco.NewModel(state)
			for _, pool := range kube.Pools.List(state) {
				rendered, err := model.Render(pool)
				if err != nil {
					t.Fatal(err)
				}
				if got, want := rendered.Config.Name, pool.Spec.Configuration.Name; got != want {
					t.Errorf("got %s, want %s", got, want)
				}
				if model.Digest(rendered.Config) != mco.Digest(kube.MachineConfigs.Get(state, pool.Spec.Configuration.Name)) {
					t.Errorf("the digests for %s differ", pool.Name)
				}
				var sources []string
				for _, source := range pool.Spec.Configuration.Source {
					sources = append(sources, source.Name)
				}
				if diff := cmp.Diff(sources, rendered.Sources); diff != "" {
					t.Errorf("sources of %s (-want +got):\n%s", pool.Name, diff)
				}
			}
			if operator := kube.MachineConfigurations.Get(state, "cluster"); operator != nil {
				got := mco.PolicyStatus(model.Release, operator.Spec.NodeDisruptionPolicy)
				if diff := cmp.Diff(operator.Status.NodeDisruptionPolicyStatus, got); diff != "" {
					t.Errorf("policies (-want +got):\n%s", diff)
				}
			}
		})
	}
}
