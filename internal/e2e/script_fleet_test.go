package e2e

import (
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// fleetCluster is a sandbox that poolform reaches through a proxy, which counts the writes.
type fleetCluster struct {
	sandbox *sandbox.Sandbox
	proxy   *proxy.Proxy
	// writes is the count at the last look.
	writes int
}

func (s *script) fleet(ts *testscript.TestScript, names []string) {
	s.clusters = map[string]*fleetCluster{}
	for i, name := range names {
		state, c := fixture.Cluster(fixture.Options{Masters: 3, Workers: 2}), &fleetCluster{}
		if sandbox.NewClusterID(state); i == 0 {
			c.sandbox = sandboxtest.Load(s.t, state, sandbox.Behaviour{})
		} else {
			c.sandbox = sandboxtest.Another(s.t, state)
		}
		c.proxy = must(proxy.Start(c.sandbox.Config(), proxy.Options{}))(s.t)
		s.t.Cleanup(c.proxy.Stop)
		write(s.t, ts.MkAbs(filepath.Join("bin", name+".kubeconfig")), c.proxy.Kubeconfig())
		s.clusters[name] = c
	}
}

func (s *script) on(_ *testscript.TestScript, args []string) {
	s.sandbox = s.clusters[args[0]].sandbox
	s.client = must(kubeclient.New(s.sandbox.Config()))(s.t)
}

func (s *script) written(ts *testscript.TestScript, names []string) {
	want := map[string]bool{}
	for _, name := range names {
		want[name] = true
	}
	for name, c := range s.clusters {
		writes := 0
		for _, request := range c.proxy.Requests() {
			if request.IsWrite() {
				writes++
			}
		}
		if (writes > c.writes) != want[name] {
			ts.Fatalf("%s got %d writes", name, writes-c.writes)
		}
		c.writes = writes
	}
}
