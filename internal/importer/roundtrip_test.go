package importer_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vincent-petithory/dataurl"
	"pgregory.net/rapid"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/importer"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
)

// awkward is text made of all that means something to HCL, or to an editor.
var awkward = rapid.Custom(func(r *rapid.T) string {
	pieces := []string{"a", "$", "%", "{", "}", "${x}", "%{if}", "$${", "~", `"`, `\`, "\n", "\n", "\n", " ", "  ", "\t", "EOT", "é", "😀", "#"}
	if rapid.IntRange(0, 3).Draw(r, "odd") == 0 {
		pieces = append(pieces, "\r\n", "e\u0301", "\u00a0", "\ufeff", "\x01", "password=hunter2")
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 30).Draw(r, "pieces"), "") + rapid.SampledFrom([]string{"\n", "\n\n", ""}).Draw(r, "end")
})

func maybe[T any](r *rapid.T, object jsonobj.Map, key string, values *rapid.Generator[T]) {
	if rapid.Bool().Draw(r, "has "+key) {
		object[key] = values.Draw(r, key)
	}
}

func randomFile(r *rapid.T, path string) jsonobj.Map {
	data := []byte(awkward.Draw(r, "text"))
	if rapid.IntRange(0, 4).Draw(r, "binary") == 0 {
		data = rapid.SliceOf(rapid.Byte()).Draw(r, "bytes")
	}
	contents := jsonobj.Map{"source": "data:," + dataurl.Escape(data)}
	switch rapid.IntRange(0, 2).Draw(r, "encoding") {
	case 1:
		contents["source"] = ignition.DataURL(data)
	case 2:
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(data)
		_ = writer.Close()
		contents = jsonobj.Map{"source": ignition.DataURL(packed.Bytes()), "compression": "gzip"}
	}
	file := jsonobj.Map{"path": path, "contents": contents}
	maybe(r, file, "mode", rapid.IntRange(0, 0o777))
	maybe(r, file, "overwrite", rapid.Bool())
	maybe(r, file, "user", rapid.SampledFrom([]jsonobj.Map{{"name": "core"}, {"id": 0}}))
	return file
}

func randomConfig(r *rapid.T) jsonobj.Map {
	var files, units jsonobj.List
	for i := range rapid.IntRange(0, 3).Draw(r, "files") {
		files = append(files, randomFile(r, fmt.Sprintf("/etc/%d/%s", 9-i, rapid.SampledFrom([]string{"a", "A", "a b", "${x}", ".hidden", "x.hcl"}).Draw(r, "base"))))
	}
	comments := rapid.Map(awkward, func(text string) string { return "#" + strings.ReplaceAll(text, "\n", "\n#") })
	for i := range rapid.IntRange(0, 2).Draw(r, "units") {
		unit, dropin := jsonobj.Map{"name": fmt.Sprintf("u%d@.service", i)}, jsonobj.Map{"name": "10-a.conf"}
		maybe(r, unit, "contents", comments)
		maybe(r, unit, "enabled", rapid.Bool())
		maybe(r, unit, "mask", rapid.Bool())
		maybe(r, dropin, "contents", comments)
		maybe(r, unit, "dropins", rapid.Just(jsonobj.List{dropin}))
		units = append(units, unit)
	}
	config := jsonobj.Map{
		"ignition": jsonobj.Map{"version": rapid.SampledFrom([]string{"3.1.0", "3.2.0", "3.5.0"}).Draw(r, "version")},
		"storage":  jsonobj.Map{"files": files}, "systemd": jsonobj.Map{"units": units},
	}
	maybe(r, config, "passwd", rapid.Just(jsonobj.Map{"users": jsonobj.List{jsonobj.Map{"name": "core", "sshAuthorizedKeys": jsonobj.List{"ssh-ed25519 b", "ssh-ed25519 a"}}}}))
	spec := jsonobj.Map{"config": config}
	maybe(r, spec, "kernelArguments", rapid.SliceOfN(rapid.StringMatching(`[a-z$%{}"=\\ ]{1,9}`), 1, 3))
	maybe(r, spec, "kernelType", rapid.SampledFrom([]string{"default", "realtime"}))
	return spec
}

// effect is what a MachineConfig puts on a node, whatever its encoding.
func effect(raw []byte) jsonobj.Map {
	config := kube.MachineConfigs.Of(must(kube.Parse(raw)))
	parsed := must(ignition.Parse(config.Spec.Config.Raw, ignition.Newest))
	for i, file := range parsed.Storage.Files {
		source := ignition.DataURL(must(ignition.Contents(file)))
		parsed.Storage.Files[i].Contents.Source, parsed.Storage.Files[i].Contents.Compression = &source, nil
	}
	config.Spec.Config.Raw, config.Annotations = must(ignition.Encode(parsed)), nil
	return jsonobj.Of(jsonobj.Encode(config))
}

func TestRandomMachineConfigsSurviveImportAndRender(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want, documents := map[string]jsonobj.Map{}, map[string]string{}
		for range rapid.IntRange(1, 3).Draw(r, "configs") {
			spec := randomConfig(r)
			pattern := rapid.SampledFrom([]string{"99-%s-a", "05-%s-a", "a-%s", "%s", "100-%s-1.b"}).Draw(r, "name")
			for _, role := range rapid.SliceOfN(rapid.SampledFrom([]string{"master", "worker", "edge"}), 1, 3).Draw(r, "roles") {
				name := fmt.Sprintf(pattern, role)
				raw := jsonobj.Encode(jsonobj.Map{
					"apiVersion": kube.MachineConfigs.APIVersion(), "kind": "MachineConfig", "spec": spec,
					"metadata": jsonobj.Map{"name": name, "labels": jsonobj.Map{kube.RoleLabel: role}},
				})
				want[name], documents[name] = effect(raw), string(raw)
			}
		}
		var input strings.Builder
		for document := range maps.Values(documents) {
			input.WriteString(document + "\n")
		}
		imported, dir := must(importer.FromManifests(manifests(input.String()), nil, "prod")), t.TempDir()
		if err := imported.Write(dir); err != nil {
			r.Fatal(err)
		}
		if differences, err := imported.Verify(dir); err != nil || len(differences) > 0 {
			r.Fatalf("%v, %v\n%s", differences, err, allHCL(t, dir))
		}
		got := map[string]jsonobj.Map{}
		for _, raw := range must(changeset.Objects(must(hcl.Load(dir, hcl.Options{})), nil)) {
			got[jsonobj.StringAt(jsonobj.Of(raw), "metadata", "name")] = effect(raw)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			r.Fatalf("(-want +got)\n%s\n%s", diff, allHCL(t, dir))
		}
	})
}
