// Package e2e runs the built binaries as a user would, against a real API server.
//
// Start with the scripts in testdata, which read like a terminal. TestScripts lists their commands.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
)

var update = flag.Bool("update", false, "rewrite examples/cluster, and the output that scripts and examples compare with")

// repository is the root of the checkout, and bin the folder with the binaries.
var repository, bin string

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		fmt.Println("The end-to-end tests are skipped with -short: they build the binaries and need an API server.")
		return
	}
	repository, _ = filepath.Abs("../..")
	bin = filepath.Join(repository, "bin")
	build := exec.Command("go", "build", "-o", bin+string(filepath.Separator), "./cmd/...")
	build.Dir = repository
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building the binaries: %v\n%s", err, output)
		os.Exit(1)
	}
	sandboxtest.Main(m)
}

// searchPath finds the binaries just built, then the tools that `make test` fetches.
func searchPath() string {
	separator := string(filepath.ListSeparator)
	return bin + separator + filepath.Join(repository, ".tools", "bin") + separator + os.Getenv("PATH")
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func write(t testing.TB, path string, contents []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, contents, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}
