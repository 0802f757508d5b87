package e2e

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

const ownNamespace = "poolform-system"

// serverSideApply applies a stream of manifests with strict field validation.
func serverSideApply(t *testing.T, sb *sandbox.Sandbox, manifests string) {
	t.Helper()
	if err := tryToApply(t, sb, manifests); err != nil {
		t.Fatal(err)
	}
}

// tryToApply returns the API server's first refusal.
func tryToApply(t *testing.T, sb *sandbox.Sandbox, manifests string) error {
	t.Helper()
	// The server answers an unknown field with a 500, which the client would retry.
	api := must(kubeclient.New(sb.Config()))(t).WithRetryTimeout(0)
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		head := parseYAML[metav1.PartialObjectMetadata](t, document)
		if head.Kind == "" {
			continue
		}
		if _, err := api.Do(t.Context(), kubeclient.Request{
			Method: http.MethodPatch, Path: apiPath(head.APIVersion, head.Kind, head.Namespace, head.Name), Body: []byte(document),
			ContentType: "application/apply-patch+yaml", Query: url.Values{"fieldManager": {"test"}, "fieldValidation": {"Strict"}, "force": {"true"}},
		}); err != nil {
			return err
		}
	}
	return nil
}

func apiPath(apiVersion, kind, namespace, name string) string {
	path := "/apis/" + apiVersion
	if apiVersion == "v1" {
		path = "/api/v1"
	}
	if namespace != "" {
		path += "/namespaces/" + namespace
	}
	return path + "/" + strings.ToLower(kind) + "s/" + name
}

func parseYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// ofKind returns the objects of one kind in a stream of manifests.
func ofKind[T any](t *testing.T, manifests, kind string) (found []T) {
	t.Helper()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if parseYAML[metav1.TypeMeta](t, document).Kind == kind {
			found = append(found, parseYAML[T](t, document))
		}
	}
	return found
}

// configMapData reads a ConfigMap from the cluster, as the kubelet does for a pod.
func configMapData(t *testing.T, sb *sandbox.Sandbox, namespace, name string) map[string]string {
	t.Helper()
	request := kubeclient.Request{Method: http.MethodGet, Path: apiPath("v1", "ConfigMap", namespace, name)}
	return parseYAML[corev1.ConfigMap](t, string(must(must(kubeclient.New(sb.Config()))(t).Do(t.Context(), request))(t))).Data
}

// serviceAccounts installs deploy/rbac.yaml and returns the kubeconfigs of its two accounts.
func serviceAccounts(t *testing.T, sb *sandbox.Sandbox) (reader, writer []byte) {
	t.Helper()
	serverSideApply(t, sb, string(must(os.ReadFile(filepath.Join(repository, "deploy", "rbac.yaml")))(t)))
	return must(sb.ServiceAccount(ownNamespace, "poolform-plan"))(t).Kubeconfig, must(sb.ServiceAccount(ownNamespace, "poolform-apply"))(t).Kubeconfig
}

// container returns the command of a Job's pod, with input laid out as the kubelet mounts a ConfigMap.
func container(t *testing.T, sb *sandbox.Sandbox, job batchv1.Job, input map[string]string) (*exec.Cmd, *bytes.Buffer) {
	t.Helper()
	mount, spec := t.TempDir(), job.Spec.Template.Spec
	links := map[string]string{"..data": "..2027_01_09"}
	for name, text := range input {
		write(t, filepath.Join(mount, "..2027_01_09", name), []byte(text))
		links[name] = filepath.Join("..data", name)
	}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(mount, name)); err != nil {
			t.Fatal(err)
		}
	}
	var env []string
	expansions := []string{spec.Containers[0].VolumeMounts[0].MountPath, mount}
	for _, variable := range spec.Containers[0].Env {
		from := variable.ValueFrom.ConfigMapKeyRef
		value := configMapData(t, sb, job.Namespace, from.Name)[from.Key]
		env, expansions = append(env, variable.Name+"="+value), append(expansions, "$("+variable.Name+")", value)
	}
	args := slices.Clone(spec.Containers[0].Args)
	for i, arg := range args {
		args[i] = strings.NewReplacer(expansions...).Replace(arg)
	}
	command, log := exec.CommandContext(t.Context(), filepath.Join(bin, "poolform"), args...), &bytes.Buffer{}
	account := must(sb.ServiceAccount(job.Namespace, spec.ServiceAccountName))(t)
	command.Env = append([]string{"KUBECONFIG=" + write(t, filepath.Join(t.TempDir(), "kubeconfig"), account.Kubeconfig)}, env...)
	command.Stdout, command.Stderr = log, log
	return command, log
}

func TestTheNextPodFinishesAnApplyWhosePodWasEvicted(t *testing.T) {
	// Reboots take long enough that the first pod cannot finish before it is told to stop.
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Lag: 200 * time.Millisecond, RebootTime: time.Second})
	serviceAccounts(t, sb)
	serverSideApply(t, sb, string(must(os.ReadFile(pipeline("job/job.yaml")))(t)))
	job := readYAML[batchv1.Job](t, pipeline("job/job.yaml"))

	// The sandbox has no Job controller and runs no containers, so the test plays both.
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name + "-first"}, Spec: job.Spec.Template.Spec}
	pod.Spec.NodeName = "worker-1"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: "job", Controller: new(true)}}
	object := kube.Pods.New(pod)
	must(must(kubeclient.New(sb.Config()))(t).Create(t.Context(), object.Ref(), object.JSON, kubeclient.WriteOptions{}))(t)
	sandboxtest.Await(t, sb, "the pod exists", func(state *kube.State) bool { return state.Get(object.Ref()) != nil })

	first, log := container(t, sb, job, map[string]string{"main.hcl": denseHCL})
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	sandboxtest.Await(t, sb, "the drain has evicted the pod", func(state *kube.State) bool {
		evicted := state.Get(object.Ref())
		return evicted == nil || evicted.Meta.GetDeletionTimestamp() != nil
	})
	if err := first.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if code := exitCode(first.Wait()); code != 4 {
		t.Fatalf("the evicted pod ended with %d:\n%s", code, log)
	}
	contains(t, log.String(), "Pools left paused: worker")
	if got := rebootsOf(t, sb); got == eachWorkerOnce {
		t.Fatal("the rollout went on with no pod to watch it")
	}

	next, log := container(t, sb, job, map[string]string{"main.hcl": denseHCL})
	if err := next.Run(); err != nil {
		t.Fatalf("%v:\n%s", err, log)
	}
	rebooted(t, sb, eachWorkerOnce)
}

func TestArgoCDsHookStopsASyncThatWouldReboot(t *testing.T) {
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{})
	serviceAccounts(t, sb)
	built := succeeds(t, t.TempDir(), "kustomize build "+pipeline("argocd/check"))
	input := ofKind[corev1.ConfigMap](t, built, "ConfigMap")[0]
	job := readYAML[batchv1.Job](t, pipeline("argocd/check/check.yaml"))

	hook, log := container(t, sb, job, input.Data)
	if code := exitCode(hook.Run()); code != 3 {
		t.Fatalf("the hook ended with %d:\n%s", code, log)
	}
	contains(t, log.String(), "Nodes: 4 reboot")

	serverSideApply(t, sb, built)
	rebooted(t, sb, eachWorkerOnce)
	if hook, log = container(t, sb, job, input.Data); hook.Run() != nil {
		t.Errorf("the hook stops a sync that changes nothing:\n%s", log)
	}
}

type plugin struct {
	Spec struct{ Generate struct{ Command []string } }
}

func TestArgoCDsPluginSuppliesManifestsThatApply(t *testing.T) {
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{})
	dir := filepath.Join(checkout(t, denseHCL+"pool \"worker\" {\n  max_unavailable = 2\n}\n"), "nodes")
	succeeds(t, dir, "poolform snapshot --into snapshot", "KUBECONFIG="+write(t, filepath.Join(t.TempDir(), "kubeconfig"), sb.Kubeconfig()))

	generate := readYAML[plugin](t, pipeline("argocd/render/plugin.yaml")).Spec.Generate.Command
	succeeds(t, dir, strings.Join(generate, " ")+" >list.yaml")
	for _, item := range readYAML[metav1.List](t, filepath.Join(dir, "list.yaml")).Items {
		serverSideApply(t, sb, string(item.Raw))
	}
	rebooted(t, sb, eachWorkerOnce)
	if pods := kube.Nodes.Get(sb.State(), "worker-0").Status.Capacity.Pods().Value(); pods != 500 {
		t.Errorf("worker-0 holds %d pods", pods)
	}
}
