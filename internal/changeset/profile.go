package changeset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/tuning/performance"
	"github.com/poolform/poolform/plan"
)

// profilesByPool finds the pool of each PerformanceProfile that the configuration owns.
func (r *resolver) profilesByPool(declarations []declaration) map[string]*wanted {
	pools := kube.Names(kube.Pools.List(r.state))
	for ref := range r.wanted {
		if kube.Pools.Is(ref) {
			pools = append(pools, ref.Name)
		}
	}
	profiles := map[string]*wanted{}
	for _, d := range declarations {
		if !kube.PerformanceProfiles.Is(d.Ref) || d.Form != plan.Whole {
			continue
		}
		served := d.Pools
		if parsed, err := d.kind.Parse(d.JSON); err == nil && len(served) == 0 {
			served = lists.Filter(pools, func(name string) bool {
				pool := r.plannedPool(name)
				return pool != nil && performance.SelectsPool(kube.PerformanceProfiles.Of(parsed).Spec, pool)
			})
		}
		if len(served) > 0 {
			profiles[slices.Min(served)] = r.wanted[d.Ref]
		}
	}
	return profiles
}

// addToProfile puts a pool's kubelet settings into the annotation of its PerformanceProfile. The profile's own
// KubeletConfig would discard them from any other object.
func (r *resolver) addToProfile(profile *wanted, pool string, fromWorker, own []declaration) {
	if len(fromWorker)+len(own) == 0 {
		return
	}
	annotation := []string{"metadata", "annotations", performance.KubeletAnnotation}
	written := jsonobj.Map{}
	if text := jsonobj.StringAt(profile.object, annotation...); text != "" {
		var err error
		if written, err = jsonobj.Decode([]byte(text)); err != nil {
			return // the model reports that
		}
	}
	origins := &wanted{}
	for _, d := range slices.Concat(fromWorker, own) {
		origins.addOrigin(d)
	}
	if profile.joined = origins.addresses; origins.sensitive.Len() > 0 {
		r.addDiagnostic(origins.origin.Source, fmt.Sprintf("A kubelet setting for the pool %q is sensitive", pool),
			fmt.Sprintf("It would go into an annotation of %s, which every plan shows. Use nonsensitive().", profile.ref))
		return
	}
	// What the profile says itself counts as one more block of the pool's own.
	own = append(slices.Clone(own), declaration{Object: plan.Object{Origin: profile.origin}, object: jsonobj.Map{"spec": jsonobj.Map{"kubeletConfig": written}}})
	spec, chosen := jsonobj.MapAt(r.layer(pool, fromWorker, own), "spec"), jsonobj.MapAt(r.combine(pool, own), "spec")
	settings := jsonobj.MapAt(spec, "kubeletConfig")
	for _, key := range performance.OwnKubeletKeys {
		if jsonobj.Get(chosen, "kubeletConfig", key) == nil {
			delete(settings, key) // the profile's own fields displace what worker has
		}
	}
	if len(settings) > 0 && !jsonobj.Equal(settings, written) {
		jsonobj.Set(profile.object, string(jsonobj.Encode(settings)), annotation...)
	}
	for part, origin := range origins.parts {
		if strings.HasPrefix(part.Name, "spec.kubeletConfig.") {
			profile.parts[part] = origin
		}
	}
	for _, field := range []string{"autoSizingReserved", "logLevel", "tlsSecurityProfile"} {
		// The log level is in a file of its own, which a custom pool still inherits.
		if spec[field] != nil && spec[field] != false && (field != "logLevel" || chosen[field] != nil) {
			r.findings = append(r.findings, plan.Finding{
				Code: plan.CodeSettingIgnored, Severity: plan.Warning, Pools: []string{pool}, Source: origins.originOf(plan.Part{Kind: plan.PartField, Name: "spec." + field}).Source,
				Summary: fmt.Sprintf("The kubelet setting %s does not reach pool %s", field, pool),
				Detail:  fmt.Sprintf("The pool's kubelet settings go through %s, which has no place for this one.", profile.ref),
				Fix:     "For that pool, use system_reserved in place of automatic sizing, and the kubelet's own TLS settings in place of a TLS profile.",
			})
		}
	}
}
