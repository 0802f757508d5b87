//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

const oneFileForWorkers = `poolform {
  name = "lab"
}

machine_config "a" {
  pools = ["worker"]
  file "/etc/a.conf" {
    content = "a\n"
  }
}
`

// gatedApply is `poolform apply --gate-command false`, which must reboot one worker whatever happens to it.
type gatedApply struct {
	*testing.T
	sandbox *sandbox.Sandbox
	dir     string
	process *exec.Cmd
	// progress reads its stderr, and pipe is the end that it writes to.
	progress *bufio.Reader
	pipe     *os.File
}

// startGatedApply returns when the apply is about to unpause the pool for the first wave.
func startGatedApply(t *testing.T, release string) *gatedApply {
	// The node controller is slow, so that the pool stays open long enough for the test to act.
	behaviour := sandbox.Behaviour{Lags: map[sandbox.StandIn]time.Duration{sandbox.NodeController: time.Second}}
	a := &gatedApply{T: t, dir: t.TempDir(), sandbox: sandboxtest.Load(t, fixture.Cluster(fixture.Options{Release: release}), behaviour)}
	write(t, filepath.Join(a.dir, "main.hcl"), []byte(oneFileForWorkers))
	write(t, filepath.Join(a.dir, "kubeconfig"), a.sandbox.Kubeconfig())
	reader, pipe, err := os.Pipe()
	a.check(err)
	a.progress, a.pipe = bufio.NewReader(reader), pipe
	a.process = a.command("apply", "--auto-approve", "--gate-command", "false")
	a.process.Stderr = pipe
	a.check(a.process.Start())
	t.Cleanup(func() { _, _, _ = a.process.Process.Kill(), reader.Close(), pipe.Close() })
	a.check(reader.SetReadDeadline(time.Now().Add(sandboxtest.Timeout)))
	for !strings.Contains(must(a.progress.ReadString('\n'))(t), "Rolling out") {
		continue
	}
	return a
}

func (a *gatedApply) command(args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(bin, "poolform"), append(args, "--kubeconfig", "kubeconfig")...)
	command.Dir = a.dir
	return command
}

func (a *gatedApply) check(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// signalWhileOpen sends the signals as soon as the pool is unpaused.
func (a *gatedApply) signalWhileOpen(signals ...syscall.Signal) {
	sandboxtest.Await(a, a.sandbox, "the pool opens", func(state *kube.State) bool {
		return !kube.Pools.Get(state, kube.WorkerPool).Spec.Paused || !mco.Done(kube.Nodes.Get(state, "worker-0"))
	})
	for _, signal := range signals {
		a.check(a.process.Process.Signal(signal))
	}
}

// ends waits for the process, and demands one of the exit codes.
func (a *gatedApply) ends(codes ...int) {
	a.Helper()
	go func() { _, _ = io.Copy(io.Discard, a.progress) }()
	if code := exitCode(a.process.Wait()); !slices.Contains(codes, code) {
		a.Errorf("it ended with %d, want one of %v", code, codes)
	}
}

// leaves demands a cluster at rest with these paused pools, in which no worker but the first has rebooted.
func (a *gatedApply) leaves(paused ...string) {
	a.Helper()
	if got := rebootsOf(a.T, a.sandbox); got != "worker-0=1" && got != "" {
		a.Errorf("the reboots are %s", got)
	}
	if got := pausedPools(a.T, a.sandbox); !slices.Equal(got, paused) {
		a.Errorf("the paused pools are %v, want %v", got, paused)
	}
}

func (a *gatedApply) status(code int, things ...string) {
	a.Helper()
	output, err := a.command("status", "--detailed-exitcode").CombinedOutput()
	if exitCode(err) != code || slices.ContainsFunc(things, func(thing string) bool { return !bytes.Contains(output, []byte(thing)) }) {
		a.Errorf("status ended with %d, and should end with %d and say %q:\n%s", exitCode(err), code, things, output)
	}
}

// eachWay runs a test on a release that has admission policies, and on one that has none.
func eachWay(t *testing.T, test func(*gatedApply)) {
	t.Run("with the policy", func(t *testing.T) { test(startGatedApply(t, "4.20.0")) })
	t.Run("best effort", func(t *testing.T) { test(startGatedApply(t, "4.16.0")) })
}

func TestAKilledApplyLeavesThePolicyToHoldItsPool(t *testing.T) {
	a := startGatedApply(t, "4.20.0")
	a.signalWhileOpen(syscall.SIGKILL)
	a.ends(-1)
	if got := rebootsOf(t, a.sandbox); got != "worker-0=1" {
		t.Errorf("the reboots are %s", got)
	}
	a.status(2, "The admission policy poolform-gate", "oc delete validatingadmissionpolicybinding,validatingadmissionpolicy poolform-gate")
}

func TestATerminalThatClosesStopsTheApplyWithItsPoolPaused(t *testing.T) {
	eachWay(t, func(a *gatedApply) {
		a.signalWhileOpen(syscall.SIGHUP, syscall.SIGHUP)
		a.ends(4)
		a.leaves(kube.WorkerPool)
		a.status(2, "Status: an interrupted apply; pools that poolform keeps paused; ")
	})
}

func TestASecondSignalEndsTheApplyOnlyWhenItsPoolIsPausedAgain(t *testing.T) {
	for name, signals := range map[string][]syscall.Signal{"twice": {syscall.SIGINT, syscall.SIGTERM}, "quit": {syscall.SIGQUIT}} {
		t.Run(name, func(t *testing.T) {
			a := startGatedApply(t, "4.16.0")
			a.signalWhileOpen(signals...)
			a.ends(4, 128+int(syscall.SIGINT), 128+int(syscall.SIGTERM), 128+int(syscall.SIGQUIT))
			a.leaves(kube.WorkerPool)
		})
	}
}

func TestASuspendedApplyLetsOnlyItsWaveGo(t *testing.T) {
	eachWay(t, func(a *gatedApply) {
		a.signalWhileOpen(syscall.SIGTSTP)
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(a.process.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
			a.Fatalf("it was not suspended: %v, %v", status, err)
		}
		if got := rebootsOf(a.T, a.sandbox); got != "worker-0=1" {
			a.Errorf("while it is suspended, the reboots are %s", got)
		}
		a.check(a.process.Process.Signal(syscall.SIGCONT))
		a.ends(4)
		a.leaves(kube.WorkerPool)
	})
}

func TestBlockedOutputDelaysNoPauseAndNoGate(t *testing.T) {
	eachWay(t, func(a *gatedApply) {
		// Nobody reads, and this fills the pipe.
		go func() { _, _ = a.pipe.Write(make([]byte, 4<<20)) }()
		sandboxtest.Await(a, a.sandbox, "the first worker has rebooted", func(state *kube.State) bool {
			return kube.Nodes.Get(state, "worker-0").Annotations[sandbox.RebootsAnnotation] != ""
		})
		a.leaves(kube.WorkerPool)
		a.ends(4)
		a.status(2, "Stopped by a gate: pool worker")
	})
}
