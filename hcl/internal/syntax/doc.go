// Package syntax reads a module's files, in native or JSON syntax, into one
// tree of blocks whose shape has been checked against the schema. Nothing is
// evaluated here, but every expression is rigged to charge a meter when it is.
//
// Start at [Parser.Module].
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
