//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/poolform/poolform/internal/sandbox"
)

func (b *bench) live(ctx context.Context) (rows []row, err error) {
	oc, err := tool("oc")
	if err != nil {
		return nil, err
	}
	const changes = 50
	manifests, err := b.manifests("live", changes)
	if err != nil {
		return nil, err
	}
	sb, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, sb.Stop()) }()

	small, large := shape{nodes: 50, configs: changes, old: 20}, shape{nodes: 500, configs: changes, old: 20}
	var seen [2]*traffic
	for i, s := range []shape{small, large} {
		state, err := generate(s)
		if err != nil {
			return nil, err
		}
		if err := sb.Load(ctx, state, sandbox.Behaviour{Still: true}); err != nil {
			return nil, err
		}
		if seen[i], err = b.observe(ctx, sb.Config(), s, manifests); err != nil {
			return nil, err
		}
	}

	dir, _, err := b.write("live", map[string][]byte{"kubeconfig": sb.Kubeconfig()})
	if err != nil {
		return nil, err
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	costs, err := b.compare(ctx,
		b.plan(large.workers(), "plan", "--kubeconfig", kubeconfig, "-f", manifests),
		command{args: []string{oc, "diff", "--kubeconfig", kubeconfig, "--cache-dir", filepath.Join(dir, "cache"), "-f", manifests}, exit: 1, says: "50-worker-setting-49"})
	if err != nil {
		return nil, err
	}
	ours, theirs := costs[0], costs[1]
	few, many, old := seen[0].requests.Load(), seen[1].requests.Load(), seen[0].old.Load()+seen[1].old.Load()
	return []row{{
		work:     "Live plan: 500 nodes, 50 changed MachineConfigs",
		measured: fmt.Sprintf("**%.2f** of `oc diff`: %s against %s", ratio(ours.Wall, theirs.Wall), ours, theirs),
		target:   "at most 1/3", holds: 3*ours.Wall <= theirs.Wall,
	}, {
		work:     "The same, requests",
		measured: fmt.Sprintf("**%d** for 50 nodes, **%d** for 500 (and %d for further pages)", few, many, seen[1].pages.Load()),
		target:   "no more", holds: many <= few,
	}, {
		work:     "The same, rendered configs that nothing names",
		measured: fmt.Sprintf("**%d** of %d downloaded", old, large.old),
		target:   "none", holds: old == 0,
	}}, nil
}

// traffic is what passed between a plan and the API server.
type traffic struct{ requests, pages, old atomic.Int64 }

// observe plans once through a proxy that reads every answer. That run is not timed.
func (b *bench) observe(ctx context.Context, upstream *rest.Config, s shape, manifests string) (*traffic, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, err
	}
	seen := &traffic{}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			request.Out.Header.Del("Accept-Encoding") // so that the answers can be searched
			if request.In.URL.Query().Has("continue") {
				seen.pages.Add(1)
			} else {
				seen.requests.Add(1)
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			defer answer.Body.Close()
			body, err := io.ReadAll(answer.Body)
			seen.old.Add(int64(bytes.Count(body, []byte(oldFile))))
			answer.Body = io.NopCloser(bytes.NewReader(body))
			return err
		},
	})
	defer server.Close()
	kubeconfig := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Config","current-context":"a","contexts":[{"name":"a","context":{"cluster":"a"}}],"clusters":[{"name":"a","cluster":{"server":%q}}]}`, server.URL)
	dir, _, err := b.write("live", map[string][]byte{"observed": kubeconfig})
	if err != nil {
		return nil, err
	}
	_, err = b.plan(s.workers(), "plan", "--kubeconfig", filepath.Join(dir, "observed"), "-f", manifests).run(ctx)
	return seen, err
}
