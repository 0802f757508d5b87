package main

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/lists"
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
		rootFlag(),
	}
}

func rootFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "root", Usage: "let the input read no file outside `DIR`", DefaultText: "its Git work tree, or else the folder of the HCL", TakesFile: true,
		Action: func(c *cli.Context, dir string) error {
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				return usageErrorf(c, "--root takes a folder, and %q is none.", dir)
			}
			return nil
		},
	}
}

func inputFlags() []cli.Flag {
	return append(slices.Concat(hclFlags(), manifestFlags()),
		listFlag("delete", "delete the object `KIND/NAME`, in place of reading HCL"),
		listFlag("base", "the previous revision of the manifests: delete what `PATH` has and -f or -k lacks"),
		switchFlag("adopt", "take over objects that exist with other content"),
	)
}

func manifestFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("filename", "read YAML, JSON or Butane from `PATH` (a file, a folder or -) in place of HCL", "f"),
		kustomizeFlag(), excludeFlag(),
	}
}

func kustomizeFlag() cli.Flag {
	return listFlag("kustomize", "build the kustomization in `DIR` in place of reading HCL", "k")
}

func excludeFlag() cli.Flag {
	return listFlag("exclude", "leave the manifests of `KIND[/NAME]` out")
}

func targetFlag() cli.Flag {
	return listFlag("target", "cover only the block or module at `ADDRESS`, and what it depends on")
}

func assumeBaseFlag() cli.Flag {
	return switchFlag("assume-base", "plan as if --base had been rolled out, so that only this revision's changes count")
}

func guardFlags() []cli.Flag {
	return []cli.Flag{
		&cli.UintFlag{Name: "max-reboots", Usage: "stop if the plan reboots more than `N` nodes", DefaultText: "no limit"},
		allowFlag(),
	}
}

func allowFlag() cli.Flag { return listFlag("allow", "accept errors with the finding `CODE`") }

func nodeTimeFlag() cli.Flag {
	return &cli.DurationFlag{Name: "node-time", Usage: "the `DURATION` of one node's drain and reboot, for estimates", DefaultText: "as measured on the cluster, or else 10m"}
}

func plannerOptions(c *cli.Context) planner.Options {
	return planner.Options{NodeTime: c.Duration("node-time"), UpgradeTo: c.String("upgrade-to")}
}

func usesManifests(c *cli.Context) bool {
	return slices.ContainsFunc([]string{"filename", "kustomize", "delete", "base"}, c.IsSet)
}

// input gives what is desired of a cluster of a fleet or, for nil, of any cluster. Any number of goroutines may call it.
type input func(*hcl.Cluster) (*plan.Desired, error)

// opener finds the input that the flags name. The fleet may be nil.
type opener func(*cli.Context, *hcl.Fleet) (input, error)

// readInput reads the manifests if any are named, and else the HCL.
func readInput(c *cli.Context) (*plan.Desired, error) { return readInputWith(c, openHCL) }

func readInputWith(c *cli.Context, open opener) (*plan.Desired, error) {
	load, err := openInput(c, nil, open)
	if err != nil {
		return nil, err
	}
	return load(nil)
}

// openInput opens the manifests if any are named, and else calls open.
func openInput(c *cli.Context, fleet *hcl.Fleet, open opener) (input, error) {
	switch {
	case c.Bool("assume-base") && !c.IsSet("base"):
		return nil, usageErrorf(c, "--assume-base needs --base.")
	case slices.ContainsFunc(c.StringSlice("target"), isBlank):
		return nil, usageErrorf(c, "--target is empty. Is a variable unset?")
	case c.IsSet("target") && c.Bool("destroy"):
		return nil, usageErrorf(c, "--destroy removes everything, so it cannot take --target. To remove one block, delete it from the HCL and target it.")
	case usesManifests(c):
		open = openManifests
	case c.IsSet("exclude"):
		return nil, usageErrorf(c, "--exclude is for -f and -k. Objects that are left out of HCL would be deleted.")
	}
	load, err := open(c, fleet)
	if err != nil {
		return nil, err
	}
	return func(cluster *hcl.Cluster) (*plan.Desired, error) {
		loaded, err := load(cluster)
		if err != nil {
			return nil, err
		}
		desired := *loaded
		desired.Adopt, desired.AssumeBase = c.Bool("adopt"), c.Bool("assume-base")
		addGuards(c, &desired.Guard)
		if c.Bool("destroy") {
			return emptyConfiguration(&desired)
		}
		return &desired, nil
	}, nil
}

// sameForAll is an input that does not depend on the cluster.
func sameForAll(desired *plan.Desired) input {
	return func(*hcl.Cluster) (*plan.Desired, error) { return desired, nil }
}

// addGuards adds the flags to a guard. Of two limits the lower holds.
func addGuards(c *cli.Context, guard *plan.Guard) {
	guard.Allow = slices.Concat(guard.Allow, c.StringSlice("allow"))
	if limit := int(min(c.Uint("max-reboots"), 1<<30)); c.IsSet("max-reboots") && (guard.MaxReboots == nil || limit < *guard.MaxReboots) {
		guard.MaxReboots = &limit
	}
}

func openHCL(c *cli.Context, fleet *hcl.Fleet) (input, error) {
	configuration, err := hcl.Open(configDir(c), hclOptions(c), fleet)
	if err != nil {
		return nil, err
	}
	return configuration.Load, nil
}

// openHCLIfAny is for commands that also make sense with no input. A folder that -C names must hold HCL all the same.
func openHCLIfAny(c *cli.Context, fleet *hcl.Fleet) (input, error) {
	if configDir(c) != "." || c.IsSet("target") {
		return openHCL(c, fleet)
	}
	if files, _ := hcl.Files("."); len(files) > 0 {
		configuration, err := hcl.Open(".", hclOptions(c), fleet)
		if err != nil {
			return nil, err
		}
		if !configuration.Empty() {
			return configuration.Load, nil
		}
	}
	return sameForAll(&plan.Desired{}), nil
}

func hclOptions(c *cli.Context) hcl.Options {
	return hcl.Options{
		Vars: c.StringSlice("var"), VarFiles: c.StringSlice("var-file"), Root: c.String("root"), Environ: os.Environ(), Version: version,
		Targets: slices.Compact(slices.Sorted(slices.Values(lists.Map(c.StringSlice("target"), strings.TrimSpace)))),
	}
}

func openManifests(c *cli.Context, fleet *hcl.Fleet) (input, error) {
	desired, err := readManifests(c)
	if err == nil && fleet != nil && slices.ContainsFunc(fleet.Clusters, (*hcl.Cluster).HasValues) {
		say("The variables in %s are for HCL. Every cluster gets the same manifests.", fleet.Path)
	}
	return sameForAll(desired), err
}

func readManifests(c *cli.Context) (*plan.Desired, error) {
	for _, name := range []string{"var", "var-file", "adopt", "destroy", "target"} {
		if c.IsSet(name) {
			return nil, usageErrorf(c, "--%s is for HCL, and does nothing with -f, -k, --delete or --base.", name)
		}
	}
	if c.IsSet("base") && !c.IsSet("filename") && !c.IsSet("kustomize") {
		return nil, usageErrorf(c, "--base needs -f or -k: on its own it would delete everything in the base.")
	}
	return manifest.Read(manifest.Options{
		Paths: c.StringSlice("filename"), Kustomizations: c.StringSlice("kustomize"), Delete: c.StringSlice("delete"),
		Base: c.StringSlice("base"), Exclude: c.StringSlice("exclude"), Root: c.String("root"), Stdin: os.Stdin,
	})
}
