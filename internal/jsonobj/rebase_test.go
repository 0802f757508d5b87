package jsonobj

import (
	"strings"
	"testing"
)

func decoded(t *testing.T, text string) Object {
	t.Helper()
	o, err := DecodeObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestRebaseMakesOnlyItsOwnChange(t *testing.T) {
	for name, test := range map[string]struct{ before, after, live, want string }{
		"others' keys stay":          {`{"l":{"a":"1"}}`, `{"l":{"a":"2"}}`, `{"l":{"a":"1","b":"1"}}`, `{"l":{"a":"2","b":"1"}}`},
		"also when ours was the map": {`{"l":{"a":"1"}}`, `{}`, `{"l":{"a":"1","b":"1"}}`, `{"l":{"b":"1"}}`},
		"an emptied map goes":        {`{"l":{"a":"1"}}`, `{}`, `{"l":{"a":"2"}}`, `{}`},
		"what we left alone is live": {`{"a":1,"b":1}`, `{"a":1,"b":2}`, `{"b":1}`, `{"b":2}`},
		"entries merge by path": {
			`{"f":[{"path":"/a"},{"path":"/b"}]}`, `{"f":[{"path":"/b"},{"path":"/c"}]}`,
			`{"f":[{"path":"/x"},{"path":"/a"},{"path":"/b","v":1}]}`, `{"f":[{"path":"/x"},{"path":"/b","v":1},{"path":"/c"}]}`,
		},
		"an order of ours holds":   {`{"f":[{"name":"a"},{"name":"b"}]}`, `{"f":[{"name":"b"},{"name":"a"}]}`, `{"f":[{"name":"a"},{"name":"b"}]}`, `{"f":[{"name":"b"},{"name":"a"}]}`},
		"other lists are replaced": {`{"f":["a"]}`, `{"f":["b"]}`, `{"f":["a","c"]}`, `{"f":["b"]}`},
		"no before only adds":      {``, `{"f":[{"path":"/a"}]}`, `{"f":[{"path":"/b"}]}`, `{"f":[{"path":"/b"},{"path":"/a"}]}`},
	} {
		live := decoded(t, test.live)
		got := Rebase(decoded(t, test.before), decoded(t, test.after), live)
		if !Same(got, decoded(t, test.want)) || !Same(live, decoded(t, test.live)) {
			t.Errorf("%s: got %s, want %s; live became %s", name, got.JSON(), test.want, live.JSON())
		}
	}
}

func TestAPatchNamesOnlyWhatChanges(t *testing.T) {
	got, err := Patch(decoded(t, `{"m":{"same":1,"gone":1,"edited":1},"s":1}`), decoded(t, `{"m":{"same":1,"edited":2,"new":[9007199254740993]},"s":1}`))
	if want := `{"m":{"edited":2,"gone":null,"new":[9007199254740993]}}`; err != nil || string(got.JSON()) != want {
		t.Errorf("got %s, want %s", got.JSON(), want)
	}
}

func TestRevertTakesBackOnlyWhatIsStillAsTheChangeLeftIt(t *testing.T) {
	for name, test := range map[string]struct{ before, after, live, want, kept string }{
		"an untouched change goes":  {`{"l":{"a":"1"}}`, `{"l":{"a":"2","b":"1"}}`, `{"l":{"a":"2","b":"1"}}`, `{"l":{"a":"1"}}`, ""},
		"a later edit stays":        {`{"l":{"a":"1"}}`, `{"l":{"a":"2","b":"1"}}`, `{"l":{"a":"3","b":"1"}}`, `{"l":{"a":"3"}}`, "l.a"},
		"a later deletion stays":    {`{"a":1,"b":1}`, `{"a":2,"b":2}`, `{"b":2}`, `{"b":1}`, "a"},
		"a later key stays":         {`{}`, `{"l":{"a":"1"}}`, `{"l":{"a":"1","b":"1"}}`, `{"l":{"b":"1"}}`, "l.b"},
		"a later entry stays":       {`{}`, `{"f":[{"path":"/a"}]}`, `{"f":[{"path":"/a"},{"path":"/b"}]}`, `{"f":[{"path":"/b"}]}`, "f"},
		"a removed entry is put in": {`{"f":[{"path":"/a"},{"path":"/b"}]}`, `{"f":[{"path":"/b"}]}`, `{"f":[{"path":"/b"}]}`, `{"f":[{"path":"/a"},{"path":"/b"}]}`, ""},
	} {
		before := decoded(t, test.before)
		got := Revert(before, decoded(t, test.after), decoded(t, test.live))
		if kept := strings.Join(Differing(before, got), " "); !Same(got, decoded(t, test.want)) || kept != test.kept {
			t.Errorf("%s: got %s, which differs from before at %q", name, got.JSON(), kept)
		}
	}
}
