// Package report prints plans for people and for programs: [Text], [JSON],
// [Markdown] and [HTML], and findings as annotations for code review.
//
// A plan arrives with its secrets already withheld. What this package guards is
// the reader: whatever text a user or a cluster supplied stays text, and never
// acts as a terminal control code, Markdown or HTML.
package report
