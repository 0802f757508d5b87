package main

import (
	"cmp"
	"errors"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

const (
	fleetCategory = "Fleets"
	// The numbers of live clusters that are read, and that roll out, side by side.
	readsAtOnce    = 8
	rolloutsAtOnce = 4
)

// fleetFlags are those of every command that takes a fleet. The usage and the default are those of --clusters-at-once.
func fleetFlags(usage, defaultText string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "fleet", Category: fleetCategory, Usage: "work on the clusters that `FILE` lists", TakesFile: true},
		&cli.StringSliceFlag{Name: "cluster", Category: fleetCategory, Usage: "work only on the fleet's cluster `NAME`", KeepSpace: true},
		&cli.UintFlag{Name: "clusters-at-once", Category: fleetCategory, Usage: usage, DefaultText: defaultText, Action: func(c *cli.Context, n uint) error {
			if n == 0 {
				return usageErrorf(c, "--clusters-at-once takes a number from 1 up.")
			}
			return nil
		}},
	}
}

func fleetReadFlags() []cli.Flag {
	return fleetFlags("read up to `N` clusters side by side", "8, and no more snapshots than there are CPUs")
}

func clustersAtOnce(c *cli.Context, usual int) int {
	return cmp.Or(int(min(c.Uint("clusters-at-once"), 1<<16)), usual)
}

// selection is the clusters that a command works on: at least one.
type selection struct {
	fleet   *hcl.Fleet // nil without --fleet
	sources []source
}

func selectClusters(c *cli.Context) (chosen selection, err error) {
	if !c.IsSet("fleet") {
		chosen.sources, err = sourcesOf(c)
		return chosen, err
	}
	if err := checkSourceFlags(c); err != nil {
		return chosen, err
	}
	switch {
	case c.IsSet("context"):
		return chosen, usageErrorf(c, "the fleet file names the contexts, so --fleet cannot take --context. To choose a cluster, use --cluster.")
	case len(c.StringSlice("snapshot")) > 1:
		return chosen, usageErrorf(c, "with --fleet, --snapshot names one folder, which holds a snapshot under each cluster's name.")
	}
	if chosen.fleet, err = hcl.ReadFleet(c.String("fleet"), c.String("root")); err != nil {
		return chosen, err
	}
	members, err := chosen.fleet.Select(c.StringSlice("cluster"))
	for _, member := range members {
		from := source{name: member.Name, member: member, snapshot: member.Snapshot, options: cluster.Options{Kubeconfig: c.String("kubeconfig"), Context: member.Context}}
		if c.IsSet("snapshot") {
			from.snapshot = filepath.Join(c.StringSlice("snapshot")[0], member.Name)
		} else if member.Kubeconfig != "" {
			from.options.Kubeconfig, from.options.Untrusted = member.Kubeconfig, chosen.fleet.Root
		}
		chosen.sources = append(chosen.sources, from)
	}
	return chosen, err
}

// readLimit is how many clusters are read side by side. A snapshot never waits for a server, so more of them than CPUs would only take memory.
func (s selection) readLimit(c *cli.Context) int {
	if slices.ContainsFunc(s.sources, func(from source) bool { return from.snapshot == "" }) {
		return clustersAtOnce(c, readsAtOnce)
	}
	return clustersAtOnce(c, min(readsAtOnce, runtime.GOMAXPROCS(0)))
}

// failures gathers the errors of many clusters, so that one that they share is printed once.
type failures struct {
	errs     []error
	clusters map[string][]string // by the error's text
}

// add passes over a nil error.
func (f *failures) add(name string, err error) {
	if err == nil {
		return
	}
	if f.clusters == nil {
		f.clusters = map[string][]string{}
	}
	if f.clusters[err.Error()] = append(f.clusters[err.Error()], name); len(f.clusters[err.Error()]) == 1 {
		f.errs = append(f.errs, err)
	}
}

func (f *failures) print() {
	for _, err := range f.errs {
		names := words.List(f.clusters[err.Error()])
		if _, inInput := errors.AsType[plan.Diagnostics](err); inInput {
			say("In the input of %s:", names)
			printError(err)
		} else {
			say("Error in %s: %v", names, err)
		}
	}
}

// exit gives the exit code of a command that only reads.
func (f *failures) exit() error {
	if len(f.errs) > 0 {
		return exitFailed
	}
	return nil
}
