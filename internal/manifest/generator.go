package manifest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/manifest/archive"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/manifest/kustomize"
)

// generatorSources digests the files that a policy generator names, since a change to one of them changes its policies.
// It reports false if they are there and cannot be read.
func (r *reader) generatorSources(f file, generator jsonobj.Map) (string, bool) {
	var names []string
	for _, policy := range jsonobj.ListAt(generator, "policies") {
		for _, entry := range jsonobj.ListAt(policy, "manifests") {
			names = append(names, jsonobj.StringAt(entry, "path"), jsonobj.StringAt(entry, "openapi", "path"))
		}
	}
	for _, entry := range jsonobj.ListAt(generator, "spec", "sourceFiles") {
		names = append(names, filepath.Join("source-crs", jsonobj.StringAt(entry, "fileName")))
	}
	sum, confined := sha256.New(), limits
	confined.Root = confine.WorkTree(f.dir, r.options.Root)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		path := filepath.Join(f.dir, name)
		if _, err := os.Stat(path); name == "" || f.dir == "" || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		texts, err := sourceTexts(path, confined)
		if err != nil {
			return "", false
		}
		for _, text := range texts {
			sum.Write(text)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), true
}

func sourceTexts(path string, limits archive.Limits) (texts [][]byte, err error) {
	if err := limits.Root.Check(path); err != nil {
		return nil, err
	}
	if kustomize.IsFolder(path) {
		built, err := kustomize.Build(path, limits.Root)
		for _, o := range built.Objects {
			texts = append(texts, o.YAML)
		}
		return texts, err
	}
	files, err := archive.Open(path, isManifestName, limits)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	for _, f := range files.Files {
		data, err := f.Read()
		if err == nil {
			data, err = decode.Text(data)
		}
		if err != nil {
			return nil, err
		}
		texts = append(texts, data)
	}
	return texts, nil
}
