package main

import (
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/manifest"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func dirFlag() cli.Flag {
	return &cli.StringFlag{Name: "C", Usage: "read the HCL in `DIR`; other paths stay relative to the working folder", DefaultText: "the working folder", TakesFile: true}
}

// configDir is the folder of -C, which may stand before or after the command.
func configDir(c *cli.Context) string {
	for _, level := range c.Lineage() {
		if level.Command != nil && level.String("C") != "" {
			return level.String("C")
		}
	}
	return "."
}

func hclFlags() []cli.Flag {
	return []cli.Flag{
		dirFlag(),
		listFlag("var", "set a variable, as `NAME=VALUE`"),
		listFlag("var-file", "read variables from `FILE`"),
	}
}

func inputFlags() []cli.Flag {
	return append(hclFlags(),
		manifestFlag(),
		listFlag("delete", "delete the object `KIND/NAME`, in place of reading HCL"),
		listFlag("base", "the previous revision of the manifests: delete what `PATH` has and -f lacks"),
		switchFlag("adopt", "take over objects that exist with other content"),
	)
}

func manifestFlag() cli.Flag {
	return listFlag("filename", "read YAML, JSON or Butane from `PATH` (a file, a folder or -) in place of HCL", "f")
}

func guardFlags() []cli.Flag {
	return []cli.Flag{
		&cli.UintFlag{Name: "max-reboots", Usage: "stop if the plan reboots more than `N` nodes", DefaultText: "no limit"},
		allowFlag(),
	}
}

func allowFlag() cli.Flag { return listFlag("allow", "accept errors with the finding `CODE`") }

func nodeTimeFlag() cli.Flag {
	return &cli.DurationFlag{Name: "node-time", Usage: "the `DURATION` of one node's drain and reboot, for estimates", DefaultText: "10m"}
}

func plannerOptions(c *cli.Context) planner.Options {
	return planner.Options{NodeTime: c.Duration("node-time")}
}

func usesManifests(c *cli.Context) bool {
	return slices.ContainsFunc([]string{"filename", "delete", "base"}, c.IsSet)
}

// readInput reads the manifests if any are named, and else the HCL.
func readInput(c *cli.Context) (*plan.Desired, error) { return readInputWith(c, readHCL) }

func readInputWith(c *cli.Context, read func(*cli.Context) (*plan.Desired, error)) (*plan.Desired, error) {
	if usesManifests(c) {
		read = readManifests
	}
	desired, err := read(c)
	if err != nil {
		return nil, err
	}
	desired.Adopt = c.Bool("adopt")
	addGuards(c, &desired.Guard)
	return desired, nil
}

// addGuards adds the flags to a guard. Of two limits the lower holds.
func addGuards(c *cli.Context, guard *plan.Guard) {
	guard.Allow = append(guard.Allow, c.StringSlice("allow")...)
	if limit := int(min(c.Uint("max-reboots"), 1<<30)); c.IsSet("max-reboots") && (guard.MaxReboots == nil || limit < *guard.MaxReboots) {
		guard.MaxReboots = &limit
	}
}

func readHCL(c *cli.Context) (*plan.Desired, error) {
	return hcl.Load(configDir(c), hclOptions(c))
}

func hclOptions(c *cli.Context) hcl.Options {
	return hcl.Options{Vars: c.StringSlice("var"), VarFiles: c.StringSlice("var-file"), Environ: os.Environ(), Version: version}
}

func readManifests(c *cli.Context) (*plan.Desired, error) {
	for _, name := range []string{"var", "var-file", "adopt", "destroy"} {
		if c.IsSet(name) {
			return nil, usageErrorf(c, "--%s is for HCL, and does nothing with -f, --delete or --base.", name)
		}
	}
	if c.IsSet("base") && !c.IsSet("filename") {
		return nil, usageErrorf(c, "--base needs -f: on its own it would delete everything in the base.")
	}
	return manifest.Read(manifest.Options{
		Paths: c.StringSlice("filename"), Delete: c.StringSlice("delete"), Base: c.StringSlice("base"), Stdin: os.Stdin,
	})
}
