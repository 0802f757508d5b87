package objects

import (
	"bufio"
	"errors"
	"io"
	"strings"

	k8sschema "k8s.io/apimachinery/pkg/runtime/schema"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

func (b *builder) manifest(r *decode.Resource) {
	argument := b.oneOf(r.Block, "content", "object")
	if argument == nil {
		b.errorf(r.Range, "Missing argument", "A manifest block needs content or object.")
		return
	}
	objects := jsonobj.List{argument.Value}
	if argument.Name == "content" {
		var err error
		if objects, err = documents(argument.Text()); err != nil {
			b.invalid(argument, "It is not YAML or JSON with an object: %s.", reason(argument, err))
		}
	}
	for _, object := range objects {
		items := jsonobj.List{object}
		if jsonobj.StringAt(object, "kind") == "List" {
			items = jsonobj.ListAt(object, "items")
		}
		for _, item := range items {
			b.addManifest(r, argument, jsonobj.MapAt(item))
		}
	}
}

func documents(text string) (jsonobj.List, error) {
	var objects jsonobj.List
	reader := k8syaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) && len(objects) > 0 {
			return objects, nil
		} else if errors.Is(err, io.EOF) {
			return nil, errors.New("it is empty")
		}
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		if err != nil {
			return nil, err
		}
		if string(document) != "null" {
			objects = append(objects, jsonobj.Of(document))
		}
	}
}

func (b *builder) addManifest(r *decode.Resource, argument *decode.Argument, object jsonobj.Map) {
	apiVersion, kind, name := jsonobj.StringAt(object, "apiVersion"), jsonobj.StringAt(object, "kind"), jsonobj.StringAt(object, "metadata", "name")
	version, err := k8sschema.ParseGroupVersion(apiVersion)
	if err != nil || apiVersion == "" || kind == "" || name == "" {
		b.invalid(argument, "An object needs apiVersion, kind and metadata.name.")
		return
	}
	d := draft{kind: kube.Lookup(version.Group, kind), form: plan.Whole, name: name, body: object}
	switch {
	case d.kind.Has(kube.Shared), d.kind == kube.Pools.KindInfo && kube.BuiltInPool(name):
		d.form = plan.Keys
	case !d.kind.Has(kube.Owned):
		var known []string
		for _, supported := range (kube.Owned | kube.Shared).Kinds() {
			known = append(known, supported.APIVersion()+" "+supported.Name)
		}
		b.invalid(argument, "poolform does not manage %s.%s", argument.Quote(apiVersion+" "+kind), words.DidYouMean(apiVersion+" "+kind, known))
		return
	}
	if _, err := d.kind.Parse(jsonobj.Encode(object)); err != nil {
		b.invalid(argument, "%s/%s: %s.", kind, name, reason(argument, err))
		return
	}
	if d.kind == kube.MachineConfigs.KindInfo {
		d.body = jsonobj.Map{"metadata": object["metadata"], "spec": jsonobj.Map{}}
		b.mergeBeneath(&d, argument, jsonobj.Clone(jsonobj.MapAt(object, "spec")))
		d.body = object
	} else {
		d.addField("spec", &decode.Argument{Value: object["spec"], Range: argument.Range, Sensitive: argument.Sensitive})
	}
	b.add(r, d)
}
