package plan

import "strings"

// Finding is something a person should know before applying a plan.
type Finding struct {
	Code     string // stable, such as quorum-at-risk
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

// IsLostSetting reports whether the finding says that a declared setting does not reach the nodes.
func (f Finding) IsLostSetting() bool { return f.Code == "setting-lost" }

// Severity is how much a finding matters.
type Severity string

// An error stops the plan. The others do not.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Mistake is a fault in the input that keeps a plan from being made at all.
type Mistake struct {
	Summary string
	Detail  string // what is wrong and how to fix it
	Source  Source
	Snippet string // the text of the line, where it is known and safe to show
}

// Mistakes is every Mistake of one run, as an error.
type Mistakes []Mistake

// Error lists all the mistakes, one on each line.
func (m Mistakes) Error() string {
	lines := make([]string, len(m))
	for i, mistake := range m {
		lines[i] = mistake.Summary
		if at := mistake.Source.String(); at != "" {
			lines[i] = at + ": " + lines[i]
		}
		if mistake.Detail != "" {
			lines[i] += ": " + mistake.Detail
		}
	}
	return strings.Join(lines, "\n")
}

// Err returns the mistakes as an error, or nil if there are none.
func (m Mistakes) Err() error {
	if len(m) == 0 {
		return nil
	}
	return m
}
