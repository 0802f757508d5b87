package manifest

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/manifest/decode"
)

var (
	missingParameter = blank{
		marker: "poolform-missing-parameter",
		why:    "It uses a parameter of its Template that is random, or that has no value.",
		fix:    "Give the values, as in `oc process --local -f FILE -p NAME=VALUE | poolform plan -f -`.",
	}
	textParameter = regexp.MustCompile(`\$\{\w+\}`)
	jsonParameter = regexp.MustCompile(`^\$\{\{(\w+)\}\}$`)
)

// readTemplate reads an OpenShift Template as `oc process` does when it is given no values.
func (r *reader) readTemplate(f file, template jsonobj.Map, node *yaml.Node) {
	values := map[string]string{}
	for _, parameter := range jsonobj.ListAt(template, "parameters") {
		name, value := jsonobj.StringAt(parameter, "name"), jsonobj.StringAt(parameter, "value")
		if value == "" && (jsonobj.Get(parameter, "required") == true || jsonobj.StringAt(parameter, "generate") != "") {
			value = missingParameter.marker
		}
		values[name] = value
	}
	labels := jsonobj.MapAt(r.substitute(template["labels"], values))
	f = f.with(func(w *wrapper) { w.prunes, w.blanks = true, append(w.blanks, missingParameter) })
	for item, at := range itemsAt(template, node, "objects") {
		object := jsonobj.MapAt(r.substitute(item, values))
		if r.expanded > decode.MaxExpansion {
			r.addDiagnostic(f.source(at), fmt.Sprintf("The parameters of Templates expand to more than %d MiB", decode.MaxExpansion>>20), "Use large values less often.")
			return
		}
		if object == nil {
			continue
		}
		for name, value := range labels {
			jsonobj.Set(object, value, "metadata", "labels", name)
		}
		r.readValue(f, object, at, typeMeta{})
	}
}

// substitute returns a copy with the parameters filled in, in keys too. A name that is no parameter stays, as a shell
// script's variables must. Upstream: EvaluateParameterSubstitution.
func (r *reader) substitute(value jsonobj.Value, parameters map[string]string) jsonobj.Value {
	lookUp := func(name string) (string, bool) {
		text, found := parameters[name]
		r.expanded += len(text)
		return text, found && r.expanded <= decode.MaxExpansion
	}
	inText := func(text string) string {
		return textParameter.ReplaceAllStringFunc(text, func(reference string) string {
			if filled, found := lookUp(strings.Trim(reference, "${}")); found {
				return filled
			}
			return reference
		})
	}
	switch value := value.(type) {
	case string:
		if name := jsonParameter.FindStringSubmatch(value); name != nil {
			if filled, found := lookUp(name[1]); found {
				var parsed jsonobj.Value
				if kjson.Unmarshal([]byte(filled), &parsed) != nil {
					return filled
				}
				return parsed
			}
		}
		return inText(value)
	case jsonobj.Map:
		filled := make(jsonobj.Map, len(value))
		for key, inner := range value {
			filled[inText(key)] = r.substitute(inner, parameters)
		}
		return filled
	case jsonobj.List:
		filled := make(jsonobj.List, len(value))
		for i, inner := range value {
			filled[i] = r.substitute(inner, parameters)
		}
		return filled
	}
	return value
}
