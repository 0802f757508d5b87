package executor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/words"
)

// mostListed keeps a message readable on a cluster of thousands of nodes.
const mostListed = 12

// listed joins names for a sentence.
func listed(names []string) string { return words.Some(names, mostListed) }

// indented sets lines below a heading that ends in a colon.
func indented(lines []string) string {
	const most = 5 * mostListed
	if len(lines) > most {
		lines = append(lines[:most:most], fmt.Sprintf("and %d more lines", len(lines)-most))
	}
	return "\n  " + strings.Join(lines, "\n  ")
}

// set holds names.
type set map[string]bool

func (s set) add(names ...string) {
	for _, name := range names {
		if name != "" {
			s[name] = true
		}
	}
}

func (s set) sorted() []string { return sortedKeys(s) }

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

// below ends a sentence with the lines that detail it, if there are any.
func below(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return ":" + indented(lines)
}

// union returns the names of both lists, sorted, each once.
func union(a, b []string) []string {
	all := set{}
	all.add(slices.Concat(a, b)...)
	return all.sorted()
}
