package manifest

import (
	"cmp"
	"errors"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/manifest/kustomize"
	"github.com/poolform/poolform/plan"
)

// build is a kustomization that has been built. It leads each object back to the lines of the repository.
type build struct {
	kustomize.Result
	dir, real string // the folder as the user wrote it, and as kustomize knows it
	trees     map[string][]*yaml.Node
	// patches has those of an overlay before those of its bases, and later ones first.
	patches []patch
}

// patch is one patch of a kustomization.
type patch struct {
	source plan.Source
	// kind and name say what it applies to. The name is a regular expression, and either may be empty.
	kind, name string
	// tree is the patch if it is an object in a file of its own, so that its parts have lines.
	tree *yaml.Node
	text string
}

func (r *reader) readKustomization(dir string) {
	if kustomize.IsFile(dir) {
		dir = filepath.Dir(dir)
	}
	b := &build{dir: dir, trees: map[string][]*yaml.Node{}}
	absolute, _ := filepath.Abs(dir)
	b.real, _ = filepath.EvalSymlinks(absolute) // Build reports a folder that is missing
	var err error
	if b.Result, err = kustomize.Build(dir, confine.WorkTree(dir, r.options.Root)); err != nil {
		fault, _ := errors.AsType[*kustomize.Error](err)
		r.fail(b.show(fault.File), fault.Err)
		return
	}
	b.findPatches()
	for _, o := range b.Objects {
		r.readBuilt(b, o)
	}
	for _, path := range b.Generators {
		r.readFile(file{name: b.show(path), dir: filepath.Dir(path)}, b.Files[path])
	}
}

// show names a file by the way to it from the folder that the user gave.
func (b *build) show(path string) string {
	relative, err := filepath.Rel(b.real, path)
	if err != nil {
		return path
	}
	return filepath.Join(b.dir, relative)
}

func (r *reader) readBuilt(b *build, o kustomize.Object) {
	value, built, err := parseText(string(o.YAML))
	if err != nil {
		r.fail(b.show(o.Origin), err)
		return
	}
	f, original := file{name: b.show(o.Origin), dir: filepath.Dir(o.Origin)}, b.original(o.Origin, built)
	if original == nil {
		f.place, original = plan.Source{File: f.name}, built
	}
	before := len(r.objects)
	if r.readValue(f, value, original, typeMeta{}); len(r.objects) == before+1 && original != built {
		b.trace(&r.objects[before].Object, built, original)
	}
}

// documents parses a file that kustomize has read. The items of a list count as documents.
func (b *build) documents(path string) []*yaml.Node {
	if _, parsed := b.trees[path]; !parsed {
		text, _ := decode.Text(b.Files[path]) // what does not parse has no lines
		documents, _ := decode.Split(text)
		b.trees[path] = nil
		for _, d := range documents {
			if tree, err := d.Tree(); err == nil {
				b.trees[path] = append(append(b.trees[path], tree), elements(member(tree, "items").value)...)
			}
		}
	}
	return b.trees[path]
}

func nameOf(object *yaml.Node) string { return scalar(member(object, "metadata").value, "name") }

// original finds the document that an object was built from. Its name may have got a prefix or a suffix since.
func (b *build) original(path string, built *yaml.Node) *yaml.Node {
	var best *yaml.Node
	for _, tree := range b.documents(path) {
		if scalar(tree, "kind") != scalar(built, "kind") {
			continue
		}
		fits := func(candidate *yaml.Node) bool { return strings.Contains(nameOf(built), nameOf(candidate)) }
		if best == nil || fits(tree) && (!fits(best) || len(nameOf(tree)) > len(nameOf(best))) {
			best = tree
		}
	}
	return best
}

func (b *build) findPatches() {
	for _, path := range b.Kustomizations {
		var own []patch
		for _, kustomization := range b.documents(path) {
			for _, field := range []string{"patchesStrategicMerge", "patches", "patchesJson6902"} {
				for _, entry := range elements(member(kustomization, field).value) {
					own = append(own, b.patchesOf(path, entry)...)
				}
			}
		}
		slices.Reverse(own)
		b.patches = append(b.patches, own...)
	}
}

func (b *build) patchesOf(kustomization string, entry *yaml.Node) (patches []patch) {
	target := member(entry, "target").value
	p := patch{source: plan.Source{File: b.show(kustomization), Line: entry.Line}, kind: scalar(target, "kind"), name: scalar(target, "name")}
	aimed := func(p patch, tree *yaml.Node) patch {
		if target == nil {
			p.kind, p.name = scalar(tree, "kind"), regexp.QuoteMeta(nameOf(tree))
		}
		return p
	}
	path := filepath.Join(filepath.Dir(kustomization), cmp.Or(scalar(entry, "path"), entry.Value))
	if b.Files[path] == nil {
		p.text = cmp.Or(scalar(entry, "patch"), entry.Value)
		_, tree, _ := parseText(p.text) // kustomize has read it
		return []patch{aimed(p, tree)}
	}
	for _, tree := range b.documents(path) {
		p.source, p.tree, p.text = plan.Source{File: b.show(path), Line: tree.Line}, tree, string(b.Files[path])
		patches = append(patches, aimed(p, tree))
	}
	return patches
}

func (p patch) appliesTo(kind string, names ...string) bool {
	if p.kind != "" && p.kind != kind {
		return false
	}
	pattern, err := regexp.Compile("^(?:" + p.name + ")$")
	return p.name == "" || err == nil && slices.ContainsFunc(names, pattern.MatchString)
}

// trace gives each part of an object the line of the last patch that may have set it, if it differs from the original's.
func (b *build) trace(o *plan.Object, built, original *yaml.Node) {
	kind := kube.Lookup(o.Ref.Group, o.Ref.Kind)
	now, was := partsOf(kind, "", built), partsOf(kind, o.Origin.Source.File, original)
	var patches []patch
	for _, p := range b.patches {
		if p.appliesTo(o.Ref.Kind, nameOf(built), nameOf(original)) {
			patches = append(patches, p)
		}
	}
	positions := was.positions()
	o.Parts = now.parts
	for i := range o.Parts {
		part := &o.Parts[i]
		at, had := positions[part.Part]
		if part.Source = o.Origin.Source; had {
			part.Source = was.parts[at].Source
		}
		if !had || !sameValue(now.values[i], was.values[at]) {
			part.Source = cmp.Or(patchedAt(patches, kind, part.Part), part.Source)
		}
	}
}

func (l partList) positions() map[plan.Part]int {
	positions := map[plan.Part]int{}
	for i, declared := range l.parts {
		positions[declared.Part] = i
	}
	return positions
}

func sameValue(a, b *yaml.Node) bool {
	var x, y any
	return a.Decode(&x) == nil && b.Decode(&y) == nil && reflect.DeepEqual(x, y)
}

// patchWords are the fields by which a patch with no lines of its own, such as a JSON patch, names a part.
var patchWords = map[plan.PartKind]string{
	plan.PartFile: "files", plan.PartUnit: "units", plan.PartUser: "passwd", plan.PartKernelArguments: "kernelArguments",
	plan.PartKernelType: "kernelType", plan.PartExtensions: "extensions", plan.PartOSImage: "osImageURL",
}

func patchedAt(patches []patch, kind *kube.KindInfo, part plan.Part) plan.Source {
	word := cmp.Or(patchWords[part.Kind], part.Name[strings.LastIndex(part.Name, ".")+1:])
	for _, p := range patches {
		if p.tree == nil || p.tree.Kind != yaml.MappingNode {
			if strings.Contains(p.text, word) {
				return p.source
			}
			continue
		}
		for _, declared := range partsOf(kind, p.source.File, p.tree).parts {
			if declared.Part == part {
				return declared.Source
			}
		}
	}
	return plan.Source{}
}
