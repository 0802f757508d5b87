package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/history"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "Compare two rendered configs, and say what the step between them costs",
		ArgsUsage: "A [B]",
		Description: `A and B are each a rendered config, a node (the config that it runs) or a pool (its
target). With --against, A is looked up in that snapshot, and B is the same name unless
it is given.

$ poolform diff worker-2 worker
$ poolform diff worker --against last-week/
$ poolform diff worker infra --snapshot must-gather.tar.gz -o markdown`,
		Flags: append(sourceFlags(), formatFlag("text", "json", "markdown"), fullFlag(),
			&cli.StringFlag{Name: "against", Usage: "look A up in the snapshot `PATH`: another cluster, or an earlier time", TakesFile: true},
			switchFlag("detailed-exitcode", "exit with 2 if the two differ, or may differ"),
		),
		Before: arguments(1, 2),
		Action: runDiff,
	}
}

func runDiff(c *cli.Context) error {
	names := c.Args().Slice()
	switch {
	case c.IsSet("against") && strings.TrimSpace(c.String("against")) == "":
		return usageErrorf(c, "--against is empty. Is a variable unset?")
	case len(names) == 1 && !c.IsSet("against"):
		return usageErrorf(c, "diff needs two names, or one and --against.")
	}
	from, err := onlySource(c)
	if err != nil {
		return err
	}
	configs := lists.Map(names, func(text string) plan.Ref {
		name, _ := history.Unprefixed(text)
		return kube.MachineConfigs.Ref("", name)
	})
	to, err := from.readPast(c.Context, configs, func(*kube.State) (int, []string) { return 0, nil })
	if err != nil {
		return err
	}
	other := to
	if path := c.String("against"); path != "" {
		if other, err = (source{snapshot: path}).readPast(c.Context, nil, nil); err != nil {
			return err
		}
	}
	comparison, err := history.Compare(other, names[0], to, names[len(names)-1])
	if err != nil {
		return err
	}
	if err := printReport(c, report.Comparison{Comparison: comparison}); err != nil || !c.Bool("detailed-exitcode") || !comparison.Differs() {
		return err
	}
	return exitChanges
}
