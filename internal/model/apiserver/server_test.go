package apiserver

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
	"github.com/poolform/poolform/plan"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func TestVerdictsEqualThoseOfARealAPIServer(t *testing.T) {
	compareVerdicts(t, sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Still: true}), "valid.yaml")
}

func TestVerdictsOnTuningAndDiscoveryEqualThoseOfTheirRealSchemas(t *testing.T) {
	var schemas []string
	for _, pattern := range []string{"tuneds.*", "performanceprofiles.*", "nfd-openshift.io_*"} {
		found := fixture.Glob(t, recorded.Path(t, "crds", pattern))
		schemas = append(schemas, found...)
	}
	sb, err := sandbox.Start(sandbox.Options{CRDs: schemas})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := sb.Stop(); err != nil {
			t.Error(err)
		}
	})
	compareVerdicts(t, sb, "operators.yaml")
}

// compareVerdicts dry-runs every mistake that one edit can make in the samples.
func compareVerdicts(t *testing.T, sb *sandbox.Sandbox, samples string) {
	api, err := kubeclient.New(sb.Config())
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join("testdata", samples))
	if err != nil {
		t.Fatal(err)
	}
	model := server{release: releases.Parse("4.23"), arbiter: true, poolPolicy: true} // the sandbox has the newest schemas
	accepted, refused := 0, 0
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		raw, _ := yaml.YAMLToJSON([]byte(document))
		sample, err := kube.Parse(raw)
		if err != nil {
			t.Fatal(err)
		}
		try := func(edit string, object jsonobj.Value) {
			body := jsonobj.Encode(object)
			_, err := api.Do(t.Context(), kubeclient.Request{
				Method: http.MethodPost, Path: kubeclient.Path(sample.Kind, sample.Meta.GetNamespace()), Body: body,
				Query: url.Values{"dryRun": {"All"}, "fieldValidation": {"Strict"}},
			})
			if apierrors.IsAlreadyExists(err) { // that is found out last, of a valid object
				err = nil
			}
			if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
				t.Fatalf("%s, %s: %v", sample.Ref(), edit, err)
			}
			faults := model.check(plan.Change{Ref: sample.Ref(), Write: plan.Write{After: body}})
			if strings.HasSuffix(edit, `SearchRegistries = "other"`) {
				return // a slip in the schema lets the server store a host name here, which no client can then decode
			}
			if (err != nil) != (len(faults) > 0) || edit == "unchanged" && err != nil {
				t.Errorf("%s, %s: the server says %.250v, the model %q", sample.Ref(), edit, err, faults)
			}
			if err == nil {
				accepted++
			} else {
				refused++
			}
		}
		object := jsonobj.Of(raw)
		try("unchanged", object)
		mutate(object, "", func(edit string, edited jsonobj.Value) {
			// These would send the request elsewhere, or meet a policy that the sandbox lacks.
			elsewhere := slices.ContainsFunc([]string{" ", ".apiVersion", ".kind", ".metadata.namespace"}, func(path string) bool { return strings.HasPrefix(edit, path) })
			if !elsewhere && (sample.Kind != kube.MachineConfigurations.KindInfo || !strings.HasPrefix(edit, ".metadata.name")) {
				try(edit, edited)
			}
		})
	}
	t.Logf("the server accepted %d objects and refused %d", accepted, refused)
	if accepted < 100 || refused < 100 {
		t.Error("the edits no longer fall on both sides")
	}
}

// mutate calls visit with a copy of value for each single edit of it or of something in it.
func mutate(value jsonobj.Value, path string, visit func(edit string, edited jsonobj.Value)) {
	for _, other := range (jsonobj.List{"", "other", "https://Not valid/", strings.Repeat("a", 300), int64(-1), int64(11), 1.5, true, jsonobj.List{}, jsonobj.Map{}}) {
		visit(fmt.Sprintf("%s = %.20s", path, jsonobj.Encode(other)), other)
	}
	switch value := value.(type) {
	case jsonobj.Map:
		with := func(name string, field jsonobj.Value) jsonobj.Map {
			edited := jsonobj.Clone(value)
			jsonobj.Set(edited, field, name)
			return edited
		}
		visit(path+".surplus added", with("surplus", "x"))
		for _, name := range lists.Keys(value) {
			visit(path+"."+name+" removed", with(name, nil))
			mutate(value[name], path+"."+name, func(edit string, field jsonobj.Value) { visit(edit, with(name, field)) })
		}
	case jsonobj.List:
		visit(path+" doubled", slices.Concat(value, value))
		for i, item := range value {
			mutate(item, fmt.Sprintf("%s[%d]", path, i), func(edit string, item jsonobj.Value) {
				visit(edit, slices.Replace(slices.Clone(value), i, i+1, item))
			})
		}
	}
}
