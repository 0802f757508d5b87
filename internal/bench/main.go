//go:build unix

// Command bench measures poolform against jq, oc and tofu, side by side in one
// run, and says whether each of its speed targets holds. It exits 1 if one does
// not, or could not be measured. Run it with `make bench`.
//
// The clusters are generated, and the live one is the sandbox on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// row is one target, and how it came out.
type row struct {
	work, measured, target string
	holds                  bool
}

// bench holds what all the parts share.
type bench struct {
	poolform string
	dir      string // for generated files
	runs     int
}

var parts = []struct {
	name    string
	measure func(*bench, context.Context) ([]row, error)
}{
	{"offline", (*bench).offline}, {"history", (*bench).history}, {"live", (*bench).live}, {"language", (*bench).language},
	{"scale", (*bench).scale}, {"full", (*bench).full}, {"gather", (*bench).gather}, {"yaml", (*bench).yaml},
	{"fleet", (*bench).fleet}, {"heredoc", (*bench).heredoc}, {"apply", (*bench).apply},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == launchFlag {
		os.Exit(launch(os.Args[2:]))
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var (
		b    bench
		only = flag.String("only", "", "measure only these, with commas between: offline, history, live, language, scale, full, gather, yaml, fleet, heredoc, apply")
		keep = flag.String("keep", "", "put the generated files in this `folder` and leave them, for profiling")
	)
	flag.StringVar(&b.poolform, "poolform", "bin/poolform", "the `binary` to measure")
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each command, after one that warms up")
	flag.Parse()
	if b.runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	if b.poolform, err = filepath.Abs(b.poolform); err != nil {
		return err
	}
	if b.dir = *keep; b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "poolform-bench-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	fmt.Printf("%s/%s, %d CPUs, %s. Medians of %d runs.\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.runs)
	fmt.Print("| Work | Measured | Target | Holds |\n|---|---|---|---|\n")
	measured, missed := 0, 0
	for _, part := range parts {
		if *only != "" && !slices.Contains(strings.Split(*only, ","), part.name) {
			continue
		}
		rows, err := part.measure(&b, ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			rows = append(rows, row{work: part.name, measured: "not measured: " + strings.Join(strings.Fields(err.Error()), " ")})
		}
		for _, r := range rows {
			verdict := "yes"
			if measured++; !r.holds {
				verdict = "NO"
				missed++
			}
			fmt.Printf("| %s | %s | %s | %s |\n", r.work, r.measured, r.target, verdict)
		}
	}
	switch {
	case measured == 0:
		return fmt.Errorf("-only %s names no part", *only)
	case missed > 0:
		return fmt.Errorf("%d of %d targets do not hold", missed, measured)
	}
	return nil
}

// tool finds a program to compare with.
func tool(name string) (string, error) {
	for _, candidate := range []string{name, filepath.Join(".tools", "bin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s is neither on PATH nor in .tools/bin; `scripts/tools.sh bench` fetches it", name)
}

// write puts files into a folder of the bench's, and returns that folder and their size.
func (b *bench) write(folder string, files map[string][]byte) (dir string, size int64, err error) {
	if dir, err = filepath.Abs(filepath.Join(b.dir, folder)); err != nil {
		return "", 0, err
	}
	for name, contents := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, contents, 0o600)); err != nil {
			return "", 0, err
		}
		size += int64(len(contents))
	}
	return dir, size, nil
}
