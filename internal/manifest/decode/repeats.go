package decode

import (
	"bytes"
	"crypto/rand"
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	kubeyaml "sigs.k8s.io/yaml"
)

// repeats converts YAML documents without parsing the same lines again and again. Most of a dump is such lines: the
// containers and the managed fields of a DaemonSet's pods, or the images of nodes.
//
// It cuts out of a document the blocks that it knows, and the new values that take one line, and leaves marks in their place.
// What is left is a frame, which many documents share. The library parses each frame once, and the new values of each
// document, and the JSON of the parts then replaces the marks. Only the library decides what the text means: unless
// every part parses alone and every mark comes back as a whole value, the cuts were wrong, and the document is parsed as it is.
type repeats struct {
	// mark is followed by an index in values. It is random, so that no text can spell it. It is one value
	// only in block style, because inside brackets its comma ends one.
	mark      string
	seed      maphash.Seed
	sightings map[uint64]uint8
	known     map[uint64]knownBlock
	frames    map[string][]byte // their JSON, or nil if they are not valid

	// The rest is about the current document.
	outline
	blocks []block
	frame  []byte   // the text with marks, up to copied
	fresh  []byte   // a mapping of indexes in values to the text of those that are new
	copied int      // an offset in the text
	values [][]byte // what each mark stands for
}

type knownBlock struct {
	column int
	text   string
	json   []byte // an entry's value, or a member's name and value; nil if the block must stay in its place
}

const (
	// often is how many times a block must have come up before it is worth a call of the parser to itself.
	often = 3
	// deepestCut is the last column in which a block is looked for, because each level of nesting reads its text once more.
	deepestCut = 24
)

func newRepeats() *repeats {
	return &repeats{mark: "_," + rand.Text()[:10], seed: maphash.MakeSeed(), sightings: map[uint64]uint8{}, known: map[uint64]knownBlock{}, frames: map[string][]byte{}}
}

// json is [Document.JSON].
func (r *repeats) json(d Document) ([]byte, error) {
	if r.abridge(d.Text) && r.convertFresh() {
		if whole := r.fill(r.convertFrame()); whole != nil {
			return whole, nil
		}
	}
	return d.JSON()
}

func (r *repeats) convertFrame() []byte {
	converted, found := r.frames[string(r.frame)]
	if !found {
		converted, _ = kubeyaml.YAMLToJSON(r.frame) // the whole document gives the better error
		r.frames[string(r.frame)] = converted
	}
	return converted
}

// convertFresh stores the JSON of the new values. One that runs on into the next line leaves that line's value nil.
func (r *repeats) convertFresh() bool {
	if len(r.fresh) == 0 {
		return true
	}
	var values map[int]jsontext.Value
	converted, err := kubeyaml.YAMLToJSON(r.fresh)
	if err != nil || json.Unmarshal(converted, &values) != nil {
		return false
	}
	for i, value := range r.values {
		if value == nil {
			r.values[i] = values[i]
		}
	}
	return true
}

// uncuttable has the line breaks that YAML knows besides the line feed, and what it skips at the start of a text.
var uncuttable = [][]byte{[]byte("\r"), []byte("\u0085"), []byte("\u2028"), []byte("\u2029"), []byte("\ufeff")}

// abridge divides a text into its frame and its values, and reports whether there are any.
func (r *repeats) abridge(text []byte) bool {
	if mayHaveAliases(text) || slices.ContainsFunc(uncuttable, func(s []byte) bool { return bytes.Contains(text, s) }) {
		return false
	}
	r.reset(bytes.TrimPrefix(text, []byte("---\n")))
	r.frame, r.fresh, r.copied, r.values = r.frame[:0], r.fresh[:0], 0, r.values[:0]
	r.cut(span{end: len(r.lines) - 1})
	r.frame = append(r.frame, r.text[r.copied:]...)
	return len(r.values) > 0
}

// cut gives each run of known blocks in a sequence or a mapping one mark, and each new value of one line another. It looks inside the other blocks.
func (r *repeats) cut(s span) {
	outer := len(r.blocks)
	r.blocks = r.appendBlocks(r.blocks, s)
	blocks := r.blocks[outer:]
	joinable, inRun := inOrder(blocks), false
	for _, b := range blocks {
		converted := r.lookUp(b)
		switch {
		case converted == nil && b.key != nil && b.end == b.first+1:
			r.fresh = append(strconv.AppendInt(r.fresh, int64(len(r.values)), 10), r.bytes(b.span)[len(b.key):]...)
			r.leaveMark(b, nil)
		case converted == nil:
			if value, ok := r.inside(b); ok && value.column <= deepestCut {
				r.cut(value)
			}
		case inRun && hasOneSpelling(b.key):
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

// hasOneSpelling reports whether no other key can come out as this one, as `on` does as `true`, and 012 as 10. An entry has no key.
func hasOneSpelling(key []byte) bool {
	return key == nil || key[0] > '9' && string(key) != "true" && string(key) != "false"
}

// leaveMark keeps a block's dash or key, and replaces its value.
func (r *repeats) leaveMark(b block, converted []byte) {
	r.frame = append(r.frame, r.text[r.copied:r.start(b.span)+len(b.key)+1]...)
	r.frame = append(strconv.AppendInt(append(append(r.frame, ' '), r.mark...), int64(len(r.values)), 10), '\n')
	if b.key != nil && converted != nil {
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
func (r *repeats) fill(converted []byte) []byte {
	values, start, size := r.values, []byte(`"`+r.mark), len(converted)
	for _, value := range values {
		size += len(value)
	}
	whole := make([]byte, 0, size)
	for range values {
		before, after, _ := bytes.Cut(converted, start)
		number, after, _ := bytes.Cut(after, []byte(`"`))
		i, err := strconv.Atoi(string(number))
		if err != nil || i < 0 || i >= len(values) || values[i] == nil {
			return nil
		}
		whole, converted, values[i] = append(append(whole, before...), values[i]...), after, nil
	}
	return append(whole, converted...)
}
