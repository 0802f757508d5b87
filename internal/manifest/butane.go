package manifest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/vcontext/report"
	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

func isButane(root *yaml.Node) bool {
	return member(root, "variant").key != nil && member(root, "kind").key == nil
}

// readButane gives the MachineConfig that `butane --files-dir DIR` would, where DIR is the file's folder.
func (r *reader) readButane(f file, d decode.Document, root *yaml.Node) error {
	source := plan.Source{File: f.name, Line: root.Line}
	if variant := scalar(root, "variant"); variant != "openshift" {
		if f.found {
			r.others = append(r.others, other{source: source})
			return nil
		}
		return &decode.Error{Line: member(root, "variant").key.Line, Problem: "only Butane's openshift variant makes a MachineConfig", Fix: "Set `variant: openshift`, a version such as 4.18.0, and metadata with a name and a role label."}
	}
	if err := checkLocalFiles(root, f.dir, confine.WorkTree(f.dir, r.options.Root)); err != nil {
		return err
	}
	translated, problems, err := config.TranslateBytes(d.Text, common.TranslateBytesOptions{TranslateOptions: common.TranslateOptions{FilesDir: f.dir}})
	r.reportButane(f, d, root, problems)
	switch {
	case problems.IsFatal():
		return nil
	case err != nil && !plainButaneError(err):
		return d.Explain(err)
	case err != nil:
		return &decode.Error{Line: root.Line, Problem: "Butane refuses the config: " + err.Error(), Fix: "Set version to that of an OpenShift release, such as 4.18.0."}
	}
	raw, err := kubeyaml.YAMLToJSON(translated)
	if err != nil {
		return d.Explain(err)
	}
	machineConfig := jsonobj.Of(raw)
	l := partList{file: f.name}
	l.addConfig(root)
	l.add(plan.PartKernelArguments, "", member(root, "openshift", "kernel_arguments"))
	l.add(plan.PartKernelType, "", member(root, "openshift", "kernel_type"))
	l.add(plan.PartExtensions, "", member(root, "openshift", "extensions"))
	o := literal(source, kube.MachineConfigs.Ref("", jsonobj.StringAt(machineConfig, "metadata", "name")), machineConfig)
	if o.Parts = l.parts; !r.excludes(o.Ref, source) {
		r.objects = append(r.objects, object{Object: o, butane: true})
	}
	return nil
}

// checkLocalFiles refuses a file that Butane would read through a link which leads outside the root.
func checkLocalFiles(node *yaml.Node, dir string, root confine.Root) error {
	for _, p := range members(node) {
		if !strings.HasSuffix(p.key.Value, "local") {
			continue
		}
		for _, name := range append([]*yaml.Node{p.value}, elements(p.value)...) {
			if err := root.Check(filepath.Join(dir, resolved(name).Value)); err != nil {
				return &decode.Error{Line: name.Line, Problem: "the local file cannot be read", Fix: words.Capitalize(err.Error()) + "."}
			}
		}
	}
	for _, child := range node.Content {
		if err := checkLocalFiles(child, dir, root); err != nil {
			return err
		}
	}
	return nil
}

// plainButaneError reports whether an error is one about the version, which quotes nothing else.
func plainButaneError(err error) bool {
	return errors.Is(err, common.ErrInvalidVersion) || errors.As(err, new(common.ErrUnknownVersion))
}

func (r *reader) reportButane(f file, d decode.Document, root *yaml.Node, problems report.Report) {
	for _, entry := range problems.Entries {
		source := plan.Source{File: f.name, Line: root.Line}
		if start := entry.Marker.StartP; start != nil {
			source.Line = d.Line + int(start.Line) - 1
		}
		if entry.Kind.IsFatal() {
			r.addDiagnostic(source, "Butane refuses "+entry.Context.String(), words.Capitalize(entry.Message)+".")
			continue
		}
		r.findings = append(r.findings, plan.Finding{
			Code: plan.CodeButaneWarning, Severity: plan.Warning, Source: source,
			Summary: fmt.Sprintf("Butane warns of %s: %s", entry.Context, entry.Message),
			Detail:  "The MachineConfig is made all the same, as the butane command would.", Fix: "Correct the line, or remove it.",
		})
	}
}
