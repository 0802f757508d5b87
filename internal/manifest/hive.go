package manifest

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

var (
	applyBehaviors = map[string]plan.Method{"CreateOrUpdate": plan.MergeOrAdd, "CreateOnly": plan.CreateOnly}
	patchTypes     = map[string]plan.Method{"merge": plan.MergePatch, "json": plan.JSONPatch}

	hiveTemplate = blank{"{{", "It has a template that Hive resolves for each cluster.", "Fill in the values of this cluster, or leave the set out with --exclude."}
)

// readSyncSet reads a SyncSet or a SelectorSyncSet in the order in which Hive applies it. Upstream: applySyncSet.
func (r *reader) readSyncSet(f file, set jsonobj.Map, node *yaml.Node) {
	templated := func(field string) file {
		return f.with(func(w *wrapper) {
			if jsonobj.Get(set, "spec", field) == true {
				w.blanks = append(w.blanks, hiveTemplate)
			}
		})
	}
	resources := templated("enableResourceTemplates").with(func(w *wrapper) {
		w.method = cmp.Or(applyBehaviors[jsonobj.StringAt(set, "spec", "applyBehavior")], plan.ClientApply)
		w.prunes = jsonobj.StringAt(set, "spec", "resourceApplyMode") == "Sync"
	})
	r.readValue(resources, jsonobj.ListAt(set, "spec", "resources"), child(node, "spec", "resources"), typeMeta{})
	for mapping, at := range itemsAt(set, node, "spec", "secretMappings") {
		copied := f.with(func(w *wrapper) {
			w.obscure(string(jsonobj.Encode(mapping)), blank{why: "It copies the pull secret from Hive's own cluster.", fix: "Leave the set out with --exclude."})
		})
		r.readValue(copied, jsonobj.Map{"metadata": jsonobj.Get(mapping, "targetRef")}, at, typeMeta{"v1", kube.Secrets.Name})
	}
	for patch, at := range itemsAt(set, node, "spec", "patches") {
		r.readHivePatch(templated("enablePatchTemplates"), patch, at)
	}
}

func (r *reader) readHivePatch(f file, entry jsonobj.Value, node *yaml.Node) {
	text := jsonobj.StringAt(entry, "patch")
	patch, _, err := parseText(text)
	object := jsonobj.Map{}
	f.place = f.source(node)
	f = f.with(func(w *wrapper) {
		w.method = cmp.Or(patchTypes[jsonobj.StringAt(entry, "patchType")], plan.StrategicPatch)
		switch found := w.blankIn(text); {
		case found != nil:
			w.obscure(text, *found)
		case err == nil && w.method == plan.JSONPatch && jsonobj.ListAt(patch) != nil:
			w.patch = jsonobj.Encode(patch)
		case err == nil && w.method != plan.JSONPatch && jsonobj.MapAt(patch) != nil:
			object = jsonobj.MapAt(patch)
		default:
			w.obscure(text, blank{why: "Its patch cannot be read.", fix: "Write it as JSON or YAML that fits its patchType."})
		}
	})
	jsonobj.Set(object, jsonobj.Get(entry, "name"), "metadata", "name")
	jsonobj.Set(object, jsonobj.Get(entry, "namespace"), "metadata", "namespace")
	object["apiVersion"], object["kind"] = jsonobj.Get(entry, "apiVersion"), jsonobj.Get(entry, "kind")
	r.readValue(f, object, node, typeMeta{})
}
