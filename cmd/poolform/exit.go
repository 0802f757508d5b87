package main

import (
	"context"
	"errors"
	"fmt"
	"os"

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
	switch diagnostics, inInput := errors.AsType[plan.Diagnostics](err); {
	case errors.Is(err, context.Canceled):
		say("Interrupted.")
	case inInput:
		_ = report.Diagnostics(os.Stderr, diagnostics, styleOf(os.Stderr)) // there is nowhere left to report a failure to
	default:
		say("Error: %v", err)
	}
}
