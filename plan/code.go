package plan

import (
	"maps"
	"slices"
)

// Code names a kind of finding. Users' programs rely on codes, so a code never changes.
type Code string

// codeTraits is what the table in codes.go says about a code.
type codeTraits uint8

const (
	canError codeTraits = 1 << iota
	canWarn
	canInform
	// neverAllowed marks an error that --allow cannot accept.
	neverAllowed
	// allowedOnce marks an error about something that has already happened. Accepting it covers that run only.
	allowedOnce
	// needsNoCluster marks a finding that depends on the input alone, so that `validate` reports it.
	needsNoCluster
)

var codes = map[Code]codeTraits{}

func define(code Code, traits codeTraits) Code {
	codes[code] = traits
	return code
}

// Codes lists every code, in alphabetical order.
func Codes() []Code { return slices.Sorted(maps.Keys(codes)) }

// CanBe reports whether a finding with the code can be raised with that severity.
func (c Code) CanBe(severity Severity) bool {
	return codes[c]&map[Severity]codeTraits{Error: canError, Warning: canWarn, Info: canInform}[severity] != 0
}

// Allowable reports whether users can accept an error with the code.
func (c Code) Allowable() bool { return codes[c]&neverAllowed == 0 }

// AllowedOnce reports whether accepting the code covers only the present run, and not later runs of the same work.
func (c Code) AllowedOnce() bool { return codes[c]&allowedOnce != 0 }

// NeedsNoCluster reports whether the finding depends on the input alone.
func (c Code) NeedsNoCluster() bool { return codes[c]&needsNoCluster != 0 }

// AllowedBy reports whether a user's list of accepted codes covers this one.
func (c Code) AllowedBy(allow []string) bool {
	return c.Allowable() && slices.Contains(allow, string(c))
}
