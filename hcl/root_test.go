package hcl_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolform/poolform/hcl"
)

func TestAConfigurationReadsNothingOutsideItsRoot(t *testing.T) {
	const outside, git = "it is outside", "Git's own folder"
	value := func(expression string) string { return `output "a" { value = ` + expression + ` }` }
	for text, want := range map[string]string{
		value(`file("../shared.txt")`):                  "",
		value(`file("near")`):                           "",
		value(`file("../../token")`):                    outside,
		value(`filesha256("${path.root}/../../token")`): outside,
		value(`templatefile("far", {})`):                outside,
		value(`file("up/token")`):                       outside,
		value(`fileexists("../../missing")`):            outside,
		value(`fileexists("dangling")`):                 outside,
		value(`fileset("../..", "*")`):                  outside,
		value(`fileset(".", "fa?")`):                    outside,
		value(`file("../.git/config")`):                 git,
		`module "m" { source = "../../module" }`:        outside,
		"machine_config \"a\" {\n pools = [\"worker\"]\n file \"/etc/a\" { source = \"far\" }\n}": outside,
	} {
		top := write(t, files{
			"token": "hunter2", "module/main.hcl": "", "repo/.git/config": "hunter2", "repo/shared.txt": "a",
			"repo/nodes/main.hcl": "poolform { name = \"a\" }\n" + text,
		})
		dir := filepath.Join(top, "repo", "nodes")
		for name, target := range map[string]string{"near": "../shared.txt", "far": filepath.Join(top, "token"), "up": "../..", "dangling": "../../missing"} {
			if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
		}
		_, err := hcl.Load(dir, hcl.Options{})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
		if _, err := hcl.Load(dir, hcl.Options{Root: top}); (err != nil) != (want == git) {
			t.Errorf("%s, with a wider root: %v", text, err)
		}
	}
}

func TestWithoutAWorkTreeTheFolderIsTheRootAndLinkedFilesCount(t *testing.T) {
	top := write(t, files{"token": "a = hunter2", "nodes/main.hcl": "poolform { name = \"a\" }\noutput \"a\" { value = file(\"../token\") }"})
	dir := filepath.Join(top, "nodes")
	_, reading := hcl.Load(dir, hcl.Options{})
	if err := errors.Join(os.Symlink("../token", filepath.Join(dir, "values")), os.Symlink("../token", filepath.Join(dir, "more.hcl"))); err != nil {
		t.Fatal(err)
	}
	_, linkedValues := hcl.Load(dir, hcl.Options{VarFiles: []string{filepath.Join(dir, "values")}})
	_, linkedFile := hcl.Load(dir, hcl.Options{})
	for _, err := range []error{reading, linkedValues, linkedFile} {
		if err == nil || !strings.Contains(err.Error(), "is outside") {
			t.Errorf("got %v", err)
		}
	}
}

func TestNoFunctionDropsABlockBecauseOfANull(t *testing.T) {
	for _, call := range []string{
		`contains(["a"], null)`, `contains([null], "a")`, `length(null)`, `concat(null, [])`, `merge({}, null)`, `flatten(null)`, `keys(null)`, `lookup(null, "a", 1)`,
		`element(null, 0)`, `jsonencode(null)`, `yamlencode(null)`, `tostring(null)`, `coalesce(null, 1)`, `format("%v", null)`, `zipmap(["a"], null)`, `values(null)`,
		`reverse(null)`, `slice(null, 0, 0)`, `setproduct(null, [1])`, `index([1], null)`, `distinct([null])`, `coalescelist(null, [1])`, `formatlist("%v", null)`, `flatten([null])`,
	} {
		text := "poolform { name = \"a\" }\nmachine_config \"a\" {\n pools = [\"worker\"]\n kernel_arguments = " + call + " == 1 ? [\"a\"] : [\"b\"]\n}"
		if desired, err := hcl.Load(write(t, files{"main.hcl": text}), hcl.Options{}); err == nil && len(desired.Objects) != 1 {
			t.Errorf("%s drops the block in silence", call)
		}
	}
}
