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

// form is one way in which secrets are written. Its pattern is tried only on
// lines that hold one of its hints: most files have none, and some are large.
type form struct {
	hints   []string
	pattern *regexp.Regexp // for a line in lower case
}

// literal is a value that is written out: not a variable, a path, a template or an option.
const literal = `\\?["']?([^\s"'$%{<(/\\=,;&|>\[*` + "`" + `-][^\s"'\\]{2,})`

var forms = []form{
	{[]string{"private key"}, regexp.MustCompile(`-----begin [a-z0-9 ]*private key`)},
	{[]string{"auth"}, regexp.MustCompile(`["']auths?\\?["']\s*:\s*(\{\s*([^\s}]|$)|\\?["'][^"'\\])|authorization["']?\s*[:=]\s*["']?(bearer|basic) [a-z0-9]`)},
	{[]string{"@"}, regexp.MustCompile(`[a-z]://[^\s/:@"']*:[^\s/@"'$][^\s/"']*@|proxy["']?\s*[:=]\s*["']?[^\s/:@"']+:[^\s/@"'$]+@`)},
	{[]string{"$1$", "$2", "$5$", "$6$", "$y$", "$argon2"}, regexp.MustCompile(`\$(1|2[abxy]|5|6|y|argon2id?)\$[^\s$]+\$[^\s"']{8,}`)},
	{[]string{"grub.pbkdf2"}, regexp.MustCompile(`grub\.pbkdf2\.sha512\.\d`)},
	{[]string{"hex:", "ascii:"}, regexp.MustCompile(`^\s*\d+\s+(\w+\s+)?(hex|ascii):\S`)}, // chrony's keys
	{[]string{"sha256~"}, regexp.MustCompile(`sha256~[\w-]{43}`)},                         // OpenShift's tokens
	{[]string{"eyj"}, regexp.MustCompile(`\beyj[\w-]{8,}\.eyj[\w-]{8,}\.`)},               // JSON web tokens
	{[]string{"ghp_", "ghs_", "github_pat_", "glpat-", "xoxb-", "hvs."}, regexp.MustCompile(`\b(gh[ps]_|github_pat_|glpat-|xoxb-|hvs\.)[\w-]{20,}`)},
	{[]string{"--pass", "--token", "--creds"}, regexp.MustCompile(`--(password|passwd|passphrase|token|creds) +` + literal)},
	{[]string{"curl"}, regexp.MustCompile(`\bcurl\b.* (-u|--user|--proxy-user) *["']?[^\s:$]+:[^\s$"']`)},
	{
		[]string{"pass", "secret", "token", "key", "psk", "mka-cak"},
		regexp.MustCompile(`(password(_in|_?hash|-raw)?|passwd|passphrase|[_.-]pass|secret|token|psk|wep-key\d|mka-cak|` +
			`(api|access|secret|private|preshared|activation|license|client)[_-]?key(-data)?)\\?["']?\s*[:=]\s*` + literal),
	},
}

// Values that switch something on or off, or name where the secret is kept.
var (
	harmless = []string{"true", "false", "yes", "none", "null", "off", "files", "compat", "sss", "all"}
	keyFiles = []string{".key", ".pem"}
)

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)

// Base64 for {"auths and -----BEGIN, as scripts and kubeconfigs embed them.
var encodedHints = []string{"eyJhdXRocy", "ewogICJhdXRocy", "ewoJImF1dGhz", "LS0tLS1CRUdJTi"}

func inText(text []byte, decode bool) bool {
	lower := bytes.ToLower(text)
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

func (f form) matches(line []byte) bool {
	return slices.ContainsFunc(f.pattern.FindAllSubmatch(line, -1), func(groups [][]byte) bool {
		value := strings.TrimRight(string(groups[len(groups)-1]), ",;}")
		return !slices.Contains(harmless, value) && !slices.Contains(keyFiles, path.Ext(strings.Split(value, "/")[0]))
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
