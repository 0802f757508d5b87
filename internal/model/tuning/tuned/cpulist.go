package tuned

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

var errMalformed = errors.New("malformed CPU list")

// unpack reads a CPU list with ranges, exclusions and masks. A malformed one is
// empty. Upstream: commands.cpulist_unpack.
func (b *budget) unpack(list string) ([]int, error) {
	var items, exclusions []string
	inMask := false
	for item := range strings.SplitSeq(strings.Trim(list, `'"`), ",") {
		switch {
		case item == "":
			inMask = false
		case inMask:
			if err := b.spend(len(items[len(items)-1])); err != nil {
				return nil, err
			}
			items[len(items)-1] += item
		case item[0] == '^' || item[0] == '!':
			exclusions = append(exclusions, item[1:])
		default:
			items, inMask = append(items, item), isMask(item)
		}
	}
	excluded, err := b.cpusOf(exclusions)
	var cpus []int
	if err == nil {
		cpus, err = b.cpusOf(items)
	}
	if errors.Is(err, errMalformed) || slices.ContainsFunc(exclusions, isMask) {
		return nil, nil
	}
	return without(cpus, excluded), err
}

func isMask(item string) bool { return strings.HasPrefix(item, "0x") || strings.HasPrefix(item, "0X") }

func (b *budget) cpusOf(items []string) ([]int, error) {
	var cpus []int
	for _, item := range items {
		read := cpusOfRange
		if isMask(item) {
			read = cpusOfMask
		}
		more, err := read(item)
		if err == nil {
			err = b.spend(len(more) * stepCost)
		}
		if err != nil {
			return nil, err
		}
		cpus = append(cpus, more...)
	}
	slices.Sort(cpus)
	return slices.Compact(cpus), nil
}

func cpusOfRange(item string) ([]int, error) {
	bounds := strings.SplitN(item, "-", 3)
	first, firstOK := integer(bounds[0])
	last, lastOK := integer(bounds[min(1, len(bounds)-1)])
	switch {
	case !firstOK || !lastOK:
		return nil, errMalformed
	case last > maxCPU:
		return nil, errCPUTooHigh
	}
	var cpus []int
	for cpu := first; cpu <= last; cpu++ {
		cpus = append(cpus, cpu)
	}
	return cpus, nil
}

// integer is Python's int(). A number too large for an int is the largest one.
func integer(text string) (int, bool) {
	text = strings.TrimSpace(text)
	if strings.Contains("_"+strings.TrimLeft(text, "+-")+"_", "__") {
		return 0, false
	}
	number, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	return number, err == nil || errors.Is(err, strconv.ErrRange)
}

// cpusOfMask reads a hexadecimal mask. A malformed one is empty. Upstream: commands.hex2cpulist.
func cpusOfMask(mask string) ([]int, error) {
	mask = strings.TrimSpace(strings.ReplaceAll(mask, ",", ""))
	if isMask(mask) {
		mask = mask[2:]
	}
	if len(strings.TrimLeft(mask, "0")) > (maxCPU+1)/4 {
		return nil, errCPUTooHigh
	}
	bits, ok := new(big.Int).SetString(mask, 16)
	if !ok || bits.Sign() < 0 {
		return nil, nil
	}
	var cpus []int
	for cpu := range bits.BitLen() {
		if bits.Bit(cpu) == 1 {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// without returns the CPUs that are not in the sorted list others.
func without(cpus, others []int) []int {
	return slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool {
		_, found := slices.BinarySearch(others, cpu)
		return found
	})
}

func within(cpus, others []int) []int { return without(cpus, without(cpus, others)) }

func oneByOne(cpus []int, prefix string) string {
	names := make([]string, len(cpus))
	for i, cpu := range cpus {
		names[i] = prefix + strconv.Itoa(cpu)
	}
	return strings.Join(names, ",")
}

// asMask prints groups of 8 digits, as many as the highest CPU needs.
func asMask(cpus []int) string {
	groups := make([]uint32, slices.Max(append([]int{0}, cpus...))/32+1)
	for _, cpu := range cpus {
		groups[len(groups)-1-cpu/32] |= 1 << (cpu % 32)
	}
	texts := make([]string, len(groups))
	for i, group := range groups {
		texts[i] = fmt.Sprintf("%08x", group)
	}
	return strings.Join(texts, ",")
}

// invert returns the online CPUs that are not in cpus, in the order in which
// CPython 3.9 walks the difference of two sets. Upstream: commands.cpulist_invert.
func invert(online, cpus []int) []int {
	rest := without(online, cpus)
	if len(cpus) < len(online)/4 {
		return rest // a copy of the larger set, whose slots are in ascending order
	}
	table := newSlots(8)
	for i, cpu := range rest {
		table.insert(cpu)
		if count := i + 1; 5*count >= 3*(len(table)-1) {
			size := 8
			for size <= 4*count {
				size *= 2
			}
			larger := newSlots(size)
			for _, held := range table.members() {
				larger.insert(held)
			}
			table = larger
		}
	}
	return table.members()
}

// slots is the hash table of a CPython set of small integers.
type slots []int

const (
	freeSlot     = -1
	linearProbes = 9
)

func newSlots(size int) slots { return slices.Repeat(slots{freeSlot}, size) }

func (s slots) insert(value int) {
	for at, perturb := value%len(s), value; ; at = (5*at + 1 + perturb) % len(s) {
		last := at
		if at+linearProbes < len(s) {
			last += linearProbes
		}
		if free := slices.Index(s[at:last+1], freeSlot); free >= 0 {
			s[at+free] = value
			return
		}
		perturb >>= 5
	}
}

func (s slots) members() []int {
	return slices.DeleteFunc(slices.Clone(s), func(value int) bool { return value == freeSlot })
}
