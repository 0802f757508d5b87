package objects

import (
	"cmp"
	"regexp"

	"github.com/poolform/poolform/hcl/internal/decode"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/schema"
	"github.com/poolform/poolform/plan"
)

// forbidden holds the kubelet's fields that every release's operator refuses, each
// with what to do instead. Upstream: validateUserKubeletConfig.
var forbidden = map[string]string{
	"cgroup_driver":   "It must agree with CRI-O's.",
	"cluster_dns":     "It follows from the cluster's service network.",
	"cluster_domain":  "OpenShift always uses cluster.local.",
	"feature_gates":   "Set gates in FeatureGate/cluster.",
	"static_pod_path": "The control plane depends on the usual folder.",
}

func (b *builder) kubelet(r *decode.Resource) {
	d := newDraft(kube.KubeletConfigs.KindInfo, r)
	for _, argument := range r.Arguments {
		if instead := forbidden[argument.Name]; instead != "" {
			b.invalid(argument, "The operator refuses a KubeletConfig that sets it, and then stops updating the pool. %s", instead)
		}
	}
	extra := r.Get("extra_settings")
	for _, key := range lists.Keys(extra.Map()) {
		if jsonobj.Get(d.body, "spec", "kubeletConfig", key) != nil {
			b.invalid(extra, "It has the key %s, which another argument sets too. Keep one.", extra.Quote(key))
		}
		jsonobj.Set(d.body, extra.Map()[key], "spec", "kubeletConfig", key)
		d.addField("spec.kubeletConfig."+key, &decode.Argument{Value: extra.Map()[key], Range: extra.Range, Sensitive: extra.Sensitive})
	}
	if r.Get("name") != nil || r.Get("pool_selector") != nil {
		b.selecting(r, d)
		return
	}
	if r.Get("pools") == nil {
		b.missingPools(r, ", or pool_selector")
	}
	if d.form, d.pools = plan.Fragment, b.poolsOf(r.Block); len(d.pools) > 0 {
		b.add(r, d)
	}
}

func (b *builder) containerRuntime(r *decode.Resource) {
	d := newDraft(kube.RuntimeConfigs.KindInfo, r)
	setDefault(d.body, jsonobj.Map{}, "spec", "containerRuntimeConfig")
	b.selecting(r, d)
}

// selecting adds an object that selects its pools by their labels. No selector
// can say "this label or that one", so each of several pools gets its own.
func (b *builder) selecting(r *decode.Resource, d draft) {
	switch chosen := b.oneOf(r.Block, "pools", "pool_selector"); {
	case chosen == nil:
		b.missingPools(r, ", or pool_selector")
	case chosen.Name == "pool_selector":
		b.checkSelector(chosen)
		b.add(r, d)
	case len(chosen.Strings()) == 0 && r.Get("name") != nil:
		b.add(r, d)
	default:
		for _, d.pools = range b.targetsOf(r) {
			d.name = nameFor(r, d.pools[0])
			jsonobj.Set(d.body, matchLabels(kube.PoolLabelPrefix+d.pools[0]), "spec", "machineConfigPoolSelector")
			b.add(r, d)
		}
	}
}

func (b *builder) registryMirror(r *decode.Resource) {
	chosen := schema.MirrorTypes[cmp.Or(r.Get("type").Text(), "digest")]
	d := newDraft(chosen.Kind, r)
	for _, source := range r.Blocks {
		if !registry.MatchString(source.Label) {
			b.errorf(source.Range, "Invalid source", registryForm)
		}
		b.checkRegistries(source.Get("mirrors"))
		entry := source.JSON()
		switch never := source.Get("never_contact_source"); {
		case never == nil:
		case chosen.Kind == kube.ContentSourcePolicies.KindInfo:
			b.invalid(never, `An ImageContentSourcePolicy has no such field. Use type = "digest".`)
		case never.True():
			entry["mirrorSourcePolicy"] = "NeverContactSource"
		default:
			entry["mirrorSourcePolicy"] = "AllowContactingSource"
		}
		appendAt(d.body, entry, "spec", chosen.List)
	}
	d.addPart(plan.PartField, "spec."+chosen.List, r.Range, r.Sensitive())
	b.add(r, d)
}

func (b *builder) registrySources(r *decode.Resource) {
	d := newDraft(kube.Images.KindInfo, r)
	d.form, d.name = plan.Keys, singleton
	for _, argument := range r.Arguments {
		b.checkRegistries(argument)
	}
	if len(r.Get("allowed").Strings()) > 0 && len(r.Get("blocked").Strings()) > 0 {
		b.oneOf(r.Block, "allowed", "blocked") // the operator would say so only in its log
	}
	b.add(r, d)
}

var registry = regexp.MustCompile(`^[^\s"'/]+(/[^\s"'/]+)*$`)

const registryForm = `A registry or repository is written like "registry.example.com:5000/team", with no scheme, space or final slash.`

func (b *builder) checkRegistries(argument *decode.Argument) {
	for _, name := range argument.Strings() {
		if !registry.MatchString(name) {
			b.invalid(argument, "%s will not do. %s", argument.Quote(name), registryForm)
		}
	}
}
