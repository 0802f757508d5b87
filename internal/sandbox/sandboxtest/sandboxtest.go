// Package sandboxtest gives the tests of one package one sandbox. Call [Main]
// from TestMain, and [Load] from each test. Such tests cannot run in parallel.
package sandboxtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/sandbox"
)

// Lag is the lag of a test that sets none.
const Lag = 20 * time.Millisecond

// Timeout is how long the helpers wait, on a machine that may be very busy.
const Timeout = 2 * time.Minute

var (
	shared  *sandbox.Sandbox
	journal lines
	start   = sync.OnceValue(func() (err error) {
		shared, err = sandbox.Start(sandbox.Options{Log: &journal})
		return err
	})
)

type lines struct {
	sync.Mutex
	text strings.Builder
}

func (l *lines) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *lines) take() string {
	l.Lock()
	defer l.Unlock()
	defer l.text.Reset()
	return l.text.String()
}

// Main runs the tests, stops the sandbox if any of them started it, and exits.
func Main(m *testing.M) {
	code := m.Run()
	if shared != nil {
		if err := shared.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stopping the sandbox:", err)
		}
	}
	os.Exit(code)
}

// Shared returns the package's sandbox, and starts it on first use. Without the servers the test fails.
func Shared(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that need an API server")
	}
	if err := start(); err != nil {
		t.Fatal(err)
	}
	return shared
}

// Load loads the shared sandbox. If the test fails, it shows what the stand-ins did.
func Load(t testing.TB, state *kube.State, behaviour sandbox.Behaviour) *sandbox.Sandbox {
	t.Helper()
	return load(t, Shared(t), state, behaviour)
}

// Another starts a sandbox beside the shared one, for as long as the test runs.
func Another(t testing.TB, state *kube.State) *sandbox.Sandbox {
	t.Helper()
	sb, err := sandbox.Start(sandbox.Options{Log: &journal})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := sb.Stop(); err != nil {
			t.Error(err)
		}
	})
	return load(t, sb, state, sandbox.Behaviour{})
}

func load(t testing.TB, sb *sandbox.Sandbox, state *kube.State, behaviour sandbox.Behaviour) *sandbox.Sandbox {
	t.Helper()
	if behaviour.Lag == 0 {
		behaviour.Lag = Lag
	}
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	defer cancel()
	journal.take()
	if err := sb.Load(ctx, state, behaviour); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if text := journal.take(); t.Failed() && text != "" {
			t.Log("the stand-ins' log:\n" + text)
		}
	})
	return sb
}

// Settle waits until the stand-ins have nothing left to do, and returns the cluster as it then is.
func Settle(t testing.TB, sb *sandbox.Sandbox) *kube.State {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	defer cancel()
	if err := sb.Settle(ctx); err != nil {
		t.Fatal(err)
	}
	return sb.State()
}

// Await waits until the cluster is as the test says in what, and returns it.
func Await(t testing.TB, sb *sandbox.Sandbox, what string, holds func(*kube.State) bool) *kube.State {
	t.Helper()
	for deadline := time.Now().Add(Timeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if state := sb.State(); holds(state) {
			return state
		}
	}
	t.Fatalf("gave up waiting until %s", what)
	return nil
}
