package sensitive

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// PartArgument marks one kernel argument of a rendered config. Its Name is the
// argument's index, which is stable because a rendered config never changes.
const PartArgument plan.PartKind = "kernel_argument"

// ShortestValue keeps a sensitive "1" from marking every string with a 1 in it.
const ShortestValue = 6

// Argument returns the kernel argument that a PartArgument stands for in an object, or nothing.
func Argument(o *kube.Object, part plan.Part) string {
	config := kube.MachineConfigs.Of(o)
	if index, err := strconv.Atoi(part.Name); part.Kind == PartArgument && err == nil && config != nil && index >= 0 && index < len(config.Spec.KernelArguments) {
		return config.Spec.KernelArguments[index]
	}
	return ""
}

// WithParts returns the value of kube.SensitiveAnnotation with parts added.
func WithParts(annotation string, parts []plan.Part) string {
	names := lists.Map(slices.Concat(Marked(annotation), parts), Name)
	encoded, _ := json.Marshal(slices.Compact(slices.Sorted(slices.Values(names)))) // strings always encode
	return string(encoded)
}

// InRendered returns the parts of a rendered config that hold what an object marks as sensitive.
// Nodes go on running that config after the object has changed or gone, so it needs marks of its own then.
func InRendered(model *mco.Model, o *kube.Object, rendered *mcfgv1.MachineConfig) []plan.Part {
	config, _ := model.Config(rendered) // nothing is shown of one that cannot be read
	root := jsonobj.Of(o.JSON)
	var parts []plan.Part
	for _, part := range MarkedOn(o) {
		copies, values := Copies(o.Kind, o.JSON, part)
		values = append(values, scalars(Value(root, part))...)
		holds := func(text string, shortest int) bool {
			return slices.ContainsFunc(values, func(value string) bool {
				return text == value || len(value) >= shortest && strings.Contains(text, value)
			})
		}
		switch part.Kind {
		case plan.PartFile:
			if ignition.Find(config, part.Name) != nil {
				parts = append(parts, part)
			}
		case plan.PartUnit:
			if slices.ContainsFunc(config.Systemd.Units, func(unit ignition.Unit) bool { return unit.Name == part.Name }) {
				parts = append(parts, part)
			}
		case plan.PartUser:
			if holds(string(rendered.Spec.Config.Raw), ShortestValue) {
				parts = append(parts, part)
			}
		case plan.PartOSImage:
			if holds(rendered.Spec.OSImageURL, ShortestValue) {
				parts = append(parts, part)
			}
		case plan.PartField:
			for _, file := range config.Storage.Files {
				found, shortest := plan.Part{Kind: plan.PartFile, Name: file.Path}, ShortestValue
				if slices.Contains(copies, found) {
					shortest = 1
				}
				if contents, _ := ignition.Contents(file); holds(string(contents), shortest) {
					parts = append(parts, found)
				}
			}
		}
		for i, argument := range rendered.Spec.KernelArguments {
			if holds(argument, ShortestValue) {
				parts = append(parts, plan.Part{Kind: PartArgument, Name: strconv.Itoa(i)})
			}
		}
	}
	return parts
}

// Value returns the value of a part that is neither a file nor a unit.
func Value(root jsonobj.Map, part plan.Part) jsonobj.Value {
	switch part.Kind {
	case plan.PartKernelArguments:
		return jsonobj.Get(root, "spec", "kernelArguments")
	case plan.PartOSImage:
		return jsonobj.Get(root, "spec", "osImageURL")
	case plan.PartUser:
		var keys jsonobj.List
		for _, user := range jsonobj.ListAt(root, "spec", "config", "passwd", "users") {
			keys = append(keys, jsonobj.Get(user, "sshAuthorizedKeys"))
		}
		return keys
	case plan.PartField:
		return field(root, part.Name)
	}
	return nil
}

// field follows a dotted path, whose keys may hold dots themselves. A list on
// the way is taken whole, which hides too much rather than too little.
func field(value jsonobj.Value, path string) jsonobj.Value {
	object, ok := value.(jsonobj.Map)
	if !ok || path == "" {
		return value
	}
	var found jsonobj.List
	for key, member := range object {
		if rest, under := strings.CutPrefix(path, key); under && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			found = append(found, field(member, strings.TrimPrefix(rest, ".")))
		}
	}
	return found
}

// scalars lists the strings and numbers in a value, but for the names of its entries.
func scalars(value jsonobj.Value) (found []string) {
	switch value := value.(type) {
	case jsonobj.Map:
		for key, inner := range value {
			if key != "name" {
				found = append(found, scalars(inner)...)
			}
		}
	case jsonobj.List:
		for _, inner := range value {
			found = append(found, scalars(inner)...)
		}
	case string, int64, float64:
		if text := fmt.Sprint(value); text != "" {
			found = append(found, text)
		}
	}
	return found
}
