package diff

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/redact/sensitive"
	"github.com/poolform/poolform/plan"
)

// Withheld stands where a sensitive value was.
const Withheld = "(sensitive)"

// shortestValue is the length below which a value is hidden only where it stands alone, because hiding every "1"
// would garble a report. The part that holds the value is still withheld.
const shortestValue = 4

// Mask knows what must not be shown, beyond what is secret by its form. The zero value knows nothing.
type Mask struct {
	parts    map[plan.Part]bool
	replacer *strings.Replacer
	short    map[string]bool
}

// NewMask gathers the sensitive values of the input, and the parts that earlier
// applies marked as sensitive: a value stays secret after its block is gone.
func NewMask(desired *plan.Desired, states ...*kube.State) Mask {
	mask := Mask{parts: map[plan.Part]bool{}, short: map[string]bool{}}
	var values []string
	mark := func(kind *kube.KindInfo, object []byte, part plan.Part) {
		files, words := sensitive.Copies(kind, object, part)
		for _, hidden := range append(files, part) {
			mask.parts[hidden] = true
		}
		values = append(values, words...)
	}
	if desired != nil {
		values = slices.Clone(desired.Sensitive)
		for _, object := range desired.Objects {
			for _, declared := range object.Parts {
				if declared.Sensitive {
					mark(kube.Lookup(object.Ref.Group, object.Ref.Kind), object.JSON, declared.Part)
				}
			}
		}
	}
	for _, state := range states {
		if state == nil {
			continue
		}
		for _, kind := range kube.Kinds() {
			for o := range state.Each(kind) {
				for _, part := range sensitive.MarkedOn(o) {
					mark(kind, o.JSON, part)
					values = append(values, valuesOf(o, part)...)
				}
			}
		}
	}
	mask.replacer = replacerFor(values)
	for _, value := range values {
		if value != "" && len(value) < shortestValue {
			mask.short[value] = true
		}
	}
	return mask
}

// valuesOf returns the live values of a part that operators copy to other
// places. Files and units keep their names wherever they go.
func valuesOf(o *kube.Object, part plan.Part) []string {
	if config := kube.MachineConfigs.Of(o); config != nil && part.Kind == plan.PartKernelArguments {
		return config.Spec.KernelArguments
	}
	if argument := sensitive.Argument(o, part); argument != "" {
		return []string{argument}
	}
	if part.Kind != plan.PartField {
		return nil
	}
	var values []string
	for path, value := range fieldsOf(o) {
		if within(path, part.Name) {
			values = append(values, strings.Trim(value, `"`))
		}
	}
	return values
}

// within reports whether path is the field or lies inside it.
func within(path, field string) bool {
	rest, ok := strings.CutPrefix(path, field)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func replacerFor(values []string) *strings.Replacer {
	var forms []string
	for _, value := range values {
		quoted, _ := json.Marshal(value) // a string always encodes
		forms = append(forms, value, strings.TrimSpace(value), string(quoted[1:len(quoted)-1]))
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= 4*shortestValue {
				forms = append(forms, line)
			}
		}
	}
	forms = slices.DeleteFunc(forms, func(form string) bool { return len(form) < shortestValue })
	if len(forms) == 0 {
		return nil
	}
	// The longest first, so that a value that starts with another is hidden whole.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, Withheld)
	}
	return strings.NewReplacer(pairs...)
}

// alone finds what may be a short value: text in quotes, or a word.
var alone = regexp.MustCompile(`"[^"]{1,3}"|\w+`)

// Text returns text with the sensitive values in it withheld.
func (m Mask) Text(text string) string {
	if text = m.long(text); len(m.short) == 0 {
		return text
	}
	return alone.ReplaceAllStringFunc(text, func(found string) string {
		// One or two characters without quotes are as likely a count of nodes, or part of a name.
		if len(found) >= shortestValue-1 && m.short[strings.Trim(found, `"`)] {
			return Withheld
		}
		return found
	})
}

// Diagnostics returns an error as diagnostics, with the sensitive values in them withheld.
func (m Mask) Diagnostics(err error) plan.Diagnostics {
	diagnostics, ok := errors.AsType[plan.Diagnostics](err)
	if !ok {
		return plan.Diagnostics{{Summary: m.Text(err.Error())}}
	}
	diagnostics = slices.Clone(diagnostics)
	for i := range diagnostics {
		one := &diagnostics[i]
		one.Summary, one.Detail, one.Snippet.Text = m.Text(one.Summary), m.Text(one.Detail), m.Text(one.Snippet.Text)
	}
	return diagnostics
}

func (m Mask) long(text string) string {
	if m.replacer == nil {
		return text
	}
	return m.replacer.Replace(text)
}

// hides reports whether a part with these contents must be withheld whole.
func (m Mask) hides(part plan.Part, contents []byte) bool {
	if len(contents) == 0 {
		return false
	}
	path := ""
	if part.Kind == plan.PartFile {
		path = part.Name
	}
	return m.marks(part) || redact.IsPlaceholder(contents) || redact.InFile(path, contents) ||
		m.long(string(contents)) != string(contents)
}

func (m Mask) marks(part plan.Part) bool {
	if part.Kind != plan.PartField {
		return m.parts[part]
	}
	for marked := range m.parts {
		if marked.Kind == plan.PartField && (within(part.Name, marked.Name) || within(marked.Name, part.Name)) {
			return true
		}
	}
	return false
}

func (m Mask) apply(diff *plan.Diff) {
	if diff.Secret || m.hides(diff.Part, []byte(diff.Before)) || m.hides(diff.Part, []byte(diff.After)) {
		diff.Secret, diff.Before, diff.After = true, "", ""
	}
	diff.Part.Name = m.long(diff.Part.Name)
	for i, note := range diff.Notes {
		diff.Notes[i] = m.Text(note)
	}
}

// HoldsSecrets reports whether a file with the desired objects in it must be kept private.
func HoldsSecrets(desired *plan.Desired) bool {
	return len(desired.Sensitive) > 0 || slices.ContainsFunc(desired.Objects, func(object plan.Object) bool {
		o, err := kube.Parse(object.JSON)
		return redact.InText(string(object.JSON)) ||
			err == nil && slices.ContainsFunc(Objects(nil, o, Mask{}), func(diff plan.Diff) bool { return diff.Secret })
	})
}
