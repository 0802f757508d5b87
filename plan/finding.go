package plan

import (
	"slices"
	"strings"
)

// Finding is something a person should know before applying a plan.
type Finding struct {
	Code     Code
	Severity Severity
	Summary  string // one line: what will happen
	Detail   string // why
	Fix      string // what to do about it
	Snippet  string // HCL or YAML to paste, if any
	Nodes    []string
	Pools    []string
	Source   Source
	// Allowed marks an error that the user accepted. It has become a warning.
	Allowed bool
}

// Allow turns an error into a warning if the user accepts its code.
func (f *Finding) Allow(allow []string) {
	switch {
	case f.Severity != Error:
	case f.Code.AllowedBy(allow):
		f.Severity, f.Allowed = Warning, true
	case slices.Contains(allow, string(f.Code)):
		f.Detail = strings.TrimSpace(f.Detail + " This error cannot be allowed.")
	}
}

// HasFinding reports whether any of the findings has the code.
func HasFinding(findings []Finding, code Code) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Code == code })
}

// Severity is how much a finding matters.
type Severity string

// An error stops the plan. The others do not.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Compare orders severities with errors first and information last.
func (s Severity) Compare(other Severity) int {
	order := []Severity{Error, Warning, Info}
	return slices.Index(order, s) - slices.Index(order, other)
}

// Diagnostic is a fault in the input that keeps a plan from being made at all.
type Diagnostic struct {
	Summary string
	Detail  string // what is wrong and how to fix it
	Source  Source
	Snippet Snippet
}

// Snippet is a line of the input that is safe to show, and the characters in it that a Diagnostic is about.
type Snippet struct {
	Text          string
	Column, Width int
}

// Diagnostics is every Diagnostic of one run, as an error.
type Diagnostics []Diagnostic

// Error lists all the diagnostics, one on each line.
func (d Diagnostics) Error() string {
	lines := make([]string, len(d))
	for i, diagnostic := range d {
		lines[i] = diagnostic.Summary
		if at := diagnostic.Source.String(); at != "" {
			lines[i] = at + ": " + lines[i]
		}
		if diagnostic.Detail != "" {
			lines[i] += ": " + diagnostic.Detail
		}
	}
	return strings.Join(lines, "\n")
}

// Err returns the diagnostics as an error, or nil if there are none.
func (d Diagnostics) Err() error {
	if len(d) == 0 {
		return nil
	}
	return d
}
