package tuned_test

import (
	"os"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

// The lines come from the profile loader of TuneD 2.24: the cmdline keys of the merged bootloader
// section, joined with spaces and expanded with TuneD's own variables and functions.
func TestProfilesGiveTheLinesThatTheRealLoaderGives(t *testing.T) {
	text, err := os.ReadFile("testdata/upstream.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Name, Line string
		Profiles   map[string]string
	}
	if err := yaml.UnmarshalStrict(text, &cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		texts := map[string][]string{}
		for name, profile := range c.Profiles {
			texts[name] = []string{profile}
		}
		if got := tuned.NewLibrary(texts).Load("main", machine(40), nil); got.Line != c.Line {
			t.Errorf("%s: got %q (refusal: %q), want %q", c.Name, got.Line, got.Refusal, c.Line)
		}
	}
}
