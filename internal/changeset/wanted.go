package changeset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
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
	addresses []string
	parts     map[plan.Part]plan.Origin
	sensitive []string // as in kube.SensitiveAnnotation
	protected bool
}

// piece is one plan.Object, decoded and given its place in this cluster.
type piece struct {
	plan.Object
	kind   *kube.KindInfo
	object jsonobj.Map
}

func (p piece) originOf(path []string) plan.Origin {
	for ; len(path) > 0; path = path[:len(path)-1] {
		field := plan.Part{Kind: plan.PartField, Name: strings.Join(path, ".")}
		for _, declared := range p.Parts {
			if declared.Part == field {
				return plan.Origin{Address: p.Origin.Address, Source: declared.Source}
			}
		}
	}
	return p.Origin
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

// credit notes that a piece went into the object. A later piece takes over the lines of its parts.
func (w *wanted) credit(p piece) {
	if w.parts == nil {
		w.origin, w.parts = p.Origin, map[plan.Part]plan.Origin{}
	}
	w.addresses = insertSorted(w.addresses, p.Origin.Address)
	w.protected = w.protected || p.PreventDestroy
	for _, declared := range p.Parts {
		w.parts[declared.Part] = plan.Origin{Address: p.Origin.Address, Source: cmp.Or(declared.Source, p.Origin.Source)}
		if declared.Sensitive {
			w.sensitive = insertSorted(w.sensitive, string(declared.Part.Kind)+":"+declared.Part.Name)
		}
	}
}

func insertSorted(list []string, item string) []string {
	at, found := slices.BinarySearch(list, item)
	if found {
		return list
	}
	return slices.Insert(list, at, item)
}

// gather turns the input into one wanted for each object, in a way that the
// order of the input cannot change.
func (r *resolver) gather() {
	objects := slices.Clone(r.desired.Objects)
	slices.SortStableFunc(objects, func(a, b plan.Object) int {
		return cmp.Or(compareSources(a.Origin.Source, b.Origin.Source), cmp.Compare(a.Origin.Address, b.Origin.Address), a.Ref.Compare(b.Ref))
	})
	var pieces, fragments []piece
	for _, object := range objects {
		p, ok := r.decode(object)
		if !ok {
			continue
		}
		pieces = append(pieces, p)
		if p.Form == plan.Fragment {
			fragments = append(fragments, p)
		} else if p.Form != plan.Keys {
			r.addObject(p)
		}
	}
	r.checkPools(pieces)
	r.mergeFragments(fragments)
	for _, p := range pieces {
		if p.Form == plan.Keys {
			r.addKeys(p)
		}
	}
	r.labelSelectedPools(pieces)
}

func (r *resolver) decode(object plan.Object) (piece, bool) {
	p := piece{Object: object, kind: kube.Lookup(object.Ref.Group, object.Ref.Kind)}
	if p.Form == plan.Fragment {
		p.kind = kube.KubeletConfigs.KindInfo
	}
	var err error
	if p.object, err = jsonobj.Decode(object.JSON); err != nil || p.kind == nil {
		r.mistake(p.Origin.Source, fmt.Sprintf("%s cannot be planned", p.Ref), "It is not an object of a kind that poolform manages.")
		return p, false
	}
	if p.Form != plan.Literal { // there a null removes a field
		jsonobj.DropNulls(p.object)
	}
	if p.Form == plan.Fragment {
		return p, true
	}
	delete(p.object, "status")
	for _, field := range serverFields {
		jsonobj.Set(p.object, nil, "metadata", field)
	}
	return p, r.place(&p)
}

// serverFields are the fields of metadata that only the API server sets.
var serverFields = []string{
	"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation",
	"managedFields", "resourceVersion", "selfLink", "uid",
}

func (r *resolver) addObject(p piece) {
	w := r.wanted[p.Ref]
	switch {
	case w == nil:
		w = &wanted{ref: p.Ref, kind: p.kind, form: p.Form, object: p.object}
		w.credit(p)
		r.wanted[p.Ref] = w
	case w.form != p.Form || !jsonobj.Equal(w.object, p.object):
		r.mistake(p.Origin.Source, fmt.Sprintf("%s is declared twice, with different content", p.Ref),
			fmt.Sprintf("%s and %s both declare it, so the result would depend on their order. Keep one, or rename one.", where(w.origin), where(p.Origin)))
	default:
		origin := w.origin
		w.credit(p)
		w.origin = origin
	}
}

// checkPools makes sure that each pool which a block names will be there.
func (r *resolver) checkPools(pieces []piece) {
	if r.offline {
		return
	}
	var known []string
	for _, pool := range r.state.List(kube.Pools.KindInfo) {
		if !r.owns(pool) {
			known = insertSorted(known, pool.Meta.GetName())
		}
	}
	for ref := range r.wanted {
		if kube.Pools.Is(ref) {
			known = insertSorted(known, ref.Name)
		}
	}
	for _, p := range pieces {
		for _, pool := range p.Pools {
			if _, found := slices.BinarySearch(known, pool); found {
				r.checkInherits(p, pool)
				continue
			}
			detail := fmt.Sprintf("The cluster has %s.%s To create it, add a pool block.", strings.Join(known, ", "), words.Question(pool, known))
			if kube.Pools.Get(r.state, pool) != nil {
				detail = "Its pool block is gone, so this plan would delete it. Put the block back, or stop naming the pool."
			}
			r.mistake(p.Origin.Source, fmt.Sprintf("%s names the unknown pool %q", p.Origin.Address, pool), detail)
		}
	}
}

// checkInherits catches a custom pool that is listed beside worker, and so is
// meant to get the worker's object, but does not take the worker's configs.
func (r *resolver) checkInherits(p piece, pool string) {
	byRole := p.kind == kube.MachineConfigs.KindInfo || p.kind.Has(kube.FeedsNumberedConfigs)
	if byRole && p.Form == plan.Whole && p.Pools[0] == kube.WorkerPool && mco.Custom(pool) && !r.inheritsWorker(pool) {
		r.mistake(p.Origin.Source, fmt.Sprintf("%s would not reach the pool %q", p.Origin.Address, pool),
			"That pool does not select the worker's configs. Give it a block of its own.")
	}
}

// labelSelectedPools gives each pool that a block selects by name the label
// that the selector looks for. Only the built-in pools are born with it.
func (r *resolver) labelSelectedPools(pieces []piece) {
	done := map[string]bool{}
	for _, p := range pieces {
		if p.Form == plan.Literal || !selectsPoolsByLabel(p.kind) {
			continue
		}
		for _, name := range p.Pools {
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
			r.addKeys(piece{Object: plan.Object{Ref: pool.Ref(), Origin: p.Origin}, kind: pool.Kind, object: object})
		}
	}
}

func selectsPoolsByLabel(kind *kube.KindInfo) bool {
	return kind.Has(kube.FeedsNumberedConfigs) || kind == kube.PerformanceProfiles.KindInfo
}
