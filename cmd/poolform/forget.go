package main

import (
	"math"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/hcl"
)

func forgetCommand() *cli.Command {
	return &cli.Command{
		Name:      "forget",
		Usage:     "Give objects up and leave them in the cluster",
		ArgsUsage: "ADDRESS|KIND/NAME...",
		Description: `Only poolform's marks are removed, and no node moves. Remove the block too, or the
next apply adopts the object again.

$ poolform forget machine_config.chrony
$ poolform forget MachineConfig/99-worker-chrony`,
		Flags:  slices.Concat(hclFlags(), writeFlags()),
		Before: arguments(1, math.MaxInt),
		Action: func(c *cli.Context) error {
			desired, err := hcl.Load(configDir(c), hclOptions(c))
			if err != nil {
				return err
			}
			desired.Forget = c.Args().Slice()
			return apply(c, executor.Request{Desired: desired})
		},
	}
}
