package manifest

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/manifest/archive"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/manifest/kustomize"
	"github.com/poolform/poolform/plan"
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
	// place, if set, is named in place of the file's own lines, which would mean nothing to the user.
	place plan.Source
	// via is the wrapper whose contents are being read, if any.
	via *wrapper
}

// source returns where a node is.
func (f file) source(node *yaml.Node) plan.Source {
	return cmp.Or(f.place, plan.Source{File: f.name, Line: node.Line})
}

func displayName(path string) string {
	if path == stdinPath {
		return "<stdin>"
	}
	return path
}

func (r *reader) read(paths, kustomizations []string) {
	seen := map[string]bool{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if path == stdinPath {
			r.readStdin(r.options.Stdin)
		} else {
			r.readPath(path, seen)
		}
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(kustomizations))) {
		r.readKustomization(dir)
	}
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
	confined := limits
	confined.Root = confine.WorkTree(root, r.options.Root)
	if info, err := os.Lstat(root); err == nil && info.Mode().Type() == fs.ModeSymlink && r.options.Root == "" && confined.Root.Check(root) != nil {
		r.fail(root, confined.Root.Check(root))
		return
	}
	files, err := archive.Open(root, isManifestName, confined)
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
	return slices.Contains([]string{".yaml", ".yml", ".json", ".bu", ".butane"}, strings.ToLower(path.Ext(name))) || kustomize.IsFile(name)
}

// helmSource matches the comment with which Helm names the template behind a document. It does not give the line.
var helmSource = regexp.MustCompile(`^(?:---\s*\n)?# Source: ([\w.-]+/(?:\S+/)?(?:templates|crds)/\S+)\n`)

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
		if f.place = (plan.Source{}); helmSource.Match(d.Text) {
			f.place.File = string(helmSource.FindSubmatch(d.Text)[1])
		}
		if err := r.readDocument(f, d); err != nil {
			r.fail(f.name, err)
		}
	}
}
