package hcl_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/poolform/poolform/hcl"
)

func TestAnyArgumentOfTheWrongTypeGivesAMistakeOrLoads(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out this slow test")
	}
	assignment := regexp.MustCompile(`(?m)^ +\w+ += (.*[^{\n])$`)
	odd := []string{"null", "[]", "{}", `""`, "[null]", "{ a = null, b = [1] }", "sensitive({ a = 1 })"}
	for _, name := range []string{"machine-config", "butane", "pools", "kubelet", "registries-and-policies", "tuning", "discovery", "variables", "modules", "mistakes-in-structure"} {
		archive, err := txtar.ParseFile("testdata/" + name + ".txtar")
		if err != nil {
			t.Fatal(err)
		}
		all := files{}
		for _, file := range archive.Files {
			all[file.Name] = string(file.Data)
		}
		dir, source := write(t, all), all["main.hcl"]
		for _, at := range assignment.FindAllStringSubmatchIndex(source, -1) {
			for _, value := range odd {
				if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(source[:at[2]]+value+source[at[3]:]), 0o644); err != nil {
					t.Fatal(err)
				}
				if desired, err := hcl.Load(dir, hcl.Options{}); err != nil {
					shown(t, err)
				} else if len(desired.Objects) > 0 {
					describe(t, desired)
				}
			}
		}
	}
}
