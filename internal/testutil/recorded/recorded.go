// Package recorded finds the conformance cases for tests. They are recordings of
// the real operators, kept beside the repository and not in it. Start at [Path].
package recorded

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a file or folder among the cases, and skips the test
// if they are absent. They are in $POOLFORM_CONFORMANCE, or else in
// ../shared/conformance from the root of the repository.
func Path(t testing.TB, elements ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("the tests on the recorded conformance cases are slow, so -short leaves them out")
	}
	root := os.Getenv("POOLFORM_CONFORMANCE")
	if root == "" {
		root = filepath.Join(Repository(t), "..", "shared", "conformance")
	}
	if _, err := os.Stat(root); err != nil {
		t.Skipf("the recorded conformance cases are not at %s; set POOLFORM_CONFORMANCE to use them", root)
	}
	return filepath.Join(append([]string{root}, elements...)...)
}

// Repository returns the root of the repository that the test runs in.
func Repository(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatal("the test does not run inside the repository")
		}
		dir = filepath.Dir(dir)
	}
}
