// Package redact recognises secrets and replaces them with placeholders.
//
// Start at [InFile] and [InText], which say whether something holds a secret. They know only well-known paths and
// forms, so users must declare any other secret as sensitive. [Scrub] returns a placeholder that holds only a
// digest, so that [Same] can still tell whether a value changed. A digest does not protect a secret that is short
// enough to guess.
package redact

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
)

// Placeholders are a stored format. Each is one word, and a comment in a unit, a
// script or TOML, so that what held the secret still parses.
const (
	placeholderPrefix = "#poolform-secret-sha256:"
	redactedPrefix    = "#poolform-redacted-length:"
	sourcePrefix      = "data:text/plain;poolform-source="
	digestLength      = 2 * sha256.Size
)

// Scrub returns the placeholder for contents. A placeholder is returned unchanged.
func Scrub(contents []byte) []byte {
	if IsPlaceholder(contents) {
		return contents
	}
	return []byte(placeholderPrefix + digest(contents))
}

// IsPlaceholder reports whether b takes the place of something else: it was scrubbed or redacted.
func IsPlaceholder(b []byte) bool {
	rest, scrubbed := bytes.CutPrefix(b, []byte(placeholderPrefix))
	return scrubbed && isDigest(string(rest)) || IsRedacted(b)
}

// Same reports whether two values are the same. Either may be a placeholder. Two values that a must-gather redacted
// count as the same if their lengths are equal, although they may differ.
func Same(a, b []byte) bool {
	if IsPlaceholder(a) == IsPlaceholder(b) {
		return bytes.Equal(a, b)
	}
	return bytes.Equal(Scrub(a), Scrub(b))
}

// Redacted returns the placeholder for a value that a must-gather left out, of
// which only a length is known.
func Redacted(length int) []byte { return []byte(redactedPrefix + strconv.Itoa(max(length, 0))) }

// IsRedacted reports whether b came from [Redacted]. Nothing can be compared with it.
func IsRedacted(b []byte) bool {
	rest, found := bytes.CutPrefix(b, []byte(redactedPrefix))
	return found && len(rest) > 0 && len(bytes.TrimLeft(rest, "0123456789")) == 0
}

// ScrubSource returns the placeholder for the data URL of an Ignition file. It
// decodes to Scrub(contents), gzipped if the file is, and also holds a digest of
// the URL itself: nodes reboot when the same bytes come in another encoding.
func ScrubSource(source string, contents []byte, gzipped bool) string {
	if IsPlaceholder(contents) {
		return source
	}
	payload := Scrub(contents)
	if gzipped {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(payload) // a bytes.Buffer cannot fail
		_ = writer.Close()
		payload = packed.Bytes()
	}
	return sourcePrefix + digest([]byte(source)) + ";base64," + base64.StdEncoding.EncodeToString(payload)
}

// SourceDigest identifies a data URL. It is the same for a URL and for its placeholder.
func SourceDigest(source string) string {
	if kept, scrubbed := keptDigest(source); scrubbed {
		return kept
	}
	return digest([]byte(source))
}

// SameSource reports whether two data URLs are the same text, where either may be a placeholder.
func SameSource(a, b string) bool {
	return a == b || (IsSourcePlaceholder(a) || IsSourcePlaceholder(b)) && SourceDigest(a) == SourceDigest(b)
}

// IsSourcePlaceholder reports whether a data URL came from [ScrubSource].
func IsSourcePlaceholder(source string) bool {
	_, scrubbed := keptDigest(source)
	return scrubbed
}

func keptDigest(source string) (string, bool) {
	rest, found := strings.CutPrefix(source, sourcePrefix)
	if !found {
		return "", false
	}
	kept, _, _ := strings.Cut(rest, ";")
	return kept, isDigest(kept)
}

func digest(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:])
}

func isDigest(s string) bool {
	return len(s) == digestLength && strings.Trim(s, "0123456789abcdef") == ""
}
