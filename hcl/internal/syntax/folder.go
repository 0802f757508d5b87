package syntax

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/poolform/poolform/hcl/internal/meter"
	"github.com/poolform/poolform/internal/confine"
)

// Folder is where a module's files are: on disk, or built in.
type Folder struct {
	// Name is the folder as messages show it: relative to the configuration's, or builtin/<name>.
	Name string
	// Path is the absolute path of a folder on disk.
	Path string
	// Builtin holds the files of a built-in module.
	Builtin fs.FS
	// Root limits what may be read on disk.
	Root confine.Root
}

// Sub gives the folder at a relative path.
func (f Folder) Sub(relative string) Folder {
	return Folder{Name: path.Join(f.Name, relative), Path: filepath.Join(f.Path, relative), Root: f.Root}
}

// Locate gives the place on disk of a path that is absolute or relative to the folder.
func (f Folder) Locate(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.Path, name)
}

// Show gives the name by which messages know one of the folder's files.
func (f Folder) Show(name string) string {
	if relative, err := filepath.Rel(f.Path, name); err == nil && filepath.IsAbs(name) {
		name = relative
	}
	return path.Join(f.Name, filepath.ToSlash(name))
}

// Read returns a file's exact bytes. Its errors do not name the file.
func (f Folder) Read(name string) ([]byte, error) {
	if f.Builtin != nil {
		data, err := fs.ReadFile(f.Builtin, path.Clean(name))
		return data, cause(err)
	}
	if err := f.Root.Check(f.Locate(name)); err != nil {
		return nil, err
	}
	// Opening a pipe or a device could wait for ever.
	if info, err := os.Stat(f.Locate(name)); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return ReadFile(f.Locate(name))
}

// ReadFile reads a file of bounded size. Its errors do not name the file.
func ReadFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, cause(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, meter.MaxText+1))
	if len(data) > meter.MaxText {
		return nil, fmt.Errorf("it is larger than %d MiB", meter.MaxText>>20)
	}
	return data, cause(err)
}

func cause(err error) error {
	if wrapped, ok := errors.AsType[*fs.PathError](err); ok {
		return wrapped.Err
	}
	return err
}

// Files lists the names of the folder's configuration files, sorted.
func (f Folder) Files() ([]string, error) {
	files := f.Builtin
	if files == nil {
		if err := f.Root.Check(f.Path); err != nil {
			return nil, err
		}
		files = os.DirFS(f.Path)
	}
	entries, err := fs.ReadDir(files, ".")
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && IsConfiguration(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, cause(err)
}

// IsConfiguration reports whether a file's name is that of a configuration file. Hidden files, among which are
// editors' locks and macOS's ._ companions, are none.
func IsConfiguration(name string) bool {
	return !strings.HasPrefix(name, ".") && path.Ext(strings.TrimSuffix(strings.ToLower(name), ".json")) == ".hcl"
}

// IsJSON reports whether a file is in the JSON syntax.
func IsJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

// SameFile reports whether two paths lead to one file or folder, also through symbolic links.
func SameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
