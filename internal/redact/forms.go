package redact

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// form is one way in which secrets are written. Its pattern is tried only on
// lines that hold one of its hints: most files have none, and some are large.
type form struct {
	hints []string
	// pattern is for a line in lower case. If it has a group named value, that must be a secret written out.
	pattern *regexp.Regexp
}

const (
	// secretName is the end of the name of a setting whose value is a secret.
	secretName = `(password(_in|_?hash|-raw)?|passwd|passphrase|[_.-]pass|(require|root|auth|priv)pass|(bind|root)pw|[_.-]pwd|secret|token|authtok|` +
		`psk|wep-key\d|mka-cak|(api|access|secret|private|preshared|activation|license|client|account|auth|encryption|shared)[_-]?key(-data)?)`
	// restOfLine is a value that may have spaces in it, and argument one word of a command that is not an option.
	restOfLine = `(?P<value>\S.{0,80})`
	argument   = `(?P<value>[^\s-]\S*)`
)

var nameHints = []string{"pass", "secret", "tok", "key", "psk", "mka-cak", "pw"}

var forms = []form{
	// Secrets that have a shape of their own.
	{[]string{"private key"}, regexp.MustCompile(`-----begin [a-z0-9 ]*private key`)},
	{[]string{"auth"}, regexp.MustCompile(`["']auths?\\?["']\s*:\s*(\{\s*([^\s}]|$)|\\?["'][^"'\\])|authorization["']?\s*[:=]\s*["']?(bearer|basic) [a-z0-9]`)},
	{[]string{"$1$", "$2", "$5$", "$6$", "$y$", "$argon2"}, regexp.MustCompile(`\$(1|2[abxy]|5|6|y|argon2id?)\$[^\s$]+\$[^\s"']{8,}`)},
	{[]string{"grub.pbkdf2"}, regexp.MustCompile(`grub\.pbkdf2\.sha512\.\d`)},
	{[]string{"hex:", "ascii:"}, regexp.MustCompile(`^\s*\d+\s+(\w+\s+)?(hex|ascii):\S`)}, // chrony's keys
	{[]string{"sha256~"}, regexp.MustCompile(`sha256~[\w-]{43}`)},                         // OpenShift's tokens
	{[]string{"eyj"}, regexp.MustCompile(`\beyj[\w-]{8,}\.eyj[\w-]{8,}\.`)},               // JSON web tokens
	{[]string{"ghp_", "ghs_", "github_pat_", "glpat-", "xoxb-", "hvs."}, regexp.MustCompile(`\b(gh[ps]_|github_pat_|glpat-|xoxb-|hvs\.)[\w-]{20,}`)},

	// A password in a URL, whose user may be an e-mail address or DOMAIN\user.
	{[]string{"@"}, regexp.MustCompile(`[a-z]://[^\s/:"']*:[^\s/@"'$][^\s/"']*@|proxy["']?\s*[:=]\s*["']?[^\s/:"']+:[^\s/@"'$][^\s/"']*@`)},

	// A name and its value: with = or :, alone on a line with only a space between, or as two words of a command.
	{nameHints, regexp.MustCompile(secretName + `\\?["']?\s*[:=]\s*` + restOfLine)},
	{nameHints, regexp.MustCompile(`^\s*([\w.-]*[_.-]` + secretName + `|[\w.-]*[_.-]pass|password|passphrase|secret|psk|(require|root|auth|priv)pass|(bind|root)pw)\s+(?P<value>"[^"]*"|'[^']*'|\S+);?\s*$`)},
	{[]string{"password"}, regexp.MustCompile(`\blogin\s+\S+\s+password\s+` + argument)}, // as in .netrc
	{nameHints, regexp.MustCompile(`\s--?([\w-]*` + secretName + `|pass|creds)\s+` + argument)},
	{[]string{"--creds", "-creds"}, regexp.MustCompile(`\s--[\w-]*creds[= ]\s*` + argument)},
	{nameHints, regexp.MustCompile(`\b(iscsiadm|nmcli)\b.*[.-]` + secretName + `["']?\s+((-v|--value)[= ]?\s*)?` + argument)},

	// The commands that take a password with a short option, or on their standard input.
	{[]string{"curl"}, regexp.MustCompile(`\bcurl\b.* (-u|--user|--proxy-user) *["']?[^\s:$]+:[^\s$"']`)},
	{[]string{"login", "sshpass", "mysql"}, regexp.MustCompile(`(\b(podman|docker|skopeo|buildah|oc|registry|oras|crane|az|argocd)\s+(auth\s+)?login|\bsshpass|\bmysql\w*)\b[^|;&]*?\s-p[= ]?\s*` + argument)},
	{[]string{"ipmitool"}, regexp.MustCompile(`\bipmitool\b.*\s-u\s.*\s-p\s*` + argument)},
	{[]string{"ldap"}, regexp.MustCompile(`\bldap(search|add|modify|delete|whoami|passwd)\b.*\s-w\s*` + argument)},
	{[]string{"htpasswd"}, regexp.MustCompile(`\bhtpasswd\b.*\s-[a-z]*b[a-z]*\s.*\s` + argument + `\s*$`)},
	{
		[]string{"passwd", "-stdin", "cryptsetup"},
		regexp.MustCompile(`\b(echo|printf)\s+(-\w+\s+)?(["']?%s\S*\s+)?(["']?\w+:)?` + argument + `[^|]*\|[^|]*(chpasswd|passwd\s.*--stdin|--password-stdin|cryptsetup)`),
	},
}

func (f form) matches(line []byte) bool {
	at := f.pattern.SubexpIndex("value")
	for len(line) > 0 {
		found := f.pattern.FindSubmatchIndex(line)
		if found == nil || at < 0 {
			return found != nil
		}
		if writtenOut(string(line[found[2*at]:found[2*at+1]])) {
			return true
		}
		line = line[max(found[2*at], 1):] // another setting may follow on the same line
	}
	return false
}

var (
	// reference matches the start of a value that stands for another: a variable, a command, a template, a format or a mask.
	reference = regexp.MustCompile("^(\\$[\\w{(@*$]|`|\\{|\\[|\\(|<|[|>][-+]?$|[|>][-+]?\\s|%(\\w\\b|\\(|\\{)|\\*{3}|[=~]\\s|\\\\[n$])")
	// location matches a path under one of the folders that a node has.
	location = regexp.MustCompile(`^(file:/*|\.{0,2}/|~/)((etc|var|run|usr|opt|home|root|tmp|dev|proc|sys|mnt|srv|boot|host|sysroot|secrets?|bin)\b|$)|^(\.{1,2}|~)/`)
	// Values that switch something on or off, or name where the secret is kept.
	harmless = []string{"true", "false", "yes", "no", "none", "null", "nil", "on", "off", "files", "compat", "sss", "all"}
	keyFiles = []string{".key", ".pem"}
)

// writtenOut reports whether the text after a secret's name is the secret itself.
func writtenOut(value string) bool {
	value = strings.TrimPrefix(value, `\`)
	literal := strings.HasPrefix(value, "'$") && !strings.HasPrefix(value, "'${") // no shell expands this
	if quote := value[:min(len(value), 1)]; quote == `"` || quote == "'" {
		value, _, _ = strings.Cut(value[1:], quote)
		value = strings.TrimSuffix(value, `\`)
	}
	words := strings.Fields(value)
	if len(words) == 0 || len(value) < 3 || strings.ContainsAny(value[:1], " ,;") {
		return false
	}
	first := strings.TrimRight(words[0], `,;})"'`)
	return literal || !reference.MatchString(value) && !location.MatchString(value) &&
		!slices.Contains(harmless, first) && !slices.Contains(keyFiles, path.Ext(strings.Split(first, "/")[0]))
}
