package main

import (
	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
)

func releaseCommand() *cli.Command {
	return &cli.Command{
		Name:  "release",
		Usage: "Roll out what apply --hold has stacked, with one reboot a node",
		Description: `What has not started by --until stays held.

$ poolform release
$ poolform release --pool worker --until 05:30 --auto-approve`,
		Flags:  append(rolloutFlags(), allowFlag(), listFlag("pool", "release only the pool `NAME`")),
		Before: arguments(0, 0),
		Action: func(c *cli.Context) error {
			r, err := newRollout(c, false)
			if err != nil {
				return err
			}
			return r.end(r.executor.Release(c.Context, executor.ReleaseRequest{
				Pools: c.StringSlice("pool"), Allow: c.StringSlice("allow"), Confirm: r.confirm,
			}))
		},
	}
}
