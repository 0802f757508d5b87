package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestTheClusterIsServedFromTheKubeconfigsArrivalUntilTheStop(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the tests that need an API server")
	}
	snapshot, kubeconfig := filepath.Join(t.TempDir(), "snapshot"), filepath.Join(t.TempDir(), "kubeconfig")
	if err := cluster.WriteSnapshot(fixture.Cluster(fixture.Options{}), snapshot); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- newApp(io.Discard, io.Discard).RunContext(ctx, []string{"sandbox", "--snapshot", snapshot, "--kubeconfig", kubeconfig, "--without-nfd"})
	}()
	for _, err := os.Stat(kubeconfig); err != nil; _, err = os.Stat(kubeconfig) {
		select {
		case err := <-ended:
			t.Fatalf("the sandbox ended before it was ready: %v", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
	live, err := cluster.Connect(cluster.Options{Kubeconfig: kubeconfig})
	if err != nil {
		t.Fatal(err)
	}
	read, err := live.Read(ctx)
	if err != nil {
		t.Fatal(err)
	}
	state := read
	if nodes := len(kube.Nodes.List(state)); nodes != 7 || state.Access(kube.Discoveries.KindInfo) != kube.NotServed {
		t.Errorf("read %d nodes and NFD's access %v, want 7 and not served", nodes, state.Access(kube.Discoveries.KindInfo))
	}
	stop()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(kubeconfig); err == nil {
		t.Error("the kubeconfig outlived the sandbox")
	}
}

func TestBadArgumentsAreRefusedBeforeAnythingStarts(t *testing.T) {
	dir := t.TempDir()
	own, fresh := filepath.Join(dir, "own"), filepath.Join(dir, "fresh")
	if err := os.WriteFile(own, []byte("kind: Config\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for hint, args := range map[string][]string{
		"are needed":              {"--snapshot", dir},
		"did you mean no-address": {"--snapshot", dir, "--kubeconfig", fresh, "--fault", "no-addresses"},
		"unexpected argument":     {"--snapshot", dir, "--kubeconfig", fresh, "extra"},
		"above zero":              {"--snapshot", dir, "--kubeconfig", fresh, "--lag", "0s"},
		"did not write it":        {"--snapshot", dir, "--kubeconfig", own},
		"absent":                  {"--snapshot", filepath.Join(dir, "absent"), "--kubeconfig", fresh},
	} {
		if err := newApp(io.Discard, io.Discard).Run(append([]string{"sandbox"}, args...)); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("%v gave %v, want %q in it", args, err, hint)
		}
	}
	if text, err := os.ReadFile(own); err != nil || string(text) != "kind: Config\n" {
		t.Errorf("the user's own kubeconfig was touched: %q, %v", text, err)
	}
}
