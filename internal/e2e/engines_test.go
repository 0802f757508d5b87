package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// engineFile gives the path of a file of examples/fleet/engines in a checkout.
func engineFile(root, name string) string {
	return filepath.Join(root, "examples", "fleet", "engines", name)
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	return string(must(json.Marshal(value))(t))
}

func replaceIn(t *testing.T, path, from, to string) {
	t.Helper()
	write(t, path, []byte(strings.Replace(textOf(t, path), from, to, 1)))
}

// enginesCheckout copies the examples to a folder in which a test can edit them.
func enginesCheckout(t *testing.T) string {
	t.Helper()
	root := must(filepath.EvalSymlinks(t.TempDir()))(t)
	for _, dir := range []string{"examples/pipelines/job", "examples/fleet/engines"} {
		if err := os.CopyFS(filepath.Join(root, dir), os.DirFS(filepath.Join(repository, dir))); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// argoApplication fills in the ApplicationSet's template with what the cluster generator knows of a cluster.
func argoApplication(t *testing.T, root, cluster string) string {
	t.Helper()
	text := textOf(t, engineFile(root, "argocd/applicationset.yaml"))
	generators := parseYAML[struct {
		Spec struct {
			Generators []struct {
				Clusters struct{ Values map[string]string }
			}
		}
	}](t, text).Spec.Generators
	var filled strings.Builder
	if err := must(template.New("set").Option("missingkey=error").Parse(text))(t).Execute(&filled, map[string]any{
		"nameNormalized": cluster, "server": "https://api." + cluster + ".example.com:6443", "values": generators[0].Clusters.Values,
		"metadata": map[string]any{"labels": map[string]string{"poolform.io/stage": "1"}},
	}); err != nil {
		t.Fatal(err)
	}
	parsed := parseYAML[struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Template struct {
				Metadata metav1.ObjectMeta
				Spec     any
			}
		}
	}](t, filled.String())
	application := parsed.Spec.Template
	application.Metadata.Namespace = parsed.Metadata.Namespace
	return asJSON(t, map[string]any{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": application.Metadata, "spec": application.Spec})
}

// argoManifests builds what Argo CD syncs to a cluster: the application's folder, with the application's patches.
func argoManifests(t *testing.T, root, cluster string) string {
	t.Helper()
	source := parseYAML[struct {
		Spec struct {
			Source struct {
				Path      string
				Kustomize map[string]any
			}
		}
	}](t, argoApplication(t, root, cluster)).Spec.Source
	dir := must(filepath.EvalSymlinks(t.TempDir()))(t)
	source.Kustomize["resources"] = []string{must(filepath.Rel(dir, filepath.Join(root, source.Path)))(t)}
	write(t, filepath.Join(dir, "kustomization.yaml"), []byte(asJSON(t, source.Kustomize)))
	return succeeds(t, dir, "kustomize build")
}

// hubManifests builds what the user applies to ACM's hub.
func hubManifests(t *testing.T, root string) string {
	t.Helper()
	return succeeds(t, t.TempDir(), "kustomize build "+engineFile(root, "acm"))
}

// manifestWork is what the hub sends to every cluster.
type manifestWork struct {
	Workload        struct{ Manifests []json.RawMessage }
	ManifestConfigs []struct {
		ResourceIdentifier map[string]string
		ConditionRules     []struct {
			Condition      string
			CelExpressions []string
		}
	}
}

func acmWork(t *testing.T, root string) manifestWork {
	t.Helper()
	return only[struct {
		Spec struct{ ManifestWorkTemplate manifestWork }
	}](t, hubManifests(t, root), "ManifestWorkReplicaSet").Spec.ManifestWorkTemplate
}

func (w manifestWork) manifests() string {
	var documents []string
	for _, manifest := range w.Workload.Manifests {
		documents = append(documents, string(manifest))
	}
	return strings.Join(documents, "\n---\n")
}

func only[T any](t *testing.T, manifests, kind string) T {
	t.Helper()
	found := ofKind[T](t, manifests, kind)
	if len(found) != 1 {
		t.Fatalf("there are %d objects of kind %s in:\n%s", len(found), kind, manifests)
	}
	return found[0]
}

// applyOnceServed applies manifests whose CRDs the API server may not serve yet.
func applyOnceServed(t *testing.T, sb *sandbox.Sandbox, manifests string) (refusal error) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		refusal = tryToApply(t, sb, manifests)
		return !apierrors.IsNotFound(refusal), nil
	}); err != nil {
		t.Fatalf("%v: %v", err, refusal)
	}
	return refusal
}

func TestTheEnginesExamplesFitThoseProjectsCRDs(t *testing.T) {
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Still: true})
	crds := must(filepath.Glob(filepath.Join(repository, ".tools", "engines", "*.yaml")))(t)
	if len(crds) == 0 {
		t.Fatal("the CRDs of Argo CD and Open Cluster Management are missing: run `scripts/tools.sh engines`")
	}
	for _, crd := range crds {
		serverSideApply(t, sb, textOf(t, crd))
	}
	serverSideApply(t, sb, "{apiVersion: v1, kind: Namespace, metadata: {name: openshift-gitops}}")

	set, hub := textOf(t, engineFile(repository, "argocd/applicationset.yaml")), hubManifests(t, repository)
	for _, example := range []struct{ name, manifests, right, wrong string }{
		{"ApplicationSet", set, "maxUpdate", "maxUpdates"},
		{"its Application", argoApplication(t, repository, "canary"), "targetRevision", "revisionName"},
		{"the plugin's Application", textOf(t, pipeline("argocd/render/application.yaml")), "syncOptions", "syncFlags"},
		{"ManagedClusterSetBinding", hub, "clusterSet:", "clusterSets:"},
		{"Placement", hub, "clustersPerDecisionGroup", "clustersPerGroup"},
		{"ManifestWorkReplicaSet", hub, "celExpressions", "expressions"},
		{"its strategy", hub, "ProgressivePerGroup", "GroupByGroup"},
	} {
		t.Run(example.name, func(t *testing.T) {
			if err := applyOnceServed(t, sb, example.manifests); err != nil {
				t.Fatal(err)
			}
			err := tryToApply(t, sb, strings.ReplaceAll(example.manifests, example.right, example.wrong))
			contains(t, fmt.Sprint(err), strings.TrimSuffix(example.wrong, ":"))
		})
	}
}

// inputOf gives the files that a Job mounts, from the manifests that it came with.
func inputOf(t *testing.T, manifests string) map[string]string {
	t.Helper()
	name := only[batchv1.Job](t, manifests, "Job").Spec.Template.Spec.Volumes[0].ConfigMap.Name
	for _, input := range ofKind[corev1.ConfigMap](t, manifests, "ConfigMap") {
		if input.Name == name {
			return input.Data
		}
	}
	t.Fatalf("the ConfigMap %s is not in:\n%s", name, manifests)
	return nil
}

func TestBothEnginesDeliverTheJobOfThePipelinesExample(t *testing.T) {
	argo, work := argoManifests(t, repository, "canary"), acmWork(t, repository)
	for engine, manifests := range map[string]string{"Argo CD": argo, "ACM": work.manifests()} {
		got, want := only[batchv1.Job](t, manifests, "Job"), readYAML[batchv1.Job](t, pipeline("job/job.yaml"))
		// Only the names, the cluster's variables and the wait for the lock may differ.
		pod := &want.Spec.Template.Spec
		want.Name, pod.Volumes[0].ConfigMap.Name = got.Name, got.Name
		pod.Containers[0].Env = got.Spec.Template.Spec.Containers[0].Env
		pod.Containers[0].Args = append(pod.Containers[0].Args, "--var-file=/input/$(POOLFORM_CLUSTER).pfvars", "--lock-timeout=5m")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s delivers another Job (-want +got):\n%s", engine, diff)
		}
	}
	if diff := cmp.Diff(inputOf(t, argo), inputOf(t, work.manifests())); diff != "" {
		t.Errorf("the inputs differ (-Argo CD +ACM):\n%s", diff)
	}
	job := only[batchv1.Job](t, work.manifests(), "Job")
	watched := map[string]string{"group": "batch", "resource": "jobs", "namespace": job.Namespace, "name": job.Name}
	if diff := cmp.Diff(watched, work.ManifestConfigs[0].ResourceIdentifier); diff != "" {
		t.Errorf("ACM's rules are not about the Job (-want +got):\n%s", diff)
	}
	if jobs := ofKind[batchv1.Job](t, hubManifests(t, repository), "Job"); jobs != nil {
		t.Errorf("the hub itself would run %s", jobs[0].Name)
	}
}

func TestEveryChangeOfTheInputIsANewJobForACM(t *testing.T) {
	root := enginesCheckout(t)
	last := only[batchv1.Job](t, acmWork(t, root).manifests(), "Job").Name
	for _, edit := range []struct{ file, from, to string }{
		{"job/main.hcl", "var.pods", "var.pods + 10"},
		{"job/clusters/east.pfvars", "500", "400"},
		{"job/kustomization.yaml", "newTag: ", "newTag: next-"},
	} {
		replaceIn(t, engineFile(root, edit.file), edit.from, edit.to)
		name := only[batchv1.Job](t, acmWork(t, root).manifests(), "Job").Name
		if name == last {
			t.Errorf("after a change of %s, the Job is still %s", edit.file, name)
		}
		last = name
	}
}

func TestTwoTagsShareNoObjectInArgoCD(t *testing.T) {
	root, seen := enginesCheckout(t), map[string]bool{}
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Still: true})
	serviceAccounts(t, sb)
	for range 2 {
		manifests := argoManifests(t, root, "east")
		serverSideApply(t, sb, manifests)
		for document := range strings.SplitSeq(manifests+"\n---\n"+argoApplication(t, root, "east"), "\n---\n") {
			object := parseYAML[metav1.PartialObjectMetadata](t, document)
			name := object.Kind + " " + object.Name
			if seen[name] {
				t.Errorf("both tags have the %s", name)
			}
			seen[name] = true
		}
		// The longest tag that the example allows.
		replaceIn(t, engineFile(root, "argocd/applicationset.yaml"), "tag: v1", "tag: v2.0-"+strings.Repeat("x", 31))
	}
}

func TestTheEnginesJobAppliesEachClustersOwnVariables(t *testing.T) {
	// With ACM, the cluster's name is there before the work arrives.
	viaACM := func(t *testing.T, root, cluster string) string {
		t.Helper()
		const name = "{apiVersion: v1, kind: ConfigMap, metadata: {name: poolform-cluster, namespace: %s}, data: {name: %s}}\n---\n"
		return fmt.Sprintf(name, ownNamespace, cluster) + acmWork(t, root).manifests()
	}
	// run plays the engine, the Job controller and the kubelet.
	run := func(t *testing.T, sb *sandbox.Sandbox, manifests string, code int, message string, pods int64) {
		t.Helper()
		serviceAccounts(t, sb)
		serverSideApply(t, sb, manifests)
		pod, log := container(t, sb, only[batchv1.Job](t, manifests, "Job"), inputOf(t, manifests))
		if got := exitCode(pod.Run()); got != code {
			t.Fatalf("the pod ended with %d:\n%s", got, log)
		}
		contains(t, log.String(), message)
		if got := kube.Nodes.Get(sb.State(), "worker-0").Status.Capacity.Pods().Value(); got != pods {
			t.Errorf("worker-0 holds %d pods, not %d", got, pods)
		}
	}
	t.Run("Argo CD", func(t *testing.T) {
		sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{})
		run(t, sb, argoManifests(t, repository, "west"), 1, "west.pfvars", 250)
		run(t, sb, argoManifests(t, repository, "canary"), 0, "Nodes: 4 reboot", 300)
		rebooted(t, sb, eachWorkerOnce)
	})
	t.Run("ACM", func(t *testing.T) {
		sb, root := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{}), enginesCheckout(t)
		run(t, sb, viaACM(t, root, "east"), 0, "Nodes: 4 reboot", 500)
		replaceIn(t, engineFile(root, "job/clusters/canary.pfvars"), "300", "350")
		run(t, sb, viaACM(t, root, "east"), 0, "Nothing to do", 500)
		rebooted(t, sb, eachWorkerOnce)
		replaceIn(t, engineFile(root, "job/clusters/east.pfvars"), "500", "400")
		run(t, sb, viaACM(t, root, "east"), 0, "Nodes: 4 reboot", 400)
	})
}

// verdictCRD has the API server evaluate ACM's rules. It accepts an object that gives their results for its job.
const verdictCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: verdicts.test.example.com}
spec:
  group: test.example.com
  scope: Cluster
  names: {kind: Verdict, plural: verdicts}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-validations: %s
          properties:
            Progressing: {type: boolean}
            Degraded: {type: boolean}
            job:
              type: object
              properties:
                status:
                  type: object
                  properties:
                    conditions:
                      type: array
                      maxItems: 10
                      items: {type: object, properties: {type: {type: string}, status: {type: string}}}
`

func TestACMsRulesWaitForTheJobAndReportItsFailure(t *testing.T) {
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Still: true})
	var validations []map[string]string
	for _, rule := range acmWork(t, repository).ManifestConfigs[0].ConditionRules {
		for _, expression := range rule.CelExpressions {
			validations = append(validations, map[string]string{
				"rule":    fmt.Sprintf("self.%s == (%s)", rule.Condition, strings.ReplaceAll(expression, "object.", "self.job.")),
				"message": "wrong " + rule.Condition,
			})
		}
	}
	serverSideApply(t, sb, fmt.Sprintf(verdictCRD, asJSON(t, validations)))

	const verdict = "{apiVersion: test.example.com/v1, kind: Verdict, metadata: {name: job}, job: %s, Progressing: %t, Degraded: %t}"
	for _, job := range []struct {
		object                string
		progressing, degraded bool
	}{
		{`{}`, true, false},
		{`{status: {}}`, true, false},
		{`{status: {conditions: [{type: Complete, status: "False"}, {type: Failed, status: "False"}]}}`, true, false},
		{`{status: {conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}}`, false, false},
		{`{status: {conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}}`, true, true},
	} {
		if err := applyOnceServed(t, sb, fmt.Sprintf(verdict, job.object, job.progressing, job.degraded)); err != nil {
			t.Errorf("%s: %v", job.object, err)
		}
		opposite := tryToApply(t, sb, fmt.Sprintf(verdict, job.object, !job.progressing, !job.degraded))
		contains(t, fmt.Sprint(opposite), "wrong Progressing", "wrong Degraded")
	}
}
