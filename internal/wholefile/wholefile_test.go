package wholefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestWriteMakesAnOpenFilePrivateAndRewriteKeepsItSo(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	err := errors.Join(os.WriteFile(path, nil, 0o644), os.Symlink(path, link), Write(path, []byte("a"), Private), Rewrite(link, []byte("b")))
	if err != nil {
		t.Fatal(err)
	}
	info, _ := os.Stat(path)
	text, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	if info.Mode() != Private || string(text) != "b" || len(entries) != 2 {
		t.Errorf("mode %s, text %q, %d files", info.Mode(), text, len(entries))
	}
	if Write(dir, nil, Private) == nil {
		t.Error("a folder was replaced")
	}
}
