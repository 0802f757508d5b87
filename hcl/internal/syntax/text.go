package syntax

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"
)

// ErrNotNFC is returned for text that a string cannot hold exactly: cty
// normalises every string, which would change the bytes on the node.
var ErrNotNFC = errors.New("the text is not in Unicode normal form C, and a string would change its bytes; a file's `source` keeps them")

// Exact checks that a string keeps its bytes, also when it is appended to another.
func Exact(text string) error {
	switch {
	case !utf8.ValidString(text):
		return errors.New("the text is not UTF-8; a file's `source` or `content_base64` takes any bytes")
	case !norm.NFC.IsNormalString(text), text != "" && !norm.NFC.PropertiesString(text).BoundaryBefore():
		return ErrNotNFC
	}
	return nil
}

// Text gives a file as UTF-8 with LF line ends and no byte order mark, so that
// how it was checked out or saved changes nothing on a node.
func Text(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		decoded, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
		if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
			return nil, errors.New("it starts as UTF-16 but is damaged or cut off")
		}
		data = decoded
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is neither UTF-8 text nor UTF-16 with a byte order mark")
	}
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}
