package decode

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// convertsAlike converts texts often enough for all their blocks to be known, and compares each result with the library's.
func convertsAlike(t interface{ Fatalf(string, ...any) }, texts ...string) {
	r := newRepeats()
	for _, text := range texts {
		// A line of its own keeps the document from being one known block.
		for i := range often + 1 {
			d := Document{Text: fmt.Appendf(nil, "%s\nzz: %d\n", text, i), Line: 1}
			want, wantErr := d.JSON()
			if got, err := r.json(d); !bytes.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("got %s, %v; want %s, %v; from\n%s", got, err, want, wantErr, d.Text)
			}
		}
	}
}

func TestOnlyWhatIsNewInADocumentIsParsed(t *testing.T) {
	const pod = "- kind: Pod\n  metadata:\n    labels:\n      app: dns\n    name: dns-%d\n  spec:\n    containers:\n    - name: a\n    - name: b\n" +
		"    - name: c%d\n    dnsPolicy: Default\n    hostNetwork: true\n"
	r := newRepeats()
	r.mark = "_,_"
	for i := range often {
		r.abridge(fmt.Appendf(nil, pod, i, i))
	}
	const (
		frame = "- kind: _,_0\n  metadata:\n    labels: _,_1\n    name: _,_2\n  spec:\n    containers:\n    - _,_3\n    - name: _,_4\n    dnsPolicy: _,_5\n"
		fresh = "2: dns-9\n4: c9\n"
	)
	text := fmt.Appendf(nil, pod, 9, 9)
	if r.abridge(text); string(r.frame) != frame || string(r.fresh) != fresh {
		t.Fatalf("got\n%s\nand\n%s", r.frame, r.fresh)
	}
	if whole, _ := yaml.YAMLToJSON(text); !r.convertFresh() || !bytes.Equal(r.fill(r.convertFrame()), whole) {
		t.Error("the marks were not replaced by their blocks")
	}
}

func TestLinesThatOnlyLookLikeKnownBlocksKeepTheirMeaning(t *testing.T) {
	const known = "a:\n  b: 1\n  c: x, y\nb: 1\nc: x, y"
	for _, text := range []string{
		"a: |\n  b: 1\n  c: x, y",
		"a: \"one\nb: 1\nc: two\"",
		"a: {\nb: 1\n}",
		"a: {k: 1,\nc: x, y\nd: }",
		"a:\n  b: 1\n# comment\n  b: 2",
		"a: 0\nb: 1\nc: x, y\nb: 2",
		"c: x, y\nb: 1",
		"a:\n  b: 1\n c: x, y",
		"a:\n  b: 1\n\tc: x, y",
		"a:\n  b: 1\u2028d: 2",
		"a: &x\n  b: 1\nd: *x",
		"<<:\n  b: 2\nb: 1",
		"a: \"\\x5f,_0\"\nb: 1\nb: 2",
		"on: 1\ns: 2\ntrue: 3",
		"012: 1\n09a: 2\n10: 3",
		"a: |+\n  b\n\n\nb: 1",
		"a: |2\n     b\nd:\n  a: |2\n     b",
		"b: 1\nyes: 0644",
		"a: 'one\nd: two'",
		"a: [1,\nd: 2]",
		"a: |\nd: >+\ne:\nf: # none",
		"a: b: c",
		"a: - b",
		"a:\tb\nd: !!binary /w==",
	} {
		convertsAlike(t, known, text)
	}
}

func TestEditedYAMLGivesWhatTheLibraryGives(t *testing.T) {
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		scalar := rapid.SampledFrom([]any{1, true, nil, "", "yes", "0644", "x, y", "a: 1\nb: 2\n", " a\n\n", "- a", "<'\">", strings.Repeat("long text: ", 20)})
		if depth == 0 {
			return scalar
		}
		keys := rapid.SampledFrom([]string{"a", "b", "c", "a10", "a9", "f:a", ".", `k:{"a":1}`})
		return rapid.OneOf(scalar, rapid.SliceOfN(value(depth-1), 0, 3).AsAny(), rapid.MapOfN(keys, value(depth-1), 0, 4).AsAny())
	}
	documents := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c"}), value(3), 1, 3)
	edits := rapid.SampledFrom([]string{"", " ", "  ", "\n", "\t", "- ", "# ", `"`, "'", "{", "}", "[", "]", ",", "|", "? ", ": ", "a:\n", "b: 1\n", "!!str ", "&x ", "*x"})
	rapid.Check(t, func(t *rapid.T) {
		written, err := yaml.Marshal(documents.Draw(t, "document"))
		if err != nil {
			t.Skip("the YAML library cannot write it")
		}
		texts := []string{string(written)}
		for range 3 {
			text := texts[len(texts)-1]
			at := rapid.IntRange(0, len(text)).Draw(t, "at")
			texts = append(texts, text[:at]+edits.Draw(t, "edit")+text[min(at+rapid.IntRange(0, 2).Draw(t, "removed"), len(text)):])
		}
		convertsAlike(t, texts...)
	})
}
