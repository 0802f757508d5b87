package funcs

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/poolform/poolform/hcl/internal/marks"
)

// insertion says where the values start among the arguments of a function that puts them into text.
type insertion struct{ first int }

var insertions = map[string]*insertion{"format": {1}, "formatlist": {1}, "join": {1}, "replace": {2}}

// tracer shows where a value went. Quoting escapes it, as it does a line break.
const tracer = "\x01"

// followLineBreaks marks a function's result if a value with a line break became part of one of its lines, as the
// parser does for a template. A result of one line, such as a digest, loses the marks of its arguments.
func followLineBreaks(inner function.Function, inserted *insertion, args []cty.Value, result cty.Value) cty.Value {
	plain, found := result.Unmark()
	if !plain.IsKnown() || plain.IsNull() {
		return result
	}
	if plain.Type() == cty.String && !strings.ContainsAny(plain.AsString(), "\r\n") {
		maps.DeleteFunc(found, func(mark any, _ struct{}) bool { return mark != marks.Sensitive })
		return plain.WithMarks(found)
	}
	if inserted == nil {
		return result
	}
	for _, continued := range []bool{false, true} {
		mark := marks.LineBreak{Continued: continued}
		if traced, hasAny := trace(args, inserted.first, mark); hasAny {
			if again, err := inner.Call(traced); err == nil && tracedMidLine(again) {
				return result.Mark(mark)
			}
		}
	}
	return result
}

// trace puts a tracer before each value that would earn the mark, and reports whether there is one.
func trace(args []cty.Value, first int, mark marks.LineBreak) (traced []cty.Value, hasAny bool) {
	traced = slices.Clone(args)
	for i := first; i < len(args); i++ {
		plain, _ := args[i].UnmarkDeep()
		if plain.Type().IsSetType() && plain.IsKnown() && !plain.IsNull() && plain.LengthInt() > 0 {
			plain = cty.ListVal(plain.AsValueSlice()) // a tracer would change the order
		}
		traced[i], _ = cty.Transform(plain, func(_ cty.Path, value cty.Value) (cty.Value, error) { // it never fails
			if value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
				if earned, broken := marks.LineBreakIn(value.AsString(), hcl.Range{}); broken && earned == mark {
					hasAny = true
					return cty.StringVal(tracer + value.AsString()), nil
				}
			}
			return value, nil
		})
	}
	return traced, hasAny
}

func tracedMidLine(value cty.Value) bool {
	switch value, _ = value.UnmarkDeep(); {
	case !value.IsWhollyKnown():
		return false
	case value.CanIterateElements():
		return slices.ContainsFunc(value.AsValueSlice(), tracedMidLine)
	}
	pieces := strings.Split(value.AsString(), tracer)
	return slices.ContainsFunc(pieces[:len(pieces)-1], func(before string) bool { return marks.MidLine(false, before) })
}
