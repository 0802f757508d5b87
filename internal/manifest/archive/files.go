// Package archive reads the files of a folder, an archive or a single file in the same way. Start at [Open].
//
// It recognises tar, tar.gz and zip by their contents, reads them in memory without unpacking them, and enforces
// [Limits]. It does not open an archive that is inside another archive or inside a folder.
package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/poolform/poolform/internal/manifest/decode"
)

// Limits bound what one bundle may cost.
type Limits struct {
	File    int64 // bytes in one file that is read
	Total   int64 // bytes in all the files that are read
	Entries int   // files of any sort
}

// Archive is a set of files. Close it after the last Read.
type Archive struct {
	// Files are the wanted ones, in order of their names.
	Files []File

	path    string
	wanted  func(name string) bool
	limits  Limits
	entries int
	spent   atomic.Int64
	closer  io.Closer
}

// File is one file of a Archive.
type File struct {
	// Name is the path inside the bundle, with forward slashes. A single file has its base name.
	Name string
	// Where names the file to a person.
	Where string
	// Read returns the contents. Different files may be read at once.
	Read func() ([]byte, error)
}

// Open lists the files at a path whose names are wanted. A single file is always
// wanted, and hidden files and folders never are. Only a tar's files are read at
// once, since it cannot be read out of order.
func Open(path string, wanted func(name string) bool, limits Limits) (*Archive, error) {
	b := &Archive{path: path, wanted: wanted, limits: limits}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		err = b.listFolder()
	} else {
		err = b.listFile(info)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	slices.SortStableFunc(b.Files, func(x, y File) int { return cmp.Compare(x.Name, y.Name) })
	return b, nil
}

// Close lets go of the archive.
func (b *Archive) Close() {
	if b.closer != nil {
		b.closer.Close()
	}
}

func (b *Archive) listFolder() error {
	// The separator makes the walk follow a root that is a link.
	root := filepath.Clean(b.path) + string(filepath.Separator)
	return filepath.WalkDir(root, func(where string, entry fs.DirEntry, err error) error {
		if err != nil || where == root {
			return err
		}
		if entry.IsDir() {
			if hidden(entry.Name()) {
				return fs.SkipDir
			}
			return nil
		}
		relative, err := filepath.Rel(root, where)
		if err != nil {
			return err
		}
		name, wanted, err := b.admit(filepath.ToSlash(relative))
		if wanted {
			b.Files = append(b.Files, File{Name: name, Where: where, Read: func() ([]byte, error) { return b.readRegular(where) }})
		}
		return err
	})
}

func (b *Archive) readRegular(where string) ([]byte, error) {
	info, err := os.Stat(where)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe could wait for ever
		return nil, &decode.Error{Problem: "not a regular file", Fix: "Remove it from the folder."}
	}
	file, err := os.Open(where)
	if err != nil {
		return nil, err
	}
	defer io.Closer(file).Close()
	return b.read(file, info.Size())
}

// listFile reads a path that is no folder. It may be a pipe, as from <(oc get ...).
func (b *Archive) listFile(info fs.FileInfo) error {
	file, err := os.Open(b.path)
	if err != nil {
		return err
	}
	b.closer = file
	stream := bufio.NewReaderSize(file, bufferSize)
	switch format := sniff(stream); {
	case format == zipFormat && info.Mode().IsRegular():
		return b.listZip(file, info.Size())
	case format == zipFormat:
		data, err := b.read(stream, 0)
		if err != nil {
			return err
		}
		return b.listZip(bytes.NewReader(data), int64(len(data)))
	case format == gzipFormat:
		return b.listGzip(stream)
	case format == tarFormat:
		return b.listTar(stream)
	case format != plainFormat:
		return &decode.Error{Problem: "poolform does not read " + string(format) + " archives", Fix: "Unpack it, or pack it as .tar.gz or .zip."}
	}
	return b.single(stream, info.Size())
}

func (b *Archive) single(r io.Reader, size int64) error {
	data, err := b.read(r, size)
	b.Files = []File{{Name: filepath.Base(b.path), Where: b.path, Read: held(data)}}
	return err
}

func held(data []byte) func() ([]byte, error) {
	return func() ([]byte, error) { return data, nil }
}

// admit counts an entry, cleans its name and says whether it is wanted.
func (b *Archive) admit(name string) (string, bool, error) {
	if b.entries++; b.entries > b.limits.Entries {
		return "", false, &decode.Error{Problem: fmt.Sprintf("it holds more than %d files", b.limits.Entries), Fix: "Give the folder that holds the cluster's objects, not one above it."}
	}
	// Windows PowerShell writes zips with backslashes.
	name = path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:]
	return name, !slices.ContainsFunc(strings.Split(name, "/"), hidden) && b.wanted(name), nil
}

// hidden also covers the ._ files and __MACOSX folders that macOS puts in archives.
func hidden(element string) bool { return strings.HasPrefix(element, ".") || element == "__MACOSX" }

func (b *Archive) read(r io.Reader, size int64) ([]byte, error) {
	if size <= b.limits.File && b.spent.Add(size) > b.limits.Total {
		return nil, &decode.Error{Problem: fmt.Sprintf("the files to read come to more than %d MiB", b.limits.Total>>20), Fix: "Leave out what is not needed."}
	}
	return decode.ReadAll(r, size, b.limits.File)
}
