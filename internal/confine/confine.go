// Package confine keeps a configuration from reading files that are not its own. A pull request is planned on a machine
// that holds credentials, and what it reads can end up in a public comment.
//
// Start at [WorkTree] or [Folder], and ask the [Root] about each path before opening it. It does not guard against a
// process that changes the files meanwhile.
package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Root is the folder outside of which nothing is read. The zero value allows every path.
type Root struct{ dir string }

// WorkTree returns the Git work tree that a path is in, or no limit if there is none. A limit that is not empty takes its place.
func WorkTree(path, limit string) Root {
	if limit != "" {
		return Root{resolve(limit)}
	}
	// The path as written comes first, so that a link in a repository cannot choose another root.
	absolute, _ := filepath.Abs(path) // without a working folder, nothing can be read anyway
	for _, start := range []string{absolute, resolve(path)} {
		for dir, below := start, ""; dir != below; dir, below = filepath.Dir(dir), dir {
			if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
				return Root{resolve(dir)}
			}
		}
	}
	return Root{}
}

// Folder is like [WorkTree], but without a work tree the folder itself is the limit.
func Folder(dir, limit string) Root {
	if root := WorkTree(dir, limit); root != (Root{}) {
		return root
	}
	return Root{resolve(dir)}
}

// Relative returns a path as the root knows it, with forward slashes. It reports false for one that is outside.
func (r Root) Relative(path string) (string, bool) {
	relative, err := filepath.Rel(r.dir, resolve(path))
	return filepath.ToSlash(relative), r.dir != "" && err == nil && filepath.IsLocal(relative)
}

// Check refuses a path that leads outside the root, whether or not anything is there. Git's own folder counts as
// outside, because a CI job keeps its token there. The error completes a sentence about the path.
func (r Root) Check(path string) error {
	relative, inside := r.Relative(path)
	switch {
	case r.dir == "":
	case !inside:
		return fmt.Errorf("it is outside %s. To read it, give --root a folder that holds both", r.dir)
	case slices.ContainsFunc(strings.Split(relative, "/"), func(name string) bool { return strings.EqualFold(name, ".git") }):
		return errors.New("it is in Git's own folder, which can hold credentials")
	}
	return nil
}

// CheckNamed is Check for a file that is named on the command line. Whoever runs the command may name any file, but a
// link inside the root must not stand in for it.
func (r Root) CheckNamed(path string) error {
	if _, inside := r.Relative(filepath.Dir(path)); inside {
		return r.Check(path)
	}
	return nil
}

// mostLinks is the number of links after which Linux gives up on a path.
const mostLinks = 40

// resolve returns the absolute path with all links followed, also where they lead to nothing.
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd()
		path = here + string(filepath.Separator) + path // Join would drop a .. that follows a link
	}
	for links, rest := 0, ""; ; {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest)
		}
		dir, name := filepath.Split(strings.TrimRight(path, `/\`))
		target, err := os.Readlink(dir + name)
		switch {
		case err == nil && links < mostLinks && filepath.IsAbs(target):
			path, links = target, links+1
		case err == nil && links < mostLinks:
			path, links = dir+target, links+1
		case dir == "" || name == "":
			return filepath.Join(path, rest)
		default:
			path, rest = dir, filepath.Join(name, rest)
		}
	}
}
