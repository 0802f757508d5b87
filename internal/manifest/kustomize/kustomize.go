// Package kustomize builds a kustomization with kustomize's own library. Start at [Build].
//
// A kustomization may come from an untrusted pull request. The build therefore fetches nothing, runs no plugin and no
// Helm, and reads no file outside a root.
package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/manifest/decode"
)

// Result is what a build gives. All paths in it are absolute.
type Result struct {
	Objects []Object
	// Files holds every file that was read, by its path.
	Files map[string][]byte
	// Kustomizations lists the kustomization files in the order of reading: an overlay comes before its bases.
	Kustomizations []string
	// Generators lists the files of policy generators. They were not run.
	Generators []string
}

// Object is one object that was built.
type Object struct {
	YAML []byte
	// Origin is the file that it came from before any patch, or the kustomization that generated it.
	Origin string
}

// Error is a fault in one file of a kustomization.
type Error struct {
	File string
	Err  error
}

func (e *Error) Error() string { return e.File + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// IsFile reports whether a file has one of the names of a kustomization.
func IsFile(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name))
}

// IsFolder reports whether a folder has a kustomization.
func IsFolder(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	})
}

// Build builds the kustomization in a folder. Its error is an [*Error].
func Build(dir string, root confine.Root) (Result, error) {
	top, err := filepath.Abs(dir) // kustomize takes some relative paths for URLs
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	switch {
	case IsRemote(dir) && err != nil:
		return Result{}, &Error{Err: &errRemote}
	case err != nil:
		return Result{}, &Error{dir, &fs.PathError{Op: "open", Path: dir, Err: errors.Unwrap(err)}}
	case !IsFolder(top):
		return Result{}, &Error{dir, &decode.Error{Problem: "this is not a folder with a kustomization.yaml", Fix: "Give -k such a folder, or give plain manifests to -f."}}
	}
	disk := &guardedDisk{FileSystem: filesys.MakeFsOnDisk(), root: root, Result: Result{Files: map[string][]byte{}}}
	built, err := run(disk, top)
	if disk.refusal != nil { // kustomize tries other ways after some failures, and reports only the last
		return Result{}, disk.refusal
	}
	if err != nil {
		return Result{}, disk.explain(err)
	}
	for _, resource := range built.Resources() {
		object := Object{Origin: disk.Kustomizations[0]}
		origin, err := resource.GetOrigin()
		if origin != nil {
			object.Origin = filepath.Join(top, cmp.Or(origin.Path, origin.ConfiguredIn))
		}
		if err == nil && !disk.keepsOrigins {
			err = resource.SetOrigin(nil)
		}
		if err == nil {
			object.YAML, err = resource.AsYAML()
		}
		if err != nil {
			return Result{}, disk.explain(err)
		}
		disk.Objects = append(disk.Objects, object)
	}
	return disk.Result, nil
}

// building lets one build run at a time, because kustomize keeps its schema in a global.
var building sync.Mutex

func run(disk *guardedDisk, dir string) (built resmap.ResMap, err error) {
	building.Lock()
	defer building.Unlock()
	openapi.ResetOpenAPI()
	// kustomize fetches any path that is a URL with the default transport, and has no option against that. Such a path
	// can be the result of a patch, so no check of the files would find them all.
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	http.DefaultTransport = offline{disk}
	defer func() {
		if cause := recover(); cause != nil { // as it does on a schema that it cannot parse
			err = fmt.Errorf("%v", cause)
		}
	}()
	return krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, dir)
}

// offline refuses every request.
type offline struct{ disk *guardedDisk }

func (o offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, o.disk.refuse(o.disk.last, &errRemote)
}
