package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/moby/sys/atomicwriter"
	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
)

func fmtCommand() *cli.Command {
	return &cli.Command{
		Name:      "fmt",
		Usage:     "Lay out HCL files in the usual way",
		ArgsUsage: "[PATH...]",
		Description: `Rewrites the *.hcl files of the configuration, or the files and folders named, and
lists those that changed. If one does not parse, none is written. Where there may be
secrets, --diff shows *** for each literal.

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
	var before, after map[string]string
	if c.Bool("diff") {
		before, after = censored(rewrites)
	}
	rewrites = slices.DeleteFunc(rewrites, func(r rewrite) bool { return bytes.Equal(r.before, r.after) })
	for _, r := range rewrites {
		switch {
		case c.Bool("diff") && before[r.path] != after[r.path]:
			fmt.Println(report.CleanLines(udiff.Unified(r.path, r.path, before[r.path], after[r.path])))
		case c.Bool("check"), c.Bool("diff"):
			fmt.Println(report.Clean(r.path))
		default:
			if err := r.write(); err != nil {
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

// censored gives both sides of all files as they may be shown. One file can make another's values sensitive.
func censored(rewrites []rewrite) (before, after map[string]string) {
	old, formatted := map[string][]byte{}, map[string][]byte{}
	for _, r := range rewrites {
		old[r.path], formatted[r.path] = r.before, r.after
	}
	return hcl.Censor(old), hcl.Censor(formatted)
}

func hclFilesUnder(roots []string, recursive bool) ([]string, error) {
	var paths []string
	for _, root := range roots {
		switch info, err := os.Stat(root); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("%s does not exist. Name an HCL file or a folder of them", root)
		case err == nil && info.IsDir():
			root = filepath.Clean(root) + string(filepath.Separator) // so that a link to a folder is followed
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && path != root && (!recursive || strings.HasPrefix(entry.Name(), ".")):
				return fs.SkipDir
			case !entry.IsDir() && (path == root || strings.HasSuffix(path, ".hcl") && !strings.HasPrefix(entry.Name(), ".")):
				// An error would quote a line of whatever a link leads to.
				if path != root && entry.Type() == fs.ModeSymlink && confine.WorkTree(root, "").Check(path) != nil {
					return fmt.Errorf("%s is a link that leads out of the Git work tree. To format its target, name it", path)
				}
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
	var diagnostics plan.Diagnostics
	for _, path := range paths {
		before, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		after, err := hcl.Format(path, before)
		switch found, inInput := errors.AsType[plan.Diagnostics](err); {
		case inInput:
			diagnostics = append(diagnostics, found...)
		case err != nil:
			return nil, err
		default:
			rewrites = append(rewrites, rewrite{path, before, after})
		}
	}
	return rewrites, diagnostics.Err()
}

// write replaces the file's contents, and keeps its mode and any link to it.
func (r rewrite) write() error {
	info, err := os.Stat(r.path)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(linkTarget(r.path), r.after, info.Mode().Perm())
}
