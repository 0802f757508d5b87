package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/poolform/poolform/internal/report"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// canRedraw reports whether the file is a terminal that understands control codes.
func canRedraw(file *os.File) bool { return isTerminal(file) && os.Getenv("TERM") != "dumb" }

func styleOf(file *os.File) report.Style {
	return report.Style{Color: canRedraw(file) && os.Getenv("NO_COLOR") == ""}
}

// say prints what is not a result.
func say(format string, values ...any) {
	fmt.Fprintln(os.Stderr, report.CleanLines(fmt.Sprintf(format, values...)))
}
