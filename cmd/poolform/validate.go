package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/check"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
)

func validateCommand() *cli.Command {
	return &cli.Command{
		Name:  "validate",
		Usage: "Check the input, with no cluster",
		Description: `Reports what is wrong on any cluster of any known release. plan finds the rest.
Variables need no value: what uses one without is checked in part.

$ poolform -C clusters/prod validate`,
		Flags:  slices.Concat(hclFlags(), manifestFlags(), []cli.Flag{allowFlag()}, annotationFlags()),
		Before: arguments(0, 0),
		Action: annotated(runValidate),
	}
}

func runValidate(c *cli.Context) ([]plan.Finding, error) {
	desired, err := readInputWith(c, func(c *cli.Context, _ *hcl.Fleet) (input, error) {
		desired, err := hcl.Check(configDir(c), hclOptions(c))
		return sameForAll(desired), err
	})
	if err != nil {
		return nil, err
	}
	result, err := check.Validate(desired)
	if err != nil {
		return nil, err
	}
	if err := report.Findings(os.Stdout, result.Findings, resultStyle(c)); err != nil {
		return nil, err
	}
	if !result.Stopped() {
		fmt.Printf("The input is valid. Objects: %d.\n", len(result.Changes))
	}
	return annotationsOf(c, result), outcome(c, result.Stopped(), result.HasChanges())
}
