package e2e

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestTheReleaseArchivePlansWithABuiltInModuleOutsideTheCheckout(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it builds and runs the archive for Linux")
	}
	dir := t.TempDir()
	succeeds(t, repository, "scripts/dist.sh "+dir+" linux/"+runtime.GOARCH, os.Environ()...)
	succeeds(t, dir, "sha256sum -c SHA256SUMS && tar -xzf poolform_*.tar.gz --strip-components 1 && cp -R "+filepath.Join(repository, "examples", "cluster")+" .")
	write(t, filepath.Join(dir, "main.hcl"), []byte(emptyHCL+`
module "sysctl" {
  source   = "builtin/sysctl"
  pools    = ["worker"]
  settings = { "vm.swappiness" = 10 }
}
`))
	contains(t, succeeds(t, dir, "./poolform plan --snapshot cluster"), "module.sysctl", "vm.swappiness")

	binary := must(elf.Open(filepath.Join(dir, "poolform")))(t)
	defer func() { _ = binary.Close() }()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
}

func TestTheReleaseWorkflowTakesOnlyTheTagOfThisVersion(t *testing.T) {
	workflows := filepath.Join(repository, ".github", "workflows")
	succeeds(t, t.TempDir(), "actionlint "+strings.Join(fixture.Glob(t, filepath.Join(workflows, "*.yml")), " "))

	steps := readYAML[workflow](t, filepath.Join(workflows, "release.yml")).Jobs["release"].Steps
	check := steps[slices.IndexFunc(steps, func(step workflowStep) bool { return step.Run != "" })].Run
	version := strings.Fields(succeeds(t, repository, "poolform --version"))[1]
	succeeds(t, repository, check, append(os.Environ(), "GITHUB_REF_NAME=v"+version)...)
	contains(t, endsWith(t, 1, repository, check, append(os.Environ(), "GITHUB_REF_NAME=v0.0.1")...), "The tag is v0.0.1")
}

func TestTheSandboxIsNotLinkedIntoPoolform(t *testing.T) {
	packages := succeeds(t, repository, "go list -deps ./cmd/poolform", os.Environ()...)
	contains(t, packages, "poolform/planner")
	for _, unwanted := range []string{"internal/sandbox", "internal/testutil", "controller-runtime"} {
		if strings.Contains(packages, unwanted) {
			t.Errorf("poolform links %s", unwanted)
		}
	}
}

// go install refuses a module that has either.
func TestTheModuleReplacesAndExcludesNothing(t *testing.T) {
	text := string(must(os.ReadFile(filepath.Join(repository, "go.mod")))(t))
	if strings.Contains(text, "\nreplace") || strings.Contains(text, "\nexclude") {
		t.Error("go.mod has a replace or an exclude line")
	}
}

func TestTheQuickStartAppliesToTheSandboxBinary(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	server := exec.Command(filepath.Join(bin, "poolform-sandbox"), "--snapshot", "examples/cluster", "--kubeconfig", kubeconfig, "--lag", "50ms", "--reboot-time", "100ms")
	var log bytes.Buffer
	server.Dir, server.Stdout, server.Stderr = repository, &log, &log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended already
		if err := server.Wait(); err != nil || t.Failed() {
			t.Errorf("the sandbox ended with %v:\n%s", err, &log)
		}
	})
	for deadline := time.Now().Add(2 * sandboxtest.Timeout); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if _, err := os.Stat(kubeconfig); err == nil {
			break
		}
	}
	output := succeeds(t, repository, "poolform -C examples/quickstart apply --auto-approve", "KUBECONFIG="+kubeconfig)
	contains(t, output, "Done: 2 rebooted, 0 drained only, 5 updated live")
	succeeds(t, repository, "poolform -C examples/quickstart plan --detailed-exitcode", "KUBECONFIG="+kubeconfig)
}
