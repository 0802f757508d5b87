package main

import (
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "Show pools, nodes, holds, drift and any interrupted apply",
		Description: `With HCL or -f, it also shows where the cluster has drifted from them, and what
putting it back would cost.

$ poolform status
$ poolform -C clusters/prod status --detailed-exitcode`,
		Flags: slices.Concat(sourceFlags(), hclFlags(), manifestFlags(), []cli.Flag{
			formatFlag("text", "json"), switchFlag("full", "list every node, and show long differences whole"),
			switchFlag("detailed-exitcode", "exit with 2 unless the cluster is settled and as declared"),
		}),
		Before: arguments(0, 0),
		Action: runStatus,
	}
}

func runStatus(c *cli.Context) error {
	status, err := statusOf(c)
	if err != nil {
		return err
	}
	if c.String("output") == "json" {
		err = status.JSON(os.Stdout)
	} else {
		err = status.Text(os.Stdout, resultStyle(c))
	}
	if err == nil && c.Bool("detailed-exitcode") && len(status.Concerns()) > 0 {
		return exitChanges
	}
	return err
}

func statusOf(c *cli.Context) (status report.Status, err error) {
	desired, err := readInputIfAny(c)
	if err != nil {
		return status, err
	}
	read, err := readCluster(c, desired)
	if err != nil {
		return status, err
	}
	status.State = read.state
	if status.Current, err = planner.Plan(&plan.Desired{}, read.state, planner.Options{}); err != nil {
		return status, err
	}
	if !desired.IsManifests() || usesManifests(c) {
		if status.Declared, err = read.plan(c.Context, changeset.Applicable(desired), planner.Options{}); err != nil {
			return status, err
		}
	}
	if read.live == nil {
		status.Work.Pauses = executor.Pauses(read.state)
		return status, nil
	}
	inspector, err := executor.New(read.live, executor.Options{})
	if err != nil {
		return status, err
	}
	status.Work, err = inspector.Status(c.Context, read.state)
	return status, err
}
