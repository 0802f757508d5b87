package check

import (
	"fmt"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// fileInUse finds files that the plan removes while something that stays names them.
func fileInUse(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, p := range v.pools {
		if p.to == nil || p.to == p.from {
			continue
		}
		var staying []piece
		for _, file := range v.config(p.from).Storage.Files {
			if v.file(p.to, file.Path) != nil {
				continue
			}
			if staying == nil {
				staying = v.pieces(p.to)
			}
			var users []string
			for _, user := range staying {
				if mentions(user.text, file.Path) {
					users = append(users, user.name)
				}
			}
			if len(users) > 0 {
				findings = append(findings, about(plan.Finding{
					Code: "file-in-use", Severity: plan.Warning, Source: v.removalSource(p, file.Path),
					Summary: fmt.Sprintf("%s is removed, but is still named in %s", file.Path, some(users)),
					Detail:  "The node's daemon deletes the file, or puts back the host's own if there was one." + v.movedTo(p, file.Path),
					Fix:     "Change or remove what names it in the same plan, or keep the file.",
				}, p))
			}
		}
	}
	return merged(findings)
}

func (v *view) removalSource(p *pool, path string) plan.Source {
	if was := kube.Pools.Get(v.Before, p.Name); was != nil {
		return v.fileSource(last(v.suppliersOf(v.before.Sources(was))[path]), path)
	}
	return plan.Source{}
}

func (v *view) movedTo(p *pool, path string) string {
	text, _ := v.text(p.from, path)
	for _, added := range v.additions {
		if text != "" && added.isFile() && added.text == text {
			return " The same contents are now at " + added.name + "."
		}
	}
	return ""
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
