package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/internal/secret"
	"github.com/poolform/poolform/internal/wholefile"
	"github.com/poolform/poolform/plan"
)

func fmtCommand() *cli.Command {
	return &cli.Command{
		Name:      "fmt",
		Usage:     "Lay out HCL files in the usual way",
		ArgsUsage: "[PATH...]",
		Description: `Rewrites the *.hcl files of the configuration, or the files and folders named, and
lists those that changed. If one does not parse, none is written.

$ poolform fmt
$ poolform fmt --check --diff --recursive`,
		Flags: []cli.Flag{
			dirFlag(),
			switchFlag("check", "write nothing, and exit with 3 if a file would change"),
			switchFlag("diff", "write nothing, and show what would change"),
			switchFlag("recursive", "include the folders below"),
		},
		Action: runFmt,
	}
}

type rewrite struct {
	path          string
	before, after []byte
}

func runFmt(c *cli.Context) error {
	roots := c.Args().Slice()
	if len(roots) == 0 {
		roots = []string{configDir(c)}
	}
	paths, err := hclFilesUnder(roots, c.Bool("recursive"))
	if err != nil {
		return err
	}
	rewrites, err := rewritesOf(paths)
	if err != nil {
		return err
	}
	for _, r := range rewrites {
		switch {
		case c.Bool("diff") && secret.InFile("", r.before):
			fmt.Println(report.Clean(r.path), "(it holds a secret, so the difference is not shown)")
		case c.Bool("diff"):
			fmt.Println(report.CleanLines(udiff.Unified(r.path, r.path, string(r.before), string(r.after))))
		case c.Bool("check"):
			fmt.Println(report.Clean(r.path))
		default:
			if err := wholefile.Rewrite(r.path, r.after); err != nil {
				return err
			}
			fmt.Println(report.Clean(r.path))
		}
	}
	if c.Bool("check") && len(rewrites) > 0 {
		return exitStopped
	}
	return nil
}

func hclFilesUnder(roots []string, recursive bool) ([]string, error) {
	var paths []string
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && path != root && (!recursive || strings.HasPrefix(entry.Name(), ".")):
				return fs.SkipDir
			case !entry.IsDir() && (path == root || strings.HasSuffix(path, ".hcl") && !strings.HasPrefix(entry.Name(), ".")):
				paths = append(paths, path)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("there is no *.hcl file in %s. Name the folder that has them, or add --recursive", strings.Join(roots, ", "))
	}
	return paths, nil
}

func rewritesOf(paths []string) ([]rewrite, error) {
	var rewrites []rewrite
	var mistakes plan.Mistakes
	for _, path := range paths {
		before, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		after, err := hcl.Format(path, before)
		switch found := mistakesIn(err); {
		case found != nil:
			mistakes = append(mistakes, found...)
		case err != nil:
			return nil, err
		case !bytes.Equal(before, after):
			rewrites = append(rewrites, rewrite{path, before, after})
		}
	}
	return rewrites, mistakes.Err()
}
