package manifest

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/manifest/archive"
	"github.com/poolform/poolform/internal/manifest/decode"
)

const (
	stdinPath = "-"
	// maxFileSize is forty times what etcd takes for one object.
	maxFileSize = 64 << 20
)

var limits = archive.Limits{File: maxFileSize, Total: 1 << 30, Entries: 1_000_000}

// file is one input.
type file struct {
	name string // as shown to the user
	dir  string // where Butane's local files are
	// found is set for a file that came with its folder, and so may be anything.
	found bool
}

func displayName(path string) string {
	if path == stdinPath {
		return "<stdin>"
	}
	return path
}

func readPaths(paths []string, stdin io.Reader) *reader {
	r := &reader{}
	seen := map[string]bool{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if path == stdinPath {
			r.readStdin(stdin)
		} else {
			r.readPath(path, seen)
		}
	}
	return r
}

func (r *reader) readStdin(stdin io.Reader) {
	if stdin == nil {
		return
	}
	data, err := decode.ReadAll(stdin, 0, maxFileSize)
	if err != nil {
		r.fail(displayName(stdinPath), err)
		return
	}
	r.readFile(file{name: displayName(stdinPath), dir: "."}, data)
}

func (r *reader) readPath(root string, seen map[string]bool) {
	if strings.HasPrefix(root, "http://") || strings.HasPrefix(root, "https://") {
		r.fail("", &decode.Error{Problem: "-f does not take a URL", Fix: "Download it first, as in `curl -fsS URL | poolform plan -f -`."})
		return
	}
	files, err := archive.Open(root, isManifestName, limits)
	if err != nil {
		r.fail(root, err)
		return
	}
	defer files.Close()
	for _, f := range files.Files {
		if seen[filepath.Clean(f.Where)] {
			continue
		}
		seen[filepath.Clean(f.Where)] = true
		data, err := f.Read()
		if err != nil {
			r.fail(f.Where, err)
			continue
		}
		input := file{name: f.Where, found: f.Where != root}
		if _, err := os.Stat(f.Where); err == nil { // a file in an archive has no folder
			input.dir = filepath.Dir(f.Where)
		}
		r.readFile(input, data)
	}
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".bu", ".butane"}, strings.ToLower(path.Ext(name))) || isKustomization(name)
}

func isKustomization(name string) bool {
	return slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, filepath.Base(name))
}

func (r *reader) readFile(f file, data []byte) {
	text, err := decode.Text(data)
	if err != nil {
		r.fail(f.name, err)
		return
	}
	documents, err := decode.Split(text)
	if err != nil {
		r.fail(f.name, err)
		return
	}
	for _, d := range documents {
		if err := r.readDocument(f, d); err != nil {
			r.fail(f.name, err)
		}
	}
}
