package objects

import (
	"path"
	"slices"
	"strings"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// singleton names the only object of the cluster's configuration kinds.
const singleton = "cluster"

func (b *builder) disruptionPolicy(r *decode.Resource) {
	d := draft{kind: kube.MachineConfigurations.KindInfo, form: plan.Keys, name: singleton, body: jsonobj.Map{}}
	policy := jsonobj.Map{}
	b.unique(r.All("file"))
	b.unique(r.All("unit"))
	for _, block := range r.Blocks {
		entry := jsonobj.Map{"actions": b.actions(block)}
		switch block.Schema.Type {
		case "file":
			if entry["path"] = block.Label; !path.IsAbs(block.Label) {
				b.errorf(block.Range, "Invalid path", "A policy's path must be absolute. It covers that file, or all below that directory.")
			}
			appendAt(policy, entry, "files")
		case "unit":
			entry["name"] = block.Label
			appendAt(policy, entry, "units")
		default:
			policy["sshkey"] = entry
		}
	}
	if len(policy) > 0 {
		jsonobj.Set(d.body, policy, "spec", "nodeDisruptionPolicy")
		d.addPart(plan.PartField, "spec.nodeDisruptionPolicy", r.Range, r.Sensitive())
		b.add(r, d)
	}
}

// actionTypes gives the API's type for the first word of an action.
var actionTypes = map[string]string{
	"drain": "Drain", "daemon-reload": "DaemonReload", "reload": "Reload", "restart": "Restart", "reboot": "Reboot", "none": "None",
}

func (b *builder) actions(block *decode.Block) jsonobj.List {
	var actions jsonobj.List
	add := func(argument *decode.Argument, verb string, services ...string) {
		action := jsonobj.Map{"type": actionTypes[verb]}
		switch onService := verb == "reload" || verb == "restart"; {
		case actionTypes[verb] == "" || len(services) > 1 || onService != (len(services) == 1):
			b.invalid(argument, `An action is "drain", "daemon-reload", "reload <service>", "restart <service>", "reboot" or "none", not %s.`,
				argument.Quote(strings.Join(append([]string{verb}, services...), " ")))
		case onService && !unitName.MatchString(services[0]):
			b.invalid(argument, "A service's name ends in its type. Did you mean %s?", argument.Quote(services[0]+".service"))
		case onService:
			action[verb] = jsonobj.Map{"serviceName": services[0]}
		}
		actions = append(actions, action)
	}
	// The order is the one in which the steps make sense: units are read anew before they restart.
	for _, name := range []string{"drain", "daemon_reload", "reload", "restart", "reboot"} {
		b.oneOf(block, "actions", name)
		argument := block.Get(name)
		if argument.True() {
			add(argument, strings.ReplaceAll(name, "_", "-"))
		}
		for _, service := range argument.Strings() {
			add(argument, name, service)
		}
	}
	for _, action := range block.Get("actions").Strings() {
		verb, rest, _ := strings.Cut(action, " ")
		add(block.Get("actions"), verb, strings.Fields(rest)...)
	}
	if len(actions) > 1 && slices.ContainsFunc(actions, func(action jsonobj.Value) bool {
		return jsonobj.StringAt(action, "type") == "Reboot" || jsonobj.StringAt(action, "type") == "None"
	}) {
		b.errorf(block.Range, "Conflicting actions", "The API takes reboot and none only on their own. Remove the other actions.")
	}
	if len(actions) == 0 {
		return jsonobj.List{jsonobj.Map{"type": "None"}}
	}
	return actions
}
