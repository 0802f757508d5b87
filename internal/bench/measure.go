//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// command is a program to time, and the sign that it did its work.
type command struct {
	args []string
	exit int
	// Both must be in its output.
	says, alsoSays string
}

// cost is what one run of a command took.
type cost struct {
	Wall, CPU time.Duration
	Memory    int64 // peak resident bytes
}

func (c cost) String() string {
	return fmt.Sprintf("%.2f s (%.2f s of CPU)", c.Wall.Seconds(), c.CPU.Seconds())
}

func megabytes(size int64) string { return fmt.Sprintf("%.0f MB", float64(size)/1e6) }

func ratio[T ~int64](a, b T) float64 { return float64(a) / float64(b) }

// plan is a run of poolform that must find that many nodes to reboot.
func (b *bench) plan(reboots int, args ...string) command {
	return command{args: append([]string{b.poolform}, args...), says: fmt.Sprintf("Nodes: %d reboot", reboots)}
}

// compare runs the commands in turn, again and again, so that a busy moment
// falls on all of them alike. It returns the median costs.
func (b *bench) compare(ctx context.Context, commands ...command) ([]cost, error) {
	runs := make([][]cost, len(commands))
	for range 1 + b.runs {
		for i, c := range commands {
			spent, err := c.run(ctx)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], spent)
		}
	}
	medians := make([]cost, len(commands))
	for i, all := range runs {
		timed := all[1:]
		medians[i] = cost{
			Wall:   median(timed, func(c cost) time.Duration { return c.Wall }),
			CPU:    median(timed, func(c cost) time.Duration { return c.CPU }),
			Memory: median(timed, func(c cost) int64 { return c.Memory }),
		}
	}
	return medians, nil
}

func median[T cmp.Ordered](costs []cost, of func(cost) T) T {
	sorted := slices.SortedFunc(slices.Values(costs), func(a, b cost) int { return cmp.Compare(of(a), of(b)) })
	return of(sorted[len(sorted)/2])
}

// launchFlag makes this program a go-between that runs one command. Linux counts
// a parent's peak memory into its child's, and the bench itself holds whole clusters.
const launchFlag = "-launch"

func (c command) run(ctx context.Context) (cost, error) {
	self, err := os.Executable()
	if err != nil {
		return cost{}, err
	}
	var report, output bytes.Buffer
	process := exec.CommandContext(ctx, self, append([]string{launchFlag}, c.args...)...)
	process.Stdout, process.Stderr = &report, &output
	if err := process.Run(); process.ProcessState == nil {
		return cost{}, err
	}
	for _, says := range []string{c.says, c.alsoSays} {
		if code := process.ProcessState.ExitCode(); code != c.exit || !bytes.Contains(output.Bytes(), []byte(says)) {
			return cost{}, fmt.Errorf("%s should exit %d and say %q, but exited %d after: %s",
				filepath.Base(c.args[0]), c.exit, says, code, output.Bytes()[max(0, output.Len()-600):])
		}
	}
	var spent cost
	err = json.Unmarshal(report.Bytes(), &spent)
	return spent, err
}

// launch runs a command with its output on standard error, prints its cost, and returns its exit code.
func launch(args []string) int {
	process := exec.Command(args[0], args[1:]...)
	process.Stdout, process.Stderr = os.Stderr, os.Stderr
	start := time.Now()
	err := process.Run()
	if process.ProcessState == nil {
		fmt.Fprintln(os.Stderr, err)
		return 127
	}
	spent := cost{Wall: time.Since(start), CPU: process.ProcessState.UserTime() + process.ProcessState.SystemTime()}
	if usage, ok := process.ProcessState.SysUsage().(*syscall.Rusage); ok {
		if spent.Memory = usage.Maxrss; runtime.GOOS != "darwin" {
			spent.Memory *= 1024
		}
	}
	if json.NewEncoder(os.Stdout).Encode(spent) != nil {
		return 127
	}
	return process.ProcessState.ExitCode()
}
