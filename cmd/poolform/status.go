package main

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/fleet"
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
$ poolform -C clusters/prod status --detailed-exitcode
$ poolform status --fleet fleet.hcl`,
		Flags: slices.Concat(sourceFlags(), hclFlags(), manifestFlags(), fleetReadFlags(), []cli.Flag{
			formatFlag("text", "json"), switchFlag("full", "list every node, and show long differences whole"),
			switchFlag("detailed-exitcode", "exit with 2 unless the cluster is settled and as declared"),
		}),
		Before: arguments(0, 0),
		Action: runStatus,
	}
}

func runStatus(c *cli.Context) error {
	if c.IsSet("fleet") {
		return fleetStatus(c)
	}
	load, err := openInput(c, nil, openHCLIfAny)
	if err != nil {
		return err
	}
	from, err := onlySource(c)
	if err != nil {
		return err
	}
	status, err := statusOf(c.Context, c, from, load)
	if err != nil {
		return err
	}
	if c.String("output") == "json" {
		err = status.JSON(os.Stdout)
	} else {
		err = status.Text(os.Stdout, resultStyle(c))
	}
	return cmp.Or(err, outcome(c, false, len(status.Concerns()) > 0))
}

func fleetStatus(c *cli.Context) error {
	chosen, err := selectClusters(c)
	if err != nil {
		return err
	}
	load, err := openInput(c, chosen.fleet, openHCLIfAny)
	if err != nil {
		return err
	}
	var table report.FleetStatus
	var failed failures
	asJSON, document := c.String("output") == "json", report.NewFleetJSON(os.Stdout)
	err = fleet.InOrder(c.Context, chosen.sources, chosen.readLimit(c),
		func(ctx context.Context, from source) report.MemberStatus {
			status, err := statusOf(ctx, c, from, load)
			return report.MemberStatus{Name: from.name, Stage: from.stage(), Status: status, Err: err}
		},
		func(from source, member report.MemberStatus) error {
			failed.add(from.name, member.Err)
			if table.Add(member); asJSON {
				return document.Status(member)
			}
			return nil
		})
	if err != nil {
		return err
	}
	if failed.print(); asJSON {
		err = document.End()
	} else {
		err = table.Text(os.Stdout, resultStyle(c))
	}
	return cmp.Or(err, failed.exit(), outcome(c, false, !table.Settled()))
}

func statusOf(ctx context.Context, c *cli.Context, from source, load input) (status report.Status, err error) {
	desired, err := load(from.member)
	if err != nil {
		return status, err
	}
	read, err := from.read(ctx, desired)
	if err != nil {
		return status, err
	}
	status.State = read.state
	if status.Current, err = planner.Plan(&plan.Desired{}, read.state, planner.Options{}); err != nil {
		return status, err
	}
	if !desired.IsManifests() || usesManifests(c) {
		if status.Declared, err = read.plan(ctx, changeset.Applicable(desired), planner.Options{}); err != nil {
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
	status.Work, err = inspector.Status(ctx, read.state)
	return status, err
}
