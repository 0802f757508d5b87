package tuned

import (
	"regexp"
	"slices"
	"strings"
)

const (
	mainSection       = "main"
	variablesSection  = "variables"
	bootloaderSection = "bootloader"
)

// unit is a section once its profile is merged with its parents.
type unit struct {
	plugin   string
	enabled  bool
	priority *string
	// conditions holds uname_regex, cpuinfo_regex and devices, which TuneD expands on loading.
	conditions section
	options    section
}

var (
	conditionKeys = []string{"devices", "cpuinfo_regex", "uname_regex"}
	unitKeys      = append([]string{"priority", "type", "enabled", "replace", "drop"}, conditionKeys...)
	dropSeparator = regexp.MustCompile(`\b\s*[,;]\s*`)
)

func isTrue(value string) bool { return value == "true" || value == "True" || value == "1" }

// merge lays a profile over the units of those before it. Upstream: Merger._merge_two.
func merge(units *ordered[*unit], doc *document) {
	for _, name := range doc.keys {
		if name == mainSection {
			continue
		}
		own := doc.values[name]
		merged := units.values[name]
		if merged == nil || isTrue(own.values["replace"]) {
			merged = &unit{}
			if priority, set := own.values["priority"]; set {
				merged.priority = &priority // a child's priority counts only here
			}
			units.set(name, merged)
		}
		merged.plugin = pluginOf(name, own)
		enabled, set := own.values["enabled"]
		merged.enabled = !set || isTrue(enabled)
		if drop, set := own.values["drop"]; set {
			merged.options.remove(dropSeparator.Split(drop, -1)...)
		}
		for _, key := range own.keys {
			switch {
			case slices.Contains(conditionKeys, key):
				merged.conditions.set(key, own.values[key])
			case !slices.Contains(unitKeys, key):
				merged.options.set(key, own.values[key])
			}
		}
	}
}

func pluginOf(name string, own *section) string {
	if plugin, set := own.values["type"]; set {
		return plugin
	}
	return name
}

// commandLineInputs returns, as one text, the parts of a profile that can affect the command line. It is empty if there are
// none.
func commandLineInputs(doc *document) string {
	var parts []string
	for _, name := range doc.keys {
		own := doc.values[name]
		if name == variablesSection || name == bootloaderSection || pluginOf(name, own) == bootloaderSection {
			parts = append(append(parts, "["+name+"]"), pairs(own)...)
		}
	}
	return strings.Join(parts, "\x00")
}

func includeOf(doc *document) (string, bool) {
	main := doc.values[mainSection]
	if main == nil {
		return "", false
	}
	include, set := main.values["include"]
	return include, set
}
