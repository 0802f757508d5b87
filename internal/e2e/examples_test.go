package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/internal/testutil/fixture"
)

// TestIncidentExamplesSayWhatPoolformSays runs the command on the first line of each output.txt and history.txt.
func TestIncidentExamplesSayWhatPoolformSays(t *testing.T) {
	files := fixture.Glob(t, filepath.Join(repository, "examples", "incidents", "*", "*.txt"))
	if len(files) != 7 {
		t.Fatalf("there are %d examples", len(files))
	}
	for _, file := range files {
		command, want, _ := strings.Cut(string(must(os.ReadFile(file))(t)), "\n")
		got, _ := shell(t, repository, strings.TrimPrefix(command, "$ "))
		if *update {
			write(t, file, []byte(command+"\n"+got))
		} else if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", file, diff)
		}
	}
}

func TestTheREADMEShowsWhatTheDemoPrints(t *testing.T) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(repository, "README.md")))(t)), "```text\n")
	shown, _, _ := strings.Cut(rest, "```")
	if got := succeeds(t, repository, "poolform -C examples/quickstart plan --snapshot examples/cluster"); shown == "" || !strings.HasSuffix(got, shown) {
		t.Errorf("the README shows:\n%s\nthe demo prints:\n%s", shown, got)
	}
}
