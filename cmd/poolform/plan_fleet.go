package main

import (
	"context"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/fleet"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/model/upgrade"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// clusterPlan is one cluster's plan, or why there is none.
type clusterPlan struct {
	shown *plan.Plan
	// saved is the part of it for an approval, if one is asked for.
	saved  *plan.Plan
	server string // empty for a snapshot
	err    error
}

func planCluster(ctx context.Context, c *cli.Context, from source, load input) (result clusterPlan) {
	desired, err := load(from.member)
	if err != nil {
		return clusterPlan{err: err}
	}
	read, err := from.read(ctx, desired)
	if err != nil {
		return clusterPlan{err: err}
	}
	if read.live != nil {
		result.server = read.live.Client().Server()
	}
	options := plannerOptions(c)
	if from.member != nil && upgrade.Reached(releases.Of(read.state), options.UpgradeTo) {
		options.UpgradeTo = "" // a canary is upgraded before the others
	}
	if result.shown, result.err = read.plan(ctx, desired, options); result.err == nil && c.IsSet("approval") && !result.shown.Stopped() {
		_, result.saved, result.err = applicablePart(c, read, desired, result.shown)
	}
	return result
}

// fleetPlan is what is kept of the plans of many clusters.
type fleetPlan struct {
	report           report.Fleet
	failures         failures
	duplicates       fleet.Duplicates
	stopped, changes bool

	approval planfile.FleetApproval
	// partial is set if the approval covers less than is shown, and savedReboots counts the reboots that it does cover.
	partial      bool
	savedReboots int
}

// add returns the cluster as it is reported, and its group.
func (f *fleetPlan) add(from source, result clusterPlan) (report.Member, int) {
	member := report.Member{Name: from.name, Stage: from.stage(), Plan: result.shown, Err: result.err}
	if f.failures.add(from.name, result.err); result.err == nil {
		f.stopped, f.changes = f.stopped || result.shown.Stopped(), f.changes || result.shown.HasChanges()
		if from.member != nil {
			f.duplicates.Add(from.name, result.shown.Cluster.ID, result.server)
		}
	}
	if result.saved != nil {
		f.approval.Add(from.name, from.stage(), result.saved)
		f.partial, f.savedReboots = f.partial || result.saved != result.shown, f.savedReboots+result.saved.Count(plan.Reboot)
	}
	return member, f.report.Add(member)
}

// planFleet plans many clusters, and returns what there is to annotate.
func planFleet(c *cli.Context, chosen selection, load input) ([]plan.Finding, error) {
	switch {
	case c.IsSet("out"):
		return nil, usageErrorf(c, "--out is for one cluster at a time. What is saved for a fleet is an approval: use --fleet and --approval.")
	case c.IsSet("approval") && chosen.fleet == nil:
		return nil, usageErrorf(c, "--approval is for one cluster at a time, or for --fleet.")
	case c.IsSet("approval"):
		if err := chosen.fleet.CheckStages(); err != nil {
			return nil, err
		}
	}
	var plans fleetPlan
	var annotations report.FleetAnnotations
	var document *report.FleetJSON
	if c.String("output") == "json" {
		document = report.NewFleetJSON(os.Stdout)
	}
	err := fleet.InOrder(c.Context, chosen.sources, chosen.readLimit(c),
		func(ctx context.Context, from source) clusterPlan { return planCluster(ctx, c, from, load) },
		func(from source, result clusterPlan) error {
			member, group := plans.add(from, result)
			if c.IsSet("annotate") {
				annotations.Add(member)
			}
			if document != nil {
				return document.Plan(member, group)
			}
			return nil
		})
	if err != nil {
		return nil, err
	}
	plans.failures.print()
	switch c.String("output") {
	case "json":
		err = document.EndPlans(&plans.report)
	case "markdown":
		err = plans.report.Markdown(os.Stdout)
	case "html":
		err = plans.report.HTML(os.Stdout)
	default:
		err = plans.report.Text(os.Stdout, resultStyle(c))
	}
	if err != nil {
		return nil, err
	}
	return annotations.List(), plans.end(c)
}

// end saves the approval, if one is asked for, and gives the exit code.
func (f *fleetPlan) end(c *cli.Context) error {
	failed, duplicates := f.failures.exit(), f.duplicates.Err()
	switch {
	case !c.IsSet("approval"):
		if duplicates != nil {
			say("Warning: %v.", duplicates)
		}
	case duplicates != nil:
		return duplicates
	case failed != nil || f.stopped:
		say(notSaved)
	default:
		if err := f.approval.Write(linkTarget(c.String("approval"))); err != nil {
			return err
		}
		if f.partial {
			say(savedPart, words.Count(f.savedReboots, "node"))
		}
		say(savedApproval, c.String("approval"))
	}
	if failed != nil {
		return failed
	}
	return outcome(c, f.stopped, f.changes)
}
