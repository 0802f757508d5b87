package redact

import (
	"bytes"
	"encoding/base64"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Files that are secret whatever they hold, as patterns for the last elements of a path.
var secretPaths = []string{
	"var/lib/kubelet/config.json", "*pull-secret*", "*pull_secret*", "*pullsecret*", "auth.json",
	".docker/config.json", ".dockercfg", ".dockerconfigjson",
	"etc/shadow", "etc/gshadow", "*htpasswd", ".netrc", ".pgpass", ".git-credentials", ".aws/credentials",
	"chrony.keys", "ntp.keys", "ntp/keys", "ipsec.secrets", "ipsec.d/*.secrets", "chap-secrets", "pap-secrets",
	"*.keytab", "*.keyring", "*.p12", "*.pfx", "*.jks", "*.keyfile", "*.psk", "*.secret", "*.password", "*.token",
	"cryptsetup-keys.d/*", "luks/*", "credstore/*", "grub2/user.cfg",
}

// InFile reports whether a file on a node holds a secret, by its path or its
// contents. The path may be empty, or a unit's name. A placeholder counts as a
// secret, and an empty file does not.
func InFile(name string, contents []byte) bool {
	if len(bytes.TrimSpace(contents)) == 0 {
		return false
	}
	if IsPlaceholder(contents) || secretPath(name) {
		return true
	}
	if path.Ext(name) == ".key" && !bytes.Contains(contents, []byte("PUBLIC KEY")) {
		return true
	}
	return inText(contents, true)
}

// Private reports whether the other users of a node may not read a file, and it is not an executable script. Whatever
// such a file holds is kept out of published reports and of snapshots.
func Private(mode *int, contents []byte) bool {
	const othersRead, ownerExecutes = 0o004, 0o100
	if mode == nil || *mode&othersRead != 0 || len(bytes.TrimSpace(contents)) == 0 {
		return false
	}
	return *mode&ownerExecutes == 0 || !bytes.HasPrefix(contents, []byte("#!"))
}

// InText reports whether a string, such as a URL, a kernel argument or a line of
// a file, holds a secret in a well-known form.
func InText(text string) bool { return inText([]byte(text), true) }

func secretPath(name string) bool {
	elements := strings.Split(path.Clean(name), "/")
	return slices.ContainsFunc(secretPaths, func(pattern string) bool {
		last := elements[max(0, len(elements)-strings.Count(pattern, "/")-1):]
		matched, _ := path.Match(pattern, strings.Join(last, "/")) // the patterns are well formed
		return matched
	})
}

// continuation matches the line break within one shell command.
var continuation = regexp.MustCompile(`\\\r?\n`)

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)

// Base64 for {"auths and -----BEGIN, as scripts and kubeconfigs embed them.
var encodedHints = []string{"eyJhdXRocy", "ewogICJhdXRocy", "ewoJImF1dGhz", "LS0tLS1CRUdJTi"}

func inText(text []byte, decode bool) bool {
	lower := continuation.ReplaceAll(bytes.ToLower(text), []byte(" "))
	for _, f := range forms {
		for _, hint := range f.hints {
			if anyLine(lower, hint, f.matches) {
				return true
			}
		}
	}
	return decode && slices.ContainsFunc(encodedHints, func(hint string) bool {
		return anyLine(text, hint, func(line []byte) bool {
			return slices.ContainsFunc(base64Run.FindAll(line, -1), func(run []byte) bool {
				decoded, _ := base64.RawStdEncoding.AppendDecode(nil, run) // its start is enough
				return inText(decoded, false)
			})
		})
	})
}

// anyLine reports whether test holds for a line that has the hint in it.
func anyLine(text []byte, hint string, test func(line []byte) bool) bool {
	for {
		at := bytes.Index(text, []byte(hint))
		if at < 0 {
			return false
		}
		var line []byte
		line, text, _ = bytes.Cut(text[bytes.LastIndexByte(text[:at], '\n')+1:], []byte("\n"))
		if test(line) {
			return true
		}
	}
}
