package main

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/fleet"
	"github.com/poolform/poolform/internal/words"
)

func snapshotCommand() *cli.Command {
	return &cli.Command{
		Name:  "snapshot",
		Usage: "Save what plan needs of a cluster, with secrets replaced by digests",
		Description: `A pull request can then be planned with no credentials.

$ poolform snapshot --into snapshot/
$ poolform plan --snapshot snapshot/
$ poolform snapshot --into incident/ --history 20
$ poolform snapshot --fleet fleet.hcl --into snapshots/`,
		Flags: append(slices.Concat(sourceFlags(), fleetReadFlags()),
			&cli.StringFlag{Name: "into", Usage: "write to the folder `DIR`; each cluster of a fleet gets a folder in it", TakesFile: true},
			&cli.UintFlag{Name: "history", Usage: "also keep the last `N` rendered configs of each pool, and everything else that history needs", DefaultText: "none"},
			switchFlag("no-workloads", "do not read a live cluster's pods and disruption budgets; plans then cannot forecast drains"),
		),
		Before: arguments(0, 0),
		Action: runSnapshot,
	}
}

func runSnapshot(c *cli.Context) error {
	if c.String("into") == "" {
		return usageErrorf(c, "snapshot needs --into DIR.")
	}
	if c.IsSet("fleet") {
		return snapshotFleet(c)
	}
	from, err := onlySource(c)
	if err != nil {
		return err
	}
	if err := writeSnapshot(c, from, c.String("into")); err != nil {
		return err
	}
	say("Wrote the snapshot to %s. Secrets that poolform recognises are replaced by digests.", c.String("into"))
	return nil
}

// snapshotFleet goes on past a cluster that fails.
func snapshotFleet(c *cli.Context) error {
	chosen, err := selectClusters(c)
	if err != nil {
		return err
	}
	var failed failures
	written := 0
	err = fleet.InOrder(c.Context, chosen.sources, chosen.readLimit(c),
		func(_ context.Context, from source) error {
			return writeSnapshot(c, from, filepath.Join(c.String("into"), from.name))
		},
		func(from source, err error) error {
			if failed.add(from.name, err); err == nil {
				written++
			}
			return nil
		})
	if err != nil {
		return err
	}
	if failed.print(); written > 0 {
		say("Wrote the snapshots of %d of %s to %s. Secrets that poolform recognises are replaced by digests.", written, words.Count(len(chosen.sources), "cluster"), c.String("into"))
	}
	return failed.exit()
}

// writeSnapshot keeps as many old rendered configs of each pool as --history says. With none, it keeps nothing of the past.
func writeSnapshot(c *cli.Context, from source, dir string) error {
	keep := int(min(c.Uint("history"), 1<<30))
	if keep > 0 && from.snapshot != "" {
		past, err := cluster.ReadPast(from.snapshot)
		if err != nil {
			return err
		}
		return past.WriteSnapshot(dir, keep)
	}
	read, err := from.read(c.Context, nil)
	if err == nil && read.live != nil && !c.Bool("no-workloads") {
		read.state, err = read.live.ReadWorkloads(c.Context, read.state)
	}
	if err != nil {
		return err
	}
	if keep == 0 {
		return cluster.WriteSnapshot(read.state, dir)
	}
	past, err := read.live.ReadPast(c.Context, read.state, keep)
	if err != nil {
		return err
	}
	return past.WriteSnapshot(dir, keep)
}
