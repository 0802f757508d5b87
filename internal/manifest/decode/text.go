// Package document reads YAML and JSON as people have them, with the values
// that kubectl would see.
//
// [Text] undoes what editors and shells do to a file. [Split] then gives the
// documents of a manifest, and [Scan] finds the objects of a dump without
// decoding them. Input past the limits below is refused, and no [Error] quotes
// the input, which may hold secrets.
package decode

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Limits on one document of a manifest, and on any YAML that has aliases.
const (
	MaxDepth     = 100      // levels of nesting
	MaxExpansion = 32 << 20 // bytes that aliases may add
)

// Error is a fault in a file, with its cause and its cure.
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
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
		return nil, err
	}
	if int64(buffer.Len()) > limit {
		return nil, tooLarge
	}
	return buffer.Bytes(), nil
}

const byteOrderMark = "\ufeff"

// Text returns a file as UTF-8 with LF line ends and no byte order marks. That
// changes no value: YAML reads every line end as LF, and JSON escapes them.
func Text(data []byte) ([]byte, error) {
	if wide := wideEncoding(data); wide != nil {
		var err error
		if data, err = wide.NewDecoder().Bytes(data); err != nil || bytes.HasSuffix(data, []byte("\ufffd")) {
			return nil, &Error{Problem: "the file is UTF-16 or UTF-32 and ends inside a character", Fix: "Save it again, as UTF-8."}
		}
	}
	for bytes.HasPrefix(data, []byte(byteOrderMark)) {
		data = data[len(byteOrderMark):]
	}
	data = bytes.TrimSuffix(data, []byte("\x1a")) // from `copy a+b` on Windows
	if bytes.IndexByte(data, '\r') >= 0 {
		for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r"} {
			data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
		}
	}
	if bytes.Contains(data, []byte(byteOrderMark)) { // files joined with cat
		data = bytes.ReplaceAll(data, []byte("\n"+byteOrderMark), []byte("\n"))
	}
	if at := bytes.IndexByte(data, 0); at >= 0 {
		return nil, &Error{Line: lineAt(data, at), Problem: "the file is not text: it holds a NUL byte", Fix: "Give YAML or JSON, saved as UTF-8."}
	}
	if !utf8.Valid(data) {
		return nil, &Error{Line: lineAt(data, firstInvalid(data)), Problem: "the text is not UTF-8", Fix: "Save the file as UTF-8: it may be in a Windows code page now."}
	}
	return data, nil
}

// wideEncoding detects UTF-16 and UTF-32 as the YAML specification does: by the
// byte order mark, or by the NULs around a first character that is ASCII.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 2 {
		return nil
	}
	head := string(data[:min(len(data), 4)])
	switch {
	case head == "\xff\xfe\x00\x00" || head[0] != 0 && head[1:] == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case head == "\x00\x00\xfe\xff" || len(head) == 4 && head[:3] == "\x00\x00\x00" && head[3] != 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case head[:2] == "\xff\xfe" || head[0] != 0 && head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case head[:2] == "\xfe\xff" || head[0] == 0 && head[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

func firstInvalid(data []byte) int {
	at := 0
	for at < len(data) {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		at += size
	}
	return at
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
