package main

import (
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/planner"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "Show why a node reboots, or where one of its files comes from",
		ArgsUsage: "NODE [PATH]",
		Description: `PATH is a file on the node or the name of a unit. With no HCL and no manifests, it
explains the cluster as it stands.

$ poolform explain worker-2
$ poolform explain worker-2 /etc/kubernetes/kubelet.conf`,
		Flags:  slices.Concat(sourceFlags(), inputFlags(), []cli.Flag{formatFlag("text", "json"), fullFlag(), assumeBaseFlag(), targetFlag()}),
		Before: arguments(1, 2),
		Action: runExplain,
	}
}

func runExplain(c *cli.Context) error {
	desired, err := readInputWith(c, openHCLIfAny)
	if err != nil {
		return err
	}
	read, err := readCluster(c, desired)
	if err != nil {
		return err
	}
	explanation, err := planner.Explain(desired, read.state, c.Args().Get(0), c.Args().Get(1))
	if err != nil {
		return err
	}
	if c.String("output") == "json" {
		return report.ExplanationJSON(os.Stdout, explanation)
	}
	return report.Explanation(os.Stdout, explanation, resultStyle(c))
}
