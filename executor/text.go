package executor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// mostListed keeps a message readable on a cluster of thousands of nodes.
const mostListed = 12

// listed joins names for a sentence.
func listed(names []string) string {
	if len(names) > mostListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostListed], ", "), len(names)-mostListed)
	}
	return strings.Join(names, ", ")
}

// indented sets lines below a heading that ends in a colon.
func indented(lines []string) string {
	const most = 5 * mostListed
	if len(lines) > most {
		lines = append(lines[:most:most], fmt.Sprintf("and %d more lines", len(lines)-most))
	}
	return "\n  " + strings.Join(lines, "\n  ")
}

// counted gives "1 node" or "2 nodes".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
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
