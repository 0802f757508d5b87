package funcs

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"k8s.io/utils/cpuset"
)

// maxCPUs is the kernel's highest NR_CPUS. It also keeps a range from filling the memory.
const maxCPUs = 8192

var (
	cpuSetFunc     = onCPUs(cty.String, func(set cpuset.CPUSet) cty.Value { return cty.StringVal(set.String()) })
	cpuSetSizeFunc = onCPUs(cty.Number, func(set cpuset.CPUSet) cty.Value { return cty.NumberIntVal(int64(set.Size())) })
	cpuSetMaskFunc = onCPUs(cty.String, mask)
	cpuSetListFunc = onCPUs(cty.List(cty.Number), func(set cpuset.CPUSet) cty.Value {
		var numbers []cty.Value
		for _, cpu := range set.List() {
			numbers = append(numbers, cty.NumberIntVal(int64(cpu)))
		}
		return listOf(cty.Number, numbers)
	})

	cpuSetUnionFunc        = combining(func(a, b cpuset.CPUSet) cpuset.CPUSet { return a.Union(b) })
	cpuSetDifferenceFunc   = combining(cpuset.CPUSet.Difference)
	cpuSetIntersectionFunc = combining(cpuset.CPUSet.Intersection)
)

var number = regexp.MustCompile(`\d+`)

// cpus reads "0-3,8", a number, or a list of either.
func cpus(value cty.Value, position int) (cpuset.CPUSet, error) {
	invalid := function.NewArgErrorf(position, `a CPU set is a string like "0-3,8" or a list of numbers, all below %d`, maxCPUs)
	if !value.CanIterateElements() {
		value = cty.TupleVal([]cty.Value{value})
	}
	var all []int
	for _, element := range value.Elements() {
		element, err := convert.Convert(element, cty.String)
		if err != nil || element.IsNull() {
			return cpuset.CPUSet{}, invalid
		}
		for part := range strings.SplitSeq(element.AsString(), ",") {
			if slices.ContainsFunc(number.FindAllString(part, -1), beyondTheKernel) || len(all) > 16*maxCPUs {
				return cpuset.CPUSet{}, invalid
			}
			set, err := cpuset.Parse(strings.TrimSpace(part))
			if err != nil {
				return set, invalid
			}
			all = append(all, set.UnsortedList()...)
		}
	}
	return cpuset.New(all...), nil
}

func beyondTheKernel(digits string) bool {
	cpu, err := strconv.Atoi(digits)
	return err != nil || cpu >= maxCPUs
}

func onCPUs(result cty.Type, impl func(cpuset.CPUSet) cty.Value) function.Function {
	return define(result, func(args []cty.Value) (cty.Value, error) {
		set, err := cpus(args[0], 0)
		return impl(set), err
	}, anything("cpus"))
}

func combining(combine func(a, b cpuset.CPUSet) cpuset.CPUSet) function.Function {
	return variadic(cty.String, func(args []cty.Value) (cty.Value, error) {
		result, err := cpus(args[0], 0)
		for i := 1; i < len(args) && err == nil; i++ {
			var next cpuset.CPUSet
			next, err = cpus(args[i], i)
			result = combine(result, next)
		}
		return cty.StringVal(result.String()), err
	}, anything("cpus"), anything("others"))
}

// mask writes a set as the kernel's files do: groups of 32 bits in hex, the highest first.
func mask(set cpuset.CPUSet) cty.Value {
	words := []uint32{0}
	for _, cpu := range set.List() {
		for len(words) <= cpu/32 {
			words = append(words, 0)
		}
		words[cpu/32] |= 1 << (cpu % 32)
	}
	var groups []string
	for _, word := range slices.Backward(words) {
		groups = append(groups, fmt.Sprintf("%08x", word))
	}
	return cty.StringVal(strings.Join(groups, ","))
}
