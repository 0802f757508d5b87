package cluster

import (
	"encoding/base64"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/redact/sensitive"
	"github.com/poolform/poolform/plan"
)

// scrubber replaces secrets with placeholders. What it does to a value depends on
// the value and its path alone, never on the object, so that a rendered config
// is still the merge of its sources afterwards.
type scrubber struct {
	parts  map[plan.Part]bool // files and units that some object declares sensitive
	values []string           // sensitive fields and kernel arguments, wherever they turn up
	copies map[string]bool    // generated files that sensitive fields go into
	// versions has the paths and data URLs that rendered configs mark, or that some config makes private. Other
	// versions of such a file stay readable.
	versions    map[[2]string]bool
	markedPaths map[string]bool // of the files that rendered configs mark
	seen        map[scrubbedFile]string
}

type scrubbedFile struct {
	path, source string
	gzipped      bool
}

// carriers are the keys under which operators pass a value on. A match under any other key would be a label or a
// name that is equal by chance, and scrubbing it would change the plan.
var carriers = []string{
	"contents", "kernelArguments", "sshAuthorizedKeys", "osImageURL", "data", "message",
	kube.BootCmdlineAnnotation, "bootcmdline", kube.ReasonAnnotation,
}

func newScrubber(objects []*kube.Object) (*scrubber, error) {
	s := &scrubber{parts: map[plan.Part]bool{}, copies: map[string]bool{}, versions: map[[2]string]bool{}, markedPaths: map[string]bool{}, seen: map[scrubbedFile]string{}}
	for _, o := range objects {
		if o.Kind == kube.MachineConfigs.KindInfo {
			s.findPrivateFiles(jsonobj.Of(o.JSON))
			s.findPrivateFiles(jsonobj.Of([]byte(o.Meta.GetAnnotations()[corev1.LastAppliedConfigAnnotation])))
		}
		parts := sensitive.MarkedOn(o)
		if len(parts) == 0 {
			continue
		}
		root, err := jsonobj.Decode(o.JSON)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			if argument := sensitive.Argument(o, part); argument != "" {
				s.values = append(s.values, argument)
			}
			if part.Kind == plan.PartFile && kube.IsRenderedName(o.Meta.GetName()) {
				s.markedPaths[part.Name] = true
				for _, file := range children(jsonobj.MapAt(root, "spec", "config", "storage"), "files") {
					if jsonobj.StringAt(file, "path") == part.Name {
						s.versions[[2]string{part.Name, jsonobj.StringAt(file, "contents", "source")}] = true
					}
				}
				continue
			}
			files, words := sensitive.Copies(o.Kind, o.JSON, part)
			for _, file := range files {
				s.copies[file.Name] = true
			}
			s.parts[part], s.values = true, append(s.values, words...)
			rewrite("", sensitive.Value(root, part), func(key string, value any) any {
				if word, ok := value.(string); ok && word != "" && key != "name" {
					s.values = append(s.values, word)
				}
				return value
			})
		}
	}
	return s, nil
}

// findEarlierVersions records the other versions of the files that rendered configs mark. Old configs may be
// from before the marks. A version that a MachineConfig still supplies is that config's to mark.
func (s *scrubber) findEarlierVersions(objects []*kube.Object) {
	earlier, supplied := map[[2]string]bool{}, map[[2]string]bool{}
	for _, o := range objects {
		if o.Kind != kube.MachineConfigs.KindInfo || len(s.markedPaths) == 0 {
			continue
		}
		for _, file := range children(jsonobj.MapAt(jsonobj.Of(o.JSON), "spec", "config", "storage"), "files") {
			if version := [2]string{jsonobj.StringAt(file, "path"), jsonobj.StringAt(file, "contents", "source")}; s.markedPaths[version[0]] {
				earlier[version], supplied[version] = true, supplied[version] || !kube.IsRenderedName(o.Meta.GetName())
			}
		}
	}
	for version := range earlier {
		s.versions[version] = s.versions[version] || !supplied[version]
	}
}

// findPrivateFiles records the files that other users of a node may not read. A config can inherit a file's mode from
// another, so the same contents are scrubbed in all of them.
func (s *scrubber) findPrivateFiles(config jsonobj.Map) {
	for _, file := range children(jsonobj.MapAt(config, "spec", "config", "storage"), "files") {
		mode, set := file["mode"].(int64)
		if !set || !redact.Private(new(int(mode)), []byte("any")) {
			continue
		}
		for _, resource := range append(children(file, "append"), jsonobj.MapAt(file, "contents")) {
			f := scrubbedFile{jsonobj.StringAt(file, "path"), jsonobj.StringAt(resource, "source"), jsonobj.StringAt(resource, "compression") != ""}
			if contents, _ := f.contents(); redact.Private(new(int(mode)), contents) { // what cannot be decoded is scrubbed anyway
				s.versions[[2]string{f.path, f.source}] = true
			}
		}
	}
}

func (f scrubbedFile) contents() ([]byte, error) {
	var file ignition.File
	if file.Contents.Source = &f.source; f.gzipped {
		file.Contents.Compression = new("gzip")
	}
	return ignition.Contents(file)
}

// scrub changes one object in place.
func (s *scrubber) scrub(kind *kube.KindInfo, root jsonobj.Map) {
	s.scrubConfig(jsonobj.MapAt(root, "spec", "config"))
	for _, part := range sensitive.Marked(jsonobj.StringAt(root, "metadata", "annotations", kube.SensitiveAnnotation)) {
		if part.Kind == plan.PartField {
			s.scrubEqual(jsonobj.MapAt(root, "spec"))
		}
	}
	if spec := jsonobj.MapAt(root, "spec"); kind == kube.ControllerConfigs.KindInfo {
		if decoded, _ := base64.StdEncoding.DecodeString(jsonobj.StringAt(spec, "internalRegistryPullSecret")); len(decoded) > 0 { // it was decoded once before
			spec["internalRegistryPullSecret"] = base64.StdEncoding.EncodeToString(redact.Scrub(decoded))
		}
		scrubText(spec, "cloudProviderConfig")
	}
	rewrite("", root, func(key string, value any) any {
		switch value := value.(type) {
		case jsonobj.Map:
			s.scrubSource(value, "")
			if strings.EqualFold(jsonobj.StringAt(value, "name"), "authorization") { // an HTTP header for a remote source
				scrubText(value, "value")
			}
		case string:
			return s.scrubString(kind, key, value)
		}
		return value
	})
}

func (s *scrubber) scrubString(kind *kube.KindInfo, key, value string) string {
	switch {
	case key == corev1.LastAppliedConfigAnnotation:
		// `oc apply` needs it to tell which fields to remove, so it stays an object.
		applied, err := jsonobj.Decode([]byte(value))
		if err != nil {
			return string(redact.Scrub([]byte(value)))
		}
		s.scrub(kind, applied)
		return string(jsonobj.Encode(applied)) + "\n"
	case key == "source" && strings.HasPrefix(value, "data:"), key == "path", key == "name", key == kube.SensitiveAnnotation:
		return value
	case key == "passwordHash" && value != "", slices.Contains(carriers, key) && s.holdsValue(value), redact.InText(value):
		return string(redact.Scrub([]byte(value)))
	}
	return value
}

// scrubEqual scrubs the sensitive values in the spec that declares them.
func (s *scrubber) scrubEqual(spec jsonobj.Map) {
	rewrite("", spec, func(key string, value any) any {
		if word, ok := value.(string); ok && key != "name" && slices.Contains(s.values, word) {
			return string(redact.Scrub([]byte(word)))
		}
		return value
	})
}

func (s *scrubber) holdsValue(text string) bool {
	return slices.ContainsFunc(s.values, func(value string) bool {
		return text == value || strings.Contains(text, value) && (len(value) >= sensitive.ShortestValue || isArgumentIn(text, value))
	})
}

// isArgumentIn reports whether a short value is a key=value word of a command line.
func isArgumentIn(text, value string) bool {
	return strings.Contains(value, "=") && slices.Contains(strings.Fields(text), value)
}

// scrubConfig handles what only a path or a name gives away. Ignition 2 and 3 agree on these keys.
func (s *scrubber) scrubConfig(config jsonobj.Map) {
	for _, file := range children(jsonobj.MapAt(config, "storage"), "files") {
		for _, contents := range append(children(file, "append"), jsonobj.MapAt(file, "contents")) {
			s.scrubSource(contents, jsonobj.StringAt(file, "path"))
		}
	}
	for _, volume := range children(jsonobj.MapAt(config, "storage"), "luks") {
		s.scrubSource(jsonobj.MapAt(volume, "keyFile"), "/etc/luks/key")
	}
	for _, unit := range children(jsonobj.MapAt(config, "systemd"), "units") {
		if s.parts[plan.Part{Kind: plan.PartUnit, Name: jsonobj.StringAt(unit, "name")}] {
			for _, holder := range append(children(unit, "dropins"), unit) {
				scrubText(holder, "contents")
			}
		}
	}
}

// scrubSource scrubs the data URL of an Ignition resource, if it holds a secret or cannot be seen not to.
func (s *scrubber) scrubSource(resource jsonobj.Map, path string) {
	key := scrubbedFile{path, jsonobj.StringAt(resource, "source"), jsonobj.StringAt(resource, "compression") != ""}
	if !strings.HasPrefix(key.source, "data:") {
		return
	}
	if _, done := s.seen[key]; !done {
		s.seen[key] = s.placeholder(key)
	}
	resource["source"] = s.seen[key]
}

func (s *scrubber) placeholder(f scrubbedFile) string {
	contents, err := f.contents()
	if err != nil {
		return redact.ScrubSource(f.source, []byte(f.source), f.gzipped)
	}
	// Not by its path alone: a plan needs the template's version of a generated file.
	copied := s.copies[f.path] && slices.ContainsFunc(s.values, func(value string) bool { return strings.Contains(string(contents), value) })
	if copied || s.versions[[2]string{f.path, f.source}] || s.parts[plan.Part{Kind: plan.PartFile, Name: f.path}] || redact.InFile(f.path, contents) || s.holdsValue(string(contents)) {
		return redact.ScrubSource(f.source, contents, f.gzipped)
	}
	return f.source
}

func scrubText(holder jsonobj.Map, key string) {
	if value := jsonobj.StringAt(holder, key); value != "" {
		holder[key] = string(redact.Scrub([]byte(value)))
	}
}
