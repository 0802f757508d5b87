package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
)

// exitCode ends a command that has said all there is to say.
type exitCode int

const (
	exitFailed  exitCode = 1 // could not run; nothing was written
	exitChanges exitCode = 2 // only with --detailed-exitcode
	exitStopped exitCode = 3 // a finding or a guard stops the plan
	exitPartWay exitCode = 4 // an apply stopped after its first write
)

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// finish prints a command's error and returns the exit code.
func finish(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	printError(err)
	return int(exitFailed)
}

func printError(err error) {
	const width = 100
	diagnostics, inHCL := errors.AsType[hcl.Diagnostics](err)
	// If these writes fail, there is nowhere left to report to.
	switch mistakes := diagnosticsIn(err); {
	case errors.Is(err, context.Canceled):
		say("Interrupted.")
	case inHCL:
		_ = diagnostics.Write(os.Stderr, width, styleOf(os.Stderr).Color)
	case mistakes != nil:
		_ = report.Diagnostics(os.Stderr, mistakes, styleOf(os.Stderr))
	default:
		say("Error: %v", err)
	}
}

// diagnosticsIn returns the faults of the input that err stands for, if it does.
func diagnosticsIn(err error) plan.Diagnostics {
	if diagnostics, ok := errors.AsType[hcl.Diagnostics](err); ok {
		return diagnostics.Plain()
	}
	mistakes, _ := errors.AsType[plan.Diagnostics](err)
	return mistakes
}
