package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/plan"
)

func destroyCommand() *cli.Command {
	return &cli.Command{
		Name:  "destroy",
		Usage: "Remove everything that the configuration owns",
		Description: `An apply with nothing desired: it shows who reboots, asks, and keeps the
configuration's guards. plan --destroy shows the same without asking.

$ poolform -C clusters/lab destroy`,
		Flags:  slices.Concat(hclFlags(), guardFlags(), rolloutFlags(), []cli.Flag{holdFlag(), approvalFlag()}),
		Before: arguments(0, 0),
		Action: func(c *cli.Context) error {
			desired, err := readInput(c)
			if err != nil {
				return err
			}
			if desired, err = emptyConfiguration(desired); err != nil {
				return err
			}
			request, err := approvedRequest(c, desired)
			if err != nil {
				return err
			}
			return apply(c, request)
		},
	}
}

// emptyConfiguration returns the configuration with no blocks left.
func emptyConfiguration(desired *plan.Desired) (*plan.Desired, error) {
	var mistakes plan.Diagnostics
	for _, object := range desired.Objects {
		if object.PreventDestroy && !slices.ContainsFunc(mistakes, func(m plan.Diagnostic) bool { return m.Source == object.Origin.Source }) {
			mistakes = append(mistakes, plan.Diagnostic{
				Summary: object.Origin.Address + " has prevent_destroy set", Source: object.Origin.Source,
				Detail: "Remove the setting and apply, or give the block up with `poolform forget`.",
			})
		}
	}
	return &plan.Desired{Name: desired.Name, Guard: desired.Guard, Sensitive: desired.Sensitive}, mistakes.Err()
}
