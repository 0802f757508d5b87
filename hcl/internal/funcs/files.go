package funcs

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/words"
)

// MaxTemplateDepth bounds templates that call templatefile.
const MaxTemplateDepth = 16

// fileCost is the meter's charge for going to the disk.
const fileCost = 20

// files holds the functions that read a module's files.
type files struct {
	parser    *syntax.Parser
	folder    syntax.Folder
	table     map[string]function.Function
	templates map[string]*syntax.Argument
	depth     int
}

func (f *files) functions() map[string]function.Function {
	reading := func(encode func([]byte) (string, error)) function.Function {
		return define(cty.String, func(args []cty.Value) (cty.Value, error) {
			content, err := f.read(args[0].AsString(), encode)
			return cty.StringVal(content), err
		}, text("path"))
	}
	summing := func(algorithm func() hash.Hash, encode func([]byte) string) function.Function {
		return reading(func(data []byte) (string, error) { return encode(sumOf(algorithm, data)), nil })
	}
	return map[string]function.Function{
		"file":             reading(asText),
		"filebase64":       reading(func(data []byte) (string, error) { return base64.StdEncoding.EncodeToString(data), nil }),
		"filemd5":          summing(md5.New, hex.EncodeToString),
		"filesha1":         summing(sha1.New, hex.EncodeToString),
		"filesha256":       summing(sha256.New, hex.EncodeToString),
		"filesha512":       summing(sha512.New, hex.EncodeToString),
		"filebase64sha256": summing(sha256.New, base64.StdEncoding.EncodeToString),
		"filebase64sha512": summing(sha512.New, base64.StdEncoding.EncodeToString),
		"fileexists": define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
			if err := f.check(args[0].AsString()); err != nil {
				return cty.NilVal, err
			}
			info, err := os.Stat(f.folder.Locate(args[0].AsString()))
			return cty.BoolVal(err == nil && info.Mode().IsRegular()), f.parser.Meter.Step(fileCost)
		}, text("path")),
		"fileset":      define(cty.Set(cty.String), f.set, text("path"), text("pattern")),
		"templatefile": define(cty.String, f.render, text("path"), anything("vars")),
	}
}

func asText(data []byte) (string, error) {
	decoded, err := decode.Text(data)
	if err != nil {
		return "", fmt.Errorf("%w For other bytes, use a file's `source`", err)
	}
	return string(decoded), syntax.Exact(string(decoded))
}

func (f *files) read(name string, encode func([]byte) (string, error)) (string, error) {
	data, err := f.folder.Read(name)
	var content string
	if err == nil {
		content, err = encode(data)
	}
	if err != nil {
		return "", function.NewArgErrorf(0, "cannot read %s: %s", f.folder.Show(name), err)
	}
	return content, errors.Join(f.parser.Meter.Step(fileCost), f.parser.Meter.Text(len(data)))
}

// check refuses to look at a path that may not be read.
func (f *files) check(name string) error {
	if err := f.folder.Root.Check(f.folder.Locate(name)); err != nil {
		return function.NewArgErrorf(0, "cannot read %s: %s", f.folder.Show(name), err)
	}
	return nil
}

func (f *files) set(args []cty.Value) (cty.Value, error) {
	pattern := path.Clean(args[1].AsString())
	// Matching backtracks at each ** and each {a,b}, which the meter cannot count.
	if !doublestar.ValidatePattern(pattern) || strings.Count(pattern, "**") > 2 || strings.Contains(pattern, "{") {
		return cty.NilVal, function.NewArgErrorf(1, "a pattern may use *, ?, [a-z] and up to two **")
	}
	if err := f.check(args[0].AsString()); err != nil {
		return cty.NilVal, err
	}
	root := os.DirFS(f.folder.Locate(args[0].AsString()))
	var names []cty.Value
	// A folder that is missing is an error, not an empty set, which would delete every file from the nodes.
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("cannot read the folder %s", f.folder.Show(path.Join(args[0].AsString(), name)))
		}
		tooDeep := strings.Count(name, "/") >= strings.Count(pattern, "/") && !strings.Contains(pattern, "**")
		if entry.IsDir() && name != "." && (tooDeep || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if entry.Type() == fs.ModeSymlink && (!tooDeep || doublestar.MatchUnvalidated(pattern, name)) {
			link := path.Join(args[0].AsString(), name)
			if err := f.check(link); err != nil {
				return err
			}
			if info, err := fs.Stat(root, name); err == nil && info.IsDir() && !tooDeep && !strings.HasPrefix(entry.Name(), ".") {
				return fmt.Errorf("%s is a link to a folder, whose files would be missing from the set. Give that folder a fileset of its own", f.folder.Show(link))
			}
		}
		if doublestar.MatchUnvalidated(pattern, name) {
			if info, err := fs.Stat(root, name); err == nil && info.Mode().IsRegular() {
				names = append(names, cty.StringVal(name))
			}
		}
		return f.parser.Meter.Step(fileCost)
	})
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String), err
	}
	return cty.SetVal(names), err
}

func (f *files) render(args []cty.Value) (cty.Value, error) {
	if t := args[1].Type(); !t.IsObjectType() && !t.IsMapType() {
		return cty.NilVal, function.NewArgErrorf(1, "it must be a map or an object")
	}
	if f.depth++; f.depth > MaxTemplateDepth {
		_ = f.parser.Meter.Refuse("templates call templatefile more than %d deep", MaxTemplateDepth)
	}
	defer func() { f.depth-- }()
	template, err := f.template(args[0].AsString())
	if err == nil {
		err = f.parser.Meter.Step(fileCost + template.Cost)
	}
	if err != nil {
		return cty.NilVal, err
	}
	vars := args[1].AsValueMap()
	for _, reference := range template.References {
		name := reference.RootName()
		if _, given := vars[name]; !given {
			return cty.NilVal, function.NewArgErrorf(1, "%s uses %q, which is not among them.%s", syntax.Line(reference.SourceRange()), name,
				words.DidYouMean(name, slices.Sorted(maps.Keys(vars))))
		}
	}
	value, diags := template.Expr.Value(&hcl.EvalContext{Variables: vars, Functions: f.table})
	if diags.HasErrors() {
		return cty.NilVal, first(diags)
	}
	if value, err = convert.Convert(value, cty.String); err != nil || value.IsNull() {
		return cty.NilVal, errors.New("the template does not give a string")
	}
	return value, nil
}

func (f *files) template(name string) (*syntax.Argument, error) {
	if template := f.templates[name]; template != nil {
		return template, nil
	}
	source, err := f.read(name, asText)
	if err != nil {
		return nil, err
	}
	template, diags := f.parser.Template(f.folder.Show(name), []byte(source))
	if !diags.HasErrors() {
		diags = Unknown(template, f.table)
	}
	if diags.HasErrors() {
		return nil, first(diags)
	}
	f.templates[name] = template
	return template, nil
}

// first gives a template's first mistake as the error of the call.
func first(diags hcl.Diagnostics) error {
	return fmt.Errorf("%s: %s", syntax.Line(*diags[0].Subject), strings.TrimSuffix(diags[0].Detail, "."))
}
