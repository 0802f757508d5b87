package planfile

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/plan"
)

// fill sets every field to a value that is not zero, so that one that the format forgets shows.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("<text & more>")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(7)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			// A saved plan holds only what apply writes.
			if !slices.Contains([]string{"Deliveries", "Unpredictable", "Base", "AssumeBase"}, v.Type().Field(i).Name) {
				fill(v.Field(i))
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			v.SetBytes([]byte(`{"spaced": "<as written>"}`))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	}
}

func TestEveryFieldOfTheInputAndTheOutcomeComesBackFromAPrivateFile(t *testing.T) {
	var (
		desired plan.Desired
		p       plan.Plan
	)
	fill(reflect.ValueOf(&desired).Elem())
	fill(reflect.ValueOf(&p).Elem())
	p.Pools[0].Certainty = plan.Exact
	path := filepath.Join(t.TempDir(), "plan")
	if err := os.WriteFile(path, []byte("an older file that anyone may read"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, &desired, &p); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has mode %v (%v)", info.Mode(), err)
	}
	gotDesired, gotPlan, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if difference := cmp.Diff(&desired, gotDesired) + cmp.Diff(Of(&p), Of(gotPlan)); difference != "" {
		t.Error(difference)
	}
}

const sample = "testdata/format-1.json"

func TestTheSampleOfFormatOneOpens(t *testing.T) {
	desired, p, err := Read(sample)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{
		desired.Name, desired.Objects[0].Ref.String(), desired.Objects[0].Origin.Source.String(), desired.Guard.ProtectedPools[0],
		p.Cluster.ID, Of(p).Changes[0].String(), p.Pools[0].Digest, NodeOf(p.Nodes[0]).String(),
	}
	want := []string{
		"prod", "MachineConfig/99-worker-motd", "main.hcl:5", "master",
		"cluster-1", "update MachineConfig/99-worker-motd (/etc/motd)", "digest-1", "reboot in pool worker",
	}
	if difference := cmp.Diff(want, got); difference != "" {
		t.Error(difference)
	}
}

func TestAFileThatIsNoUsablePlanIsRefusedWithTheReason(t *testing.T) {
	good, err := os.ReadFile(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		contents []byte
		says     string
	}{
		"empty":       {nil, "is not a saved plan"},
		"a manifest":  {[]byte("kind: MachineConfig\n"), "apply manifests with -f"},
		"a report":    {[]byte(`{"format_version":"1","changes":[]}`), "is not a saved plan"},
		"cut off":     {good[:len(good)/2], "is cut off"},
		"edited":      {bytes.Replace(good, []byte(`"reboot"`), []byte(`"live"`), 1), "was edited"},
		"from future": {bytes.Replace(good, []byte(`"format_version": 1`), []byte(`"format_version": 3`), 1), "has format 3"},
	} {
		path := filepath.Join(t.TempDir(), "plan")
		if err := os.WriteFile(path, test.contents, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, _, err := Read(path); err == nil || !strings.Contains(err.Error(), test.says) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want an error that names the file and says %q", name, err, test.says)
		}
	}
}
