package tuned

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// An opaque value is its cause and a digest of its question, between two
// private-use characters. It holds nothing that TuneD's syntax acts on.
const (
	opaqueStart = "\uE000"
	opaqueEnd   = "\uE001"
)

var opaquePattern = regexp.MustCompile(opaqueStart + `(\w*)\.?([0-9a-f]*)` + opaqueEnd + `?`)

// The causes that are not the name of a function.
const (
	causeCPUs      = "cpus"
	causeFile      = "file"
	causeCPUInfo   = "cpuinfo_regex"
	causeUname     = "uname_regex"
	causeRegex     = "regex"
	causeDuplicate = "duplicate"
	causeScrubbed  = "scrubbed"
)

var causeTexts = map[string]string{
	causeCPUs:             "the node's number of CPUs, which it does not report",
	causeFile:             "a variables file on the node",
	causeCPUInfo:          "the node's /proc/cpuinfo (cpuinfo_regex)",
	causeUname:            "the node's kernel and architecture, which it does not report (uname_regex)",
	causeRegex:            "a regular expression that only Python can evaluate",
	causeDuplicate:        "which of two profiles with one name the operator picks",
	causeScrubbed:         "a profile whose text is not in the snapshot",
	"exec":                "the output of a command on the node (exec)",
	"calc_isolated_cores": "the node's sockets (calc_isolated_cores, also the default of isolated_cores)",
}

// opaque stands for the answer to a question. Equal questions have equal answers.
func opaque(cause string, question ...string) string {
	return opaqueStart + cause + "." + digest(question...) + opaqueEnd
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:10])
}

// causeOf returns the cause of the first opaque value in the texts.
func causeOf(texts ...string) (cause string, found bool) {
	for _, text := range texts {
		if !Known(text) {
			return opaquePattern.FindStringSubmatch(text)[1], true
		}
	}
	return "", false
}

// Known reports whether a line holds nothing that only the node can tell. Two
// lines that are not known are the same on a node if they are the same text.
func Known(line string) bool { return !strings.Contains(line, opaqueStart) }

// DependsOn says what keeps a line from being known. It is empty for a known line.
func DependsOn(line string) string {
	cause, found := causeOf(line)
	switch {
	case !found:
		return ""
	case causeTexts[cause] != "":
		return causeTexts[cause]
	}
	return "the node's hardware (" + cause + ")"
}

// Fill replaces each unknown part of a line with what value makes of its identity.
func Fill(line string, value func(identity string) string) string {
	return opaquePattern.ReplaceAllStringFunc(line, func(part string) string {
		return value(opaquePattern.FindStringSubmatch(part)[2])
	})
}
