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
$ poolform plan --snapshot snapshot/`,
		Flags: append(sourceFlags(),
			&cli.StringFlag{Name: "into", Usage: "write to the folder `DIR`", TakesFile: true},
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
	read, err := readCluster(c, nil)
	if err != nil {
		return err
	}
	if read.live != nil && !c.Bool("no-workloads") {
		if read.state, err = read.live.ReadWorkloads(c.Context, read.state); err != nil {
			return err
		}
	}
	if err := cluster.WriteSnapshot(read.state, c.String("into")); err != nil {
		return err
	}
	say("Wrote the snapshot to %s. Secrets that poolform recognises are replaced by digests.", c.String("into"))
	return nil
}
