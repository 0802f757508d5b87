package funcs

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"net/url"
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/poolform/poolform/hcl/internal/syntax"
)

var (
	startsWithFunc  = predicate(strings.HasPrefix)
	endsWithFunc    = predicate(strings.HasSuffix)
	strContainsFunc = predicate(strings.Contains)

	basenameFunc     = mapping(path.Base)
	dirnameFunc      = mapping(path.Dir)
	urlEncodeFunc    = mapping(url.QueryEscape)
	base64EncodeFunc = mapping(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) })

	md5Func    = digest(md5.New)
	sha1Func   = digest(sha1.New)
	sha256Func = digest(sha256.New)
	sha512Func = digest(sha512.New)

	// The escapes are those of systemd.syntax(7), and %% keeps a specifier from being expanded.
	systemdEscapes   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "%", "%%")
	systemdQuoteFunc = mapping(func(s string) string { return `"` + systemdEscapes.Replace(s) + `"` })
)

var base64DecodeFunc = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	data, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err != nil {
		return cty.NilVal, errors.New("the string is not base64")
	}
	return cty.StringVal(string(data)), syntax.Exact(string(data))
}, text("string"))

var replaceFunc = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	if pattern, ok := slashed(args[1].AsString()); ok {
		return stdlib.RegexReplace(args[0], cty.StringVal(pattern), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}, text("string"), text("search"), text("replacement"))

// slashed takes the regular expression out of /.../.
func slashed(search string) (string, bool) {
	if len(search) < 2 || search[0] != '/' || search[len(search)-1] != '/' {
		return "", false
	}
	return search[1 : len(search)-1], true
}

func predicate(test func(s, part string) bool) function.Function {
	return define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, text("string"), text("part"))
}

func mapping(change func(string) string) function.Function {
	return define(cty.String, func(args []cty.Value) (cty.Value, error) {
		return cty.StringVal(change(args[0].AsString())), nil
	}, text("string"))
}

func digest(algorithm func() hash.Hash) function.Function {
	return mapping(func(s string) string { return hex.EncodeToString(sumOf(algorithm, []byte(s))) })
}

func base64Digest(algorithm func() hash.Hash) function.Function {
	return mapping(func(s string) string { return base64.StdEncoding.EncodeToString(sumOf(algorithm, []byte(s))) })
}

func sumOf(algorithm func() hash.Hash, data []byte) []byte {
	sum := algorithm()
	sum.Write(data)
	return sum.Sum(nil)
}
