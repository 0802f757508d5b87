// Package decode turns evaluated arguments into JSON values of the type that the
// schema gives them. A [Resource] is what evaluation hands to the code that builds objects.
package decode

import (
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/schema"
)

// Resource is one instance of a block that becomes objects.
type Resource struct {
	*Block
	Address string
	// Modules holds the label and the key of each module call that leads here.
	Modules []string
	// Key is the instance's key under for_each.
	Key    string
	Folder syntax.Folder
	// Call is the module block, for a resource in a built-in module. Nobody can open
	// or edit such a module's lines, so plans and errors point here instead.
	Call *hcl.Range
}

// Block is an evaluated block. Dynamic blocks have been expanded.
type Block struct {
	Schema *schema.Block
	Label  string
	Range  hcl.Range
	// Arguments are in the order written, without those that are null.
	Arguments []*Argument
	Blocks    []*Block
	// Bare is set when nothing at all was written in the block.
	Bare bool
}

// Argument is an evaluated argument. Its methods work on nil, which stands for one that is not set.
type Argument struct {
	Name string
	// Field is nil for an argument with a name of the user's choice.
	Field     *schema.Field
	Value     jsonobj.Value
	Range     hcl.Range // of the expression
	Sensitive bool
	// LineBreaks are the places where a value ran on into further lines.
	LineBreaks []marks.LineBreak
}

// Get finds an argument that is set, or returns nil.
func (b *Block) Get(name string) *Argument {
	for _, argument := range b.Arguments {
		if argument.Name == name {
			return argument
		}
	}
	return nil
}

// All lists the nested blocks of one type.
func (b *Block) All(blockType string) []*Block {
	var found []*Block
	for _, nested := range b.Blocks {
		if nested.Schema.Type == blockType {
			found = append(found, nested)
		}
	}
	return found
}

// Sensitive reports whether a sensitive value went into the block or one inside it.
func (b *Block) Sensitive() bool {
	for _, argument := range b.Arguments {
		if argument.Sensitive {
			return true
		}
	}
	for _, nested := range b.Blocks {
		if nested.Sensitive() {
			return true
		}
	}
	return false
}

// JSON gives the label and the arguments that have a path, each at its path.
func (b *Block) JSON() jsonobj.Map {
	object := jsonobj.Map{}
	if b.Schema.LabelPath != "" {
		object[b.Schema.LabelPath] = b.Label
	}
	for _, argument := range b.Arguments {
		if argument.Field != nil && argument.Field.Path != "" {
			jsonobj.Set(object, argument.Value, strings.Split(argument.Field.Path, ".")...)
		}
	}
	return object
}

func (a *Argument) value() jsonobj.Value {
	if a == nil {
		return nil
	}
	return a.Value
}

// Text gives a string, or nothing.
func (a *Argument) Text() string { return jsonobj.StringAt(a.value()) }

// True reports whether a bool is set and true.
func (a *Argument) True() bool { return a.value() == true }

// Map gives a map or an object, or nil.
func (a *Argument) Map() jsonobj.Map { return jsonobj.MapAt(a.value()) }

// IntOr gives an integer, or fallback.
func (a *Argument) IntOr(fallback int64) int64 {
	if number, ok := a.value().(int64); ok {
		return number
	}
	return fallback
}

// Strings gives a list of strings.
func (a *Argument) Strings() []string {
	var texts []string
	for _, element := range jsonobj.ListAt(a.value()) {
		texts = append(texts, jsonobj.StringAt(element))
	}
	return texts
}

// Quote gives a piece of the argument's value for a message, unless it is sensitive.
func (a *Argument) Quote(text string) string {
	const longest = 120
	switch {
	case a != nil && a.Sensitive, redact.InText(text):
		return Hidden
	case len(text) > longest:
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "") + "...")
	}
	return strconv.Quote(text)
}

// Hidden stands for a value that may not be shown.
const Hidden = "(sensitive)"
