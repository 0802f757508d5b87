// Package schema describes the blocks of poolform's language as data: their
// fields, the type of each, and where it lands in the object's JSON. The HCL
// reader, the importer and the language reference all follow it.
//
// Start at [Resources]. A field with no Path has a meaning that a table cannot
// give, and is handled by the code that builds the block's objects.
package schema

import "slices"

// Block describes one type of block.
type Block struct {
	Type string
	// Label says what the block's label is. It is empty for a block that takes none.
	Label  string
	Fields []Field
	Blocks []*Block
	// Open is the type of arguments with names of the user's choice, or nil.
	Open *Type
	// Single is set for a block that may appear once in its parent.
	Single bool
	// Path is the list in the parent's JSON that gets one entry for each such
	// block, and LabelPath the key of that entry that holds the label.
	Path, LabelPath string
}

// Field is an argument of a block, or an attribute of an object.
type Field struct {
	Name string
	Type *Type
	// Path is the dotted JSON path of the value, from the object or the enclosing entry.
	Path     string
	Required bool
	Doc      string
}

// Field finds an argument by name, or returns nil.
func (b *Block) Field(name string) *Field { return find(b.Fields, name) }

// Block finds a type of nested block, or returns nil.
func (b *Block) Block(name string) *Block {
	for _, nested := range b.Blocks {
		if nested.Type == name {
			return nested
		}
	}
	return nil
}

// Resources lists the blocks that become objects, in the order of the reference.
func Resources() []*Block {
	return []*Block{
		Pool, MachineConfig, DisruptionPolicy, Kubelet, ContainerRuntime, RegistryMirror, RegistrySources,
		TuningProfile, PerformanceProfile, FeatureDiscovery, FeatureRule, Manifest,
	}
}

// Names lists the names of fields.
func Names(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

func find(fields []Field, name string) *Field {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i]
		}
	}
	return nil
}

func field(name string, t *Type, path, doc string) Field {
	return Field{Name: name, Type: t, Path: path, Doc: doc}
}

func required(name string, t *Type, path, doc string) Field {
	return Field{Name: name, Type: t, Path: path, Doc: doc, Required: true}
}

// ForEach is accepted by every resource and by module.
var ForEach = field("for_each", Any, "", "Makes one instance for each element of a map or a set of strings.")

var (
	nameField      = field("name", String, "", "The object's name, in place of the one made from the block's label.")
	preventDestroy = field("prevent_destroy", Bool, "", "Refuses a plan that deletes the object, even once the block is gone.")
	poolsField     = field("pools", Strings, "", "The pools that get this.")
	poolSelector   = field("pool_selector", Selector, "spec.machineConfigPoolSelector", "Selects pools by their labels, in place of `pools`.")
)

// Common lists the fields that every block with an object of its own has.
var Common = []Field{
	ForEach, nameField,
	field("labels", Labels, "", "The object's labels. `null` removes one that poolform would add."),
	field("annotations", StringMap, "metadata.annotations", "The object's annotations."),
	preventDestroy,
}

func withCommon(fields ...Field) []Field { return slices.Concat(Common, fields) }
