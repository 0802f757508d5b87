package main

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/model/upgrade"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

func planCommand() *cli.Command {
	return &cli.Command{
		Name:  "plan",
		Usage: "Show which nodes would reboot, and why",
		Description: `Nothing in the cluster is changed. With --fleet, or with several --context or
--snapshot values, it prints one table in which clusters with the same outcome share a row.

$ poolform plan
$ poolform plan --target machine_config.chrony
$ poolform plan --snapshot must-gather.tar.gz -f manifests/ -o markdown
$ poolform plan -k overlays/prod --base ../main/overlays/prod --max-reboots 0
$ poolform plan --fleet fleet.hcl --max-reboots 0
$ poolform plan --upgrade-to 4.22`,
		Flags: slices.Concat(sourceFlags(), inputFlags(), guardFlags(), annotationFlags(), fleetReadFlags(), []cli.Flag{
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

// openHCLToPlan lets the preview of an upgrade do without a configuration, unless a flag asks for one.
func openHCLToPlan(c *cli.Context, fleet *hcl.Fleet) (input, error) {
	asked := slices.ContainsFunc([]string{"var", "var-file", "adopt", "destroy"}, c.IsSet)
	if asked || !c.IsSet("upgrade-to") {
		return openHCL(c, fleet)
	}
	if _, err := hcl.Files("."); err != nil { // a folder that cannot be read may hold a change
		return openHCL(c, fleet)
	}
	return openHCLIfAny(c, fleet)
}

// runPlan returns what there is to annotate.
func runPlan(c *cli.Context) ([]plan.Finding, error) {
	chosen, err := selectClusters(c)
	if err != nil {
		return nil, err
	}
	load, err := openInput(c, chosen.fleet, openHCLToPlan)
	if err != nil {
		return nil, err
	}
	if chosen.fleet != nil {
		return planFleet(c, chosen, load)
	}
	desired, err := load(nil)
	if err != nil {
		return nil, err
	}
	if len(chosen.sources) > 1 {
		return planFleet(c, chosen, sameForAll(desired))
	}
	read, err := chosen.sources[0].read(c.Context, desired)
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
			return annotationsOf(c, result), err
		}
	}
	return annotationsOf(c, result), outcome(c, result.Stopped(), result.HasChanges())
}

// applicablePart returns the part of an input that apply carries out, and its plan.
func applicablePart(c *cli.Context, read reading, desired *plan.Desired, shown *plan.Plan) (*plan.Desired, *plan.Plan, error) {
	own := changeset.Applicable(desired)
	if own == desired {
		return own, shown, nil
	}
	part, err := read.plan(c.Context, own, plannerOptions(c))
	if err != nil {
		return nil, nil, err
	}
	for i, node := range part.Nodes {
		if part.Stopped() || node.Action.WorseThan(shown.Nodes[i].Action) {
			return nil, nil, errors.New("the plan was not saved, because apply writes only a part of this input, and that part alone costs more or has errors. Plan it by itself, with --exclude")
		}
	}
	return own, part, nil
}

const (
	notSaved      = "The plan has errors, so it was not saved."
	savedPart     = "apply writes neither wrappers nor other operators' objects. What is saved covers the rest, which reboots %s."
	savedApproval = "Saved the approval to %s. It holds names and digests, and no contents."
)

func savePlan(c *cli.Context, read reading, desired *plan.Desired, shown *plan.Plan) error {
	if shown.Stopped() {
		say(notSaved)
		return nil
	}
	own, saved, err := applicablePart(c, read, desired, shown)
	if err != nil {
		return err
	}
	if saved != shown {
		say(savedPart, words.Count(saved.Count(plan.Reboot), "node"))
	}
	if path := c.String("approval"); c.IsSet("approval") {
		if err := planfile.WriteApproval(linkTarget(path), saved); err != nil {
			return err
		}
		say(savedApproval, path)
	}
	if path := c.String("out"); c.IsSet("out") {
		if err := planfile.Write(linkTarget(path), own, saved); err != nil {
			return err
		}
		say("Saved the plan to %s. It holds the objects whole, with any secrets in them: keep it private.", path)
	}
	return nil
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

// outcome gives the exit code for a plan that has been printed.
func outcome(c *cli.Context, stopped, changes bool) error {
	switch {
	case stopped:
		return exitStopped
	case changes && c.Bool("detailed-exitcode"):
		return exitChanges
	}
	return nil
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
