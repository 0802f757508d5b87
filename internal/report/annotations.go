package report

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Annotations returns what a reviewer should see on the lines of a pull request:
// the plan's findings, and then a warning on each line that reboots nodes. GitHub shows only the first ten of each level.
func Annotations(p *plan.Plan) []plan.Finding {
	var sources []plan.Source
	nodes := map[plan.Source][]string{}
	for _, node := range p.Nodes {
		if node.Action != plan.Reboot {
			continue
		}
		for _, reason := range decisive(node) {
			source := reason.Origin.Source
			names := nodes[source]
			if source.File == "" || len(names) > 0 && names[len(names)-1] == node.Name {
				continue
			}
			if names == nil {
				sources = append(sources, source)
			}
			nodes[source] = append(names, node.Name)
		}
	}
	return slices.Concat(p.Findings, lists.Map(sources, func(source plan.Source) plan.Finding {
		return plan.Finding{
			Severity: plan.Warning, Source: source,
			Summary: "This reboots " + words.Count(len(nodes[source]), "node"), Detail: words.ListSome(nodes[source], 8),
		}
	}))
}

// DiagnosticAnnotations returns faults of the input in the same form.
func DiagnosticAnnotations(mistakes plan.Diagnostics) []plan.Finding {
	return lists.Map(mistakes, func(m plan.Diagnostic) plan.Finding {
		return plan.Finding{Severity: plan.Error, Summary: m.Summary, Detail: m.Detail, Source: m.Source}
	})
}

func annotationTitle(f plan.Finding) string { return strings.TrimSpace("poolform " + string(f.Code)) }

func annotationText(f plan.Finding) string {
	text := f.Summary + "\n" + f.Detail
	if f.Fix != "" {
		text = strings.TrimSpace(text) + "\nFix: " + f.Fix
	}
	return CleanLines(strings.TrimSpace(text))
}

// GitHub prints findings as workflow commands, which Actions shows on their lines.
func GitHub(w io.Writer, findings []plan.Finding) error {
	levels := map[plan.Severity]string{plan.Error: "error", plan.Warning: "warning", plan.Info: "notice"}
	data := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	out := &page{}
	for _, f := range findings {
		properties := "title=" + property.Replace(Clean(annotationTitle(f)))
		if f.Source.File != "" {
			properties += ",file=" + property.Replace(Clean(filepath.ToSlash(f.Source.File)))
		}
		if f.Source.Line > 0 {
			properties += fmt.Sprintf(",line=%d", f.Source.Line)
		}
		out.line("::", levels[f.Severity], " ", properties, "::", data.Replace(annotationText(f)))
	}
	return out.writeTo(w)
}

type qualityIssue struct {
	Description string          `json:"description"`
	CheckName   string          `json:"check_name"`
	Fingerprint string          `json:"fingerprint"`
	Severity    string          `json:"severity"`
	Location    qualityLocation `json:"location"`
}

type qualityLocation struct {
	Path  string `json:"path"`
	Lines struct {
		Begin int `json:"begin"`
	} `json:"lines"`
}

// GitLab prints findings as a Code Quality report. The format has no place for those without a file.
func GitLab(w io.Writer, findings []plan.Finding) error {
	levels := map[plan.Severity]string{plan.Error: "blocker", plan.Warning: "major", plan.Info: "info"}
	issues := []qualityIssue{}
	for _, f := range findings {
		if f.Source.File == "" {
			continue
		}
		issue := qualityIssue{
			Description: annotationText(f), CheckName: annotationTitle(f), Severity: levels[f.Severity],
			Fingerprint: fmt.Sprintf("%x", sha256.Sum256([]byte(string(f.Code)+"\n"+f.Source.String()+"\n"+f.Summary))),
		}
		issue.Location.Path, issue.Location.Lines.Begin = filepath.ToSlash(f.Source.File), max(f.Source.Line, 1)
		issues = append(issues, issue)
	}
	return writeJSON(w, issues)
}
