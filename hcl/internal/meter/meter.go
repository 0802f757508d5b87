// Package meter bounds the work of evaluating one configuration, so that one
// that expands without end is refused quickly. Start at [Meter].
//
// A timeout would not do, because Go can neither stop a goroutine nor cap its memory.
package meter

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
)

// The limits, each far above real use. docs/language.md states them.
const (
	MaxSteps      = 2_000_000 // values made or visited in one load
	MaxElements   = 250_000   // values inside one value
	MaxText       = 16 << 20  // bytes in one value or file
	MaxTotalText  = 256 << 20 // bytes of all values
	MaxNesting    = 100       // of values, and of brackets in a file
	maxExponent   = 1024      // of a number, in bits: that of a float64
	argumentShare = 4         // reading a value costs this much less than making it
)

// Meter counts the work of one load. Once past a limit it stays so, which
// keeps try() from hiding the refusal. The zero value is ready for use.
type Meter struct {
	steps, text int
	err         error
}

// Err says which limit was passed, or is nil.
func (m *Meter) Err() error { return m.err }

// Spent reports whether a limit was passed.
func (m *Meter) Spent() bool { return m.err != nil }

// Refuse stops the load, and returns the reason.
func (m *Meter) Refuse(format string, args ...any) error {
	if m.err == nil {
		m.err = fmt.Errorf(format, args...)
	}
	return m.err
}

// Step charges for n steps.
func (m *Meter) Step(n int) error {
	if m.steps += n; m.steps > MaxSteps {
		return m.Refuse("the configuration takes more than %d steps to evaluate", MaxSteps)
	}
	return m.err
}

// Text charges for n bytes of text in one value.
func (m *Meter) Text(n int) error {
	if m.text += n; m.text > MaxTotalText {
		return m.Refuse("the configuration makes more than %d MiB of text", MaxTotalText>>20)
	}
	return m.Allow(0, float64(n))
}

// Allow checks the size of a value before it is made. The sizes are floats, since they are products that could overflow.
func (m *Meter) Allow(elements, bytes float64) error {
	switch {
	case elements > MaxElements:
		return m.Refuse("a value has more than %d elements", MaxElements)
	case bytes > MaxText:
		return m.Refuse("a value has more than %d MiB of text", MaxText>>20)
	}
	return m.err
}

// Size is how much a value holds.
type Size struct{ Elements, Bytes int }

// Made charges for a value that was computed.
func (m *Meter) Made(value cty.Value) error {
	var size Size
	if m.measure(value, 0, &size) != nil || m.Step(size.Elements) != nil {
		return m.err
	}
	return m.Text(size.Bytes)
}

// Read charges for a value that a function is about to look through.
func (m *Meter) Read(value cty.Value) (Size, error) {
	var size Size
	if m.measure(value, 0, &size) != nil || m.Step(size.Elements/argumentShare) != nil {
		return size, m.err
	}
	return size, m.Text(size.Bytes / argumentShare)
}

// measure counts a shared part each time it occurs, as whatever walks the value later will.
func (m *Meter) measure(value cty.Value, depth int, size *Size) error {
	value, _ = value.Unmark()
	size.Elements++
	switch {
	case depth > MaxNesting:
		return m.Refuse("a value is nested more than %d deep", MaxNesting)
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String:
		size.Bytes += len(value.AsString())
	case value.Type() == cty.Number:
		number := value.AsBigFloat()
		if exponent := number.MantExp(nil); number.IsInf() || exponent > maxExponent || exponent < -maxExponent {
			return m.Refuse("a number is beyond 1e308 or too close to zero")
		}
	case value.CanIterateElements():
		for _, element := range value.Elements() {
			if m.measure(element, depth+1, size) != nil {
				return m.err
			}
		}
	}
	return m.Allow(float64(size.Elements), float64(size.Bytes))
}
