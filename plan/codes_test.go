package plan_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/poolform/poolform/plan"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheFindingsPageAgreesWithTheTable(t *testing.T) {
	page, listed := read(t, "../docs/findings.md"), map[plan.Code]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|([^|]*)\\|").FindAllStringSubmatch(page, -1) {
		if listed[plan.Code(row[1])] != "" {
			t.Errorf("the page lists %s twice", row[1])
		}
		listed[plan.Code(row[1])] = row[2]
	}
	unallowable := regexp.MustCompile(`You\s+cannot\s+allow[^.]*`).FindString(page)
	for _, code := range plan.Codes() {
		for letter, severity := range map[string]plan.Severity{"E": plan.Error, "W": plan.Warning, "I": plan.Info} {
			if onPage := strings.Contains(listed[code], letter); onPage != code.CanBe(severity) {
				t.Errorf("can %s have the severity %s? The page says %t, and the table says the opposite", code, severity, onPage)
			}
		}
		if named := strings.Contains(unallowable, "`"+string(code)+"`"); named == code.Allowable() {
			t.Errorf("the page and the table disagree on whether %s can be accepted", code)
		}
		delete(listed, code)
	}
	for code := range listed {
		t.Errorf("the page lists %s, which the table lacks", code)
	}
}

func TestEveryCodeIsRaisedAndNoneIsWrittenAsAString(t *testing.T) {
	var all strings.Builder
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			all.WriteString(read(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`(Code\w+) += define`).FindAllStringSubmatch(all.String(), -1)
	if len(names) != len(plan.Codes()) {
		t.Fatalf("%d definitions give %d codes", len(names), len(plan.Codes()))
	}
	for _, name := range names {
		if !strings.Contains(all.String(), "plan."+name[1]) {
			t.Errorf("nothing raises %s", name[1])
		}
	}
	for _, literal := range regexp.MustCompile(`\bCode(:| [!=]?=) +"[a-z-]+"`).FindAllString(all.String(), -1) {
		t.Errorf("%s: use a code from plan/codes.go", literal)
	}
}

func TestOnlyAnAllowableErrorBecomesAWarning(t *testing.T) {
	allow := []string{"drain-blocked", "rejected", "blocked", "guard", "starts-upgrade"}
	for code, want := range map[plan.Code]plan.Severity{
		"drain-blocked": plan.Warning, "quorum-at-risk": plan.Error,
		"rejected": plan.Error, "blocked": plan.Error, "guard": plan.Error, "starts-upgrade": plan.Error,
	} {
		finding := plan.Finding{Code: code, Severity: plan.Error}
		if finding.Allow(allow); finding.Severity != want || finding.Allowed != (want == plan.Warning) {
			t.Errorf("%s became %+v", code, finding)
		}
	}
}
