package decode

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"

	kubeyaml "sigs.k8s.io/yaml"
)

// repeats converts YAML documents without parsing the same lines again and again. Most of a dump is such lines: the
// containers and the managed fields of a DaemonSet's pods, or the images of nodes.
//
// It cuts the blocks that it knows out of a document, and leaves marks in their place. The library parses the rest, and
// the blocks' JSON then replaces the marks. Only the library decides what the text means: unless every mark
// comes back as a whole value, the cuts were wrong, and the document is parsed as it is.
type repeats struct {
	seed      maphash.Seed
	sightings map[uint64]uint8
	known     map[uint64]knownBlock

	// The rest is about the current document.
	outline
	blocks []block
	rest   []byte   // the text with marks, up to copied
	copied int      // an offset in the text
	values [][]byte // what each mark stands for
}

type knownBlock struct {
	column int
	text   string
	json   []byte // an entry's value, or a member's name and value; nil if the block must stay in its place
}

const (
	// mark is followed by an index in values. It is one value only in block style, because inside brackets a comma ends one.
	mark = "_,_"
	// often is how many times a block must have come up before it is worth a call of the parser to itself.
	often = 3
	// deepestCut is the last column in which a block is looked for, because each level of nesting reads its text once more.
	deepestCut = 24
)

func newRepeats() *repeats {
	return &repeats{seed: maphash.MakeSeed(), sightings: map[uint64]uint8{}, known: map[uint64]knownBlock{}}
}

// json is [Document.JSON].
func (r *repeats) json(d Document) ([]byte, error) {
	if rest := r.abridge(d.Text); rest != nil {
		if converted, err := kubeyaml.YAMLToJSON(rest); err == nil {
			if whole := fill(converted, r.values); whole != nil {
				return whole, nil
			}
		}
	}
	return d.JSON()
}

// uncuttable has the line breaks that YAML knows besides the line feed, and what it skips at the start of a text.
var uncuttable = [][]byte{[]byte("\u0085"), []byte("\u2028"), []byte("\u2029"), []byte("\ufeff"), []byte(mark)}

// abridge gives a text with marks in the place of known blocks, or nil if it has none.
func (r *repeats) abridge(text []byte) []byte {
	if mayHaveAliases(text) || slices.ContainsFunc(uncuttable, func(s []byte) bool { return bytes.Contains(text, s) }) {
		return nil
	}
	r.reset(bytes.TrimPrefix(text, []byte("---\n")))
	r.rest, r.copied, r.values = r.rest[:0], 0, r.values[:0]
	if r.cut(span{end: len(r.lines) - 1}); len(r.values) == 0 {
		return nil
	}
	r.rest = append(r.rest, r.text[r.copied:]...)
	return r.rest
}

// cut gives each run of known blocks in a sequence or a mapping one mark, and looks inside the other blocks.
func (r *repeats) cut(s span) {
	outer := len(r.blocks)
	r.blocks = r.appendBlocks(r.blocks, s)
	blocks := r.blocks[outer:]
	joinable, inRun := inOrder(blocks), false
	for _, b := range blocks {
		converted := r.lookUp(b)
		switch {
		case converted == nil:
			if value, ok := r.inside(b); ok && value.column <= deepestCut {
				r.cut(value)
			}
		case inRun:
			run := &r.values[len(r.values)-1]
			*run, r.copied = append(append(*run, ','), converted...), r.lines[b.end].start
		default:
			r.leaveMark(b, converted)
		}
		inRun = converted != nil && joinable
	}
	r.blocks = r.blocks[:outer]
}

// inOrder reports whether the keys are sorted and distinct. The conversion sorts keys and drops repeated ones, which it
// cannot do for those that a mark hides.
func inOrder(blocks []block) bool {
	for i := 1; i < len(blocks); i++ {
		if blocks[i].key != nil && bytes.Compare(blocks[i-1].key, blocks[i].key) >= 0 {
			return false
		}
	}
	return true
}

// leaveMark keeps a block's dash or key, and replaces its value.
func (r *repeats) leaveMark(b block, converted []byte) {
	r.rest = append(r.rest, r.text[r.copied:r.start(b.span)+len(b.key)+1]...)
	r.rest = append(strconv.AppendInt(append(r.rest, " "+mark...), int64(len(r.values)), 10), '\n')
	if b.key != nil {
		converted = converted[len(b.key)+len(`"":`):]
	}
	r.values, r.copied = append(r.values, slices.Clip(converted)), r.lines[b.end].start
}

// lookUp gives the JSON of a block that comes up often, or nil.
func (r *repeats) lookUp(b block) []byte {
	text := r.bytes(b.span)
	hash := maphash.Bytes(r.seed, text) + uint64(b.column)
	known, found := r.known[hash]
	if !found {
		if r.sightings[hash]++; r.sightings[hash] < often {
			return nil
		}
		known = knownBlock{b.column, string(text), convertBlock(text, b)}
		r.known[hash] = known
	}
	if known.column != b.column || known.text != string(text) {
		return nil
	}
	return known.json
}

// convertBlock parses a block alone, in the column that it has in its document.
func convertBlock(text []byte, b block) []byte {
	converted, err := kubeyaml.YAMLToJSON(append(bytes.Repeat([]byte(" "), b.column), text...))
	start := "["
	if b.key != nil {
		start = `{"` + string(b.key) + `":` // a key such as `yes` comes out as another
	}
	if err != nil || !bytes.HasPrefix(converted, []byte(start)) {
		return nil
	}
	return converted[1 : len(converted)-1]
}

// fill puts values in the place of their marks. It gives nil unless each mark is a whole string, once.
func fill(converted []byte, values [][]byte) []byte {
	size := len(converted)
	for _, value := range values {
		size += len(value)
	}
	whole := make([]byte, 0, size)
	for range values {
		before, after, _ := bytes.Cut(converted, []byte(`"`+mark))
		number, after, _ := bytes.Cut(after, []byte(`"`))
		i, err := strconv.Atoi(string(number))
		if err != nil || i < 0 || i >= len(values) || values[i] == nil {
			return nil
		}
		whole, converted, values[i] = append(append(whole, before...), values[i]...), after, nil
	}
	if bytes.Contains(converted, []byte(mark)) {
		return nil
	}
	return append(whole, converted...)
}
