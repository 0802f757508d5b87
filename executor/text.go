package executor

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxListed keeps a message readable on a cluster of thousands of nodes.
const maxListed = 12

// indented sets lines below a heading that ends in a colon.
func indented(lines []string) string {
	const most = 5 * maxListed
	if len(lines) > most {
		lines = append(lines[:most:most], fmt.Sprintf("and %d more lines", len(lines)-most))
	}
	return "\n  " + strings.Join(lines, "\n  ")
}

// detailLines returns a colon and the indented lines, to end a sentence with. It returns "" if there are no lines.
func detailLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return ":" + indented(lines)
}

// union returns the names of both lists, sorted, each once.
func union(a, b []string) []string { return sets.List(sets.New(a...).Insert(b...).Delete("")) }
