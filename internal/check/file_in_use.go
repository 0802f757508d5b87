package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// fileInUse finds files and units that the plan removes while something that stays needs them.
func fileInUse(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, p := range v.pools {
		if p.to == nil || p.to == p.from {
			continue
		}
		staying := v.nodeFiles(p.to)
		stays := map[string]bool{}
		for _, kept := range staying {
			stays[kept.name] = true
		}
		for _, removed := range v.nodeFiles(p.from) {
			if stays[removed.name] || removed.name != removed.part.Name || slices.Contains(hostUnits, removed.name) {
				continue
			}
			var users []string
			for _, user := range staying {
				if removed.isFile() && mentions(user.text, removed.name) || !removed.isFile() && requires(user.text, removed.name) {
					users = append(users, user.name)
				}
			}
			if len(users) > 0 {
				findings = append(findings, about(plan.Finding{
					Code: plan.CodeFileInUse, Severity: plan.Warning, Source: v.removalSource(p, removed.part),
					Summary: fmt.Sprintf("%s is removed, but is still named in %s", removed.name, some(users)),
					Detail:  "The node's daemon deletes it, or puts back the host's own if there was one." + v.movedTo(removed),
					Fix:     "Change or remove what names it in the same plan, or keep it.",
				}, p))
			}
		}
	}
	return merged(findings)
}

// removalSource returns the line of the config that has dropped a part, if that is still declared.
func (v *view) removalSource(p *pool, part plan.Part) plan.Source {
	if was := kube.Pools.Get(v.Before, p.Name); was != nil {
		for _, source := range slices.Backward(v.before.Sources(was)) {
			if v.file(source, part.Name) != nil || v.unit(source, part.Name) != nil {
				return v.source(v.author(source), part)
			}
		}
	}
	return plan.Source{}
}

func (v *view) movedTo(removed nodeFile) string {
	for _, added := range v.additions {
		if removed.text != "" && added.text == removed.text {
			return " The same contents are now at " + added.name + "."
		}
	}
	return ""
}

// requires reports whether text is a unit that fails without the other.
func requires(text, unit string) bool {
	if !strings.Contains(text, unit) {
		return false
	}
	for _, line := range codeLines(text) {
		key, units, _ := strings.Cut(line, "=")
		if slices.Contains([]string{"Requires", "Requisite", "BindsTo"}, key) && slices.Contains(strings.Fields(units), unit) {
			return true
		}
	}
	return false
}

// mentions reports whether text needs the file at path. Comments do not count,
// nor does a longer path, nor a unit's way of saying that the file is optional.
func mentions(text, path string) bool {
	if !strings.Contains(text, path) {
		return false
	}
	inPath := func(b byte) bool { return isWordByte(b) || strings.IndexByte("./-", b) >= 0 }
	for _, line := range codeLines(text) {
		for offset := 0; ; {
			i := strings.Index(line[offset:], path)
			if i < 0 {
				break
			}
			before, after := line[:offset+i], line[offset+i+len(path):]
			offset += i + len(path)
			// "-" before a command only ignores its exit status.
			before = strings.TrimSuffix(strings.TrimSuffix(before, "file://"), "/host")
			starts := before == "" || !inPath(before[len(before)-1]) || strings.HasPrefix(line, "Exec") && strings.HasSuffix(before, "=-")
			if starts && (after == "" || !inPath(after[0])) && !strings.HasSuffix(before, "=!") {
				return true
			}
		}
	}
	return false
}
