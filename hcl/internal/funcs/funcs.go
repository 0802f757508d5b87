// Package funcs holds the functions of the language. All are pure, apart from
// reading files: one whose result changed between runs would reboot nodes.
//
// Start at [Table].
package funcs

import (
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/hcl/internal/meter"
	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/words"
)

var pure = map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
	"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
	"signum": stdlib.SignumFunc, "sum": sumFunc,

	"chomp": stdlib.ChompFunc, "endswith": endsWithFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
	"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc,
	"regexall": stdlib.RegexAllFunc, "replace": replaceFunc, "split": stdlib.SplitFunc, "startswith": startsWithFunc,
	"strcontains": strContainsFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc,
	"trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
	"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc, "basename": basenameFunc, "dirname": dirnameFunc,
	"systemdquote": systemdQuoteFunc,

	"alltrue": allTrueFunc, "anytrue": anyTrueFunc, "chunklist": stdlib.ChunklistFunc, "coalesce": coalesceFunc,
	"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
	"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
	"flatten": stdlib.FlattenFunc, "index": indexFunc, "keys": stdlib.KeysFunc, "length": lengthFunc,
	"lookup": lookupFunc, "matchkeys": matchKeysFunc, "merge": stdlib.MergeFunc, "one": oneFunc, "range": rangeFunc,
	"reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc,
	"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc,
	"sort": stdlib.SortFunc, "transpose": transposeFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

	"base64decode": base64DecodeFunc, "base64encode": base64EncodeFunc, "csvdecode": stdlib.CSVDecodeFunc,
	"jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc, "urlencode": urlEncodeFunc,
	"yamldecode": yaml.YAMLDecodeFunc, "yamlencode": yaml.YAMLEncodeFunc,
	"md5": md5Func, "sha1": sha1Func, "sha256": sha256Func, "sha512": sha512Func,
	"base64sha256": base64Digest(sha256.New), "base64sha512": base64Digest(sha512.New),
	"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": toCollection(cty.List), "tomap": toCollection(cty.Map), "toset": toCollection(cty.Set),
	"sensitive": sensitiveFunc, "nonsensitive": nonsensitiveFunc, "issensitive": isSensitiveFunc,

	"cidrhost": cidrHostFunc, "cidrnetmask": cidrNetmaskFunc, "cidrsubnet": cidrSubnetFunc, "cidrsubnets": cidrSubnetsFunc,
	"hostport": hostPortFunc,

	"cpuset": cpuSetFunc, "cpuset_difference": cpuSetDifferenceFunc, "cpuset_intersection": cpuSetIntersectionFunc,
	"cpuset_list": cpuSetListFunc, "cpuset_mask": cpuSetMaskFunc, "cpuset_size": cpuSetSizeFunc, "cpuset_union": cpuSetUnionFunc,
}

// Table gives the functions for the module in a folder, which charge the parser's meter.
func Table(parser *syntax.Parser, folder syntax.Folder) map[string]function.Function {
	table := map[string]function.Function{"try": tryfunc.TryFunc, "can": tryfunc.CanFunc}
	reader := &files{parser: parser, folder: folder, table: table, templates: map[string]*syntax.Argument{}}
	for _, group := range []map[string]function.Function{pure, reader.functions()} {
		for name, inner := range group {
			table[name] = guard(parser.Meter, inner, sizeChecks[name], insertions[name])
		}
	}
	return table
}

// Unknown reports the calls in an argument of functions that table lacks.
func Unknown(argument *syntax.Argument, table map[string]function.Function) (diags hcl.Diagnostics) {
	for _, call := range argument.Calls {
		if _, known := table[call.Name]; known {
			continue
		}
		hint := words.DidYouMean(call.Name, slices.Sorted(maps.Keys(table)))
		if slices.Contains([]string{"timestamp", "plantimestamp", "uuid", "bcrypt"}, call.Name) {
			hint = " Its result would differ on every run, and so reboot nodes on every apply."
		}
		if slices.Contains([]string{"abspath", "pathexpand", "base64gzip"}, call.Name) {
			hint = " Its result could differ between machines or releases, and so reboot nodes. Paths start from the module's folder, and large files are compressed for you."
		}
		diags = append(diags, syntax.Errorf(call.NameRange, "Unknown function", "There is no function %q.%s", call.Name, hint))
	}
	return diags
}

// guard wraps a function: it refuses a result that would be too large before it
// is made, charges for the one that is, and keeps sensitive arguments out of errors.
func guard(m *meter.Meter, inner function.Function, checkSize sizeCheck, inserted *insertion) function.Function {
	open := func(p *function.Parameter) {
		p.AllowMarked, p.AllowNull, p.AllowUnknown, p.AllowDynamicType = true, true, true, true
		if p.Type.IsCollectionType() {
			p.Type = cty.DynamicPseudoType // so that convertCollections converts the argument, and not HCL
		}
	}
	spec := &function.Spec{Params: inner.Params(), VarParam: inner.VarParam(), Type: function.StaticReturnType(cty.DynamicPseudoType)}
	for i := range spec.Params {
		open(&spec.Params[i])
	}
	if spec.VarParam != nil {
		open(spec.VarParam)
	}
	spec.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		args, err := convertCollections(m, inner, args)
		result := cty.DynamicVal
		if err == nil {
			err = checkArguments(m, args, checkSize)
		}
		if err == nil {
			result, err = inner.Call(args)
		}
		if err == nil {
			err = refuseNull(args, result)
		}
		if err == nil {
			err = m.Made(result)
		}
		if err == nil {
			result = followLineBreaks(inner, inserted, args, result)
		}
		switch _, panicked := errors.AsType[function.PanicError](err); {
		case err != nil && slices.ContainsFunc(args, marks.MayBeSecret):
			return cty.DynamicVal, errors.New("the reason is not shown, because an argument is sensitive")
		case panicked:
			return cty.DynamicVal, errors.New("it is not defined for these arguments")
		}
		return result, err
	}
	return function.New(spec)
}

// refuseNull turns an unknown result of known arguments into an error. cty gives such a result for a null that has no
// type, and the block that uses it would then be left out in silence.
func refuseNull(args []cty.Value, result cty.Value) error {
	if result.IsWhollyKnown() || slices.ContainsFunc(args, func(arg cty.Value) bool { return !arg.IsWhollyKnown() }) {
		return nil
	}
	if at := slices.IndexFunc(args, cty.Value.IsNull); at >= 0 {
		return function.NewArgErrorf(at, "it must not be null")
	}
	return errors.New("it is not defined for a collection that holds null")
}

// convertCollections converts the arguments that a function takes as lists, sets or maps.
func convertCollections(m *meter.Meter, f function.Function, args []cty.Value) ([]cty.Value, error) {
	params, converted := f.Params(), slices.Clone(args)
	for i, arg := range args {
		param := f.VarParam()
		if i < len(params) {
			param = &params[i]
		}
		if !param.Type.IsCollectionType() {
			continue
		}
		var err error
		if converted[i], err = m.Convert(arg, param.Type); err != nil {
			return args, function.NewArgError(i, err)
		}
	}
	return converted, nil
}

// toCollection makes tolist, tomap or toset. The conversion of the argument is all that they do.
func toCollection(of func(cty.Type) cty.Type) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "v", Type: of(cty.DynamicPseudoType), AllowNull: true, AllowUnknown: true, AllowMarked: true, AllowDynamicType: true}},
		Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return args[0], nil },
	})
}

func checkArguments(m *meter.Meter, args []cty.Value, checkSize sizeCheck) error {
	for _, arg := range args {
		if arg.Type() == cty.Number { // it may have been a short string until now
			if err := m.Made(arg); err != nil {
				return err
			}
		}
	}
	if checkSize == nil {
		return m.Err()
	}
	plain := make([]cty.Value, len(args))
	for i, arg := range args {
		if plain[i], _ = arg.UnmarkDeep(); !plain[i].IsWhollyKnown() || plain[i].IsNull() {
			return m.Err()
		}
	}
	return checkSize(m, plain)
}

// define makes a function whose arguments are known, not null and without marks.
// A result of the dynamic type takes the type of what impl returns.
func define(result cty.Type, impl func(args []cty.Value) (cty.Value, error), params ...function.Parameter) function.Function {
	return function.New(spec(result, impl, params...))
}

// variadic is like define, with any number of the last parameter.
func variadic(result cty.Type, impl func(args []cty.Value) (cty.Value, error), params ...function.Parameter) function.Function {
	s := spec(result, impl, params[:len(params)-1]...)
	s.VarParam = &params[len(params)-1]
	return function.New(s)
}

func spec(result cty.Type, impl func(args []cty.Value) (cty.Value, error), params ...function.Parameter) *function.Spec {
	return &function.Spec{
		Params: params, Type: function.StaticReturnType(result),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			for _, arg := range args {
				if !arg.IsWhollyKnown() {
					return cty.UnknownVal(result), nil
				}
			}
			return impl(args)
		},
	}
}

func param(name string, t cty.Type) function.Parameter {
	return function.Parameter{Name: name, Type: t}
}

func text(name string) function.Parameter     { return param(name, cty.String) }
func anything(name string) function.Parameter { return param(name, cty.DynamicPseudoType) }

func nullable(name string) function.Parameter {
	return function.Parameter{Name: name, Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true}
}

func onMarks(result cty.Type, impl func(cty.Value) cty.Value) function.Function {
	value := nullable("value")
	value.AllowMarked = true
	return define(result, func(args []cty.Value) (cty.Value, error) { return impl(args[0]), nil }, value)
}

var (
	sensitiveFunc    = onMarks(cty.DynamicPseudoType, func(v cty.Value) cty.Value { return v.Mark(marks.Sensitive) })
	isSensitiveFunc  = onMarks(cty.Bool, func(v cty.Value) cty.Value { return cty.BoolVal(marks.IsSensitive(v)) })
	nonsensitiveFunc = onMarks(cty.DynamicPseudoType, func(v cty.Value) cty.Value {
		plain, found := v.UnmarkDeep()
		delete(found, marks.Sensitive)
		return plain.WithMarks(found)
	})
)
