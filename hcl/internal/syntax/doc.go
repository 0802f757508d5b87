// Package syntax reads a module's files, in native or JSON syntax, into one tree of blocks that has been checked
// against the schema. Start at [Parser.Module].
//
// Nothing is evaluated here. Each expression is wrapped, so that its later evaluation is counted by the meter.
package syntax

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
)

// Errorf makes a diagnostic: a terse summary, then what is wrong and how to fix it.
func Errorf(at hcl.Range, summary, format string, args ...any) *hcl.Diagnostic {
	return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: &at}
}

// Line gives file:line.
func Line(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }
