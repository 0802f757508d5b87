package check

import (
	"iter"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

// nodeFile is a file, a unit or a drop-in, as text.
type nodeFile struct {
	part plan.Part
	name string // the path, the unit, or unit.d/drop-in
	text string // empty if it cannot be read
	// readable is false for a file that was withheld or cannot be decoded.
	readable bool
}

func (p nodeFile) isFile() bool { return p.part.Kind == plan.PartFile }

// isSecret reports whether no fragment of a text may be quoted. The planner's mask knows only whole values.
func (v *view) isSecret(name, text string) bool {
	return redact.InFile(name, []byte(text)) || redact.InText(text) ||
		slices.ContainsFunc(v.Desired.Sensitive, func(value string) bool { return value != "" && strings.Contains(text, value) })
}

// isPrivate reports whether a file is one that published reports withhold. Findings go into those, so they quote none of it.
func (v *view) isPrivate(a *addition) bool {
	file := v.file(a.pools[0].to, a.name)
	if file == nil {
		file = v.file(a.config, a.name)
	}
	return file != nil && redact.Private(file.Mode, []byte(a.text))
}

func (v *view) nodeFiles(mc *mcfgv1.MachineConfig) []nodeFile {
	config := v.config(mc)
	var pieces []nodeFile
	for _, file := range config.Storage.Files {
		text, readable := v.text(mc, file.Path)
		pieces = append(pieces, nodeFile{plan.Part{Kind: plan.PartFile, Name: file.Path}, file.Path, text, readable})
	}
	for _, unit := range config.Systemd.Units {
		add := func(name string, contents *string) {
			if text := ptr.Deref(contents, ""); text != "" {
				pieces = append(pieces, nodeFile{plan.Part{Kind: plan.PartUnit, Name: unit.Name}, name, text, !withheld(text)})
			}
		}
		add(unit.Name, unit.Contents)
		for _, dropin := range unit.Dropins {
			add(unit.Name+".d/"+dropin.Name, dropin.Contents)
		}
	}
	return pieces
}

func (v *view) unit(mc *mcfgv1.MachineConfig, name string) *ignition.Unit {
	units := v.config(mc).Systemd.Units
	for i := range units {
		if units[i].Name == name {
			return &units[i]
		}
	}
	return nil
}

// addition is a file, unit or drop-in that the plan adds to nodes or changes on them. Renaming or adopting a config
// adds nothing.
type addition struct {
	nodeFile
	config *mcfgv1.MachineConfig
	source plan.Source
	pools  []*pool
	old    string // the text that it replaces
}

func (v *view) findAdditions() []*addition {
	// One block makes a config for each of its pools: those are one addition.
	type key struct {
		name, text, old string
		source          plan.Source
	}
	var additions []*addition
	known := map[key]*addition{}
	for _, p := range v.pools {
		var had map[string]string
		for _, source := range p.sources {
			if !v.written(configRef(source)) {
				continue
			}
			if had == nil {
				had = map[string]string{}
				for _, old := range v.nodeFiles(p.from) {
					had[old.name] = old.text
				}
			}
			for _, fresh := range v.nodeFiles(source) {
				if old, there := had[fresh.name]; there && sameText(old, fresh.text) || fresh.isFile() && p.winner(fresh.name) != source {
					continue
				}
				k := key{fresh.name, fresh.text, had[fresh.name], v.source(configRef(source), fresh.part)}
				added := known[k]
				if added == nil {
					added = &addition{nodeFile: fresh, config: source, source: k.source, old: k.old}
					known[k], additions = added, append(additions, added)
				}
				if last(added.pools) != p {
					added.pools = append(added.pools, p)
				}
			}
		}
	}
	return additions
}

// finding places a finding at the addition's line and nodes.
func (a *addition) finding(finding plan.Finding) plan.Finding {
	finding.Source = a.source
	return about(finding, a.pools...)
}

// codeLines yields the lines that are not blank or comments, trimmed, with their numbers.
func codeLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' && line[0] != ';' && !yield(number, line) {
				return
			}
		}
	}
}
