package eval

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
)

var (
	constraintForm = regexp.MustCompile(`^\s*(=|!=|>=|<=|>|<|~>)?\s*v?(\d{1,9}(?:\.\d{1,9}){0,2})\s*$`)
	// v0.0.0-<date>-<commit> is what Go calls a build between releases.
	releaseForm = regexp.MustCompile(`^v?(\d{1,9}\.\d{1,9}\.\d{1,9})([-+].*)?$`)
)

// versionFits checks each required_version. A build that is not a release fits all.
func (r *run) versionFits(body *syntax.Block) bool {
	for _, block := range body.Blocks {
		written := block.Argument("required_version")
		if block.Schema != schema.Settings || written == nil {
			continue
		}
		argument := r.constant(written, schema.String)
		if argument == nil {
			continue
		}
		release := releaseForm.FindStringSubmatch(r.input.Version)
		for constraint := range strings.SplitSeq(argument.Text(), ",") {
			parts := constraintForm.FindStringSubmatch(constraint)
			if parts == nil {
				r.errorf(argument.Range, "Invalid version constraint", `Write it like ">= 1.2, < 2" or "~> 1.2".`)
				break
			}
			if release != nil && release[1] != "0.0.0" && !satisfies(numbers(release[1]), parts[1], numbers(parts[2])) {
				r.errorf(argument.Range, "Unsupported poolform version", "This configuration needs poolform %s, and this is %s. Install a version that fits, or change required_version.", argument.Text(), r.input.Version)
				return false
			}
		}
	}
	return true
}

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // the patterns let only digits through
		parts = append(parts, number)
	}
	return parts
}

func satisfies(version []int, operator string, bound []int) bool {
	order := slices.Compare(version, append(slices.Clone(bound), 0, 0)[:3])
	switch operator {
	case "!=":
		return order != 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case "~>": // only the last number written may grow
		fixed := max(1, len(bound)-1)
		return order >= 0 && slices.Equal(version[:fixed], bound[:fixed])
	}
	return order == 0
}
