// Package decode reads YAML and JSON files, and gives the values that kubectl would see.
//
// [Text] turns a file's bytes into text. [Split] then gives the documents of a
// manifest, and [Scan] finds the objects of a cluster dump without decoding
// them. Input past the limits below is refused. No [Error] quotes the input,
// because it may hold secrets.
package decode

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on one document of a manifest, and on any YAML that has aliases.
const (
	MaxDepth     = 100      // levels of nesting
	MaxExpansion = 32 << 20 // bytes that aliases may add
)

// Error is a fault in a file, and how to fix it.
type Error struct {
	Line    int // from 1; 0 if the fault has no place
	Problem string
	Fix     string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Problem + ". " + e.Fix
	}
	return "line " + strconv.Itoa(e.Line) + ": " + e.Problem + ". " + e.Fix
}

// ReadAll reads up to limit bytes, and refuses more. A size that is known
// saves reading what is too large; give 0 if it is not.
func ReadAll(r io.Reader, size, limit int64) ([]byte, error) {
	tooLarge := &Error{Problem: fmt.Sprintf("the file is larger than %d MiB", limit>>20), Fix: "Split it, or leave out what is not needed."}
	if size < 0 || size > limit {
		return nil, tooLarge
	}
	buffer := bytes.NewBuffer(newBuffer(size + bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
		return nil, err
	}
	if int64(buffer.Len()) > limit {
		return nil, tooLarge
	}
	return buffer.Bytes(), nil
}

// Text returns a file as UTF-8 with LF line ends, so that the way it was saved or checked
// out changes nothing. Like oc, it reads UTF-8, and UTF-16 that has a byte order mark.
func Text(data []byte) ([]byte, error) {
	// UTF-8 is used in place, because a copy of a large dump would double the memory that a plan needs.
	text, damaged := bytes.TrimPrefix(data, []byte("\ufeff")), -1
	if !utf8.Valid(data) {
		text, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it never fails, but writes U+FFFD
		damaged = bytes.IndexRune(text, utf8.RuneError)
	}
	if damaged = max(damaged, bytes.IndexByte(text, 0)); damaged >= 0 {
		return nil, &Error{Line: lineAt(text, damaged), Problem: "the file is not UTF-8 text, nor complete UTF-16 with a byte order mark", Fix: "Save it as UTF-8."}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	return text, nil
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
