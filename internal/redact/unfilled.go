package redact

import (
	"maps"
	"regexp"
	"slices"

	"github.com/poolform/poolform/internal/jsonobj"
)

var (
	// managerReference matches the references of Argo CD's Vault plugin, vals, Bank-Vaults and SOPS.
	managerReference = regexp.MustCompile(`<path:[^<>#]+#[^<>]+>|\bref\+[a-z0-9]+://|^vault:[^#\s]+#|^ENC\[`)
	// blank matches a value that is only a name to fill in. Outside a Secret, such a value may be meant as it stands.
	blank = regexp.MustCompile(`^\s*(<[^<>\n]+>|\$\{[^{}\n]+\}|\$\(?[A-Z_]+\)?|\{\{.*\}\})\s*$`)
)

// HoldsUnfilled reports whether an object has a placeholder that a tool replaces with a secret on the way to the cluster.
func HoldsUnfilled(object jsonobj.Map) bool {
	isSecret := object["kind"] == "Secret"
	var holds func(jsonobj.Value) bool
	holds = func(value jsonobj.Value) bool {
		switch value := value.(type) {
		case string:
			return managerReference.MatchString(value) || isSecret && blank.MatchString(value)
		case jsonobj.Map:
			return slices.ContainsFunc(slices.Collect(maps.Values(value)), holds)
		case jsonobj.List:
			return slices.ContainsFunc(value, holds)
		}
		return false
	}
	return holds(object)
}
