package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/manifest/archive"
)

var limits = archive.Limits{File: 1 << 20, Total: 2 << 20, Entries: 10}

type files = map[string]string

func check(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func tarred(t testing.TB, contents files) []byte {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		check(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(contents[name]))}))
		_, err := io.WriteString(w, contents[name])
		check(t, err)
	}
	check(t, w.Close())
	return buffer.Bytes()
}

func gzipped(t testing.TB, data []byte) []byte {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, err := w.Write(data)
	check(t, err, w.Close())
	return buffer.Bytes()
}

func zipped(t testing.TB, contents files) []byte {
	var buffer bytes.Buffer
	w := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		entry, err := w.Create(name)
		check(t, err)
		_, err = io.WriteString(entry, contents[name])
		check(t, err)
	}
	check(t, w.Close())
	return buffer.Bytes()
}

// readAll reads the YAML files of an archive, and checks that nothing appears on disk beside it.
func readAll(t testing.TB, dir string, packed []byte) (files, error) {
	path := filepath.Join(dir, "download")
	check(t, os.WriteFile(path, packed, 0o600))
	b, err := archive.Open(path, func(name string) bool { return strings.HasSuffix(name, ".yaml") }, limits)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	got := files{}
	for _, file := range b.Files {
		data, err := file.Read()
		if err != nil {
			return nil, err
		}
		got[file.Name] = string(data)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("reading left %v on disk", entries)
	}
	return got, nil
}

var sample = files{"./a/one.yaml": "1", `a\two.yaml`: "2", "../../three.yaml": "3", "a/log.txt": "4", "a/._one.yaml": "5", "__MACOSX/a/one.yaml": "6"}

func TestEveryArchiveGivesTheWantedFilesUnderCleanNames(t *testing.T) {
	want := files{"a/one.yaml": "1", "a/two.yaml": "2", "three.yaml": "3"}
	for name, packed := range map[string][]byte{"tar": tarred(t, sample), "tar.gz": gzipped(t, tarred(t, sample)), "zip": zipped(t, sample)} {
		if got, err := readAll(t, t.TempDir(), packed); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
	if got, err := readAll(t, t.TempDir(), gzipped(t, []byte("kind: List"))); err != nil || got["download"] != "kind: List" {
		t.Errorf("one gzipped file: %v, %v", got, err)
	}
}

func TestAnArchiveThatIsCutOffAnywhereIsRefused(t *testing.T) {
	plain, dir := tarred(t, sample), t.TempDir()
	const closingBlocks = 1024
	for name, packed := range map[string][]byte{"tar": plain[:len(plain)-closingBlocks+1], "tar.gz": gzipped(t, plain), "zip": zipped(t, sample)} {
		start, step := 4, 1
		if name == "tar" {
			start, step = 512, 128
		}
		for length := start; length < len(packed); length += step {
			if _, err := readAll(t, dir, packed[:length]); err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("%s of %d bytes: %v", name, length, err)
			}
		}
	}
}

func TestWhatIsPastALimitIsRefused(t *testing.T) {
	large, many := strings.Repeat("a", 1<<20), files{}
	for _, name := range strings.Split("abcdefghijk", "") {
		many[name] = ""
	}
	// Members of a gzip file join up, which makes a large one cheap to build.
	var header bytes.Buffer
	check(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "log.txt", Size: 4 << 30}))
	bomb := append(gzipped(t, header.Bytes()), bytes.Repeat(gzipped(t, make([]byte, 4<<20)), 1024)...)
	for want, packed := range map[string][]byte{
		"larger than 1 MiB":        zipped(t, files{"a.yaml": large + "a"}),
		"come to more than 2 MiB":  tarred(t, files{"a.yaml": large, "b.yaml": large, "c.yaml": large}),
		"more than 10 files":       tarred(t, many),
		"more than 300 times":      bomb,
		"does not read xz archive": []byte("\xfd7zXZ\x00"),
	} {
		if _, err := readAll(t, t.TempDir(), packed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzArchive(f *testing.F) {
	for _, packed := range [][]byte{tarred(f, files{"a.yaml": "1", "b": "2"}), gzipped(f, tarred(f, sample)), zipped(f, sample), gzipped(f, []byte("a: 1"))} {
		f.Add(packed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, packed []byte) {
		got, _ := readAll(t, dir, packed)
		for name, contents := range got {
			if !filepath.IsLocal(name) || int64(len(contents)) > limits.File {
				t.Errorf("%q has %d bytes", name, len(contents))
			}
		}
	})
}
