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

	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/manifest/decode"
)

// Limits bound what one bundle may cost.
type Limits struct {
	File    int64 // bytes in one file that is read
	Total   int64 // bytes in all the files that are read
	Entries int   // files of any sort
	// Root is where the links in a folder may lead.
	Root confine.Root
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
		err = b.listFolder(path, "", "", map[string]bool{})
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

// listFolder follows links to folders, and lists each folder once. A folder that was left out in silence would look
// like a wish to delete all that it holds. Resolved is the folder's absolute path without links, or empty if that is not known.
func (b *Archive) listFolder(dir, resolved, prefix string, seen map[string]bool) (err error) {
	if resolved == "" {
		if resolved, err = filepath.EvalSymlinks(dir); err == nil {
			resolved, err = filepath.Abs(resolved)
		}
	}
	if err != nil || seen[resolved] {
		return err
	}
	seen[resolved] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		where, isDir := filepath.Join(dir, entry.Name()), entry.IsDir()
		name, wanted, err := b.admit(prefix + entry.Name())
		if err == nil && entry.Type() == fs.ModeSymlink {
			isDir, err = b.leadsToFolder(where, wanted)
		}
		switch {
		case err == nil && entry.IsDir():
			err = b.listFolder(where, filepath.Join(resolved, entry.Name()), name+"/", seen)
		case err == nil && isDir:
			err = b.listFolder(where, "", name+"/", seen)
		case err == nil && wanted:
			b.Files = append(b.Files, File{Name: name, Where: where, Read: func() ([]byte, error) { return b.readRegular(where) }})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leadsToFolder looks at the target of a link. One that leads nowhere may have been a folder, unless its name has an extension.
func (b *Archive) leadsToFolder(link string, wanted bool) (bool, error) {
	info, err := os.Stat(link)
	if err != nil && path.Ext(link) == "" {
		return false, err
	}
	isFolder := err == nil && info.IsDir()
	if err := b.limits.Root.Check(link); err != nil && (wanted || isFolder) {
		return false, &fs.PathError{Op: "open", Path: link, Err: err}
	}
	return isFolder, nil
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
