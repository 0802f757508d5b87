package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// The folders beside the HCL.
const (
	filesFolder   = "files"
	secretsFolder = "secrets"
)

// Tree is a configuration that is not yet on disk.
type Tree struct {
	// Notices say what was left out, and where secrets went.
	Notices []string
	// Objects counts the objects that the configuration stands for.
	Objects int

	name       string
	state      *kube.State       // what was imported
	givenPools []string          // pools that exist, whether or not state has them
	files      map[string]file   // by path, with slashes
	stored     map[string]string // paths by file.identity
	taken      map[string]bool   // paths in lower case, as some file systems see them
}

type file struct {
	data   []byte
	secret bool
}

func (f file) identity() string { return strconv.FormatBool(f.secret) + string(f.data) }

// Files lists the paths that Write makes.
func (t *Tree) Files() []string { return slices.Sorted(maps.Keys(t.files)) }

// store puts bytes in a file beside the HCL and returns its path. The hint, which
// comes from an object and is not to be trusted, only suggests a name.
func (it *item) store(hint string, f file) string {
	if name, ok := it.stored[f.identity()]; ok {
		return name
	}
	folder := filesFolder
	if f.secret {
		folder = secretsFolder
	}
	folder, base := folder+"/"+fileName(it.label)+"/", fileName(path.Base(hint))
	name := folder + base
	for n := 2; it.taken[strings.ToLower(name)]; n++ {
		name = folder + strconv.Itoa(n) + "-" + base
	}
	it.files[name], it.stored[f.identity()], it.taken[strings.ToLower(name)] = f, name, true
	it.added = append(it.added, name)
	return name
}

func (t *Tree) drop(names []string) {
	for _, name := range names {
		delete(t.stored, t.files[name].identity())
		delete(t.files, name)
	}
}

func (t *Tree) addHousekeeping() {
	var secrets []string
	for _, name := range t.Files() {
		switch folder, _, _ := strings.Cut(name, "/"); folder {
		case secretsFolder:
			secrets = append(secrets, name)
			t.files[secretsFolder+"/.gitignore"] = file{[]byte("*\n"), true}
		case filesFolder:
			t.files[filesFolder+"/.gitattributes"] = file{data: []byte("# These bytes go to the nodes as they are: a changed line end would reboot them.\n* -text\n")}
		}
	}
	if len(secrets) > 0 {
		t.Notices = append(t.Notices, "These files hold secrets. They have mode 0600 and git ignores them; every plan needs them: "+strings.Join(secrets, ", "))
	}
}

// Write makes the files in dir, which may be missing. It overwrites nothing,
// follows no link out of dir, and on failure takes away the files that it made.
func (t *Tree) Write(dir string) (err error) {
	if existing, _ := hcl.Files(dir); len(existing) > 0 {
		return fmt.Errorf("%s already holds a configuration (%s): import into an empty folder, and move over what you need", dir, filepath.Base(existing[0]))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	for _, name := range t.Files() {
		if _, err := root.Lstat(filepath.FromSlash(name)); err == nil {
			return fmt.Errorf("%s exists, and import overwrites nothing: choose an empty folder", filepath.Join(dir, name))
		}
	}
	for i, name := range t.Files() {
		if err := create(root, filepath.FromSlash(name), t.files[name]); err != nil {
			for _, made := range t.Files()[:i] {
				_ = root.Remove(filepath.FromSlash(made)) // the first error is the one to tell
			}
			return fmt.Errorf("writing into %s: %w", dir, err)
		}
	}
	return nil
}

func create(root *os.Root, name string, f file) error {
	folderMode, fileMode := fs.FileMode(0o755), fs.FileMode(0o644)
	if f.secret {
		folderMode, fileMode = 0o700, 0o600
	}
	if err := root.MkdirAll(filepath.Dir(name), folderMode); err != nil {
		return err
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = out.Write(f.data)
	if err = errors.Join(err, out.Close()); err != nil {
		_ = root.Remove(name) // the first error is the one to tell
	}
	return err
}

// Verify reads back what Write put in dir and compares it with the objects that
// were imported. It lists each whose first plan would do more than adopt it.
func (t *Tree) Verify(dir string) ([]string, error) {
	desired, err := hcl.Load(dir, hcl.Options{})
	if err != nil {
		return nil, err
	}
	state := t.state.Clone()
	for _, name := range t.givenPools {
		if kube.Pools.Get(state, name) == nil {
			pool, _ := kube.Pools.Parse(fmt.Appendf(nil, `{"metadata":{"name":%q,"labels":{%q:""}}}`, name, kube.PoolLabelPrefix+name))
			state.Put(pool)
		}
	}
	desired.Adopt = true
	result, err := changeset.Changes(desired, state)
	if err != nil {
		return nil, err
	}
	var differences []string
	for _, change := range result.Changes {
		if changeset.Edits(change) {
			differences = append(differences, strings.TrimSuffix(fmt.Sprintf("%s: %s, %s", change.Ref, change.Action, change.Note), ", "))
		}
	}
	return differences, nil
}

// sensitiveParts lists what poolform has marked as sensitive on an object, as "kind:name".
func sensitiveParts(o *kube.Object) []string {
	var parts []string
	_ = json.Unmarshal([]byte(o.Meta.GetAnnotations()[kube.SensitiveAnnotation]), &parts) // there is usually none
	return parts
}

// takeSensitive reports whether a part is marked sensitive, which the caller then sees to.
func (it *item) takeSensitive(kind plan.PartKind, name string) bool {
	at := slices.Index(it.sensitive, string(kind)+":"+name)
	if at >= 0 {
		it.sensitive = slices.Delete(it.sensitive, at, at+1)
	}
	return at >= 0
}
