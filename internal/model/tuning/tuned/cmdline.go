package tuned

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// bootloaders returns the enabled bootloader units in the order that they are
// applied. Upstream: Manager.create.
func bootloaders(units *ordered[*unit]) ([]*unit, error) {
	var found []*unit
	priorities := map[*unit]int{}
	for _, name := range units.keys {
		u := units.values[name]
		if !u.enabled || name == variablesSection {
			continue
		}
		if u.priority != nil {
			var ok bool
			if priorities[u], ok = integer(*u.priority); !ok {
				return nil, fmt.Errorf("the priority of section [%s] is not a number", name)
			}
		}
		if u.plugin == bootloaderSection {
			found = append(found, u)
		}
	}
	slices.SortStableFunc(found, func(a, b *unit) int { return cmp.Compare(priorities[a], priorities[b]) })
	return found, nil
}

// commandLine returns the line of the last bootloader unit that applies and has one.
func (l *loader) commandLine(units *ordered[*unit]) (string, error) {
	candidates, err := bootloaders(units)
	if err != nil {
		return "", err
	}
	line := ""
	for _, u := range candidates {
		own, err := l.join(&u.options)
		if err != nil {
			return "", err
		}
		if own == "" {
			continue
		}
		applies, doubt, err := l.applies(u)
		if err == nil && applies {
			own, err = l.expandLine(own)
		}
		switch cause, unsure := causeOf(doubt); {
		case err != nil:
			return "", err
		case !applies:
		case unsure && own != line:
			line = opaque(cause, doubt, own, line)
		default:
			line = own
		}
	}
	return line, nil
}

// applies tests a unit's conditions. If only the node can, doubt is an opaque value.
func (l *loader) applies(u *unit) (applies bool, doubt string, err error) {
	if pattern, set := u.conditions.values["uname_regex"]; set {
		l.usedName = true
		found, err := l.search(pattern, l.host.uname())
		switch {
		case errors.Is(err, errPythonOnly) || !Known(pattern):
			doubt = opaque(causeRegex, pattern)
		case err != nil:
			return false, "", err
		case !found && (l.host.Kernel == "" || l.host.Architecture == ""):
			doubt = opaque(causeUname, pattern)
		case !found:
			return false, "", nil
		}
	}
	if pattern := u.conditions.values["cpuinfo_regex"]; pattern != "" {
		doubt += opaque(causeCPUInfo, pattern)
	}
	return true, doubt, nil
}

// join puts the cmdline keys together, before anything is expanded.
// Upstream: BootloaderPlugin._get_effective_options.
func (b *budget) join(options *section) (string, error) {
	var line []byte
	for _, key := range options.keys {
		value := options.values[key]
		if !strings.HasPrefix(key, "cmdline") || value == "" {
			continue
		}
		rest := strings.TrimSpace(value[1:])
		switch {
		case value[0] == '-':
			for word := range strings.FieldsSeq(rest) {
				if err := b.spend(len(line)); err != nil {
					return "", err
				}
				line = withoutWord(string(line), word)
			}
		case value[0] == '+', value[0] == '\\' && len(value) > 1 && strings.ContainsRune(`\+-`, rune(value[1])):
			if rest != "" {
				line = append(append(line, ' '), rest...)
			}
		default:
			line = append(append(line, ' '), value...)
		}
	}
	return strings.TrimSpace(string(line)), nil
}

// withoutWord deletes each whole word with the one white space before it.
func withoutWord(line, word string) []byte {
	kept := make([]byte, 0, len(line))
	for line != "" {
		end := len(line)
		if next := strings.IndexFunc(line[1:], isBlank); next >= 0 {
			end = next + 1
		}
		if line[1:end] != word {
			kept = append(kept, line[:end]...)
		}
		line = line[end:]
	}
	return kept
}

func isBlank(r rune) bool { return r <= unicode.MaxASCII && unicode.IsSpace(r) }

// expandLine expands, unquotes and expands again.
// Upstream: Plugin._execute_all_non_device_commands, BootloaderPlugin._cmdline.
func (e *expander) expandLine(line string) (string, error) {
	line, err := e.expand(line)
	if err != nil {
		return "", err
	}
	if len(line) > 1 && line[0] == '"' && line[len(line)-1] == '"' && !strings.Contains(line, "\n") {
		line = line[1 : len(line)-1]
	}
	return e.expand(line)
}

// readBack is what the operator's agent makes of the file that TuneD wrote. It
// reads one line and takes its last byte for the closing quote. Upstream: GetBootcmdline.
func readBack(line string) (read string, cut bool) {
	first, _, cut := strings.Cut(line, "\n")
	if !cut {
		return line, false
	}
	if first = strings.TrimRightFunc(first, unicode.IsSpace); strings.HasSuffix(first, opaqueEnd) {
		return first + opaque("", "cut"), true
	}
	return strings.ToValidUTF8(first[:max(len(first)-1, 0)], ""), true
}

// Split divides a line on white space outside double quotes, which it keeps.
// Upstream: SplitKernelArguments.
func Split(line string) []string {
	var arguments []string
	start, quoted := 0, false
	for i, r := range line + " " {
		quoted = quoted != (r == '"')
		if i == len(line) || !quoted && isBlank(r) {
			if i > start {
				arguments = append(arguments, line[start:i])
			}
			start = i + 1
		}
	}
	return arguments
}
