package syntax

import (
	"errors"
	"unicode/utf8"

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
