package hcl_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/hcl"
)

func TestAFleetIsReadInTheOrderOfItsStages(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	dir := write(t, files{"clusters/fleet.hcl": `
cluster "west" {
  kubeconfig = "~/.kube/west"
  stage      = 10
}
cluster "east" {
  context = "east"
  stage   = 10
}
cluster "canary" {
  snapshot = "../saved"
  stage    = 2
}`})
	fleet, err := hcl.ReadFleet(filepath.Join(dir, "clusters", "fleet.hcl"), "")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range fleet.Clusters {
		got = append(got, fmt.Sprint(c.Name, " ", *c.Stage, " ", c.Kubeconfig, c.Context, c.Snapshot))
	}
	want := []string{"canary 2 " + filepath.Join(dir, "saved"), "west 10 " + filepath.Join(home, ".kube", "west"), "east 10 east"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if chosen, err := fleet.Select([]string{"east", "canary", "east"}); err != nil || len(chosen) != 2 || chosen[0].Name != "canary" {
		t.Errorf("chose %v, %v", chosen, err)
	}
}

func TestAClustersValuesWinOverAllButFlags(t *testing.T) {
	var declarations strings.Builder
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		fmt.Fprintf(&declarations, "variable %q {}\n", name)
	}
	// The fleet file and the files of values lie in the configuration's folder, and are no part of it.
	dir := write(t, files{
		"main.hcl":   declarations.String() + `output "all" { value = "${var.a} ${var.b} ${var.c} ${var.d} ${var.e}" }`,
		"common.hcl": "b = \"common\"\nc = \"common\"\nd = \"common\"\ne = \"common\"\n",
		"east.hcl":   "c = \"file\"\nd = \"file\"\ne = \"file\"\n",
		"other.hcl":  `cluster "of-another-fleet" { context = "x" }`,
		"fleet.hcl": `
cluster "east" {
  context   = "east"
  var_files = ["east.hcl"]
  variables = { d = lower("OWN"), e = "own" }
}
cluster "west" { context = "west" }`,
	})
	fleet, err := hcl.ReadFleet(filepath.Join(dir, "fleet.hcl"), "")
	if err != nil {
		t.Fatal(err)
	}
	configuration, err := hcl.Open(dir, hcl.Options{
		Environ: []string{"POOLFORM_VAR_a=env", "POOLFORM_VAR_b=env", "POOLFORM_VAR_d=env"}, VarFiles: []string{filepath.Join(dir, "common.hcl")}, Vars: []string{"e=flag"},
	}, fleet)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{`"env common file own flag"`, `"env common common common flag"`} {
		desired, err := configuration.Load(fleet.Clusters[i])
		if err != nil {
			t.Fatal(err)
		}
		if got := string(desired.Outputs[0].Value); got != want {
			t.Errorf("%s has %s, want %s", fleet.Clusters[i].Name, got, want)
		}
	}
}

func TestAMistakeInAFleetIsNamedWithItsLineAndShowsNoValue(t *testing.T) {
	const start = "cluster \"a\" {\n  context = \"a\"\n"
	for text, want := range map[string]string{
		"# nothing yet\n": "fleet.hcl: No clusters",
		start + "}\ncluster \"A\" { context = \"b\" }":             "fleet.hcl:4: Duplicate cluster",
		`cluster "../a" { context = "a" }`:                         "fleet.hcl:1: Invalid label",
		`cluster "a" { stage = 1 }`:                                "fleet.hcl:1: Missing argument",
		`cluster "a" { context = "" }`:                             "fleet.hcl:1: Invalid value for context",
		`clusters "a" { context = "a" }`:                           `Did you mean "cluster"?`,
		start + "  snapshot = \"a\"\n}":                            "fleet.hcl:1: Two sources",
		start + "  stage = -1\n}":                                  "fleet.hcl:3: Invalid value for stage",
		start + "  stage = 1.5\n}":                                 "fleet.hcl:3: Invalid value for stage",
		start + "  variables = [\"hunter2\"]\n}":                   "fleet.hcl:3: Invalid value for variables",
		start + "  variables { token = \"hunter2\" }\n}":           "write variables = ...",
		start + "  variables = { token = hunter2 }\n}":             "fleet.hcl:3: ",
		start + "  variables = { token = \"hunter2 }\n}":           "fleet.hcl:3: ",
		start + "  variables = {\n    tokne = \"hunter2\"\n  }\n}": `fleet.hcl:4: Unknown variable`,
		start + "  variables = { token = [\"hunter2\"] }\n}":       "fleet.hcl:3: Invalid value",
		start + "  var_files = [\"../outside.hcl\"]\n}":            "fleet.hcl:3: Cannot read ../outside.hcl",
		start + "  var_files = [\"missing.hcl\"]\n}":               "missing.hcl",
		start + "}": "fleet.hcl:1: Missing variable token",
	} {
		dir := write(t, files{"fleet.hcl": text, "sub/poolform.hcl": named + "variable \"token\" {\n  type = string\n  sensitive = true\n}\n"})
		fleet, err := hcl.ReadFleet(filepath.Join(dir, "fleet.hcl"), dir)
		if err == nil {
			var configuration *hcl.Configuration
			if configuration, err = hcl.Open(filepath.Join(dir, "sub"), hcl.Options{}, fleet); err == nil {
				_, err = configuration.Load(fleet.Clusters[0])
			}
		}
		if !strings.Contains(fmt.Sprint(err), want) || strings.Contains(shown(t, err), "hunter2") {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}
