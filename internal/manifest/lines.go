package manifest

import (
	"cmp"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// pair is one member of a mapping. Both are nil for one that is not there.
type pair struct{ key, value *yaml.Node }

func resolved(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// members lists a mapping, with what its merge keys bring in. Of equal keys the later counts.
func members(node *yaml.Node) []pair {
	if node = resolved(node); node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	var pairs []pair
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Tag != "!!merge" {
			pairs = append(pairs, pair{key, value})
			continue
		}
		pairs = append(pairs, members(value)...)
		for _, source := range slices.Backward(elements(value)) {
			pairs = append(pairs, members(source)...)
		}
	}
	return pairs
}

// member follows a path of keys.
func member(node *yaml.Node, path ...string) pair {
	found := pair{value: node}
	for _, key := range path {
		pairs := members(found.value)
		found = pair{}
		for _, p := range pairs {
			if p.key.Value == key {
				found = p
			}
		}
	}
	return found
}

func elements(node *yaml.Node) []*yaml.Node {
	if node = resolved(node); node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

func scalar(node *yaml.Node, key string) string {
	if value := resolved(member(node, key).value); value != nil {
		return value.Value
	}
	return ""
}

// repeatedKeys lists the keys that a mapping has had before.
func repeatedKeys(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	var repeats []*yaml.Node
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if seen[key.Value] && key.Tag != "!!merge" {
			repeats = append(repeats, key)
		}
		seen[key.Value] = true
	}
	return repeats
}

// child follows a path of keys. If that leads nowhere, it gives an empty node on the parent's line.
func child(node *yaml.Node, path ...string) *yaml.Node {
	return cmp.Or(member(node, path...).value, &yaml.Node{Line: node.Line})
}

// itemsOf yields the items of a list, each with its node.
func itemsOf(list jsonobj.List, node *yaml.Node) iter.Seq2[jsonobj.Value, *yaml.Node] {
	return func(yield func(jsonobj.Value, *yaml.Node) bool) {
		nodes := elements(node)
		for i, item := range list {
			at := &yaml.Node{Line: node.Line}
			if i < len(nodes) {
				at = nodes[i]
			}
			if !yield(item, at) {
				return
			}
		}
	}
}

// itemsAt is itemsOf for the list at a path.
func itemsAt(value jsonobj.Value, node *yaml.Node, path ...string) iter.Seq2[jsonobj.Value, *yaml.Node] {
	return itemsOf(jsonobj.ListAt(value, path...), child(node, path...))
}

// partList gathers the lines and the values of an object's parts.
type partList struct {
	file   string
	parts  []plan.DeclaredPart
	values []*yaml.Node
}

func (l *partList) add(kind plan.PartKind, name string, at pair) {
	if at.key != nil {
		l.parts = append(l.parts, plan.DeclaredPart{Part: plan.Part{Kind: kind, Name: name}, Source: plan.Source{File: l.file, Line: at.key.Line}})
		l.values = append(l.values, at.value)
	}
}

func partsOf(kind *kube.KindInfo, file string, object *yaml.Node) partList {
	l := partList{file: file}
	spec := member(object, "spec").value
	if kind != kube.MachineConfigs.KindInfo {
		l.addFields("metadata.labels", member(object, "metadata", "labels").value)
		l.addFields("spec", spec)
		return l
	}
	l.addConfig(member(spec, "config").value)
	l.add(plan.PartKernelArguments, "", member(spec, "kernelArguments"))
	l.add(plan.PartKernelType, "", member(spec, "kernelType"))
	l.add(plan.PartExtensions, "", member(spec, "extensions"))
	l.add(plan.PartOSImage, "", member(spec, "osImageURL"))
	l.add(plan.PartField, "spec.fips", member(spec, "fips"))
	return l
}

// addConfig adds the parts of an Ignition config or of a Butane one, which name them alike.
func (l *partList) addConfig(config *yaml.Node) {
	for _, file := range elements(member(config, "storage", "files").value) {
		l.add(plan.PartFile, scalar(file, "path"), pair{file, file})
	}
	for _, unit := range elements(member(config, "systemd", "units").value) {
		l.add(plan.PartUnit, scalar(unit, "name"), pair{unit, unit})
	}
	l.add(plan.PartUser, "", member(config, "passwd"))
}

// addFields adds every field below a mapping. A list counts as one field.
func (l *partList) addFields(path string, node *yaml.Node) {
	seen := map[string]bool{}
	for _, p := range slices.Backward(members(node)) {
		if !seen[p.key.Value] {
			seen[p.key.Value] = true
			l.addFields(path+"."+p.key.Value, p.value)
			l.add(plan.PartField, path+"."+p.key.Value, p)
		}
	}
}
