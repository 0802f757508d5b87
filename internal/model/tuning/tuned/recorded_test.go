package tuned_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning/tuned"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
)

func decode[T any](t *testing.T, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestLinesAreThoseRecordedFromTuneD(t *testing.T) {
	folders := fixture.Glob(t, recorded.Path(t, "tuning", "*"))
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			want := decode[struct {
				CPUs   int
				Expect struct {
					Arguments []string `json:"kernel_arguments"`
					Refused   string
				}
			}](t, filepath.Join(folder, "case.json"))
			spec := decode[kube.Tuned](t, filepath.Join(folder, "change.yaml")).Spec
			texts := map[string][]string{}
			for _, text := range spec.Profile {
				texts[text.Name] = []string{text.Data}
			}
			library, lines := tuned.NewLibrary(texts), map[string]bool{}
			var result *tuned.Result
			for _, variant := range tuned.Variants("amd64") {
				host := machine(want.CPUs)
				host.Variant = variant
				result = library.Load(spec.Recommend[0].Profile, host, nil)
				lines[result.Line] = true
			}
			known := len(lines) == 1 && tuned.Known(result.Line)
			switch {
			case want.Expect.Refused != "":
				subject := regexp.MustCompile(`^(Assertion '.*'|Cannot find profile '[^']*'|Cannot parse)`).FindString(want.Expect.Refused)
				if subject == "" || !strings.HasPrefix(strings.ToLower(result.Refusal), strings.ToLower(subject)) {
					t.Errorf("refusal %q, want %q", result.Refusal, want.Expect.Refused)
				}
			case result.Refusal != "":
				t.Errorf("refused: %s", result.Refusal)
			case known != (want.Expect.Arguments != nil), known && !slices.Equal(tuned.Split(result.Line), want.Expect.Arguments):
				t.Errorf("got %v, want %q", lines, want.Expect.Arguments)
			}
		})
	}
}
