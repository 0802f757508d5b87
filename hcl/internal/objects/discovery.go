package objects

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/plan"
)

func (b *builder) featureDiscovery(r *decode.Resource) {
	d := newDraft(kube.Discoveries.KindInfo, r)
	setDefault(d.body, kube.DiscoveryNamespace, "metadata", "namespace")
	settings := jsonobj.Map{}
	for _, field := range schema.WorkerSettings {
		if argument := r.Get(field.Name); argument != nil {
			b.oneOf(r.Block, "worker_config", field.Name)
			jsonobj.Set(settings, argument.Value, strings.Split(field.Path, ".")...)
		}
	}
	if len(settings) > 0 {
		text, _ := yaml.JSONToYAML(jsonobj.Encode(settings)) // any JSON is YAML
		jsonobj.Set(d.body, string(text), "spec", "workerConfig", "configData")
		d.addPart(plan.PartField, "spec.workerConfig.configData", r.Range, r.Sensitive())
	}
	b.add(r, d)
}

func (b *builder) featureRule(r *decode.Resource) {
	d := newDraft(kube.FeatureRules.KindInfo, r)
	rules := r.All("rule")
	own := &decode.Block{Schema: schema.Rule, Label: d.name, Range: r.Range, Blocks: slices.Concat(r.All("match"), r.All("match_any"))}
	for _, argument := range r.Arguments {
		if field := schema.Rule.Field(argument.Name); field != nil {
			placed := *argument
			placed.Field = field
			own.Arguments = append(own.Arguments, &placed)
		}
	}
	switch {
	case len(own.Arguments) > 0:
		rules = append([]*decode.Block{own}, rules...)
	case len(own.Blocks) > 0 || r.Bare:
		b.errorf(r.Range, "Rule without effect", "Give it labels, annotations, vars, taints or extended_resources for the nodes that match.")
	}
	list := jsonobj.List{}
	for _, rule := range rules {
		entry := rule.JSON()
		if terms := b.terms(rule); terms != nil {
			entry["matchFeatures"] = terms
		}
		for _, alternative := range rule.All("match_any") {
			appendAt(entry, jsonobj.Map{"matchFeatures": append(jsonobj.List{}, b.terms(alternative)...)}, "matchAny")
		}
		list = append(list, entry)
	}
	jsonobj.Set(d.body, list, "spec", "rules")
	d.addPart(plan.PartField, "spec.rules", r.Range, r.Sensitive())
	b.add(r, d)
}

// terms gives the matchFeatures of a block's match blocks.
func (b *builder) terms(block *decode.Block) jsonobj.List {
	var terms jsonobj.List
	for _, match := range block.All("match") {
		if source, feature, _ := strings.Cut(match.Label, "."); source == "" || feature == "" {
			b.errorf(match.Range, "Invalid feature", `A feature is named <source>.<feature>, like "pci.device" or "cpu.cpuid".`)
		}
		term, expressions := jsonobj.Map{"feature": match.Label}, jsonobj.Map{}
		for _, argument := range match.Arguments {
			tests := jsonobj.Map{argument.Name: argument.Value}
			if argument.Name == "expressions" {
				tests = argument.Map()
			}
			for _, element := range lists.Keys(tests) {
				if b.checkTest(argument, tests[element]); expressions[element] != nil {
					b.invalid(argument, "The element %s is tested twice. Keep one test.", argument.Quote(element))
				}
			}
			if argument.Name == "match_name" {
				term["matchName"] = argument.Value
			} else {
				maps.Copy(expressions, tests)
				term["matchExpressions"] = expressions
			}
		}
		terms = append(terms, term)
	}
	return terms
}

// checkTest refuses a test for which NFD would skip the whole rule, with only a line in its log. Upstream: evaluateMatchExpression.
func (b *builder) checkTest(argument *decode.Argument, test jsonobj.Value) {
	op, values := jsonobj.StringAt(test, "op"), (&decode.Argument{Value: jsonobj.Get(test, "value")}).Strings()
	var bounds []int
	for _, value := range values {
		if bound, err := strconv.Atoi(value); err == nil {
			bounds = append(bounds, bound)
		}
	}
	versions := jsonobj.StringAt(test, "type") == "version"
	switch op {
	case "In", "NotIn", "InRegexp":
		if len(values) == 0 {
			b.invalid(argument, "%s needs at least one value.", op)
		}
		for _, value := range values {
			if _, err := regexp.Compile(value); op == "InRegexp" && err != nil {
				b.invalid(argument, "It is not a regular expression: %s.", reason(argument, err))
			}
		}
	case "Gt", "Ge", "Lt", "Le":
		if len(values) != 1 || !versions && len(bounds) != 1 {
			b.invalid(argument, "%s needs one whole number.", op)
		}
	case "GtLt", "GeLe":
		if len(values) != 2 || !versions && (len(bounds) != 2 || bounds[0] >= bounds[1]) {
			b.invalid(argument, "%s needs two whole numbers, the lower first.", op)
		}
	default:
		if len(values) > 0 {
			b.invalid(argument, "%s takes no value.", op)
		}
	}
}
