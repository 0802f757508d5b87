package main

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/model/upgrade"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// clustersAtOnce bounds the memory that planning many clusters takes.
const clustersAtOnce = 8

func planCommand() *cli.Command {
	return &cli.Command{
		Name:  "plan",
		Usage: "Show which nodes would reboot, and why",
		Description: `Nothing in the cluster is changed. With several --context or --snapshot values, it
prints one table of clusters and reboots.

$ poolform plan
$ poolform plan --target machine_config.chrony
$ poolform plan --snapshot must-gather.tar.gz -f manifests/ -o markdown
$ poolform plan -k overlays/prod --base ../main/overlays/prod --max-reboots 0
$ poolform plan --context east --context west --max-reboots 0
$ poolform plan --upgrade-to 4.22`,
		Flags: slices.Concat(sourceFlags(), inputFlags(), guardFlags(), annotationFlags(), []cli.Flag{
			formatFlag("text", "json", "markdown", "html"), fullFlag(), nodeTimeFlag(), assumeBaseFlag(), targetFlag(),
			switchFlag("detailed-exitcode", "exit with 2 if the plan changes anything"),
			&cli.StringFlag{Name: "upgrade-to", Usage: "preview the upgrade to OpenShift `VERSION`, with or without a change", Action: checkUpgradeFlag},
			switchFlag("destroy", "plan to remove everything that the configuration owns"),
			&cli.StringFlag{Name: "out", Usage: "save the plan to `FILE`, for apply", TakesFile: true},
			&cli.StringFlag{Name: "approval", Usage: "save only the plan's outcome, with no contents, to `FILE`, for apply --approval", TakesFile: true},
		}),
		Before: arguments(0, 0),
		Action: annotated(runPlan),
	}
}

func fullFlag() cli.Flag { return switchFlag("full", "show long differences whole") }

func checkUpgradeFlag(c *cli.Context, version string) error {
	if c.IsSet("out") || c.IsSet("approval") {
		return usageErrorf(c, "--upgrade-to gives only a preview, which cannot be saved for apply.")
	}
	if _, err := upgrade.Target(version); err != nil {
		return usageErrorf(c, "--upgrade-to: %s.", err)
	}
	return nil
}

// readHCLIfAny lets the preview of an upgrade do without a configuration, unless a flag asks for one.
func readHCLIfAny(c *cli.Context) (*plan.Desired, error) {
	asked := configDir(c) != "." || slices.ContainsFunc([]string{"var", "var-file", "adopt", "destroy", "target"}, c.IsSet)
	if asked || !c.IsSet("upgrade-to") {
		return readHCL(c)
	}
	if files, err := hcl.Files("."); err == nil && len(files) == 0 {
		return &plan.Desired{}, nil
	}
	return readHCL(c)
}

func runPlan(c *cli.Context) (*plan.Plan, error) {
	sources, err := sourcesOf(c)
	if err != nil {
		return nil, err
	}
	desired, err := readInputWith(c, readHCLIfAny)
	if err == nil && c.Bool("destroy") {
		desired, err = emptyConfiguration(desired)
	}
	if err != nil {
		return nil, err
	}
	if len(sources) > 1 {
		return nil, planFleet(c, sources, desired)
	}
	read, err := sources[0].read(c.Context, desired)
	if err != nil {
		return nil, err
	}
	result, err := read.plan(c.Context, desired, plannerOptions(c))
	if err != nil {
		return nil, err
	}
	if err := printPlan(c, result); err != nil {
		return nil, err
	}
	if c.IsSet("out") || c.IsSet("approval") {
		if err := savePlan(c, read, desired, result); err != nil {
			return result, err
		}
	}
	return result, outcome(c, result)
}

// savePlan saves the part of a plan that apply carries out.
func savePlan(c *cli.Context, read reading, desired *plan.Desired, shown *plan.Plan) (err error) {
	if shown.Stopped() {
		say("The plan has errors, so it was not saved.")
		return nil
	}
	own, saved := changeset.Applicable(desired), shown
	if own != desired {
		if saved, err = read.plan(c.Context, own, plannerOptions(c)); err != nil {
			return err
		}
		for i, node := range saved.Nodes {
			if saved.Stopped() || node.Action.WorseThan(shown.Nodes[i].Action) {
				return errors.New("the plan was not saved, because apply writes only a part of this input, and that part alone costs more or has errors. Plan it by itself, with --exclude")
			}
		}
		say("apply writes neither wrappers nor other operators' objects. What is saved covers the rest, which reboots %s.", words.Count(saved.Count(plan.Reboot), "node"))
	}
	if path := c.String("approval"); c.IsSet("approval") {
		if err := planfile.WriteApproval(linkTarget(path), saved); err != nil {
			return err
		}
		say("Saved the approval to %s. It holds names and digests, and no contents.", path)
	}
	if path := c.String("out"); c.IsSet("out") {
		if err := planfile.Write(linkTarget(path), own, saved); err != nil {
			return err
		}
		say("Saved the plan to %s. It holds the objects whole, with any secrets in them: keep it private.", path)
	}
	return nil
}

func planAgainst(c *cli.Context, from source, desired *plan.Desired) (*plan.Plan, error) {
	read, err := from.read(c.Context, desired)
	if err != nil {
		return nil, err
	}
	return read.plan(c.Context, desired, plannerOptions(c))
}

func printPlan(c *cli.Context, result *plan.Plan) error {
	switch c.String("output") {
	case "json":
		return report.JSON(os.Stdout, result)
	case "markdown":
		return report.Markdown(os.Stdout, result)
	case "html":
		return report.HTML(os.Stdout, result)
	}
	return report.Text(os.Stdout, result, resultStyle(c))
}

func resultStyle(c *cli.Context) report.Style {
	style := styleOf(os.Stdout)
	style.Full = c.Bool("full")
	return style
}

// outcome gives the exit code for plans that have been printed.
func outcome(c *cli.Context, plans ...*plan.Plan) error {
	switch {
	case slices.ContainsFunc(plans, (*plan.Plan).Stopped):
		return exitStopped
	case c.Bool("detailed-exitcode") && slices.ContainsFunc(plans, (*plan.Plan).HasChanges):
		return exitChanges
	}
	return nil
}

func planFleet(c *cli.Context, sources []source, desired *plan.Desired) error {
	if c.IsSet("out") || c.IsSet("approval") || c.IsSet("annotate") || c.String("output") == "html" {
		return usageErrorf(c, "--out, --approval, --annotate and -o html are for one cluster at a time.")
	}
	fleet := make(report.Fleet, len(sources))
	var group errgroup.Group
	group.SetLimit(clustersAtOnce)
	for i, from := range sources {
		group.Go(func() error {
			result, err := planAgainst(c, from, desired)
			fleet[i] = report.Member{Name: from.name, Plan: result, Err: err}
			return c.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var plans []*plan.Plan
	for _, member := range fleet {
		if member.Err != nil {
			say("Error in %s: %v", member.Name, member.Err)
		} else {
			plans = append(plans, member.Plan)
		}
	}
	if err := printReport(c, fleet); err != nil {
		return err
	}
	if len(plans) < len(fleet) {
		return exitFailed
	}
	return outcome(c, plans...)
}

// printable is a result that comes in all three formats.
type printable interface {
	Text(io.Writer, report.Style) error
	Markdown(io.Writer) error
	JSON(io.Writer) error
}

func printReport(c *cli.Context, result printable) error {
	switch c.String("output") {
	case "json":
		return result.JSON(os.Stdout)
	case "markdown":
		return result.Markdown(os.Stdout)
	}
	return result.Text(os.Stdout, resultStyle(c))
}
