// Package sensitive follows a part that is marked as sensitive to the places where operators copy it. Reports and
// snapshots hide all of those places.
//
// Start at [Marked] and [Copies]. They go by which file a field ends up in, because a search for the value would
// miss one that is short or that the operator has reformatted.
package sensitive

import (
	"encoding/json"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

// Name spells a part as kube.SensitiveAnnotation has it.
func Name(part plan.Part) string { return string(part.Kind) + ":" + part.Name }

// Marked lists the parts that the value of kube.SensitiveAnnotation names.
func Marked(annotation string) []plan.Part {
	var names []string
	if annotation == "" || json.Unmarshal([]byte(annotation), &names) != nil {
		return nil
	}
	parts := make([]plan.Part, len(names))
	for i, name := range names {
		kind, name, _ := strings.Cut(name, ":")
		parts[i] = plan.Part{Kind: plan.PartKind(kind), Name: name}
	}
	return parts
}

// MarkedOn lists the parts that an object marks as sensitive.
func MarkedOn(o *kube.Object) []plan.Part {
	return Marked(o.Meta.GetAnnotations()[kube.SensitiveAnnotation])
}

// Copies gives the generated files that a sensitive part of an object goes into,
// and the pieces of it that can become kernel arguments.
func Copies(kind *kube.KindInfo, object []byte, part plan.Part) (files []plan.Part, words []string) {
	field, inSpec := strings.CutPrefix(part.Name, "spec.")
	if part.Kind != plan.PartField || !inSpec {
		return nil, nil
	}
	for _, path := range generatedFiles(kind, field) {
		files = append(files, plan.Part{Kind: plan.PartFile, Name: path})
	}
	if kind == kube.Tuneds.KindInfo && strings.HasPrefix(field, "profile") {
		for _, profile := range jsonobj.ListAt(jsonobj.Of(object), "spec", "profile") {
			words = append(words, commandLineWords(jsonobj.StringAt(profile, "data"))...)
		}
	}
	return files, words
}

func generatedFiles(kind *kube.KindInfo, field string) []string {
	switch kind {
	case kube.KubeletConfigs.KindInfo:
		switch {
		case strings.HasPrefix(field, "kubeletConfig.systemReserved"):
			return []string{generate.KubeletConfPath, generate.NodeSizingPath}
		case field == "logLevel":
			return []string{generate.KubeletLogPath}
		}
		return []string{generate.KubeletConfPath}
	case kube.RuntimeConfigs.KindInfo:
		return []string{generate.StoragePath, generate.RuntimeDropIn + strings.TrimPrefix(field, "containerRuntimeConfig.")}
	case kube.Images.KindInfo:
		return []string{mco.RegistriesFile, generate.PolicyPath, generate.SearchDropInPath}
	}
	if kind.Has(kube.FeedsRegistries) {
		return []string{mco.RegistriesFile}
	}
	return nil
}

// commandLineWords gives a TuneD profile's kernel arguments, and the values of its variables.
func commandLineWords(profile string) (words []string) {
	section := ""
	for line := range strings.Lines(profile) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		switch {
		case strings.HasPrefix(key, "["):
			section = key
		case section == "[variables]", section == "[bootloader]" && strings.HasPrefix(key, "cmdline"):
			words = append(words, strings.Fields(strings.TrimLeft(value, " +-"))...)
		}
	}
	return words
}
