package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Source is a cluster to look back on.
type Source struct {
	// Label names it in messages, as in "the cluster" or "the snapshot old/".
	Label string
	State *kube.State
	// Rendered names all of its rendered configs, by pool, even those that State lacks.
	Rendered map[string][]string
	// Gaps has a sentence for each thing that it is known to lack.
	Gaps []string
}

// SubjectKind is the sort of thing that a user has named.
type SubjectKind string

// The kinds of subjects.
const (
	NodeSubject   SubjectKind = "node"
	PoolSubject   SubjectKind = "pool"
	ConfigSubject SubjectKind = "config"
)

// Subject is a node, a pool or a rendered config.
type Subject struct {
	Kind SubjectKind
	Name string
}

// prefixes are what may stand before a name and a slash, as oc prints and takes them.
var prefixes = map[string]SubjectKind{
	"node": NodeSubject, "nodes": NodeSubject, "no": NodeSubject,
	"pool": PoolSubject, "mcp": PoolSubject, "machineconfigpool": PoolSubject, "machineconfigpools": PoolSubject,
	"mc": ConfigSubject, "machineconfig": ConfigSubject, "machineconfigs": ConfigSubject,
}

// Unprefixed returns a name without its prefix, and the kind that the prefix stands for, if it has one.
func Unprefixed(text string) (name string, kind SubjectKind) {
	text = strings.TrimSpace(text)
	prefix, name, _ := strings.Cut(text, "/")
	prefix, _, _ = strings.Cut(strings.ToLower(prefix), ".")
	if kind = prefixes[prefix]; kind == "" || name == "" {
		return text, ""
	}
	return name, kind
}

// Find says which of the kinds of subject a name stands for. The error is a [plan.Diagnostics].
func (s Source) Find(text string, kinds ...SubjectKind) (Subject, error) {
	name, only := Unprefixed(text)
	known := map[SubjectKind][]string{NodeSubject: kube.Names(kube.Nodes.List(s.State)), PoolSubject: kube.Names(kube.Pools.List(s.State))}
	for _, pool := range lists.Keys(s.Rendered) {
		known[ConfigSubject] = append(known[ConfigSubject], s.Rendered[pool]...)
	}
	var (
		found      []Subject
		candidates []string
	)
	for _, kind := range kinds {
		if only != "" && kind != only {
			continue
		}
		if candidates = append(candidates, known[kind]...); slices.Contains(known[kind], name) {
			found = append(found, Subject{kind, name})
		}
	}
	refuse := func(summary, format string, values ...any) (Subject, error) {
		return Subject{}, plan.Diagnostics{{Summary: summary, Detail: fmt.Sprintf(format, values...)}}
	}
	takesConfigs, sorts := slices.Contains(kinds, ConfigSubject), "node or pool"
	if takesConfigs {
		sorts = "node, pool or rendered config"
	}
	switch suggestion := suggest(name, candidates); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return refuse("Ambiguous name", "Both a node and a pool are called %q. Write node/%s or pool/%[2]s.", name, name)
	case kube.IsRenderedName(name) && !takesConfigs:
		return refuse("Not a node or a pool", "%s is a rendered config. Name its pool, %s, to see it in the timeline.", name, kube.RenderedFor(name))
	case kube.IsRenderedName(name):
		return refuse("Missing config", "%s%s", s.missing(name), suggestion)
	case kube.MachineConfigs.Get(s.State, name) != nil:
		return refuse("Not a "+sorts, "%s is one of the MachineConfigs that a rendered config is merged from. Name a %s.", name, sorts)
	default:
		return refuse("Unknown name", "There is no %s %q in %s.%s", sorts, name, s.Label, cmp.Or(suggestion, " Its pools are "+words.List(known[PoolSubject])+"."))
	}
}

// suggest also knows the beginning of a name, such as a host without its domain or a hash that is cut short.
func suggest(name string, known []string) string {
	if longer := lists.Filter(known, func(candidate string) bool { return strings.HasPrefix(candidate, name) }); len(longer) == 1 {
		return words.DidYouMean(longer[0], longer)
	}
	return words.DidYouMean(name, known)
}

// missing says that the source lacks a rendered config.
func (s Source) missing(name string) string {
	return fmt.Sprintf("%s is not in %s. It has been pruned, or a snapshot was taken without it, so there is nothing to compare.", name, s.Label)
}
