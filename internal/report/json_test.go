package report

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/poolform/poolform/plan"
)

// closedSchema is the published schema, made to refuse keys that it does not describe.
func closedSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	text, err := os.ReadFile("../../schema/plan.v1.json")
	if err != nil {
		t.Fatal(err)
	}
	closed := regexp.MustCompile(`"properties":`).ReplaceAllString(string(text), `"additionalProperties": false, "properties":`)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(closed))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("plan.json", document); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("plan.json")
}

func TestJSONFitsThePublishedSchema(t *testing.T) {
	schema := closedSchema(t)
	validate := func(text string) error {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(document)
	}
	whole := printed(t, func(w io.Writer) error { return JSON(w, sample()) })
	for name, text := range map[string]string{
		"whole":    whole,
		"empty":    printed(t, func(w io.Writer) error { return JSON(w, &plan.Plan{}) }),
		"clusters": printed(t, func(w io.Writer) error { return fleetAsJSON(w, sampleMembers()) }),
	} {
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if validate(strings.Replace(whole, `"action": "reboot"`, `"action": "restart"`, 1)) == nil {
		t.Error("the schema accepts an action that does not exist")
	}
}

func TestWhatCannotBeKnownIsNullAndNotEmpty(t *testing.T) {
	document := planToJSON(sample())
	if pool := document.Pools[3]; pool.Rendered != nil || pool.KernelArguments.After != nil {
		t.Errorf("unknown values are shown as known: %+v", pool)
	}
	if after := document.Pools[0].KernelArguments.After; after == nil || len(after) != 0 {
		t.Errorf("no arguments are shown as %#v", after)
	}
	if document.Nodes[1].Pool != nil {
		t.Error("a node in no pool has one")
	}
}
