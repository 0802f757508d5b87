package changeset

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// warnOfLeftovers says what a musthave policy keeps of the live object, although its author has replaced or removed it.
func (r *resolver) warnOfLeftovers(d *delivered) {
	at := slices.IndexFunc(d.deliveries, func(delivery plan.Delivery) bool { return delivery.Method == plan.MustHave })
	if at < 0 || d.result == nil || d.kind == kube.Secrets.KindInfo {
		return
	}
	templates := lists.Map(d.deliveries, func(delivery plan.Delivery) jsonobj.Map { return jsonobj.Of(delivery.JSON) })
	var kept []string
	if d.kind == kube.MachineConfigs.KindInfo {
		kept = configLeftovers(d.result, templates)
	} else if r.desired.Base != nil {
		kept = r.removedSinceBase(d, templates)
	}
	if len(kept) == 0 {
		return
	}
	r.findings = append(r.findings, plan.Finding{
		Code: plan.CodeMusthaveLeftover, Severity: plan.Warning, Source: d.deliveries[at].Origin.Source,
		Summary: fmt.Sprintf("Under musthave, %s keeps %s", d.ref, words.ListSome(kept, 5)),
		Detail:  fmt.Sprintf("%s adds to the object in the cluster and removes nothing. It matches the items of a list by their name, or else by their whole contents.", d.deliveries[at].Wrapper),
		Fix:     "Set its complianceType to mustonlyhave.",
	})
}

// configLeftovers lists the entries of a MachineConfig's lists that no template has. Lists that no template has at all
// are not the policies' concern.
func configLeftovers(result jsonobj.Map, templates []jsonobj.Map) (kept []string) {
	beyond := func(entries func(jsonobj.Map) []string) []string {
		wanted := sets.New[string]()
		for _, template := range templates {
			wanted.Insert(entries(template)...)
		}
		return lists.Filter(entries(result), func(entry string) bool { return len(wanted) > 0 && !wanted.Has(entry) })
	}
	entriesAt := func(key []string, path ...string) func(jsonobj.Map) []string {
		return func(object jsonobj.Map) []string {
			return lists.Map(jsonobj.ListAt(object, path...), func(item jsonobj.Value) string { return jsonobj.StringAt(item, key...) })
		}
	}
	paths, seen := entriesAt([]string{"path"}, "spec", "config", "storage", "files"), sets.New[string]()
	for _, path := range paths(result) {
		if seen.Has(path) {
			kept = append(kept, "the old "+path+" beside the new one")
		}
		seen.Insert(path)
	}
	kept = slices.Concat(kept, beyond(paths), beyond(entriesAt([]string{"name"}, "spec", "config", "systemd", "units")))
	for _, argument := range beyond(entriesAt(nil, "spec", "kernelArguments")) {
		if redact.InText(argument) {
			argument, _, _ = strings.Cut(argument, "=")
		}
		kept = append(kept, "the kernel argument "+argument)
	}
	for _, extension := range beyond(entriesAt(nil, "spec", "extensions")) {
		kept = append(kept, "the extension "+extension)
	}
	if keys := beyond(sshKeys); len(keys) > 0 {
		kept = append(kept, words.Count(len(keys), "old SSH key")+", which can still log in")
	}
	return kept
}

func sshKeys(config jsonobj.Map) (keys []string) {
	for _, user := range jsonobj.ListAt(config, "spec", "config", "passwd", "users") {
		for _, key := range jsonobj.ListAt(user, "sshAuthorizedKeys") {
			keys = append(keys, string(redact.Scrub([]byte(jsonobj.StringAt(key)))))
		}
	}
	return keys
}

// removedSinceBase lists the fields and list items that the base's templates had, that no template has now, and that the object keeps.
func (r *resolver) removedSinceBase(d *delivered, templates []jsonobj.Map) (kept []string) {
	for _, old := range r.desired.Base.Deliveries {
		if old.Method != plan.MustHave || old.Ref.Kind != d.ref.Kind || old.Ref.Group != d.ref.Group || old.Ref.Name != d.ref.Name {
			continue
		}
		jsonobj.Leaves(settableFields(jsonobj.Of(old.JSON)), nil, func(path []string, was jsonobj.Value) {
			dropped := func(holds func(jsonobj.Map) bool) bool {
				return holds(d.result) && !slices.ContainsFunc(templates, holds)
			}
			if dropped(func(object jsonobj.Map) bool { return jsonobj.Get(object, path...) != nil }) {
				kept = append(kept, strings.Join(path, "."))
			} else if slices.ContainsFunc(jsonobj.ListAt(was), func(item jsonobj.Value) bool {
				return dropped(func(object jsonobj.Map) bool {
					return slices.ContainsFunc(jsonobj.ListAt(object, path...), func(other jsonobj.Value) bool { return jsonobj.Equal(item, other) })
				})
			}) {
				kept = append(kept, "an old item of "+strings.Join(path, "."))
			}
		})
	}
	return kept
}
