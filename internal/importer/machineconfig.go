package importer

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/plan"
)

// rolePlace stands for the role in the name that several configs share.
const rolePlace = "\x00"

// fold joins the MachineConfigs for master and worker that differ in nothing
// else, and works out which names the language would give by itself.
func fold(items []*item) []*item {
	var folded []*item
	twins := map[string]*item{}
	for _, it := range items {
		if role := it.takeRole(); role == kube.MasterPool || role == kube.WorkerPool {
			key := it.pattern() + string(jsonobj.Encode(jsonobj.List{it.rest, it.sensitive}))
			if twin := twins[key]; twin != nil {
				twin.refs, twin.roles = append(twin.refs, it.refs...), append(twin.roles, role)
				continue
			}
			twins[key] = it
		}
		folded = append(folded, it)
	}
	// Only one block can have a label. It goes to the one for the most pools.
	byStem := map[string]*item{}
	for _, it := range folded {
		if _, stem := it.conventional(); stem != "" && (byStem[stem] == nil || len(it.roles) > len(byStem[stem].roles)) {
			byStem[stem] = it
		}
	}
	for stem, it := range byStem {
		it.derived, it.labels[schema.MachineConfig.Type+"."+stem] = true, true
	}
	return folded
}

// takeRole moves a MachineConfig's role out of its labels, if a pool of that name is sure to exist.
func (it *item) takeRole() string {
	role := it.source.Meta.GetLabels()[kube.RoleLabel]
	if it.source.Kind != kube.MachineConfigs.KindInfo || !it.hasPool(role) {
		return ""
	}
	jsonobj.Remove(it.rest, "metadata", "labels", kube.RoleLabel)
	it.roles = []string{role}
	return role
}

// pattern gives the name with the role, where it is a word of the name, left open.
func (it *item) pattern() string {
	name := "-" + it.source.Meta.GetName() + "-"
	if len(it.roles) > 0 {
		name = strings.Replace(name, "-"+it.roles[0]+"-", "-"+rolePlace+"-", 1)
	}
	return name[1 : len(name)-1]
}

var conventionalName = regexp.MustCompile(`^(\d\d)-` + rolePlace + `-([a-z][a-z0-9]*(?:-[a-z0-9]+)*)$`)

// conventional splits a name of the form <priority>-<pool>-<label>.
func (it *item) conventional() (priority, stem string) {
	if parts := conventionalName.FindStringSubmatch(it.pattern()); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

func (it *item) machineConfig() *block {
	b := it.machineConfigHead()
	raw := jsonobj.MapAt(take(it.rest, "spec.config"))
	for field, value := range jsonobj.MapAt(it.rest, "spec") { // what the operator's Go type adds
		if elements, isList := value.(jsonobj.List); value == "" || value == false || isList && len(elements) == 0 {
			jsonobj.Set(it.rest, nil, "spec", field)
		}
	}
	b.arguments = append(b.arguments, it.fields(schema.MachineConfig.Fields, it.rest)...)

	parsed, err := ignition.Parse(kube.MachineConfigs.Of(it.source).Spec.Config.Raw, ignition.Newest)
	if err != nil {
		it.fail("its Ignition config is not valid, as `poolform plan` explains")
		return b
	}
	encoded, _ := ignition.Encode(parsed) // it was decoded from JSON
	config := jsonobj.Of(encoded)
	jsonobj.Set(config, nil, "ignition", "version")
	it.keepModes(b, config, raw)
	it.user(b, config)
	it.storage(b, config, parsed)
	it.units(b, config)
	if prune(config); len(config) > 0 {
		b.set("ignition", it.anything("ignition", config))
	}
	return b
}

func (it *item) machineConfigHead() *block {
	b := &block{kind: schema.MachineConfig.Type}
	pools := it.anything("pools", stringList(it.roles))
	switch priority, stem := it.conventional(); {
	case it.derived:
		it.label = stem
		b.set("pools", pools)
		if priority != "99" {
			b.set("priority", expression(strings.TrimPrefix(priority, "0")))
		}
	case len(it.roles) > 1:
		it.takeLabel(b.kind, strings.Replace(it.pattern(), rolePlace, "", 1))
		b.set("for_each", "toset("+pools+")")
		b.set("name", expression(`"`+strings.Replace(it.pattern(), rolePlace, "${each.key}", 1)+`"`))
		b.set("pools", "[each.key]")
	default:
		it.takeLabel(b.kind, it.source.Meta.GetName())
		b.set("name", quote(it.source.Meta.GetName()))
		b.set("pools", pools)
	}
	b.labels = []string{it.label}
	it.objectLabels(b)
	return b
}

func stringList(texts []string) jsonobj.List {
	all := make(jsonobj.List, len(texts))
	for i, text := range texts {
		all[i] = text
	}
	return all
}

// prune removes the empty objects and lists that taking things out has left.
func prune(object jsonobj.Map) {
	for name, value := range object {
		inner, isMap := value.(jsonobj.Map)
		elements, isList := value.(jsonobj.List)
		if prune(inner); isMap && len(inner) == 0 || isList && len(elements) == 0 {
			delete(object, name)
		}
	}
}

// keepModes keeps a mode as it was written where its Ignition version ignores
// the special bits, as in a mode given as decimal 644, and then names that version.
func (it *item) keepModes(b *block, config, raw jsonobj.Map) {
	written := map[string]jsonobj.Value{}
	for _, file := range jsonobj.ListAt(raw, "storage", "files") {
		written[jsonobj.StringAt(file, "path")] = jsonobj.Get(file, "mode")
	}
	special, pinned := false, false
	for _, file := range jsonobj.ListAt(config, "storage", "files") {
		mode, _ := written[jsonobj.StringAt(file, "path")].(int64)
		if effective, _ := jsonobj.Get(file, "mode").(int64); mode > 0o777 && mode <= 0o7777 {
			special, pinned = true, pinned || mode != effective
			jsonobj.Set(jsonobj.MapAt(file), mode, "mode")
		}
	}
	if special && pinned {
		b.comment = "This Ignition version ignores a mode's bits above 0777. Check the modes below: a decimal number may have been meant as octal."
		b.set("ignition_version", `"3.2.0"`)
	}
}

// user writes the user core, unless there is more to say than its keys and its password.
func (it *item) user(b *block, config jsonobj.Map) {
	users := jsonobj.ListAt(config, "passwd", "users")
	if len(users) != 1 {
		return
	}
	user := jsonobj.Clone(jsonobj.MapAt(users[0]))
	name, keys, hash := take(user, "name"), jsonobj.ListAt(take(user, "sshAuthorizedKeys")), take(user, "passwordHash")
	if name != "core" || len(user) > 0 || len(keys) == 0 && hash == nil {
		return
	}
	take(config, "passwd.users")
	if len(keys) > 0 {
		b.set("ssh_keys", it.anything("ssh_key", keys))
	}
	if hash != nil {
		b.set("password_hash", it.anything("password_hash", hash))
	}
}

// storage writes files, directories and links. What no block can say, such as a
// remote source or an append, stays in config.
func (it *item) storage(b *block, config jsonobj.Map, parsed ignition.Config) {
	for _, kind := range []string{"directory", "file", "link"} {
		form := schema.MachineConfig.Block(kind)
		listPath := strings.TrimPrefix(form.Path, "spec.config.")
		var untyped jsonobj.List
		for i, entry := range it.entries(config, listPath) {
			name, rest := jsonobj.StringAt(entry, "path"), jsonobj.Clone(entry)
			nested := &block{kind: kind, labels: []string{name}}
			var data []byte
			var err error
			hasContents := take(rest, "contents.source") != nil
			if kind == "file" {
				data, err = ignition.Contents(parsed.Storage.Files[i])
				take(rest, "contents.compression")
			}
			take(rest, "path")
			nested.arguments = it.fields(form.Fields, rest)
			if err != nil || len(leftovers(rest)) > 0 || !typedPath(name) || kind == "file" && !hasContents && nested.empty() {
				untyped = append(untyped, entry)
				continue
			}
			if hasContents {
				it.contents(nested, name, data, it.takeSensitive(plan.PartFile, name))
			}
			b.blocks = append(b.blocks, nested)
		}
		if untyped != nil {
			jsonobj.Set(config, untyped, strings.Split(listPath, ".")...)
		}
	}
}

func typedPath(name string) bool {
	return path.Clean(name) == name && plainText(name) && !strings.Contains(name, "\n")
}

func (it *item) units(b *block, config jsonobj.Map) {
	form := schema.MachineConfig.Block("unit")
	withContents := func(parent *block, form *schema.Block, entry jsonobj.Map, hint string, sensitive bool) *block {
		text, has := take(entry, "contents").(string)
		nested := it.entry(parent, form, entry)
		if has {
			it.contents(nested, hint, []byte(text), sensitive)
		}
		return nested
	}
	for _, unit := range it.entries(config, "systemd.units") {
		name, dropins := jsonobj.StringAt(unit, "name"), it.entries(unit, "dropins")
		sensitive := it.takeSensitive(plan.PartUnit, name)
		nested := withContents(b, form, unit, name, sensitive)
		for _, dropin := range dropins {
			withContents(nested, form.Block("dropin"), dropin, name+"-"+jsonobj.StringAt(dropin, "name"), sensitive)
		}
	}
}

// contents writes the bytes of a file, a unit or a drop-in: in the block if they are short text, else beside it.
func (it *item) contents(b *block, name string, data []byte, sensitive bool) {
	text := string(data)
	inline, isHeredoc := heredoc(text[:min(len(text), longBytes+1)])
	switch lines := bytes.Count(data, []byte("\n")); {
	case redact.IsPlaceholder(data):
		it.fail(scrubbedFault)
	case sensitive && fitsInString(text):
		b.set("content", it.secretText(name, text))
	case sensitive:
		b.set("content_base64", "sensitive(filebase64("+quote(it.store(name, file{data, true}))+"))")
	case redact.InFile(name, data):
		b.set("source", quote(it.store(name, file{data, true})))
	case long(data) || !plainText(text) || lines > 2 && !isHeredoc:
		b.set("source", quote(it.store(name, file{data: data})))
	case isHeredoc && (lines > 1 || len(text) > lineWidth):
		b.set("content", inline)
	default:
		b.set("content", quote(text))
	}
}

// takeLabel gives the block a label that no other of its type has.
func (it *item) takeLabel(kind, name string) {
	stem := cmp.Or(strings.TrimLeft(schema.Slug(name), "0123456789-"), "config")
	candidates := []string{stem, "config-" + schema.Slug(name)}
	for n := 2; ; n++ {
		if at := slices.IndexFunc(candidates, func(label string) bool { return !it.labels[kind+"."+label] }); at >= 0 {
			it.label = candidates[at]
			it.labels[kind+"."+it.label] = true
			return
		}
		candidates = []string{stem + "-" + string(jsonobj.Encode(n))}
	}
}
