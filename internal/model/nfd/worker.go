package nfd

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	api "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
	"sigs.k8s.io/yaml"
)

// Settings is the part of a worker's configData that decides what it reports.
type Settings struct {
	Core struct {
		FeatureSources []string `json:"featureSources"`
		LabelSources   []string `json:"labelSources"`
		Sources        []string `json:"sources"` // the old name of labelSources
		LabelWhiteList string   `json:"labelWhiteList"`
		NoPublish      bool     `json:"noPublish"`
		Withheld       []string `json:"noPublishFeatures"`
	} `json:"core"`
	// Sources holds each source's settings, as JSON with sorted keys.
	Sources map[string]json.RawMessage `json:"sources"`

	whitelist *regexp.Regexp
	pci       pciSettings
}

type pciSettings struct {
	Classes []string `json:"deviceClassWhitelist"`
	Fields  []string `json:"deviceLabelFields"`
}

// ParseSettings reads configData as a worker does: an unknown key does nothing.
// After an error the worker exits, and the result is the defaults.
func ParseSettings(configData string) (Settings, error) {
	defaults := func() (s Settings) {
		s.Core.FeatureSources, s.Core.LabelSources = []string{"all"}, []string{"all"}
		s.pci = pciSettings{Classes: []string{"03", "0b40", "12"}}
		s.whitelist = regexp.MustCompile("")
		return s
	}
	s := defaults()
	err := yaml.Unmarshal([]byte(configData), &s)
	if err == nil {
		s.whitelist, err = regexp.Compile(s.Core.LabelWhiteList)
	}
	if pci := s.Sources["pci"]; err == nil && pci != nil {
		err = json.Unmarshal(pci, &s.pci)
	}
	if err != nil {
		return defaults(), err
	}
	if s.Core.Sources != nil {
		s.Core.LabelSources = s.Core.Sources
	}
	return s, nil
}

// enabled reads a list of sources, in which "all" stands for all and "-name" takes one out again.
func enabled(list []string, source string) (on bool) {
	for _, entry := range list {
		if entry == "all" || strings.TrimPrefix(entry, "-") == source {
			on = !strings.HasPrefix(entry, "-")
		}
	}
	return on
}

// Discovers reports whether a worker reports the features of a source, such as pci.
func (s Settings) Discovers(source string) bool {
	return !s.Core.NoPublish && enabled(s.Core.FeatureSources, source)
}

// Publishes reports whether a worker reports a label of its own, such as pci-0300_1002.present, if it finds it.
func (s Settings) Publishes(name string) bool {
	source, _, _ := strings.Cut(name, "-")
	return s.Discovers(source) && enabled(s.Core.LabelSources, source) && s.whitelist.MatchString(name)
}

// PCILabels returns a worker's own labels for a node's PCI devices. Upstream: pciSource.GetLabels.
func (s Settings) PCILabels(features *api.Features) map[string]string {
	fields := slices.DeleteFunc([]string{"class", "vendor", "device", "subsystem_vendor", "subsystem_device"}, func(field string) bool {
		return !slices.Contains(s.pci.Fields, field)
	})
	if len(fields) == 0 {
		fields = []string{"class", "vendor"}
	}
	labels := map[string]string{}
	for _, device := range features.Instances["pci.device"].Elements {
		if !slices.ContainsFunc(s.pci.Classes, func(class string) bool { return strings.HasPrefix(device.Attributes["class"], strings.ToLower(class)) }) {
			continue
		}
		var parts []string
		for _, field := range fields {
			parts = append(parts, device.Attributes[field])
		}
		name := featurePrefix + "pci-" + strings.Join(parts, "_")
		labels[name+".present"] = "true"
		if _, capable := device.Attributes["sriov_totalvfs"]; capable {
			labels[name+".sriov.capable"] = "true"
		}
	}
	maps.DeleteFunc(labels, func(key, _ string) bool { return !s.Publishes(strings.TrimPrefix(key, featurePrefix)) })
	return labels
}

// sources are those whose labels start with their name.
var sources = []string{"cpu", "kernel", "memory", "network", "pci", "storage", "system", "usb"}

// sourceOf names the source of a worker's own label. It is "" for one that only an inline rule or a file on the node can give.
func sourceOf(key string) string {
	if source, _, found := strings.Cut(strings.TrimPrefix(key, featurePrefix), "-"); found && inFeatureNamespace(key) && slices.Contains(sources, source) {
		return source
	}
	return ""
}

// mayLabel reports whether a worker could report a label as its own.
func (s Settings) mayLabel(key string) bool {
	if sourceOf(key) != "" {
		return s.Publishes(strings.TrimPrefix(key, featurePrefix))
	}
	namespace, _, _ := strings.Cut(key, "/")
	return !s.Core.NoPublish && (strings.HasSuffix(namespace, api.FeatureLabelNs) || strings.Contains(string(s.Sources["custom"]), namespace))
}

// sameFeatures reports whether workers report the same features under both settings.
func (s Settings) sameFeatures(other Settings) bool {
	return slices.Equal(s.Core.Withheld, other.Core.Withheld) &&
		!slices.ContainsFunc(append([]string{"local"}, sources...), func(source string) bool { return s.Discovers(source) != other.Discovers(source) })
}

// mayRelabel reports whether going over to other could change a label of the worker's own.
func (s Settings) mayRelabel(other Settings, key string) bool {
	if s.mayLabel(key) != other.mayLabel(key) {
		return true
	}
	source := sourceOf(key)
	if source == "" {
		source = "custom"
		if s.Core.LabelWhiteList != other.Core.LabelWhiteList || !slices.Equal(s.Core.LabelSources, other.Core.LabelSources) {
			return s.mayLabel(key)
		}
	}
	return s.mayLabel(key) && string(s.Sources[source]) != string(other.Sources[source])
}

// same reports whether the settings make no difference to what is reported.
func (s Settings) same(other Settings) bool {
	a, _ := json.Marshal(s) // cannot fail: it was decoded from JSON
	b, _ := json.Marshal(other)
	return string(a) == string(b)
}
