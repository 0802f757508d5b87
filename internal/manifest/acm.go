package manifest

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

const policyGroup = "policy.open-cluster-management.io"

var policyTemplate = blank{
	marker: "{{",
	why:    "It has a template that ACM resolves on the hub or in the cluster.",
	fix:    "Resolve it with ACM's template-resolver and plan the result, or leave the policy out with --exclude.",
}

var complianceTypes = map[string]plan.Method{"musthave": plan.MustHave, "mustonlyhave": plan.MustOnlyHave, "mustnothave": plan.Remove}

// readPolicy reads the ConfigurationPolicies of an ACM Policy. Upstream: overrideRemediationAction.
func (r *reader) readPolicy(f file, policy jsonobj.Map, node *yaml.Node) {
	if jsonobj.Get(policy, "spec", "disabled") == true {
		return
	}
	for item, at := range itemsAt(policy, node, "spec", "policy-templates") {
		inner, at := jsonobj.MapAt(item, "objectDefinition"), child(at, "objectDefinition")
		ref := plan.Ref{Group: policyGroup, Kind: jsonobj.StringAt(inner, "kind"), Name: jsonobj.StringAt(inner, "metadata", "name")}
		if ref.Kind != "ConfigurationPolicy" || r.excludes(ref, f.source(at)) {
			continue
		}
		if action := jsonobj.StringAt(policy, "spec", "remediationAction"); action != "" && remediationOf(inner) != "informonly" {
			jsonobj.Set(inner, action, "spec", "remediationAction")
		}
		r.readConfigurationPolicy(f, inner, at)
	}
}

func remediationOf(policy jsonobj.Map) string {
	return strings.ToLower(jsonobj.StringAt(policy, "spec", "remediationAction"))
}

func (r *reader) readConfigurationPolicy(f file, policy jsonobj.Map, node *yaml.Node) {
	if remediationOf(policy) == "informonly" {
		return
	}
	resolves := !strings.EqualFold(jsonobj.StringAt(policy, "metadata", "annotations", policyGroup+"/disable-templates"), "true")
	f = f.with(func(w *wrapper) {
		w.informs = remediationOf(policy) != "enforce"
		w.prunes = !w.informs && strings.HasPrefix(jsonobj.StringAt(policy, "spec", "pruneObjectBehavior"), "Delete")
		w.namespaces = lists.Map(jsonobj.ListAt(policy, "spec", "namespaceSelector", "include"), func(v jsonobj.Value) string { return jsonobj.StringAt(v) })
		if resolves {
			w.blanks = append(w.blanks, policyTemplate)
		}
	})
	for item, at := range itemsAt(policy, node, "spec", "object-templates") {
		r.readObjectTemplate(f, item, at)
	}
	if raw := jsonobj.StringAt(policy, "spec", "object-templates-raw"); raw != "" {
		f.place = f.source(child(node, "spec", "object-templates-raw"))
		r.readRawTemplates(f, raw, resolves && strings.Contains(raw, policyTemplate.marker))
	}
}

func (r *reader) readObjectTemplate(f file, template jsonobj.Value, node *yaml.Node) {
	methodOf := func(key string) plan.Method { return complianceTypes[strings.ToLower(jsonobj.StringAt(template, key))] }
	f = f.with(func(w *wrapper) {
		if w.method, w.metadata = methodOf("complianceType"), methodOf("metadataComplianceType"); w.method == "" {
			w.obscure(string(jsonobj.Encode(template)), blank{why: "Its complianceType is not one that ACM knows.", fix: "Write musthave, mustonlyhave or mustnothave."})
		}
		if selector := jsonobj.Get(template, "objectSelector"); selector != nil {
			if w.selector = jsonobj.Encode(selector); w.blankIn(string(w.selector)) != nil {
				w.obscure(string(w.selector), policyTemplate)
			}
		}
	})
	r.readValue(f, jsonobj.Get(template, "objectDefinition"), child(node, "objectDefinition"), typeMeta{})
}

var (
	// action matches one action of a Go template.
	action = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	// silentAction matches an action that prints nothing.
	silentAction = regexp.MustCompile(`^\{\{(hub)?-?\s*((if|else|end|range|with|break|continue)\b|/\*|\$\w+\s*:?=)`)
	kindField    = regexp.MustCompile(`\bkind["']?:\s*["']?([^\s"',}]+)`)
)

// printed stands for what an action prints, and is plain text to YAML.
const printed = "poolform-template-output"

// readRawTemplates reads object-templates-raw. If the text has actions, each object in it that may reach a node is
// unpredictable. To find those objects, the text is read with the actions taken out.
func (r *reader) readRawTemplates(f file, raw string, hasActions bool) {
	text, whole := raw, true
	if hasActions {
		f = f.with(func(w *wrapper) { w.obscure(raw, blank{printed, policyTemplate.why, policyTemplate.fix}) })
		text, whole = withoutActions(raw)
	}
	templates, node, err := parseText(text)
	for item, at := range itemsOf(jsonobj.ListAt(templates), node) {
		r.readObjectTemplate(f, item, at)
	}
	if !hasActions {
		if err != nil {
			r.addDiagnostic(f.place, "object-templates-raw of "+f.via.name+" is not valid YAML", "Check its indentation and its quotes.")
		}
		return
	}
	// Both branches of an if can set one key, and the text may not be YAML until it is resolved.
	kinds := lists.Map(kindField.FindAllStringSubmatch(text, -1), func(found []string) string { return found[1] })
	hidden := !whole || err != nil && len(kinds) == 0
	for _, name := range kinds {
		hidden = hidden || err != nil && (strings.Contains(name, printed) || mayConfigureNodes(name, raw))
	}
	if hidden {
		r.suspectBlank(f, plan.Ref{}, raw, node)
	}
}

func mayConfigureNodes(kindName, text string) bool {
	for _, kind := range kube.Kinds() {
		if kind.Name == kindName && considered(kind.Ref(kube.ConfigNamespace, "pull-secret")) {
			return kind.Group != "" || kind == kube.Nodes.KindInfo || strings.Contains(text, kube.ConfigNamespace)
		}
	}
	return false
}

// withoutActions turns a template into YAML. It reports false if an action on a line of its own may print an object
// or decide its kind.
func withoutActions(raw string) (text string, whole bool) {
	whole = true
	var out strings.Builder
	definition, kinds := -1, 0 // the column of the last objectDefinition, and how many kinds it has
	for line := range strings.Lines(action.ReplaceAllStringFunc(raw, func(found string) string {
		if silentAction.MatchString(found) {
			return ""
		}
		return printed
	})) {
		content := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		if column := strings.Index(line, "objectDefinition:"); column >= 0 {
			definition, kinds = column, 0
		} else if strings.HasPrefix(content, "kind:") && indent == definition+2 {
			kinds++
		}
		if content != "" && strings.ReplaceAll(content, printed, "") == "" {
			whole, line = whole && kinds == 1 && indent > definition, ""
		}
		whole = whole && kinds <= 1
		out.WriteString(line)
	}
	return out.String(), whole
}

// parseText reads one YAML or JSON value that is kept in a string. The node is never nil.
func parseText(text string) (jsonobj.Value, *yaml.Node, error) {
	var value jsonobj.Value
	node := &yaml.Node{}
	documents, err := decode.Split([]byte(text))
	if err == nil && len(documents) > 0 {
		var tree *yaml.Node
		if tree, err = documents[0].Tree(); err == nil {
			value, err = valueOf(documents[0])
		}
		node = cmp.Or(tree, node)
	}
	return value, node, err
}

// informing says which policies are planned as enforced although they only inform.
func informing(deliveries []delivery) []plan.Finding {
	informing := lists.Filter(deliveries, func(d delivery) bool { return d.informs })
	if len(informing) == 0 {
		return nil
	}
	names := sets.List(sets.New(lists.Map(informing, func(d delivery) string { return d.Wrapper })...))
	return []plan.Finding{{
		Code: plan.CodePolicyInforms, Severity: plan.Info, Source: informing[0].Origin.Source,
		Summary: "Planned as enforced, although set to inform: " + words.ListSome(names, 5),
		Detail:  "Nothing happens until someone enforces such a policy, as the Topology Aware Lifecycle Manager does.",
	}}
}
