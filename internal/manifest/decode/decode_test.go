package decode_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/manifest/decode"
)

func TestEveryEncodingAndLineEndGivesTheSameText(t *testing.T) {
	const want = "motd: grüß\nkind: A\n"
	for name, e := range map[string]encoding.Encoding{
		"UTF-8": unicode.UTF8, "UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
			data, err := e.NewEncoder().Bytes([]byte(strings.ReplaceAll(want, "\n", lineEnd)))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := convert(string(data)); err != nil || got != `1:{"kind":"A","motd":"grüß"}` {
				t.Errorf("%s with %q: %q, %v", name, lineEnd, got, err)
			}
		}
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for name, e := range map[string]encoding.Encoding{
		"UTF-16 with no mark": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "UTF-32": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	} {
		data, _ := e.NewEncoder().Bytes([]byte("kind: A\n"))
		if _, err := decode.Text(data); err == nil || !strings.HasSuffix(err.Error(), "Save it as UTF-8.") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func convert(text string) (string, error) {
	clean, err := decode.Text([]byte(text))
	if err != nil {
		return "", err
	}
	documents, err := decode.Split(clean)
	var all []string
	for _, d := range documents {
		if _, err := d.Tree(); err != nil {
			return "", err
		}
		converted, err := d.JSON()
		if err != nil {
			return "", err
		}
		all = append(all, fmt.Sprintf("%d:%s", d.Line, converted))
	}
	return strings.Join(all, " "), err
}

func TestDocumentsHaveTheValuesThatKubectlSees(t *testing.T) {
	for text, want := range map[string]string{
		"a: 0644\nb: 0o644\nc: 420\nd: '0644'\ne: yes":    `1:{"a":420,"b":420,"c":420,"d":"0644","e":true}`,
		"# c\n---\n---\na: 1\n--- # c\nb: 2\n...\nc: 3\n": `3:{"a":1} 5:{"b":2} 8:{"c":3}`,
		"%YAML 1.1\n---\na: |\n  ---\n":                   `2:{"a":"---\n"}`,
		"a: &x {k: 1}\nb: {<<: *x, j: 2}":                 `1:{"a":{"k":1},"b":{"j":2,"k":1}}`,
		"{\"a\":\"\\/\\ud83d\\ude00\"}\n\n{\"b\":2}":      `1:{"a":"\/\ud83d\ude00"} 3:{"b":2}`,
		"{\"a\": 1}\n---\n{b: 2}":                         `1:{"a":1} 2:{"b":2}`,
		"a: 1\n\ufeff---\nb: 2":                           `1:{"a":1} 2:{"b":2}`,
		"# only a comment\n":                              ``,
	} {
		if got, err := convert(text); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestFaultsAreNamedWithTheirLineAndQuoteNothing(t *testing.T) {
	laughs := "a0: &a0 hunter2\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for text, want := range map[string]string{
		"a: 1\n---\nb: 1\nc: hunter2: x\n":     "line 4: not valid YAML: mapping values are not allowed",
		"a:\n\tb: hunter2\n":                   "line 2: not valid YAML: a line is indented with a tab",
		"a: *hunter2\n":                        "an alias names no anchor",
		"a: !!int hunter2\n":                   "a value has the wrong type",
		"? [hunter2]\n: 1\n":                   "not valid YAML",
		"~: hunter2\n":                         "not valid YAML",
		"a: 1\nb: {{ .Values.hunter2 }}\n":     "line 2: the file is a template",
		"a: 1\n<<<<<<< HEAD\nb: hunter2\n":     "line 2: the file holds a merge conflict",
		"{\n\"a\": \"hunter2":                  "line 2: the file is cut off",
		"{\n\"a\": 1\n\"b\": \"hunter2\"}":     "line 3: not valid JSON",
		"{\n\"b\": \"hunter2\n":                "line 2: the file is cut off",
		"```yaml\na: hunter2\n```\n":           "line 1: the file holds a Markdown code fence",
		"a: 1\nb:\u00a0hunter2\nc: 2\n":        "line 2: a no-break space",
		"// hunter2\n{\n\"a\": 1}":             "line 1: neither JSON nor YAML has //",
		"a: 1\nb: caf\xe9\n":                   "line 2: the file is not UTF-8",
		"\x7fELF\x02\x01\x01\x00":              "the file is not UTF-8 text",
		"a: &a [*a]":                           "inside its own anchor",
		laughs:                                 "aliases expand to more than 32 MiB",
		"a: " + nested(decode.MaxDepth):        "nested more than 100 levels",
		nested(decode.MaxDepth + 1):            "nested more than 100 levels",
		"a: " + strings.Repeat("[", 1_000_000): "nested more than 100 levels",
	} {
		_, err := convert(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func scanned(t interface{ Fatal(...any) }, text []byte) []any {
	dump, err := decode.Scan(text)
	if err != nil {
		t.Fatal(err)
	}
	objects := []any{}
	for _, item := range dump.Items {
		raw, err := item.JSON()
		if err != nil {
			t.Fatal(err)
		}
		var object map[string]any
		if err := json.Unmarshal(raw, &object); err != nil {
			t.Fatal(err)
		}
		if metadata, _ := object["metadata"].(map[string]any); metadata["name"] != item.Name || object["kind"] != item.Kind {
			t.Fatal("the item is called ", item.Kind, "/", item.Name, " but holds ", object)
		}
		objects = append(objects, object)
	}
	return objects
}

func TestScanningWithoutDecodingFindsWhatDecodingWould(t *testing.T) {
	awkward := rapid.Custom(func(t *rapid.T) string {
		pieces := rapid.SampledFrom([]string{"\n", "- ", "  ", "kind: Pod", "name: x", "items:", "metadata:", "---", "#", "&a", "*a", `"`, "'", "{", "word", "0644"})
		return strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "pieces"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		items := []any{}
		for range rapid.IntRange(0, 4).Draw(t, "items") {
			name := rapid.SampledFrom([]string{"a", "99-worker", "123", "yes", "a.b"}).Draw(t, "name")
			items = append(items, map[string]any{
				"apiVersion": "v1", "kind": "Node", "data": awkward.Draw(t, "data"), "status": awkward.Draw(t, "status"),
				"metadata": map[string]any{"name": name, "annotations": map[string]any{"name": awkward.Draw(t, "note")}},
			})
		}
		list := map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
		for _, marshal := range []func(any) ([]byte, error){yaml.Marshal, json.Marshal, func(v any) ([]byte, error) { return json.MarshalIndent(v, "", "    ") }} {
			text, err := marshal(list)
			if err != nil {
				t.Fatal(err)
			}
			var want struct{ Items []any }
			if yaml.Unmarshal(text, &want) != nil {
				t.Skip("the YAML library cannot read what it wrote")
			}
			if got := scanned(t, text); !reflect.DeepEqual(got, want.Items) {
				t.Fatalf("got %v from\n%s", got, text)
			}
		}
	})
}

// BenchmarkScanYAML shows what finding the items by their indentation gains over parsing them.
func BenchmarkScanYAML(b *testing.B) {
	item := "- apiVersion: v1\n  kind: Pod\n  metadata:\n    name: a\n  spec:\n" + strings.Repeat("    key: value\n", 100)
	items := strings.Repeat(item, 500)
	for name, key := range map[string]string{"as oc writes it": "items:\n", "in another layout": "items: # parsed\n"} {
		text := []byte("apiVersion: v1\n" + key + items + "kind: List\n")
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if dump, err := decode.Scan(text); err != nil || len(dump.Items) != 500 {
					b.Fatal(len(dump.Items), err)
				}
			}
		})
	}
}

func TestItemsOfATypedListTakeItsKind(t *testing.T) {
	want := []any{map[string]any{"apiVersion": "v1", "kind": "Node", "metadata": map[string]any{"name": "a"}}}
	for _, text := range []string{
		`{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"a"}}]}`,
		"apiVersion: v1\nitems:\n- metadata:\n    name: a\nkind: NodeList\n",
		"apiVersion: v1\nkind: List\nitems:\n  - {apiVersion: v1, kind: NodeList, items: [{metadata: {name: a}}]}\n",
	} {
		if got := scanned(t, []byte(text)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
