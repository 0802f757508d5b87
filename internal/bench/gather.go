//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
)

const gatherFiles = 3600

// mustGather lays a cluster out as a must-gather, among the logs and the other
// objects that make up most of one. It returns the files that a plan needs, and the rest.
func mustGather(state *kube.State) (needed, rest map[string][]byte, err error) {
	needed, rest = map[string][]byte{}, map[string][]byte{}
	named := state.NamedConfigs()
	for _, o := range state.All() {
		name, into := o.Meta.GetName(), needed
		if kube.IsRenderedName(name) && !named[name] {
			into = rest
		}
		path := fmt.Sprintf("cluster-scoped-resources/%s/%s/%s.yaml", cmp.Or(o.Kind.Group, "core"), o.Kind.Resource, name)
		if into[path], err = yaml.JSONToYAML(o.JSON); err != nil {
			return nil, nil, err
		}
	}
	filler := func(size int) []byte { return bytes.Repeat([]byte("# something that no plan needs\n"), size/31) }
	for i := 0; len(needed)+len(rest) < gatherFiles; i++ {
		namespace := fmt.Sprintf("namespaces/openshift-%d/", i%60)
		needed[namespace+"core/pods.yaml"] = []byte("apiVersion: v1\nitems: []\nkind: PodList\n")
		switch i / 60 % 6 {
		case 0:
			rest[fmt.Sprintf("%spods/p%d/p%d.yaml", namespace, i, i)] = filler(10_000)
		case 1, 2:
			rest[fmt.Sprintf("%spods/p%d/c/c/logs/current.log", namespace, i)] = filler(47_000)
		case 3:
			rest[fmt.Sprintf("%sapps/replicasets/r%d.yaml", namespace, i)] = filler(10_000)
		case 4:
			rest[fmt.Sprintf("cluster-scoped-resources/apiserver.openshift.io/apirequestcounts/nodes.v%d.yaml", i)] = filler(10_000)
		default:
			rest[fmt.Sprintf("monitoring/prometheus/rules-%d.json", i)] = filler(5_000)
		}
	}
	return needed, rest, nil
}

// gather sees which files a plan reads by their access times, which it first sets far back.
func (b *bench) gather(ctx context.Context) ([]row, error) {
	cluster := shape{nodes: 30, configs: 10, old: 30}
	state, err := generate(cluster)
	if err != nil {
		return nil, err
	}
	needed, all, err := mustGather(state)
	if err != nil {
		return nil, err
	}
	maps.Copy(all, needed)
	dir, size, err := b.write("gather/must-gather", all)
	if err != nil {
		return nil, err
	}
	manifests, err := b.manifests("gather", 1)
	if err != nil {
		return nil, err
	}
	longAgo := time.Now().AddDate(-1, 0, 0)
	for name := range all {
		if err := os.Chtimes(filepath.Join(dir, name), longAgo, time.Time{}); err != nil {
			return nil, err
		}
	}
	costs, err := b.compare(ctx, b.plan(cluster.workers(), "plan", "--snapshot", dir, "-f", manifests))
	if err != nil {
		return nil, err
	}
	read, needless := 0, 0
	for name := range all {
		var status unix.Stat_t
		if err := unix.Stat(filepath.Join(dir, name), &status); err != nil {
			return nil, err
		}
		if time.Unix(status.Atim.Unix()).After(longAgo.Add(time.Hour)) {
			if read++; needed[name] == nil {
				needless++
			}
		}
	}
	if read == 0 {
		return nil, errors.New("this file system keeps no access times; set TMPDIR to one that does")
	}
	return []row{{
		work:     fmt.Sprintf("A must-gather of %s in %d files", megabytes(size), len(all)),
		measured: fmt.Sprintf("**%d** files read that do not matter, %d of the %d that do; %s", needless, read-needless, len(needed), costs[0]),
		target:   "none", holds: needless == 0,
	}}, nil
}
