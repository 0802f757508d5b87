package decode

import (
	"bytes"
)

// outline is a YAML text as its indentation shows it. That is a guess at its structure, which only a parser can confirm.
type outline struct {
	text  []byte
	lines []indented // and one more, at the end of the text
}

type indented struct{ start, indent int }

// blank is the indent of a line that has nothing else on it.
const blank = -1

func (o *outline) reset(text []byte) {
	o.text, o.lines = text, o.lines[:0]
	start := 0
	for line := range bytes.Lines(text) {
		indent := 0
		for indent < len(line) && line[indent] == ' ' {
			indent++
		}
		if indent == len(line) || line[indent] == '\n' {
			indent = blank
		}
		o.lines = append(o.lines, indented{start, indent})
		start += len(line)
	}
	o.lines = append(o.lines, indented{start, blank})
}

// span is the lines from first up to end, where the first line counts only from column on.
type span struct{ first, end, column int }

func (o *outline) start(s span) int { return o.lines[s.first].start + s.column }

func (o *outline) bytes(s span) []byte { return o.text[o.start(s):o.lines[s.end].start] }

// block is an entry of a sequence, or a member of a mapping.
type block struct {
	span
	key []byte // nil for an entry
}

var dash = []byte("- ")

// appendBlocks divides a sequence or a mapping. It appends nothing for anything else, nor
// if there are comments, quoted keys or other things between the blocks that oc does not write.
func (o *outline) appendBlocks(blocks []block, s span) []block {
	before, isSequence := len(blocks), bytes.HasPrefix(o.bytes(s), dash)
	for i := s.first; i < s.end; i++ {
		if i > s.first {
			if indent := o.lines[i].indent; indent == blank || indent > s.column {
				continue
			} else if indent < s.column {
				return blocks[:before]
			}
		}
		b, line := block{span: span{i, s.end, s.column}}, o.bytes(span{i, i + 1, s.column})
		switch isEntry := bytes.HasPrefix(line, dash); {
		case isEntry && !isSequence: // a member's sequence may be as far left as its key
			continue
		case !isEntry:
			if b.key = plainKey(line); b.key == nil || isSequence {
				return blocks[:before]
			}
		}
		if len(blocks) > before {
			blocks[len(blocks)-1].end = i
		}
		blocks = append(blocks, b)
	}
	return blocks
}

// plainKey gives the key that a line starts with, or nil if there is none of one word.
func plainKey(line []byte) []byte {
	if len(line) == 0 || line[0] == '-' || line[0] != '.' && !isNameByte(line[0]) {
		return nil
	}
	for i, b := range line {
		if b <= ' ' {
			if line[i-1] != ':' {
				break
			}
			return line[:i-1]
		}
	}
	return nil
}

// inside gives the place of a block's value, if that can be a sequence or a mapping in block style.
func (o *outline) inside(b block) (span, bool) {
	if b.key == nil {
		return span{b.first, b.end, b.column + len(dash)}, true
	}
	next := b.first + 1
	endsAtKey := o.lines[next].start == o.start(b.span)+len(b.key)+len(":\n")
	return span{next, b.end, o.lines[next].indent}, endsAtKey && next < b.end && o.lines[next].indent != blank
}
