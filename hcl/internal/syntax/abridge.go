package syntax

import (
	"bytes"
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// manyJoins is the number of joins in one template from which abridging it pays.
const manyJoins = 100

// grammar is one of HCL's ways to read a text.
type grammar[Tree hclsyntax.Node] struct {
	lex   lexer
	parse func([]byte, string, hcl.Pos) (Tree, hcl.Diagnostics)
}

var (
	configGrammar     = grammar[*hclsyntax.Body]{hclsyntax.LexConfig, parseBody}
	expressionGrammar = grammar[hclsyntax.Expression]{hclsyntax.LexExpression, hclsyntax.ParseExpression}
	templateGrammar   = grammar[hclsyntax.Expression]{hclsyntax.LexTemplate, hclsyntax.ParseTemplate}
)

func parseBody(text []byte, name string, start hcl.Pos) (*hclsyntax.Body, hcl.Diagnostics) {
	file, diags := hclsyntax.ParseConfig(text, name, start)
	body, _ := file.Body.(*hclsyntax.Body)
	return body, diags
}

// read parses a text. The tree is nil if the text breaks a limit.
func (g grammar[Tree]) read(text []byte, name string, start hcl.Pos) (tree Tree, diags hcl.Diagnostics) {
	tokens, diags := checkedTokens(name, text, start, g.lex)
	if diags != nil {
		return tree, diags
	}
	return g.parseAbridged(text, name, start, longPassages(tokens, manyJoins))
}

// parseAbridged gives what g.parse gives, in a time that is linear in the text. The tree means nothing if there are errors.
//
// For each piece of a template that it joins to the one before, hclsyntax's meldConsecutiveStringLiterals copies all
// the text before it and moves all the pieces after it. So the parser gets a source in which one piece stands in for
// each passage of a long template, and its result then gets the real text and the real positions.
func (g grammar[Tree]) parseAbridged(text []byte, name string, start hcl.Pos, passages []passage) (Tree, hcl.Diagnostics) {
	if len(passages) == 0 {
		return g.parse(text, name, start)
	}
	short, standIns := abridge(text, start, passages)
	tree, diags := g.parse(short, name, start)
	for _, diag := range diags {
		if !standIns.restoreDiagnostic(diag, name) {
			return g.parse(text, name, start)
		}
	}
	if diags.HasErrors() {
		return tree, diags
	}
	r := restorer{standIns: standIns, seen: map[*hclsyntax.AnonSymbolExpr]bool{}}
	if r.restore(reflect.ValueOf(tree)); r.literals != len(standIns) {
		// The parser keeps no literal for a block's label, nor for a constant index.
		return g.parse(text, name, start)
	}
	return tree, diags
}

// standIn is the place of a passage in the abridged source.
type standIn struct {
	*passage
	start, end hcl.Pos
}

// standIns are in the order of the source.
type standIns []standIn

func abridge(text []byte, start hcl.Pos, passages []passage) (short []byte, all standIns) {
	all = make(standIns, len(passages))
	copied, shortPos := start, start
	for i := range passages {
		written := passages[i].written
		short = append(short, text[copied.Byte-start.Byte:written.Start.Byte-start.Byte]...)
		from := shift(written.Start, copied, shortPos)
		// No heredoc's marker can be a dot. The line end stays, because a marker may follow.
		short, shortPos = append(short, '.'), hcl.Pos{Line: from.Line, Column: from.Column + 1, Byte: from.Byte + 1}
		if bytes.HasSuffix(text[:written.End.Byte-start.Byte], []byte("\n")) {
			short, shortPos = append(short, '\n'), hcl.Pos{Line: from.Line + 1, Column: 1, Byte: from.Byte + 2}
		}
		all[i], copied = standIn{&passages[i], from, shortPos}, written.End
	}
	return append(short, text[copied.Byte-start.Byte:]...), all
}

// shift says where pos ends up when the text from an earlier position on moves to another.
func shift(pos, from, to hcl.Pos) hcl.Pos {
	if pos.Line == from.Line {
		pos.Column += to.Column - from.Column
	}
	pos.Line += to.Line - from.Line
	pos.Byte += to.Byte - from.Byte
	return pos
}

// compareLineAndColumn does without the byte, which a message does not give.
func compareLineAndColumn(a, b hcl.Pos) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
}

// passed counts the stand-ins that end at or before pos.
func (s standIns) passed(pos hcl.Pos) int {
	count, atEnd := slices.BinarySearchFunc(s, pos, func(one standIn, pos hcl.Pos) int { return compareLineAndColumn(one.end, pos) })
	if atEnd {
		count++
	}
	return count
}

// at gives the passage whose stand-in starts and ends with a range, or nil.
func (s standIns) at(short hcl.Range) *passage {
	if next := s.passed(short.Start); next < len(s) && s[next].start == short.Start && s[next].end == short.End {
		return s[next].passage
	}
	return nil
}

// original turns a range of the abridged source into one of the real source.
func (s standIns) original(at hcl.Range) hcl.Range {
	for _, pos := range []*hcl.Pos{&at.Start, &at.End} {
		if count := s.passed(*pos); count > 0 {
			*pos = shift(*pos, s[count-1].end, s[count-1].written.End)
		}
	}
	return at
}

// restoreDiagnostic gives a diagnostic the real positions. It reports false if it cannot tell them.
func (s standIns) restoreDiagnostic(diag *hcl.Diagnostic, name string) bool {
	// The ranges are replaced and not changed, because diagnostics share them.
	if diag.Subject != nil {
		if passage := s.at(*diag.Subject); passage != nil {
			diag.Subject = passage.first.Ptr() // the parser blames one token
		} else {
			diag.Subject = s.original(*diag.Subject).Ptr()
		}
	}
	if diag.Context != nil {
		diag.Context = s.original(*diag.Context).Ptr()
	}
	at, found := placeIn(diag.Detail, name)
	if !found {
		return true
	}
	diag.Detail = strings.Replace(diag.Detail, at.String(), s.original(at).String(), 1)
	// A directive that lacks its brace ends with whatever token is next, which may be any piece of a passage.
	count := s.passed(at.End)
	return count == 0 || compareLineAndColumn(s[count-1].end, at.End) != 0
}

var placeInMessage = regexp.MustCompile(`:(\d+),(\d+)-(?:(\d+),)?(\d+)[. ]`)

// placeIn finds the second place that some messages name, such as that of a directive with no end.
func placeIn(message, name string) (at hcl.Range, found bool) {
	groups := placeInMessage.FindStringSubmatch(message)
	if groups == nil {
		return at, false
	}
	pos := func(line, column string) (pos hcl.Pos) {
		pos.Line, _ = strconv.Atoi(line)
		pos.Column, _ = strconv.Atoi(column)
		return pos
	}
	return hcl.Range{Filename: name, Start: pos(groups[1], groups[2]), End: pos(cmp.Or(groups[3], groups[1]), groups[4])}, true
}

// restorer puts the real text and positions into the tree of an abridged source.
type restorer struct {
	standIns
	// seen holds the only nodes that a tree has in two places.
	seen     map[*hclsyntax.AnonSymbolExpr]bool
	literals int
}

// restore goes by reflection, so that it also finds the ranges that a later HCL adds to its nodes.
func (r *restorer) restore(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() && !r.restoreNode(value) {
			r.restore(value.Elem())
		}
	case reflect.Interface:
		if inner := value.Elem(); inner.Kind() == reflect.Struct { // a step of a traversal, which cannot be changed in place
			step := reflect.New(inner.Type()).Elem()
			step.Set(inner)
			r.restore(step)
			value.Set(step)
		} else {
			r.restore(inner)
		}
	case reflect.Struct:
		if at, isRange := reflect.TypeAssert[*hcl.Range](value.Addr()); isRange {
			*at = r.original(*at)
			return
		}
		for i := range value.NumField() {
			if field := value.Field(i); field.CanSet() {
				r.restore(field)
			}
		}
	case reflect.Slice:
		for i := range value.Len() {
			r.restore(value.Index(i))
		}
	case reflect.Map:
		for _, element := range value.Seq2() {
			r.restore(element)
		}
	default:
	}
}

// restoreNode deals with the nodes that are special, and reports whether nothing is left to do for this one.
func (r *restorer) restoreNode(pointer reflect.Value) bool {
	switch node := pointer.Interface().(type) {
	case *hclsyntax.LiteralValueExpr:
		if passage := r.at(node.SrcRange); passage != nil {
			node.Val, node.SrcRange = cty.StringVal(passage.value), passage.valueRange
			r.literals++
			return true
		}
	case *hclsyntax.AnonSymbolExpr:
		seen := r.seen[node]
		r.seen[node] = true
		return seen
	}
	return false
}
