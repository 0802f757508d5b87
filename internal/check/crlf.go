package check

import (
	"strings"

	"github.com/poolform/poolform/plan"
)

// crlfScript finds scripts with Windows line ends.
func crlfScript(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, added := range v.additions {
		first, _, _ := strings.Cut(added.text, "\n")
		hasInterpreter := strings.HasPrefix(first, "#!")
		if added.isFile() && strings.HasSuffix(first, "\r") && (hasInterpreter || strings.HasSuffix(added.name, ".sh")) {
			findings = append(findings, added.finding(plan.Finding{
				Code: plan.CodeCRLFScript, Severity: errorIf(hasInterpreter),
				Summary: added.name + " is a script with CRLF line ends",
				Detail:  "The carriage return becomes part of the interpreter's name and of each line's last word, so the script fails on the node.",
				Fix:     "Save the file with LF line ends. In Git, `*.sh text eol=lf` in .gitattributes keeps them.",
			}))
		}
	}
	return findings
}
