package journal

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

const namespace = "default"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withSample returns a client of a cluster that holds the sample, after a replacement in its text.
func withSample(t *testing.T, old, replacement string) *kubeclient.Client {
	c := must(kubeclient.New(sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Still: true}).Config()))
	var objects []json.RawMessage
	text := strings.Replace(string(must(os.ReadFile("testdata/format-1.json"))), old, replacement, 1)
	if err := json.Unmarshal([]byte(text), &objects); err != nil {
		t.Fatal(err)
	}
	for _, raw := range objects {
		must(c.Create(t.Context(), must(kube.Parse(raw)).Ref(), raw, kubeclient.WriteOptions{}))
	}
	return c
}

func TestTheSampleOfFormatOneOpens(t *testing.T) {
	store := must(Open(t.Context(), withSample(t, "", ""), namespace))
	j := must(store.Load(t.Context()))
	if difference := cmp.Diff(store.Summary(), new(j.summary())); difference != "" {
		t.Error(difference)
	}
	got := []string{j.Applies[0].Writes[0].String(), j.Later()[0].String(), j.Applies[0].Before["worker"].Rendered, j.Pools["worker"].Approved.Rendered, j.Nodes["worker-0"].Config}
	want := []string{"create MachineConfig/99-worker-motd", "delete MachineConfigPool/rt", "rendered-worker-1", "rendered-worker-2", "rendered-worker-1"}
	if difference := cmp.Diff(want, got); difference != "" || j.Pools["worker"].State != Held || !j.Pools["worker"].Hold || j.Unfinished() || !j.Nodes["worker-0"].Address || len(j.Unverified()) > 0 {
		t.Errorf("%s\n%+v", difference, j)
	}
}

func TestAJournalThatIsDamagedOrFromALaterReleaseIsRefused(t *testing.T) {
	for _, test := range []struct{ old, replacement, says string }{
		{`\"format_version\": 1`, `\"format_version\": 3`, "has format 3"},
		{`\"sha256\": \"`, `\"sha256\": \"0`, "do not match their checksum"},
		{`\"poolform-journal-sample-0\"`, `\"poolform-journal-lost-0\"`, "poolform-journal-lost-0 is gone"},
	} {
		store, err := Open(t.Context(), withSample(t, test.old, test.replacement), namespace)
		if err == nil {
			_, err = store.Load(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), test.says) {
			t.Errorf("got %v, want %q", err, test.says)
		}
	}
}

func TestASaveOverAnothersLeavesTheirsWhole(t *testing.T) {
	c := withSample(t, "", "")
	late, early := must(Open(t.Context(), c, namespace)), must(Open(t.Context(), c, namespace))
	if err := early.Save(t.Context(), &Journal{Progress: Progress{Operation: Releasing, Stage: StageVerify}}); err != nil {
		t.Fatal(err)
	}
	if err := late.Save(t.Context(), &Journal{Progress: Progress{Operation: RollingBack, Stage: StageWrite}}); !errors.Is(err, ErrChanged) {
		t.Errorf("saving: got %v, want ErrChanged", err)
	}
	if err := late.Save(t.Context(), New()); !errors.Is(err, ErrChanged) {
		t.Errorf("dropping: got %v, want ErrChanged", err)
	}
	if j := must(must(Open(t.Context(), c, namespace)).Load(t.Context())); j.Operation != Releasing {
		t.Errorf("the journal is that of %s", j.Operation)
	}
}
