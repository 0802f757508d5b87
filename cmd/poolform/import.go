package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/importer"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
)

func importCommand() *cli.Command {
	return &cli.Command{
		Name:  "import",
		Usage: "Write HCL for what a cluster or some manifests hold",
		Description: `The first plan of that HCL only adopts the objects, and no node reboots.

$ poolform import --into prod/
$ poolform import -f manifests/ --into prod/`,
		Flags: append(sourceFlags(),
			listFlag("filename", "import the YAML, JSON or Butane in `PATH` (a file, a folder or -); a cluster then only says which pools exist", "f"),
			kustomizeFlag(), excludeFlag(), rootFlag(),
			&cli.StringFlag{Name: "into", Usage: "write to the folder `DIR`, overwriting nothing", TakesFile: true},
			&cli.StringFlag{Name: "name", Usage: "the configuration's `NAME`, which will own the objects", DefaultText: "the folder's name"},
		),
		Before: arguments(0, 0),
		Action: runImport,
	}
}

func runImport(c *cli.Context) error {
	dir := c.String("into")
	if dir == "" {
		return usageErrorf(c, "import needs --into DIR.")
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	name := cmp.Or(c.String("name"), importer.NameFor(filepath.Base(absolute)))
	tree, err := importTree(c, name)
	if err != nil {
		return err
	}
	if err := tree.Write(dir); err != nil {
		return err
	}
	for _, notice := range tree.Notices {
		say("%s", notice)
	}
	differences, err := tree.Verify(dir)
	if err != nil {
		say("The HCL is in %s, but needs correcting before it can be planned.", dir)
		return err
	}
	if len(differences) > 0 {
		say("The first plan will do more than adopt these, so read it with care:\n  %s", strings.Join(differences, "\n  "))
	}
	fmt.Printf("Imported %s into %s as the configuration %q. No other folder for this cluster may have that name.\n", words.Count(tree.Objects, "object"), dir, name)
	return nil
}

func importTree(c *cli.Context, name string) (*importer.Tree, error) {
	var state *kube.State
	if namesSource(c) || !usesManifests(c) {
		read, err := readCluster(c, nil)
		if err != nil {
			return nil, err
		}
		state = read.state
	}
	if !usesManifests(c) {
		return importer.FromState(state, name)
	}
	desired, err := readManifests(c)
	if err != nil {
		return nil, err
	}
	return importer.FromManifests(desired, state, name)
}
