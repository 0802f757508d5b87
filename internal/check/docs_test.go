package check_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/testutil/recorded"
)

// codeInSource matches the two ways in which a finding gets its code: a literal
// for the field, or a constant named for it.
var codeInSource = regexp.MustCompile(`(?:\bCode(?::|(?:, [\w.]+)* =)|\bcode[A-Z]\w*\s+=)\s+"([a-z]+(?:-[a-z]+)*)"`)

func raisedCodes(t *testing.T) map[string]string {
	t.Helper()
	codes := map[string]string{}
	err := filepath.WalkDir(recorded.Repository(t), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range codeInSource.FindAllSubmatch(source, -1) {
			codes[string(match[1])] = entry.Name()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return codes
}

func TestTheFindingsPageListsEveryCodeAndNoOther(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(recorded.Repository(t), "docs", "findings.md"))
	if err != nil {
		t.Fatal(err)
	}
	raised, listed := raisedCodes(t), map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|").FindAllSubmatch(page, -1) {
		code := string(row[1])
		if raised[code] == "" || listed[code] {
			t.Errorf("docs/findings.md lists %s twice, or nothing raises it", code)
		}
		listed[code] = true
	}
	for code, file := range raised {
		if !listed[code] {
			t.Errorf("%s raises %s: add a row for it to docs/findings.md", file, code)
		}
	}
}
