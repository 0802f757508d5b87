package decode

import (
	"bytes"
	"errors"
	"iter"
	"slices"
)

var errOtherLayout = errors.New("not a list as oc writes them")

func (r *Reader) scanYAML(documents []Document) (Dump, error) {
	var all Dump
	for d := range appended(documents) {
		dump, err := r.scanBlockList(d)
		if errors.Is(err, errOtherLayout) {
			dump, err = r.scanConverted(d)
		}
		if err != nil {
			return Dump{}, err
		}
		all.Items, all.Lists = append(all.Items, dump.Items...), append(all.Lists, dump.Lists...)
	}
	return all, nil
}

// appended cuts apart the outputs of oc that were added to one file with >>. Each of them starts with its apiVersion.
func appended(documents []Document) iter.Seq[Document] {
	start := []byte("\napiVersion:")
	return func(yield func(Document) bool) {
		for _, d := range documents {
			first := 0
			if !bytes.HasPrefix(d.Text, start[1:]) {
				first = bytes.Index(d.Text, start) + 1
			}
			for {
				next := bytes.Index(d.Text[first:], start)
				if next < 0 {
					break
				}
				head := d.Text[:first+next+1]
				if !yield(Document{Text: head, Line: d.Line}) {
					return
				}
				d.Text, d.Line, first = d.Text[len(head):], d.Line-1+lineAt(head, len(head)), 0
			}
			if !yield(d) {
				return
			}
		}
	}
}

func (r *Reader) scanConverted(d Document) (Dump, error) {
	converted, err := r.convert(d)
	if err != nil {
		return Dump{}, err
	}
	dump, err := ScanJSON(converted)
	if fault := (*Error)(nil); errors.As(err, &fault) && fault.Line > 0 {
		fault.Line = d.Line // the JSON is all one line
	}
	for i := range dump.Items {
		dump.Items[i].Line = d.Line
	}
	return dump, err
}

// scanBlockList finds the items of a list in the layout that oc writes, by
// their indentation alone. Parsing is far slower (see BenchmarkScanYAML), and most
// items of a large dump are never needed.
func (r *Reader) scanBlockList(d Document) (Dump, error) {
	const key = "items:\n"
	start := len(key)
	if !bytes.HasPrefix(d.Text, []byte(key+"- ")) {
		at := bytes.Index(d.Text, []byte("\n"+key+"- "))
		if at < 0 {
			return Dump{}, errOtherLayout
		}
		start += at + 1
	}
	if mayHaveAliases(d.Text) {
		return Dump{}, errOtherLayout
	}
	items, length := blockItems(d.Text[start:], d.Line-1+lineAt(d.Text, start))
	head, err := r.scanConverted(Document{Text: slices.Concat(d.Text[:start], d.Text[start+length:])})
	if errors.Is(err, errCutOffList) {
		return Dump{}, err
	}
	if err != nil || len(head.Lists) != 1 || len(head.Items) > 0 {
		return Dump{}, errOtherLayout
	}
	var dump Dump
	for _, item := range items {
		if !item.peek() {
			return Dump{}, errOtherLayout
		}
		item.yaml = r
		dump.Items = append(dump.Items, item)
	}
	err = dump.adopt(head.Lists[0], 0)
	return dump, err
}

// blockItems cuts the sequence that text starts with into its items, and gives its length.
func blockItems(text []byte, line int) (items []Item, length int) {
	start := 0
	for current := range bytes.Lines(text) {
		if bytes.HasPrefix(current, []byte("- ")) {
			items, start = append(items, Item{Line: line}), length
		} else if current[0] != ' ' && current[0] != '\n' && current[0] != '#' {
			break
		}
		length += len(current)
		line++
		items[len(items)-1].text = text[start:length]
	}
	return items, length
}

// peek fills in what an item is, and reports whether its layout left no doubt.
func (i *Item) peek() bool {
	inMetadata, sure := false, true
	read := func(line []byte, key string, into *string) {
		if value, found := bytes.CutPrefix(line, []byte(key)); found {
			value = bytes.TrimSpace(value)
			sure = sure && *into == "" && isPlainName(value)
			*into = string(value)
		}
	}
	for line := range bytes.Lines(i.text) {
		if len(line) < 3 || line[0] == '#' {
			continue
		}
		if line = line[2:]; line[0] != ' ' {
			sure = sure && (isNameByte(line[0]) || line[0] == '\n' || line[0] == '#') && !bytes.HasPrefix(line, []byte("items:"))
			inMetadata = string(line) == "metadata:\n"
			read(line, "apiVersion:", &i.APIVersion)
			read(line, "kind:", &i.Kind)
		} else if inMetadata {
			read(line, "  name:", &i.Name)
			read(line, "  namespace:", &i.Namespace)
		}
	}
	i.noVersion, i.noKind = i.APIVersion == "", i.Kind == ""
	return sure && i.Name != ""
}

func isPlainName(value []byte) bool {
	return len(value) > 0 && !slices.ContainsFunc(value, func(b byte) bool { return !isNameByte(b) && b != '.' && b != '/' && b != ':' })
}
