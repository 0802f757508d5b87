package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	butane "github.com/coreos/butane/config"
	butanecommon "github.com/coreos/butane/config/common"
	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/vcontext/report"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/plan"
)

// versions are those that a config gets unless it names one. All releases that poolform knows read the first.
var versions = []string{"3.2.0", "3.3.0", "3.4.0", "3.5.0"}

// finishIgnition adds what comes from Butane and raw Ignition, and sets the version.
func (b *builder) finishIgnition(r *decode.Resource, d *draft, config jsonobj.Map) {
	var foreign *decode.Argument
	before := len(b.diags)
	if argument := r.Get("ignition"); argument != nil {
		if foreign = argument; argument.Map() == nil {
			b.invalid(argument, "It must be an object. For text in JSON, use jsondecode().")
		}
		b.mergeBeneath(d, argument, jsonobj.Map{"config": jsonobj.Clone(argument.Map())})
	}
	if argument := r.Get("butane"); argument != nil {
		foreign = argument
		b.mergeBeneath(d, argument, b.translate(r, argument))
	}
	candidates := versions
	if hasSpecialMode(config) {
		candidates = versions[2:] // earlier versions drop those bits in silence
	}
	if named := cmp.Or(r.Get("ignition_version").Text(), jsonobj.StringAt(r.Get("ignition").Map(), "ignition", "version")); named != "" {
		candidates, foreign = []string{named}, cmp.Or(foreign, r.Get("ignition_version"))
	}
	var problem error
	for _, version := range candidates {
		jsonobj.Set(config, version, "ignition", "version")
		// The typed blocks hold nothing that the first candidate lacks. The planner validates them.
		if r.Get("butane") == nil && r.Get("ignition") == nil || len(b.diags) > before || strings.HasPrefix(version, "2.") {
			return
		}
		if problem = holds(config); problem == nil {
			return
		}
	}
	b.invalid(foreign, "The Ignition config is not valid: %s.", reason(foreign, problem))
}

func hasSpecialMode(config jsonobj.Map) bool {
	return slices.ContainsFunc(slices.Concat(jsonobj.ListAt(config, "storage", "files"), jsonobj.ListAt(config, "storage", "directories")), func(node jsonobj.Value) bool {
		mode, _ := jsonobj.Get(node, "mode").(int64)
		return mode > 0o777
	})
}

// holds checks that a config is valid and that its version has all its keys.
func holds(config jsonobj.Map) error {
	_, problems, err := v3_5.ParseCompatibleVersion(jsonobj.Encode(config))
	if errors.Is(err, ignerrors.ErrUnknownVersion) {
		return fmt.Errorf("%w: use 3.0.0 to %s", err, versions[len(versions)-1])
	}
	return cmp.Or(faults(problems), err)
}

// faults gives a report's errors, and its warnings of unused keys, which would be settings lost in silence.
func faults(problems report.Report) error {
	var messages []string
	for _, entry := range problems.Entries {
		if entry.Kind.IsFatal() || strings.HasPrefix(strings.ToLower(entry.Message), "unused key") {
			place := strings.TrimPrefix(entry.Context.String(), "$.")
			if line, _ := entry.Marker.Start(); entry.Context.Tag == "yaml" && line > 0 {
				place = fmt.Sprintf("line %d, %s", line, place)
			}
			messages = append(messages, place+": "+entry.Message)
		}
	}
	if len(messages) == 0 {
		return nil
	}
	slices.Sort(messages)
	return errors.New(strings.Join(messages, "; "))
}

// translate gives a MachineConfig's spec for a Butane config. The block, not the config, gives the name and the role.
func (b *builder) translate(r *decode.Resource, argument *decode.Argument) jsonobj.Map {
	options := butanecommon.TranslateBytesOptions{TranslateOptions: butanecommon.TranslateOptions{FilesDir: r.Folder.Path}}
	text := argument.Text()
	var head struct {
		Variant  string      `json:"variant"`
		Metadata jsonobj.Map `json:"metadata"`
	}
	if yaml.Unmarshal([]byte(text), &head) == nil && head.Variant == "openshift" && head.Metadata == nil {
		text += "\nmetadata: {name: unnamed, labels: {machineconfiguration.openshift.io/role: worker}}\n"
	}
	translated, problems, err := butane.TranslateBytes([]byte(text), options)
	if err = cmp.Or(faults(problems), err); err == nil {
		translated, err = yaml.YAMLToJSON(translated)
	}
	if _ = b.meter.Text(len(translated)); err != nil {
		b.invalid(argument, "Butane refuses it: %s.", reason(argument, err))
		return nil
	}
	object := jsonobj.Of(translated)
	spec := jsonobj.MapAt(object, "spec")
	if spec == nil { // other variants give bare Ignition
		spec = jsonobj.Map{"config": object}
	}
	jsonobj.Remove(spec, "config", "ignition", "version")
	return spec
}

// mergeBeneath puts a spec from argument beneath what the block's own fields have made.
func (b *builder) mergeBeneath(d *draft, argument *decode.Argument, spec jsonobj.Map) {
	jsonobj.DropNulls(spec)
	note := func(kind plan.PartKind, name string) {
		part := plan.Part{Kind: kind, Name: name}
		at := slices.IndexFunc(d.parts, func(other plan.DeclaredPart) bool { return other.Part == part })
		switch {
		case at < 0:
			d.addPart(kind, name, argument.Range, argument.Sensitive)
		case name == "":
			d.parts[at].Sensitive = d.parts[at].Sensitive || argument.Sensitive
		default:
			b.invalid(argument, "It declares the %s %s, and so does %s. Keep one.", kind, argument.Quote(name), d.parts[at].Source)
		}
	}
	for _, file := range jsonobj.ListAt(spec, "config", "storage", "files") {
		note(plan.PartFile, jsonobj.StringAt(file, "path"))
	}
	for _, unit := range jsonobj.ListAt(spec, "config", "systemd", "units") {
		note(plan.PartUnit, jsonobj.StringAt(unit, "name"))
	}
	for _, user := range jsonobj.ListAt(spec, "config", "passwd", "users") {
		note(plan.PartUser, jsonobj.StringAt(user, "name"))
	}
	own := jsonobj.MapAt(d.body, "spec")
	jsonobj.Leaves(spec, nil, func(path []string, value jsonobj.Value) {
		if kind, ok := specParts[path[0]]; ok {
			note(kind, "")
		}
		if !slices.Contains([]string{"files", "units", "users"}, path[len(path)-1]) {
			d.addPart(plan.PartField, "spec."+strings.Join(path, "."), argument.Range, argument.Sensitive)
		}
		list, isList := value.(jsonobj.List)
		inner, isMap := value.(jsonobj.Map)
		switch present := jsonobj.Get(own, path...); {
		case isList:
			jsonobj.Set(own, slices.Concat(list, jsonobj.ListAt(present)), path...)
		case present == nil:
			jsonobj.Set(own, value, path...)
		case (!isMap || len(inner) > 0) && !jsonobj.Equal(present, value):
			b.invalid(argument, "It sets %s, and so does the block. Keep one.", strings.Join(path, "."))
		}
	})
}
