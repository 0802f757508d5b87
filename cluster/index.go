package cluster

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/archive"
	"github.com/poolform/poolform/plan"
)

const (
	indexName    = "poolform-snapshot.json"
	indexVersion = "1"
)

// index is the stored description of a snapshot that WriteSnapshot made. It says
// what the objects alone cannot: which kinds were read in full, in part or not at all.
type index struct {
	FormatVersion string               `json:"format_version"`
	Files         []string             `json:"files"`
	Kinds         map[string]indexKind `json:"kinds"` // by resource.group
	Notes         []indexNote          `json:"notes,omitempty"`
	// History is set if the snapshot was taken with --history.
	History *indexHistory `json:"history,omitempty"`
}

type indexHistory struct {
	Gaps []string `json:"gaps,omitempty"` // as in Past
}

type indexKind struct {
	Access     string `json:"access"`
	Namespaced bool   `json:"namespaced"`
}

type indexNote struct {
	Code     plan.Code     `json:"code"`
	Severity plan.Severity `json:"severity"`
	Summary  string        `json:"summary"`
	Detail   string        `json:"detail,omitempty"`
	Fix      string        `json:"fix,omitempty"`
}

var accessNames = map[kube.Access]string{
	kube.Partial: "partial", kube.Listed: "listed", kube.NotServed: "not-served", kube.Forbidden: "forbidden",
}

func newIndex(state *kube.State, s scope) *index {
	x := &index{FormatVersion: indexVersion, Kinds: map[string]indexKind{}}
	for _, kind := range kube.Kinds() {
		if name, known := accessNames[state.Access(kind)]; known && s.hasKind(kind) {
			x.Kinds[qualified(kind)] = indexKind{Access: name, Namespaced: state.Namespaced(kind)}
		}
	}
	for _, note := range state.Notes() {
		x.Notes = append(x.Notes, indexNote{note.Code, note.Severity, note.Summary, note.Detail, note.Fix})
	}
	return x
}

// restore gives a state what its first reader knew. Files that were added to the folder since can only add to that.
func (x *index) restore(state *kube.State) {
	for _, kind := range kube.Kinds() {
		stored := x.Kinds[qualified(kind)]
		for access, name := range accessNames {
			if name != stored.Access {
				continue
			}
			state.SetNamespaced(kind, stored.Namespaced)
			if access == kube.Listed || state.Access(kind) == kube.Unread {
				state.SetAccess(kind, access)
			}
		}
	}
	for _, note := range x.Notes {
		state.Note(plan.Finding{Code: note.Code, Severity: note.Severity, Summary: note.Summary, Detail: note.Detail, Fix: note.Fix})
	}
}

func readIndex(file archive.File) (*index, error) {
	text, err := readText(file)
	if err != nil {
		return nil, at(file.Where, 0, err)
	}
	var x index
	err = json.Unmarshal(text, &x)
	switch {
	case x.FormatVersion != "" && x.FormatVersion != indexVersion:
		return nil, fmt.Errorf("%s: the snapshot has format %q and this poolform reads format %s. Use the poolform that wrote it, or take it again with this one",
			file.Where, x.FormatVersion, indexVersion)
	case err != nil || x.FormatVersion == "":
		return nil, fmt.Errorf("%s is cut off or damaged. Take the snapshot again", file.Where)
	}
	return &x, nil
}

// takeIndex reads the index, if there is one, checks that its files are there and returns the others.
func takeIndex(files []archive.File) (*index, []archive.File, error) {
	var (
		found  *index
		others []archive.File
	)
	for _, file := range files {
		if path.Base(file.Name) != indexName {
			others = append(others, file)
			continue
		}
		if found != nil {
			return nil, nil, fmt.Errorf("%s: this is a second snapshot in one folder. Give each its own --snapshot", file.Where)
		}
		var err error
		if found, err = readIndex(file); err != nil {
			return nil, nil, err
		}
		for _, name := range found.Files {
			if !slices.ContainsFunc(files, func(other archive.File) bool { return other.Name == path.Join(path.Dir(file.Name), name) }) {
				return nil, nil, fmt.Errorf("%s: the snapshot is incomplete: %s is missing. Give the whole folder, or take it again", file.Where, name)
			}
		}
	}
	return found, others, nil
}
