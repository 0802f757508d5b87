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

const (
	gatherFiles      = 3600
	gatherNamespaces = 60
)

// mustGather lays a cluster out as a must-gather, among the logs and the other
// objects that make up most of one. It returns the files that a plan needs, and all of them.
func mustGather(cluster shape) (needed, all map[string][]byte, err error) {
	state, err := generate(cluster)
	if err != nil {
		return nil, nil, err
	}
	needed, rest := map[string][]byte{}, map[string][]byte{}
	named := state.NamedConfigs()
	pods := map[string][]*kube.Object{}
	for _, o := range state.All() {
		name, into := o.Meta.GetName(), needed
		path := fmt.Sprintf("cluster-scoped-resources/%s/%s/%s.yaml", cmp.Or(o.Kind.Group, "core"), o.Kind.Resource, name)
		if namespace := o.Meta.GetNamespace(); o.Kind == kube.Pods.KindInfo {
			// A pod is both beside its logs and in the list of its namespace.
			pods[namespace] = append(pods[namespace], o)
			path, into = fmt.Sprintf("namespaces/%s/pods/%s/%s.yaml", namespace, name, name), rest
		} else if kube.IsRenderedName(name) && !named[name] {
			into = rest
		}
		if into[path], err = gatheredYAML(o.JSON); err != nil {
			return nil, nil, err
		}
	}
	for i := range gatherNamespaces {
		namespace := fmt.Sprint("openshift-", i)
		text, err := list(pods[namespace])
		if err == nil {
			needed["namespaces/"+namespace+"/core/pods.yaml"], err = gatheredYAML(text)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	filler := func(size int) []byte { return bytes.Repeat([]byte("# something that no plan needs\n"), size/31) }
	for i := 0; len(needed)+len(rest) < gatherFiles; i++ {
		namespace := fmt.Sprintf("namespaces/openshift-%d/", i%gatherNamespaces)
		switch i / gatherNamespaces % 6 {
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
	maps.Copy(rest, needed)
	return needed, rest, nil
}

func gatheredYAML(text []byte) ([]byte, error) {
	converted, err := yaml.JSONToYAML(text)
	return append([]byte("---\n"), converted...), err
}

// gather sees which files a plan reads by their access times, which it first sets far back.
func (b *bench) gather(ctx context.Context) ([]row, error) {
	cluster := shape{nodes: 30, configs: 10, old: 30}
	needed, all, err := mustGather(cluster)
	if err != nil {
		return nil, err
	}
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

// yaml plans for one cluster from a must-gather, and from lists in JSON. A must-gather has only the platform's pods.
func (b *bench) yaml(ctx context.Context) ([]row, error) {
	cluster := shape{nodes: 500, configs: 10, old: 30, daemons: 10}
	in, err := b.dump("yaml", cluster, 1)
	if err != nil {
		return nil, err
	}
	_, all, err := mustGather(cluster)
	if err != nil {
		return nil, err
	}
	dir, _, err := b.write("yaml/must-gather", all)
	if err != nil {
		return nil, err
	}
	gathered := b.plan(cluster.workers(), "plan", "--snapshot", dir, "-f", in.manifests)
	gathered.alsoSays = "the pods of the platform's namespaces only"
	costs, err := b.compare(ctx, gathered, b.plan(cluster.workers(), "plan", "--snapshot", in.snapshot, "-f", in.manifests))
	if err != nil {
		return nil, err
	}
	return []row{{
		work:     "A must-gather in YAML: 500 nodes, 5,000 pods",
		measured: fmt.Sprintf("**%.1f** times the time of JSON: %s against %s", ratio(costs[0].Wall, costs[1].Wall), costs[0], costs[1]),
		target:   "at most 3", holds: costs[0].Wall <= 3*costs[1].Wall,
	}}, nil
}
