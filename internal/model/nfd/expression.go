package nfd

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	api "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
)

// expression is a MatchExpression whose values have been checked and parsed.
type expression struct {
	api.MatchExpression
	patterns []*regexp.Regexp
	bounds   [][]int
	// invalid is why the values do not suit the operator. Upstream notices that only
	// when it comes to use them, so a rule can fail on one node and not on another.
	invalid error
}

func compileExpression(source *api.MatchExpression) *expression {
	if source == nil {
		return &expression{invalid: fmt.Errorf("it has no op")}
	}
	e := &expression{MatchExpression: *source}
	e.invalid = e.parse()
	return e
}

func (e *expression) parse() error {
	count := func(holds bool, wanted string) error {
		if !holds {
			return fmt.Errorf("%s takes %s, and has %d", cmp.Or(e.Op, "an empty op"), wanted, len(e.Value))
		}
		return nil
	}
	switch e.Op {
	case api.MatchAny, api.MatchExists, api.MatchDoesNotExist, api.MatchIsTrue, api.MatchIsFalse:
		return count(len(e.Value) == 0, "no value")
	case api.MatchIn, api.MatchNotIn:
		return count(len(e.Value) > 0, "at least one value")
	case api.MatchInRegexp:
		for _, value := range e.Value {
			pattern, err := regexp.Compile(value)
			if err != nil {
				return err
			}
			e.patterns = append(e.patterns, pattern)
		}
		return count(len(e.Value) > 0, "at least one value")
	case api.MatchGt, api.MatchGe, api.MatchLt, api.MatchLe:
		return cmp.Or(count(len(e.Value) == 1, "one value"), e.parseBounds())
	case api.MatchGtLt, api.MatchGeLe:
		if err := cmp.Or(count(len(e.Value) == 2, "two values"), e.parseBounds()); err != nil {
			return err
		}
		if e.Type == api.TypeEmpty && slices.Compare(e.bounds[0], e.bounds[1]) >= 0 {
			return fmt.Errorf("the first value of %s must be below the second", e.Op)
		}
		return nil
	}
	return fmt.Errorf("%q is not an op", e.Op)
}

func (e *expression) parseBounds() error {
	for _, value := range e.Value {
		bound, err := e.ordinal(value)
		if err != nil {
			return err
		}
		e.bounds = append(e.bounds, bound)
	}
	return nil
}

var versionSyntax = regexp.MustCompile(`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?$`)

// ordinal reads a value as numbers to compare in order. A version's suffix does not count. Upstream: extractVersion.
func (e *expression) ordinal(value string) ([]int, error) {
	switch e.Type {
	case api.TypeEmpty:
		number, err := strconv.Atoi(value)
		if err != nil {
			return nil, fmt.Errorf("%q is not an integer", value)
		}
		return []int{number}, nil
	case api.TypeVersion:
		parts := versionSyntax.FindStringSubmatch(value)
		if parts == nil {
			return nil, fmt.Errorf("%q is not a version", value)
		}
		numbers := make([]int, 3)
		for i := range numbers {
			numbers[i], _ = strconv.Atoi(parts[i+1]) // a part that is left out is 0
		}
		return numbers, nil
	}
	return nil, fmt.Errorf("%q is not a type", e.Type)
}

// upstreamOnly reports whether OpenShift's CRDs lack the operator or the type.
func (e *expression) upstreamOnly() bool {
	return e.Op == api.MatchGe || e.Op == api.MatchLe || e.Op == api.MatchGeLe || e.Type != api.TypeEmpty
}

// holds tests one element. value is nil for a flag, which has none. Upstream: evaluateMatchExpression.
func (e *expression) holds(exists bool, value *string) (bool, error) {
	switch e.Op {
	case api.MatchAny:
		return true, e.invalid
	case api.MatchExists:
		return exists, e.invalid
	case api.MatchDoesNotExist:
		return !exists, e.invalid
	}
	if !exists || value == nil {
		return false, nil
	}
	if e.invalid != nil {
		return false, e.invalid
	}
	switch e.Op {
	case api.MatchIn, api.MatchNotIn:
		return slices.Contains(e.Value, *value) == (e.Op == api.MatchIn), nil
	case api.MatchInRegexp:
		return slices.ContainsFunc(e.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(*value) }), nil
	case api.MatchIsTrue, api.MatchIsFalse:
		return *value == strings.ToLower(strings.TrimPrefix(string(e.Op), "Is")), nil
	}
	have, err := e.ordinal(*value)
	if err != nil {
		return false, err
	}
	low, high := slices.Compare(have, e.bounds[0]), slices.Compare(have, e.bounds[len(e.bounds)-1])
	switch e.Op {
	case api.MatchGt:
		return low > 0, nil
	case api.MatchGe:
		return low >= 0, nil
	case api.MatchLt:
		return high < 0, nil
	case api.MatchLe:
		return high <= 0, nil
	case api.MatchGtLt:
		return low > 0 && high < 0, nil
	default:
		return low >= 0 && high <= 0, nil
	}
}
