package main

import (
	"math"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
)

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name:      "rollback",
		Usage:     "Undo what is held, or what was interrupted",
		ArgsUsage: "[ID...]",
		Description: `Restores the objects from the journal in the cluster. It first shows what going back
costs the nodes that have already moved. With the ID of a change, which status shows,
or with --pool, it undoes that part and leaves the rest held.

$ poolform rollback
$ poolform rollback --pool master
$ poolform rollback 3f9a1c2e`,
		Flags:  append(rolloutFlags(), allowFlag(), listFlag("pool", "undo only what is held in the pool `NAME`")),
		Before: arguments(0, math.MaxInt),
		Action: func(c *cli.Context) error {
			request := executor.RollbackRequest{IDs: c.Args().Slice(), Pools: c.StringSlice("pool"), Allow: c.StringSlice("allow")}
			if slices.ContainsFunc(slices.Concat(request.IDs, request.Pools), isBlank) {
				return usageErrorf(c, "an ID or a --pool is empty. Is a variable unset?")
			}
			r, err := newRollout(c, false)
			if err != nil {
				return err
			}
			request.Confirm = r.confirm
			return r.end(r.executor.Rollback(c.Context, request))
		},
	}
}
