// Package report prints plans for people and for programs. Start at [Text], [JSON], [Markdown] or [HTML]. It also
// prints findings as annotations for code review, and the progress of an apply.
//
// Secrets are already withheld from the plan that it gets. This package makes sure that text from a user or a
// cluster stays text, and never acts as a terminal control code, Markdown or HTML.
package report
