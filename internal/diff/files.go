package diff

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

func files(before, after []ignition.File, mask Mask) []plan.Diff {
	path := func(file ignition.File) string { return file.Path }
	diffs := each(before, after, path, func(path string, old, updated *ignition.File) plan.Diff {
		return file(path, old, updated, mask)
	})
	return noteMoves(diffs)
}

// contents is one side of a file's difference.
type contents struct {
	bytes []byte
	// problem says why the bytes cannot be shown as text.
	problem string
}

func contentsOf(file *ignition.File) contents {
	if file == nil {
		return contents{}
	}
	data, err := ignition.Contents(*file)
	switch {
	case err != nil:
		return contents{problem: "not shown: " + err.Error()}
	case !utf8.Valid(data) || bytes.ContainsRune(data, 0):
		sum := sha256.Sum256(data)
		return contents{data, fmt.Sprintf("binary, %d bytes, sha256 %x", len(data), sum[:6])}
	}
	return contents{bytes: data}
}

func file(path string, old, updated *ignition.File, mask Mask) plan.Diff {
	diff := plan.Diff{Part: plan.Part{Kind: plan.PartFile, Name: path}, Action: plan.Update}
	switch {
	case old == nil:
		diff.Action = plan.Create
	case updated == nil:
		diff.Action = plan.Delete
	}
	was, is := contentsOf(old), contentsOf(updated)
	diff.Private = old != nil && redact.Private(old.Mode, was.bytes) || updated != nil && redact.Private(updated.Mode, is.bytes)
	same := diff.Action == plan.Update && was.problem == is.problem && redact.Same(was.bytes, is.bytes)
	switch {
	case same && was.bytes != nil:
		if !redact.SameSource(*old.Contents.Source, ptr.Deref(updated.Contents.Source, "")) || !ptr.Equal(old.Contents.Compression, updated.Contents.Compression) {
			diff.Notes = []string{"the same bytes in another encoding"}
		}
	case mask.hides(diff.Part, was.bytes) || mask.hides(diff.Part, is.bytes):
		diff.Secret = true
	case was.problem != "" || is.problem != "":
		if was.problem != "" {
			diff.Notes = append(diff.Notes, "before: "+was.problem)
		}
		if is.problem != "" {
			diff.Notes = append(diff.Notes, "after: "+is.problem)
		}
	default:
		diff.Before, diff.After = string(was.bytes), string(is.bytes)
		if diff.Action == plan.Update && withoutCR(diff.Before) == withoutCR(diff.After) && !same {
			diff.Notes = []string{"only line ends differ"}
		}
	}
	if updated != nil {
		diff.Notes = append(diff.Notes, attributes(ptr.Deref(old, ignition.File{}), *updated, old == nil)...)
	}
	return diff
}

func withoutCR(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func attributes(old, updated ignition.File, created bool) []string {
	notes := slices.Concat(
		setting("mode", octal(old.Mode), octal(updated.Mode), created),
		setting("user", old.User.Name, updated.User.Name, created),
		setting("user id", old.User.ID, updated.User.ID, created),
		setting("group", old.Group.Name, updated.Group.Name, created),
		setting("group id", old.Group.ID, updated.Group.ID, created),
	)
	if len(updated.Append) > 0 {
		notes = append(notes, "appends to the file")
	}
	if !created {
		notes = append(notes, setting("overwrite", old.Overwrite, updated.Overwrite, false)...)
	}
	return notes
}

func octal(mode *int) *string {
	if mode == nil {
		return nil
	}
	return ptr.To(fmt.Sprintf("%04o", *mode))
}

// setting describes an attribute that changes, or that a new entry has.
func setting[T comparable](name string, old, updated *T, created bool) []string {
	show := func(value *T) string {
		if value == nil {
			return "unset"
		}
		return fmt.Sprint(*value)
	}
	switch {
	case ptr.Equal(old, updated):
		return nil
	case created:
		return []string{name + " " + show(updated)}
	}
	return []string{name + " " + show(old) + " -> " + show(updated)}
}

// noteMoves shows a file that goes and one that comes with the same text as a move.
func noteMoves(diffs []plan.Diff) []plan.Diff {
	removed := map[string]int{}
	for i, diff := range diffs {
		if diff.Action == plan.Delete && diff.Before != "" {
			removed[diff.Before] = i
		}
	}
	for i := range diffs {
		from, moved := removed[diffs[i].After]
		if diffs[i].Action != plan.Create || !moved {
			continue
		}
		delete(removed, diffs[i].After)
		diffs[i].After, diffs[from].Before = "", ""
		diffs[i].Notes = slices.Insert(diffs[i].Notes, 0, "moved from "+diffs[from].Part.Name)
		diffs[from].Notes = []string{"moved to " + diffs[i].Part.Name}
	}
	return diffs
}
