package main

import (
	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/cluster"
)

func snapshotCommand() *cli.Command {
	return &cli.Command{
		Name:  "snapshot",
		Usage: "Save what plan needs of a cluster, with secrets replaced by digests",
		Description: `A pull request can then be planned with no credentials.

$ poolform snapshot --into snapshot/
$ poolform plan --snapshot snapshot/
$ poolform snapshot --into incident/ --history 20`,
		Flags: append(sourceFlags(),
			&cli.StringFlag{Name: "into", Usage: "write to the folder `DIR`", TakesFile: true},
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
	from, err := onlySource(c)
	if err != nil {
		return err
	}
	if err := writeSnapshot(c, from, c.String("into"), int(min(c.Uint("history"), 1<<30))); err != nil {
		return err
	}
	say("Wrote the snapshot to %s. Secrets that poolform recognises are replaced by digests.", c.String("into"))
	return nil
}

// writeSnapshot keeps so many old rendered configs of each pool. With none, it keeps nothing of the past.
func writeSnapshot(c *cli.Context, from source, dir string, keep int) error {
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
