package main

import (
	"context"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/history"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func liveFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "kubeconfig", Usage: "find the cluster in `FILE`", DefaultText: "$KUBECONFIG, ~/.kube/config, or the pod's own cluster", TakesFile: true},
		listFlag("context", "use the kubeconfig's context `NAME`"),
	}
}

func sourceFlags() []cli.Flag {
	return append(liveFlags(), listFlag("snapshot", "read the cluster from `PATH`: a snapshot, a must-gather or the output of oc get"))
}

// source is one place to read a cluster from.
type source struct {
	name     string
	snapshot string // empty for a live cluster
	options  cluster.Options
	member   *hcl.Cluster // nil outside a fleet
}

func (s source) stage() *int {
	if s.member == nil {
		return nil
	}
	return s.member.Stage
}

func namesSource(c *cli.Context) bool {
	return slices.ContainsFunc([]string{"kubeconfig", "context", "snapshot"}, c.IsSet)
}

// checkSourceFlags refuses an empty name. It would mean the current context, which may be any cluster.
func checkSourceFlags(c *cli.Context) error {
	named := map[string][]string{
		"kubeconfig": {c.String("kubeconfig")}, "context": c.StringSlice("context"), "snapshot": c.StringSlice("snapshot"),
		"fleet": {c.String("fleet")}, "cluster": c.StringSlice("cluster"),
	}
	for _, flag := range slices.Sorted(maps.Keys(named)) {
		if c.IsSet(flag) && slices.ContainsFunc(named[flag], isBlank) {
			return usageErrorf(c, "--%s is empty. Is a variable unset?", flag)
		}
	}
	for _, flag := range []string{"cluster", "stage-soak", "clusters-at-once"} {
		if c.IsSet(flag) && !c.IsSet("fleet") {
			return usageErrorf(c, "--%s needs --fleet.", flag)
		}
	}
	return nil
}

// sourcesOf returns the clusters that the flags name: at least one.
func sourcesOf(c *cli.Context) ([]source, error) {
	if err := checkSourceFlags(c); err != nil {
		return nil, err
	}
	var sources []source
	for _, name := range c.StringSlice("context") {
		sources = append(sources, source{name: name, options: cluster.Options{Kubeconfig: c.String("kubeconfig"), Context: name}})
	}
	if len(sources) == 0 && c.IsSet("kubeconfig") && c.IsSet("snapshot") {
		return nil, usageErrorf(c, "--kubeconfig and --snapshot name two clusters. Drop one, or add --context to plan both.")
	}
	for _, path := range c.StringSlice("snapshot") {
		sources = append(sources, source{name: path, snapshot: path})
	}
	if len(sources) == 0 {
		sources = []source{{options: cluster.Options{Kubeconfig: c.String("kubeconfig")}}}
	}
	return sources, nil
}

func onlySource(c *cli.Context) (source, error) {
	sources, err := sourcesOf(c)
	if err != nil {
		return source{}, err
	}
	if len(sources) > 1 {
		hint := ""
		if flagNamed(c, "fleet") != nil {
			hint = " For several, list them in a file and pass it with --fleet."
		}
		return source{}, usageErrorf(c, "%s works on one cluster at a time.%s", c.Command.Name, hint)
	}
	return sources[0], nil
}

// reading is a cluster as it was read.
type reading struct {
	state *kube.State
	live  *cluster.Live // nil for a snapshot
}

// read leaves out old rendered configs, unless desired, which may be nil, names them.
func (s source) read(ctx context.Context, desired *plan.Desired) (reading, error) {
	named := changeset.Named(desired)
	if s.snapshot != "" {
		state, err := cluster.ReadSnapshot(s.snapshot, named...)
		return reading{state: state}, err
	}
	live, err := cluster.Connect(s.options)
	if err != nil {
		return reading{}, err
	}
	state, err := live.Read(ctx, named...)
	return reading{state, live}, err
}

func readCluster(c *cli.Context, desired *plan.Desired) (reading, error) {
	from, err := onlySource(c)
	if err != nil {
		return reading{}, err
	}
	return from.read(c.Context, desired)
}

// plan makes the plan. A live cluster's pods are read only if they matter to it.
func (r reading) plan(ctx context.Context, desired *plan.Desired, options planner.Options) (*plan.Plan, error) {
	if r.live != nil {
		options.Workloads = func(state *kube.State) (*kube.State, error) { return r.live.ReadWorkloads(ctx, state) }
	}
	return planner.Plan(desired, r.state, options)
}

// readPast reads a cluster with its past. A snapshot is read whole. Of a live cluster it reads the named configs, and
// as many more as choose asks for once it has seen the present: the last so many of some pools, or of all if it names none.
func (s source) readPast(ctx context.Context, named []plan.Ref, choose func(*kube.State) (keep int, pools []string)) (history.Source, error) {
	if s.snapshot != "" {
		past, err := cluster.ReadPast(s.snapshot)
		return history.Source{Label: "the snapshot " + s.snapshot, State: past.State, Rendered: past.Rendered, Gaps: past.Gaps}, err
	}
	live, err := cluster.Connect(s.options)
	if err != nil {
		return history.Source{}, err
	}
	state, err := live.Read(ctx, named...)
	if err != nil {
		return history.Source{}, err
	}
	keep, pools := choose(state)
	past, err := live.ReadPast(ctx, state, keep, pools...)
	return history.Source{Label: "the cluster", State: past.State, Rendered: past.Rendered, Gaps: past.Gaps}, err
}
