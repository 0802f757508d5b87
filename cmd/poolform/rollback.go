package main

import (
	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
)

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name:  "rollback",
		Usage: "Undo what is held, or what was interrupted",
		Description: `Restores the objects from the journal in the cluster. It first shows what going back
costs the nodes that have already moved.

$ poolform rollback`,
		Flags:  append(rolloutFlags(), allowFlag()),
		Before: arguments(0, 0),
		Action: func(c *cli.Context) error {
			r, err := newRollout(c, false)
			if err != nil {
				return err
			}
			return r.end(r.executor.Rollback(c.Context, executor.RollbackRequest{Allow: c.StringSlice("allow"), Confirm: r.confirm}))
		},
	}
}
