package meter

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// comparisonsPerStep is how many comparisons of two types take as long as one step.
const comparisonsPerStep = 128

// Convert is convert.Convert within the limits. To turn a tuple or an object into a collection, cty compares the types
// of all pairs of elements, which takes minutes for a large one. Convert avoids that if all elements have the same
// type, and otherwise charges for it.
func (m *Meter) Convert(value cty.Value, want cty.Type) (cty.Value, error) {
	plain, marks := value.Unmark()
	toList := plain.Type().IsTupleType() && (want.IsListType() || want.IsSetType())
	toMap := plain.Type().IsObjectType() && want.IsMapType()
	if !toList && !toMap || !plain.IsKnown() || plain.IsNull() || plain.LengthInt() == 0 {
		return convert.Convert(value, want)
	}
	elements := plain.AsValueSlice()
	first := elements[0].Type()
	switch {
	case first.HasDynamicTypes() || slices.ContainsFunc(elements, func(e cty.Value) bool { return !e.Type().Equals(first) }):
		if err := m.Step(len(elements) * len(elements) / comparisonsPerStep); err != nil {
			return cty.DynamicVal, err
		}
	case toList:
		value = cty.ListVal(elements).WithMarks(marks)
	default:
		value = cty.MapVal(plain.AsValueMap()).WithMarks(marks)
	}
	return convert.Convert(value, want)
}
