package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func validateCommand() *cli.Command {
	return &cli.Command{
		Name:  "validate",
		Usage: "Check the input, with no cluster",
		Description: `Reports every mistake that can be seen without a cluster. plan finds the rest.

$ poolform -C clusters/prod validate`,
		Flags:  slices.Concat(hclFlags(), []cli.Flag{manifestFlag()}, annotationFlags()),
		Before: arguments(0, 0),
		Action: annotated(runValidate),
	}
}

func runValidate(c *cli.Context) (*plan.Plan, error) {
	desired, err := readInput(c)
	if err != nil {
		return nil, err
	}
	objects, err := planner.Render(desired, nil)
	if err != nil {
		return nil, err
	}
	result := &plan.Plan{Findings: desired.Findings}
	if err := report.Findings(os.Stdout, result.Findings, resultStyle(c)); err != nil {
		return nil, err
	}
	if !result.Stopped() {
		fmt.Printf("The input is valid. Objects: %d.\n", len(objects))
	}
	return result, outcome(c, result)
}
