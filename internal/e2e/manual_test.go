package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
)

var (
	fencedBlock     = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	inlineCode      = regexp.MustCompile("`[^`\n]*`")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ +(.+)$`)
	notInAnchors    = regexp.MustCompile(`[^\pL\pN_ -]`)
	leadingTime     = regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d `)
)

type codeBlock struct{ language, text string }

func codeBlocks(t *testing.T, page string) []codeBlock {
	t.Helper()
	var blocks []codeBlock
	for _, match := range fencedBlock.FindAllStringSubmatch(string(must(os.ReadFile(filepath.Join(repository, page)))(t)), -1) {
		blocks = append(blocks, codeBlock{language: match[1], text: match[2]})
	}
	if len(blocks) < 2 {
		t.Fatalf("%s has %d code blocks, want at least 2", page, len(blocks))
	}
	return blocks
}

func TestTheREADMEsHCLGivesThePlanBelowIt(t *testing.T) {
	blocks := codeBlocks(t, "README.md")
	configuration, shown := blocks[0], blocks[1]
	if configuration.language != "hcl" || strings.TrimSpace(shown.text) == "" {
		t.Fatal("the README must begin with a block of HCL, and then the end of its plan")
	}
	dir := t.TempDir()
	write(t, filepath.Join(dir, "main.hcl"), []byte(configuration.text))
	got := succeeds(t, dir, `poolform plan --snapshot "$SNAPSHOT"`, "SNAPSHOT="+filepath.Join(repository, "examples", "cluster"))
	if !strings.HasSuffix(got, shown.text) {
		t.Errorf("the README shows:\n%s\npoolform prints:\n%s", shown.text, got)
	}
}

// TestTheTutorialWorksAsWritten runs the page's sh blocks in one shell, as a reader
// would. A text block is an excerpt of what the sh block before it prints.
func TestTheTutorialWorksAsWritten(t *testing.T) {
	blocks := codeBlocks(t, "docs/tutorial.md")

	// The package's shared sandbox takes the place of the first block, with the Makefile's snapshot and kubeconfig.
	if blocks[0].text != "make sandbox\n" {
		t.Fatalf("the tutorial begins with %q, want `make sandbox`", blocks[0].text)
	}
	contains(t, string(must(os.ReadFile(filepath.Join(repository, "Makefile")))(t)), "SNAPSHOT ?= examples/cluster", "--kubeconfig bin/sandbox.kubeconfig")
	state := must(cluster.ReadSnapshot(filepath.Join(repository, "examples", "cluster")))(t)
	sb, dir := sandboxtest.Load(t, state, sandbox.Behaviour{}), t.TempDir()
	write(t, filepath.Join(dir, "bin", "sandbox.kubeconfig"), sb.Kubeconfig())

	const separator = "=== end of a block ==="
	var commands, excerpts []string
	for _, block := range blocks[1:] {
		switch {
		case block.language == "sh":
			commands, excerpts = append(commands, block.text), append(excerpts, "")
		case block.language == "text" && len(commands) > 0:
			excerpts[len(excerpts)-1] += block.text
		default:
			t.Fatalf("this block is neither commands nor their output:\n%s", block.text)
		}
	}
	output := succeeds(t, dir, strings.Join(commands, "echo '"+separator+"'\n"), "TMPDIR="+dir)
	outputs := strings.Split(leadingTime.ReplaceAllString(output, ""), separator+"\n")
	if len(outputs) != len(commands) {
		t.Fatalf("%d of %d blocks ran:\n%s", len(outputs), len(commands), output)
	}
	for i, excerpt := range excerpts {
		if line := firstMissingLine(excerpt, outputs[i]); line != "" {
			t.Errorf("the tutorial shows %q after:\n%s\nwhich prints:\n%s", line, commands[i], outputs[i])
		}
	}
	rebooted(t, sb, "worker-0=1 worker-1=1 worker-2=1 worker-3=1")
}

// firstMissingLine returns "" if output has all the lines of excerpt in the same order. It ignores empty lines.
func firstMissingLine(excerpt, output string) string {
	rest := strings.Split(output, "\n")
	for line := range strings.SplitSeq(excerpt, "\n") {
		if line == "" {
			continue
		}
		at := slices.Index(rest, line)
		if at < 0 {
			return line
		}
		rest = rest[at+1:]
	}
	return ""
}

func TestEveryRelativeLinkAndAnchorResolves(t *testing.T) {
	checked := 0
	for _, page := range markdownPages(t) {
		for _, match := range markdownLink.FindAllStringSubmatch(inlineCode.ReplaceAllString(withoutCodeBlocks(t, page), ""), -1) {
			link := match[1]
			if strings.Contains(link, ":") {
				continue // an absolute URL
			}
			checked++
			path, anchor, _ := strings.Cut(link, "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link)
			} else if anchor != "" && (filepath.Ext(target) != ".md" || !slices.Contains(headingAnchors(t, target), anchor)) {
				t.Errorf("%s links to %s, but %s has no such heading", page, link, target)
			}
		}
	}
	if checked == 0 {
		t.Fatal("found no links to check")
	}
}

// markdownPages lists the Markdown files relative to the repository. It leaves out fetched tools, build output and test data.
func markdownPages(t *testing.T) []string {
	t.Helper()
	var pages []string
	err := fs.WalkDir(os.DirFS(repository), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains([]string{".git", ".tools", "bin", "dist"}, path) || entry.Name() == "testdata"):
			return fs.SkipDir
		case !entry.IsDir() && filepath.Ext(path) == ".md":
			pages = append(pages, path)
		}
		return nil
	})
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d Markdown files: %v", len(pages), err)
	}
	return pages
}

func withoutCodeBlocks(t *testing.T, page string) string {
	t.Helper()
	return fencedBlock.ReplaceAllString(string(must(os.ReadFile(filepath.Join(repository, page)))(t)), "")
}

// headingAnchors returns the anchors that GitHub gives a page's headings. A repeated heading gets -1, -2 and so on.
func headingAnchors(t *testing.T, page string) []string {
	t.Helper()
	var anchors []string
	seen := map[string]int{}
	for _, match := range markdownHeading.FindAllStringSubmatch(withoutCodeBlocks(t, page), -1) {
		title := strings.ToLower(markdownLink.ReplaceAllString(match[1], ""))
		anchor := strings.ReplaceAll(notInAnchors.ReplaceAllString(title, ""), " ", "-")
		repeats := seen[anchor]
		seen[anchor]++
		if repeats > 0 {
			anchor += "-" + strconv.Itoa(repeats)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}
