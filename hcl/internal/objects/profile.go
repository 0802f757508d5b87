package objects

import (
	"regexp"
	"slices"
	"strings"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/schema"
)

// ini is the text of a TuneD profile in the making.
type ini struct {
	*builder
	sections []*section
}

type section struct {
	name string
	text strings.Builder
	keys map[string]bool
}

var (
	// TuneD has no quoting, so what it would read as something else has to be refused.
	validKey     = regexp.MustCompile(`^[^\s=\[#;]([^=\r\n]*[^\s=])?$`)
	validSection = regexp.MustCompile(`^[^\s\[\]]+$`)
	// Python ends a line at \n and \r, and TuneD cuts one at white space before #.
	endsEarly    = regexp.MustCompile(`[\r\n]|[\s\v\x1c-\x1f\x85\p{Z}]#`)
	usesVariable = regexp.MustCompile(`\$\{(\w+)\}`)
)

func (p *ini) section(name string) *section {
	at := slices.IndexFunc(p.sections, func(s *section) bool { return s.name == name })
	if at < 0 {
		at, p.sections = len(p.sections), append(p.sections, &section{name: name, keys: map[string]bool{}})
	}
	return p.sections[at]
}

func (p *ini) set(name, key, value string, from *decode.Argument) {
	switch s := p.section(name); {
	case !validKey.MatchString(key) || endsEarly.MatchString(key):
		p.invalid(from, "%s cannot be a key in a TuneD profile.", from.Quote(key))
	case endsEarly.MatchString(value):
		p.invalid(from, "TuneD would take a line break, or a # after a space, for the end of the value of %s. Remove it.", from.Quote(key))
	case s.keys[key]:
		p.invalid(from, "The key %s is set twice in the section [%s]. Keep one.", from.Quote(key), name)
	default:
		s.keys[key] = true
		s.text.WriteString(key + "=" + value + "\n")
	}
}

func (p *ini) setAll(name string, keys []string, from *decode.Argument) {
	for _, key := range keys {
		p.set(name, key, jsonobj.StringAt(from.Map(), key), from)
	}
}

func (p *ini) String() string {
	texts := make([]string, len(p.sections))
	for i, s := range p.sections {
		texts[i] = "[" + s.name + "]\n" + s.text.String()
	}
	return strings.Join(texts, "\n")
}

// profileText writes the profile that a tuning_profile or a profile block describes.
func (b *builder) profileText(r *decode.Resource, block *decode.Block) string {
	if data := block.Get("data"); data != nil {
		for _, name := range []string{"summary", "include", "variables", "sysctl", "kernel_arguments"} {
			b.oneOf(block, "data", name)
		}
		for _, section := range block.All("section") {
			b.errorf(section.Range, "Conflicting arguments", "Set data or write section blocks, not both.")
		}
		b.keepsValues(data, false)
		return data.Text()
	}

	p := &ini{builder: b}
	p.section("main")
	if summary := block.Get("summary"); summary != nil {
		p.set("main", "summary", summary.Text(), summary)
	}
	p.include(r, block)
	p.setAll("variables", inOrderOfUse(block.Get("variables").Map()), block.Get("variables"))
	p.setAll("sysctl", lists.Keys(block.Get("sysctl").Map()), block.Get("sysctl"))
	if arguments := block.Get("kernel_arguments"); len(arguments.Strings()) > 0 {
		// A parent's key of the same name would be replaced, and stock profiles use cmdline_<their name>.
		key := "cmdline_poolform_" + strings.ReplaceAll(schema.Slug(block.Label), "-", "_")
		p.set("bootloader", key, "+"+strings.Join(arguments.Strings(), " "), arguments)
	}
	for _, section := range block.All("section") {
		if p.section(section.Label); !validSection.MatchString(section.Label) {
			b.errorf(section.Range, "Invalid section name", "It cannot be empty, or have a space or a square bracket.")
		}
		for _, argument := range section.Arguments {
			if argument.Field == nil {
				p.set(section.Label, argument.Name, argument.Text(), argument)
			} else {
				p.setAll(section.Label, lists.Keys(argument.Map()), argument)
			}
		}
	}
	return p.String()
}

func (p *ini) include(r *decode.Resource, block *decode.Block) {
	include := block.Get("include")
	parents := include.Strings()
	if include == nil {
		// Without a parent a profile would take away all the tuning that a node has by default.
		include, parents = &decode.Argument{Name: "include", Range: block.Range}, []string{"openshift-node"}
		if slices.Equal(r.Get("pools").Strings(), []string{kube.MasterPool}) {
			parents = []string{"openshift-control-plane"}
		}
	}
	for _, parent := range parents {
		if parent == "" || strings.ContainsAny(parent, ",; ") && !strings.Contains(parent, "${") {
			p.invalid(include, "%s is not the name of one profile.", include.Quote(parent))
		}
	}
	if len(parents) > 0 {
		// After ", " the operator would not notice edits to a parent. Upstream: profileIncludesRaw.
		p.set("main", "include", strings.Join(parents, ","), include)
	}
}

// inOrderOfUse sorts variables by name, except that each follows those it uses: TuneD evaluates them once, in order.
func inOrderOfUse(variables jsonobj.Map) []string {
	var order []string
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if seen[name] || variables[name] == nil {
			return
		}
		seen[name] = true
		for _, use := range usesVariable.FindAllStringSubmatch(jsonobj.StringAt(variables, name), -1) {
			visit(use[1])
		}
		order = append(order, name)
	}
	for _, name := range lists.Keys(variables) {
		visit(name)
	}
	return order
}
