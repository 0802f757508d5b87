package words

import (
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
)

// Closest returns the known word nearest to word, or nothing if none is near.
// Case, and the choice of - or _, count for nothing. Of equally near words the
// first in the alphabet wins.
func Closest(word string, known []string) string {
	best, bestDistance := "", min(max(2, len(word)/4), max(1, len(word)/2))+1
	for _, candidate := range known {
		distance := levenshtein.Distance(fold(word), fold(candidate), nil)
		if distance < bestDistance || distance == bestDistance && best != "" && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// DidYouMean returns ` Did you mean "x"?`, with its leading space, or nothing.
func DidYouMean(word string, known []string) string {
	closest := Closest(word, known)
	if closest == "" {
		return ""
	}
	return " Did you mean " + strconv.Quote(closest) + "?"
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }
