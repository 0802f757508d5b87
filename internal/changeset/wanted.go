package changeset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact/sensitive"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// wanted is all that the input says about one object of the cluster.
type wanted struct {
	ref    plan.Ref
	kind   *kube.KindInfo
	form   plan.Form   // Whole, Keys or Literal
	object jsonobj.Map // nil for Keys
	keys   map[string]declaredKey

	origin    plan.Origin
	addresses sets.Set[string]
	parts     map[plan.Part]plan.Origin
	sensitive sets.Set[string] // as in kube.SensitiveAnnotation
	protected bool
	// pools are those that its blocks name, and joined has the addresses of the kubelet blocks in a PerformanceProfile.
	pools, joined sets.Set[string]
	// settings is set for a KubeletConfig that is merged from kubelet blocks. It says which blocks set each field.
	settings settingOwners
}

// declaration is one plan.Object, decoded and given its place in this cluster.
type declaration struct {
	plan.Object
	kind   *kube.KindInfo
	object jsonobj.Map
}

func (d declaration) originOf(path []string) plan.Origin {
	for ; len(path) > 0; path = path[:len(path)-1] {
		field := plan.Part{Kind: plan.PartField, Name: strings.Join(path, ".")}
		for _, declared := range d.Parts {
			if declared.Part == field {
				return plan.Origin{Address: d.Origin.Address, Source: declared.Source}
			}
		}
	}
	return d.Origin
}

func (w *wanted) originOf(part plan.Part) plan.Origin {
	for {
		if origin, ok := w.parts[part]; ok {
			return origin
		}
		dot := strings.LastIndexByte(part.Name, '.')
		if part.Kind != plan.PartField || dot < 0 {
			return w.origin
		}
		part.Name = part.Name[:dot]
	}
}

// addOrigin records that a declaration went into the object. If several declare one part, the last one's line counts.
func (w *wanted) addOrigin(d declaration) {
	if w.parts == nil {
		w.origin, w.parts = d.Origin, map[plan.Part]plan.Origin{}
		w.addresses, w.sensitive, w.pools = sets.New[string](), sets.New[string](), sets.New[string]()
	}
	w.pools.Insert(d.Pools...)
	w.addresses.Insert(d.Origin.Address)
	w.protected = w.protected || d.PreventDestroy
	for _, declared := range d.Parts {
		w.parts[declared.Part] = plan.Origin{Address: d.Origin.Address, Source: cmp.Or(declared.Source, d.Origin.Source)}
		if declared.Sensitive {
			w.sensitive.Insert(sensitive.Name(declared.Part))
		}
	}
}

// gather turns the input into one wanted for each object, in a way that the
// order of the input cannot change.
func (r *resolver) gather() {
	objects := slices.Clone(r.desired.Objects)
	slices.SortStableFunc(objects, func(a, b plan.Object) int {
		return cmp.Or(a.Origin.Source.Compare(b.Origin.Source), cmp.Compare(a.Origin.Address, b.Origin.Address), a.Ref.Compare(b.Ref))
	})
	var declarations, fragments []declaration
	for _, object := range objects {
		d, ok := r.decode(object)
		if !ok {
			continue
		}
		declarations = append(declarations, d)
		if d.Form == plan.Fragment {
			fragments = append(fragments, d)
		} else if d.Form != plan.Keys {
			r.addObject(d)
		}
	}
	r.checkPools(declarations)
	r.mergeFragments(fragments, declarations)
	for _, d := range declarations {
		if d.Form == plan.Keys {
			r.addKeys(d)
		}
	}
	r.labelSelectedPools(declarations)
}

func (r *resolver) decode(object plan.Object) (declaration, bool) {
	d := declaration{Object: object, kind: kube.Lookup(object.Ref.Group, object.Ref.Kind)}
	if d.Form == plan.Fragment {
		d.kind = kube.KubeletConfigs.KindInfo
	}
	var err error
	if d.object, err = jsonobj.Decode(object.JSON); err != nil || d.kind == nil {
		r.addDiagnostic(d.Origin.Source, fmt.Sprintf("%s cannot be planned", d.Ref), "It is not an object of a kind that poolform manages.")
		return d, false
	}
	if d.Form != plan.Literal { // there a null removes a field
		jsonobj.DropNulls(d.object)
	}
	if d.Form == plan.Fragment {
		return d, true
	}
	removeServerFields(d.object)
	return d, r.place(&d)
}

// removeServerFields removes the status, the metadata that only the API server sets, and any other named metadata.
func removeServerFields(object jsonobj.Map, otherMetadata ...string) {
	delete(object, "status")
	for _, field := range append(otherMetadata,
		"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation",
		"managedFields", "resourceVersion", "selfLink", "uid",
	) {
		jsonobj.Set(object, nil, "metadata", field)
	}
}

func (r *resolver) addObject(d declaration) {
	w := r.wanted[d.Ref]
	switch {
	case w == nil:
		w = &wanted{ref: d.Ref, kind: d.kind, form: d.Form, object: d.object}
		w.addOrigin(d)
		r.wanted[d.Ref] = w
	case w.form != d.Form || !jsonobj.Equal(w.object, d.object):
		r.addDiagnostic(d.Origin.Source, fmt.Sprintf("%s is declared twice, with different content", d.Ref),
			fmt.Sprintf("%s and %s both declare it, so the result would depend on their order. Keep one, or rename one.", where(w.origin), where(d.Origin)))
	default:
		origin := w.origin
		w.addOrigin(d)
		w.origin = origin
	}
}

// checkPools makes sure that each pool which a block names will be there.
func (r *resolver) checkPools(declarations []declaration) {
	if r.offline {
		return
	}
	pools := sets.New[string]()
	for _, pool := range r.state.List(kube.Pools.KindInfo) {
		if !r.owns(pool) {
			pools.Insert(pool.Meta.GetName())
		}
	}
	for ref := range r.wanted {
		if kube.Pools.Is(ref) {
			pools.Insert(ref.Name)
		}
	}
	for _, d := range declarations {
		for _, pool := range d.Pools {
			if pools.Has(pool) {
				r.checkInherits(d, pool)
				continue
			}
			known := sets.List(pools)
			detail := fmt.Sprintf("The cluster has %s.%s To create it, add a pool block.", strings.Join(known, ", "), words.DidYouMean(pool, known))
			if kube.Pools.Get(r.state, pool) != nil {
				detail = "Its pool block is gone, so this plan would delete it. Put the block back, or stop naming the pool."
			}
			r.addDiagnostic(d.Origin.Source, fmt.Sprintf("%s names the unknown pool %q", d.Origin.Address, pool), detail)
		}
	}
}

// checkInherits catches a custom pool that is listed beside worker, and so is
// meant to get the worker's object, but does not take the worker's configs.
func (r *resolver) checkInherits(d declaration, pool string) {
	byRole := d.kind == kube.MachineConfigs.KindInfo || d.kind.Has(kube.FeedsNumberedConfigs)
	if byRole && d.Form == plan.Whole && d.Pools[0] == kube.WorkerPool && mco.Custom(pool) && !r.inheritsWorker(pool) {
		r.addDiagnostic(d.Origin.Source, fmt.Sprintf("%s would not reach the pool %q", d.Origin.Address, pool),
			"That pool does not select the worker's configs. Give it a block of its own.")
	}
}

// labelSelectedPools gives each pool that a block selects by name the label that the selector looks for. Only the
// built-in pools have that label from the start.
func (r *resolver) labelSelectedPools(declarations []declaration) {
	done := map[string]bool{}
	for _, d := range declarations {
		if d.Form == plan.Literal || !selectsPoolsByLabel(d.kind) {
			continue
		}
		for _, name := range d.Pools {
			pool := r.state.Get(kube.Pools.Ref("", name))
			label := key{Path: []string{"metadata", "labels", kube.PoolLabelPrefix + name}}
			if w := r.wanted[kube.Pools.Ref("", name)]; w != nil && w.form == plan.Whole {
				label.set(w.object, "")
				continue
			}
			if done[name] || pool == nil {
				continue
			}
			done[name] = true
			_, labelled := pool.Meta.GetLabels()[kube.PoolLabelPrefix+name]
			if _, ours := readClaims(pool, r.desired.Name)[label.id()]; labelled && !ours {
				continue
			}
			object := jsonobj.Map{}
			label.set(object, "")
			r.addKeys(declaration{Object: plan.Object{Ref: pool.Ref(), Origin: d.Origin}, kind: pool.Kind, object: object})
		}
	}
}

func selectsPoolsByLabel(kind *kube.KindInfo) bool {
	return kind.Has(kube.FeedsNumberedConfigs) || kind == kube.PerformanceProfiles.KindInfo
}
