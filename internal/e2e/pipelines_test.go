package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

const (
	emptyHCL = "poolform {\n  name = \"lab\"\n}\n"
	denseHCL = emptyHCL + "kubelet \"dense\" {\n  pools    = [\"worker\"]\n  max_pods = 500\n}\n"

	eachWorkerOnce = "worker-0=1 worker-1=1 worker-2=1 worker-3=1"
)

func pipeline(name string) string { return filepath.Join(repository, "examples", "pipelines", name) }

func readYAML[T any](t *testing.T, path string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal(must(os.ReadFile(path))(t), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// shell runs a script as CI runners do, and returns its output and exit code.
func shell(t *testing.T, dir, script string, env ...string) (string, int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	command.Dir, command.Env = dir, slices.Concat([]string{"PATH=" + searchPath(), "HOME=" + dir}, env)
	output, err := command.CombinedOutput()
	return string(output), exitCode(err)
}

func succeeds(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	return endsWith(t, 0, dir, script, env...)
}

func endsWith(t *testing.T, want int, dir, script string, env ...string) string {
	t.Helper()
	output, code := shell(t, dir, script, env...)
	if code != want {
		t.Fatalf("%s\nended with %d, not %d:\n%s", script, code, want, output)
	}
	return output
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func rebooted(t *testing.T, sb *sandbox.Sandbox, want string) {
	t.Helper()
	if got, paused := rebootsOf(t, sb), pausedPools(t, sb); got != want || paused != nil {
		t.Errorf("reboots: %q, want %q; paused pools: %v", got, want, paused)
	}
}

// checkout is a fresh working folder of a CI job, with the HCL in nodes/.
func checkout(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "nodes", "main.hcl"), []byte(text))
	return dir
}

// gh is a fake of GitHub's CLI. Artifacts and comments are files in $STORE.
const gh = `gh() {
  case "$1 $2" in
    "api "*) echo 1 ;;
    "run download") mkdir -p "${7:-.}" && cp -R "$STORE/$5/." "${7:-.}" ;;
    "pr comment") cp "$5" "$STORE/comment" ;;
    *) return 1 ;;
  esac
}
`

type workflow struct {
	Jobs map[string]struct{ Steps []workflowStep }
}

type workflowStep struct{ Name, Run string }

func TestGitHubWorkflowPlansAppliesAndSeesDrift(t *testing.T) {
	succeeds(t, t.TempDir(), "actionlint "+pipeline("github/poolform.yml"))
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{})
	reader, writer := serviceAccounts(t, sb)
	jobs, store := readYAML[workflow](t, pipeline("github/poolform.yml")).Jobs, t.TempDir()
	run := func(name, text, upload string, code int, kubeconfig []byte) string {
		script := gh
		for _, step := range jobs[name].Steps {
			if step.Run != "" && step.Name != "Install poolform" {
				script += "(\n" + step.Run + "\n)\n"
			}
		}
		return endsWith(t, code, checkout(t, text), script+upload,
			"STORE="+store, "RUNNER_TEMP="+t.TempDir(), "NUMBER=1", "KUBECONFIG_TEXT="+string(kubeconfig))
	}

	run("drift", emptyHCL, `cp -R "$RUNNER_TEMP/snapshot" "$STORE"`, 0, reader)
	log := run("plan", denseHCL, `mkdir "$STORE/approval-1" && cp approval.json "$STORE/approval-1"`, 0, nil)
	contains(t, log, "::warning title=poolform,file=nodes/main.hcl,line=6::This reboots 4 nodes")
	contains(t, string(must(os.ReadFile(filepath.Join(store, "comment")))(t)), "### poolform: 4 nodes reboot")
	run("drift", denseHCL, "", 2, reader)
	rebooted(t, sb, "")

	run("apply", strings.Replace(denseHCL, "500", "400", 1), "", 1, writer)
	run("apply", denseHCL, "", 0, writer)
	rebooted(t, sb, eachWorkerOnce)
	run("drift", denseHCL, "", 0, reader)
}

type gitLabJob struct {
	Before []string `json:"before_script"`
	Script []string `json:"script"`
}

func TestGitLabPipelinePlansAppliesAndSeesDrift(t *testing.T) {
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{})
	reader, writer := serviceAccounts(t, sb)
	jobs, scheduled, request := readYAML[map[string]gitLabJob](t, pipeline("gitlab/gitlab-ci.yml")), checkout(t, emptyHCL), checkout(t, denseHCL)

	api := http.NewServeMux()
	for path, answer := range map[string]string{
		"/repository/commits/abc/merge_requests": `[{"iid": 7}]`,
		"/merge_requests/7/pipelines":            `[{"id": 8}]`,
		"/pipelines/5/jobs":                      `[{"name": "snapshot", "id": 6}, {"name": "drift", "id": 2}]`,
		"/pipelines/8/jobs":                      `[{"name": "lint", "id": 1}, {"name": "plan", "id": 9}]`,
	} {
		api.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(answer)) })
	}
	api.HandleFunc("/pipelines", func(w http.ResponseWriter, r *http.Request) { // the latest one, 8, has no snapshot
		_, _ = w.Write([]byte(map[bool]string{true: `[{"id": 5}]`, false: `[{"id": 8}, {"id": 5}]`}[r.FormValue("source") == "schedule"]))
	})
	for prefix, dir := range map[string]string{"/jobs/6/artifacts/": scheduled, "/jobs/9/artifacts/": request} {
		api.Handle(prefix, http.StripPrefix(prefix, http.FileServer(http.Dir(dir))))
	}
	server := httptest.NewServer(api)
	defer server.Close()
	run := func(name, dir string, code int, kubeconfig []byte) {
		endsWith(t, code, dir, strings.Join(slices.Concat(jobs["default"].Before, jobs[name].Script), "\n"), "PROJECT="+server.URL, "CI_DEFAULT_BRANCH=main", "CI_COMMIT_SHA=abc",
			"KUBECONFIG="+write(t, filepath.Join(t.TempDir(), "kubeconfig"), kubeconfig))
	}

	run("snapshot", scheduled, 0, reader)
	run("plan", request, 0, nil)
	contains(t, succeeds(t, request, "cat gl-code-quality-report.json plan.html"), `"path": "nodes/main.hcl"`, "<h1>4 nodes reboot</h1>")
	run("drift", checkout(t, denseHCL), 2, reader)

	run("apply", checkout(t, denseHCL), 0, writer)
	rebooted(t, sb, eachWorkerOnce)
	run("drift", checkout(t, denseHCL), 0, reader)
}

func TestKustomizePreviewSeesWhatABranchRemoves(t *testing.T) {
	sb := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{})
	dir := t.TempDir()
	env := []string{"KUBECONFIG=" + write(t, filepath.Join(t.TempDir(), "kubeconfig"), sb.Kubeconfig()), "EXAMPLE=" + pipeline("kustomize")}
	succeeds(t, dir, `cp -R "$EXAMPLE/manifests" . && git init -q -b main && git add . &&
		git -c user.name=test -c user.email=test@example.com commit -q -m first`, env...)

	contains(t, succeeds(t, dir, "kustomize build manifests | poolform plan -f -", env...), "+ audit_backlog_limit=8192", "Nodes: 4 reboot")
	succeeds(t, dir, "poolform apply -k manifests --auto-approve", env...)
	rebooted(t, sb, eachWorkerOnce)
	succeeds(t, dir, `"$EXAMPLE/preview.sh" manifests main --detailed-exitcode`, env...)

	// Under another name the arguments are the same, unless the old config stays.
	succeeds(t, dir, `sed s/80-worker/81-worker/ manifests/audit.yaml >renamed && mv renamed manifests/audit.yaml`)
	contains(t, succeeds(t, dir, "kustomize build manifests | poolform plan -f -", env...), "Nodes: 4 reboot")
	contains(t, succeeds(t, dir, `"$EXAMPLE/preview.sh" manifests main`, env...), "1 to add, 0 to change, 1 to destroy", "Nodes: 0 reboot")
}
