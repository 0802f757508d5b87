package objects

import (
	"encoding/base64"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	butaneutil "github.com/coreos/butane/base/util"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/hcl/internal/marks"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// compressFrom is the size from which a file is gzipped, to stay within etcd's limit on an object.
const compressFrom = 64 << 10

// specParts gives the kind of part of the fields that a node's daemon compares one by one.
var specParts = map[string]plan.PartKind{
	"kernelArguments": plan.PartKernelArguments, "kernelType": plan.PartKernelType,
	"extensions": plan.PartExtensions, "osImageURL": plan.PartOSImage,
}

func (b *builder) machineConfig(r *decode.Resource) {
	d := newDraft(kube.MachineConfigs.KindInfo, r)
	b.oneOf(r.Block, "name", "priority")
	for _, argument := range r.Arguments {
		if kind, ok := specParts[strings.TrimPrefix(argument.Field.Path, "spec.")]; ok {
			d.addPart(kind, "", argument.Range, argument.Sensitive)
		}
	}
	if arguments := r.Get("kernel_arguments"); slices.ContainsFunc(arguments.Strings(), hasLineBreak) {
		b.invalid(arguments, "A kernel argument cannot have a line break.")
	}
	config := jsonobj.Map{}
	jsonobj.Set(d.body, config, "spec", "config")
	b.storage(r, &d, config)
	b.units(r, &d, config)
	b.user(r, &d, config)
	b.finishIgnition(r, &d, config)

	switch pools := r.Get("pools"); {
	case len(pools.Strings()) > 0:
		for _, d.pools = range b.targetsOf(r) {
			d.name, d.labels = nameFor(r, d.pools[0]), jsonobj.Map{kube.RoleLabel: d.pools[0]}
			b.add(r, d)
		}
	case r.Get("name") != nil && (pools != nil || r.Get("labels") != nil):
		b.add(r, d)
	case pools == nil:
		b.missingPools(r, "")
	}
}

func hasLineBreak(text string) bool { return strings.ContainsAny(text, "\r\n") }

func appendAt(object jsonobj.Map, entry jsonobj.Value, path ...string) {
	jsonobj.Set(object, append(jsonobj.ListAt(object, path...), entry), path...)
}

func (b *builder) storage(r *decode.Resource, d *draft, config jsonobj.Map) {
	var nodes []*decode.Block
	for _, block := range r.Blocks {
		if block.Schema.LabelPath != "path" {
			continue
		}
		nodes = append(nodes, block)
		if !path.IsAbs(block.Label) || path.Clean(block.Label) != block.Label || strings.ContainsAny(block.Label, "\x00\r\n") {
			b.errorf(block.Range, "Invalid path", "A path on the node must be absolute and in its shortest form, like %q.", path.Join("/", strings.TrimSpace(block.Label)))
		}
		entry := block.JSON()
		if block.Schema.Type == "file" {
			b.fileContents(r, block, entry)
		}
		appendAt(config, entry, "storage", path.Ext(block.Schema.Path)[1:])
		d.addPart(plan.PartFile, block.Label, block.Range, block.Sensitive())
	}
	b.unique(nodes)
}

var keyedPlaces = regexp.MustCompile(`^/etc/(crio/|containers/.*\.conf$|systemd/|tuned/|sysctl\.)`)

// keyed reports whether a file is known to be made of key=value lines.
func keyed(name string) bool { return path.Ext(name) == ".toml" || keyedPlaces.MatchString(name) }

func (b *builder) fileContents(r *decode.Resource, block *decode.Block, entry jsonobj.Map) {
	if block.Bare {
		b.errorf(block.Range, "Missing argument", `A file block needs content or source. For an empty file, write content = "".`)
	}
	data, ok := b.contents(r, block, keyed(block.Label))
	if !ok {
		return
	}
	// An explicit "" keeps a file from inheriting gzip from the one that it overrides.
	source, compression, err := butaneutil.MakeDataURL(data, nil, len(data) >= compressFrom)
	if err != nil {
		b.errorf(block.Range, "Cannot encode the file", "%s.", err)
		return
	}
	jsonobj.Set(entry, source, "contents", "source")
	jsonobj.Set(entry, *compression, "contents", "compression")
}

// contents gives the bytes of a file, a unit or a drop-in, and whether it has any.
func (b *builder) contents(r *decode.Resource, block *decode.Block, hasKeys bool) ([]byte, bool) {
	argument := b.oneOf(block, "content", "source", "content_base64")
	if argument == nil {
		return nil, false
	}
	switch argument.Name {
	case "source":
		data, err := r.Folder.Read(argument.Text())
		if err != nil {
			b.invalid(argument, "Cannot read %s: %s.", argument.Quote(r.Folder.Show(argument.Text())), err)
		}
		return data, b.meter.Text(len(data)) == nil && err == nil
	case "content_base64":
		data, err := base64.StdEncoding.DecodeString(argument.Text())
		if err != nil {
			b.invalid(argument, "It is not base64: %s.", err)
		}
		return data, err == nil
	}
	if hasKeys {
		b.keepsValues(argument, block.Schema.Type != "file" || strings.HasPrefix(block.Label, "/etc/systemd/"))
	}
	return []byte(argument.Text()), true
}

// keepsValues refuses text in which an interpolated value would add keys of its own.
// Only for systemd does a backslash continue a line.
func (b *builder) keepsValues(argument *decode.Argument, systemd bool) {
	if at := slices.IndexFunc(argument.LineBreaks, func(mark marks.LineBreak) bool { return !systemd || !mark.Continued }); at >= 0 {
		b.errorf(argument.LineBreaks[at].At, "Line break in a value", "What follows the break would be read as further settings. "+
			"Remove it, or quote the value with systemdquote() or, for TOML, jsonencode(). To insert whole lines, start a line with the interpolation.")
	}
}

var unitName = regexp.MustCompile(`^[^/\s]+\.(service|socket|device|mount|automount|swap|target|path|timer|snapshot|slice|scope)$`)

func (b *builder) units(r *decode.Resource, d *draft, config jsonobj.Map) {
	units := r.All("unit")
	b.unique(units)
	for _, unit := range units {
		if !unitName.MatchString(unit.Label) {
			b.errorf(unit.Range, "Invalid unit name", `A unit's name ends in its type, like "chronyd.service" or "backup.timer", and has no slash or space.`)
		}
		entry := b.unitText(r, unit)
		b.unique(unit.Blocks)
		for _, dropin := range unit.Blocks {
			if path.Ext(dropin.Label) != ".conf" || strings.ContainsAny(dropin.Label, "/\r\n") {
				b.errorf(dropin.Range, "Invalid drop-in name", `A drop-in's name ends in .conf, like "10-limits.conf", and has no slash.`)
			}
			appendAt(entry, b.unitText(r, dropin), "dropins")
		}
		appendAt(config, entry, "systemd", "units")
		d.addPart(plan.PartUnit, unit.Label, unit.Range, unit.Sensitive())
	}
}

func (b *builder) unitText(r *decode.Resource, block *decode.Block) jsonobj.Map {
	entry := block.JSON()
	if data, ok := b.contents(r, block, true); ok {
		if entry["contents"] = string(data); !utf8.Valid(data) {
			b.invalid(block.Get("source"), "A unit must be UTF-8 text.")
		}
	}
	return entry
}

func (b *builder) user(r *decode.Resource, d *draft, config jsonobj.Map) {
	user := jsonobj.Map{"name": "core"}
	hash, keys := r.Get("password_hash"), r.Get("ssh_keys")
	if hash != nil {
		user["passwordHash"] = hash.Value
		d.addPart(plan.PartUser, "core", hash.Range, false) // reports never show a hash, and the keys need not be hidden with it
	}
	if len(keys.Strings()) > 0 {
		if slices.ContainsFunc(keys.Strings(), func(key string) bool { return strings.Contains(key, "PRIVATE KEY") }) {
			b.invalid(keys, "This is a private key. Give the public one, from the file that ends in .pub.")
		}
		user["sshAuthorizedKeys"] = keys.Value
		d.addPart(plan.PartUser, "core", keys.Range, keys.Sensitive)
	}
	if len(user) > 1 {
		appendAt(config, user, "passwd", "users")
	}
}
