package changeset

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// declaredKey is a key with the value that the input gives it.
type declaredKey struct {
	key
	value     jsonobj.Value
	origin    plan.Origin
	protected bool
	// addresses are those of all the blocks that declare it.
	addresses []string
}

// addKeys gathers the keys of one declaration.
func (r *resolver) addKeys(d declaration) {
	w := r.wanted[d.Ref]
	if w == nil {
		w = &wanted{ref: d.Ref, kind: d.kind, form: plan.Keys, keys: map[string]declaredKey{}}
		r.wanted[d.Ref] = w
	}
	if w.form != plan.Keys {
		r.addDiagnostic(d.Origin.Source, fmt.Sprintf("%s is declared twice", d.Ref),
			fmt.Sprintf("%s declares all of it, and %s some of its fields. Put them in one block.", where(w.origin), where(d.Origin)))
		return
	}
	w.addOrigin(d)
	foldStringData(d.kind, d.object)
	eachKey(d.object, func(k key, value jsonobj.Value) {
		declared := declaredKey{k, value, d.originOf(k.Path), d.PreventDestroy, []string{d.Origin.Address}}
		if first, taken := w.keys[k.id()]; taken {
			if !jsonobj.Equal(first.value, value) {
				r.addDiagnostic(declared.origin.Source, fmt.Sprintf("%s of %s has two values", k, d.Ref),
					fmt.Sprintf("%s and %s both set it. Keep one.", where(first.origin), where(declared.origin)))
			}
			declared.origin, declared.protected = first.origin, first.protected || declared.protected
			declared.addresses = slices.Concat(first.addresses, declared.addresses)
		}
		w.keys[k.id()] = declared
	})
}

// sharedEdit is the work on one shared object.
type sharedEdit struct {
	*wanted
	live           *kube.Object // nil if the cluster, or its dump, lacks the object
	before, result jsonobj.Map
	held, claims   map[string]claim // before and after
	released       []claim
	change         plan.Change
	adopts         bool // a key is claimed for the first time
}

// applyKeys sets the declared keys of a shared object, and gives back those that no longer are.
func (r *resolver) applyKeys(w *wanted) {
	e := sharedEdit{wanted: w, live: r.state.Get(w.ref), before: skeleton(w), claims: map[string]claim{}}
	e.change = plan.Change{Action: plan.Create, Ref: w.ref, Origin: w.origin}
	if e.live != nil {
		if !r.readable(e.live, w.origin.Source) {
			return
		}
		e.before = jsonobj.Of(e.live.JSON)
		e.change.Action, e.change.Write.Shared = plan.Update, true
	} else if w.kind == kube.MachineConfigurations.KindInfo {
		jsonobj.Set(e.before, "Managed", "spec", "managementState")
	}
	e.result, e.held = jsonobj.Clone(e.before), readClaims(e.live, r.desired.Name)
	for _, id := range lists.Keys(w.keys) {
		r.claimKey(&e, w.keys[id])
	}
	for _, id := range lists.Keys(e.held) {
		switch _, declared := w.keys[id]; {
		case declared:
		case r.leavesKey(w.ref, e.held[id]):
			e.claims[id] = e.held[id]
		default:
			r.releaseKey(&e, e.held[id])
		}
	}
	if e.live != nil {
		keepPause(e.live, e.result, w.keys[pausedKey.id()].value)
	}
	edits := !sameContent(w.kind, e.before, e.result) || !sameMetadata(e.before, e.result)
	writeClaims(e.result, r.desired.Name, e.claims)
	markSensitive(e.result, w.sensitive)

	switch {
	case edits:
		e.change.Write.Interim = r.widestPolicy(&e)
	case sameMetadata(e.before, e.result):
		return
	case e.adopts && e.live != nil:
		e.change.Action = plan.Adopt
	default:
		e.change.Note = noteMarksOnly
	}
	r.write(e.change, e.result)
}

var pausedKey = key{Path: []string{"spec", "paused"}}

func skeleton(w *wanted) jsonobj.Map {
	object := jsonobj.Map{"apiVersion": w.kind.APIVersion(), "kind": w.kind.Name, "metadata": jsonobj.Map{"name": w.ref.Name}}
	if w.ref.Namespace != "" {
		jsonobj.Set(object, w.ref.Namespace, "metadata", "namespace")
	}
	return object
}

// claimKey claims one declared key and sets it.
func (r *resolver) claimKey(e *sharedEdit, declared declaredKey) {
	owned, ours := e.held[declared.id()]
	current := declared.get(e.before)
	byPoolform := e.live != nil && pauseMark(e.live) != "" && declared.id() == pausedKey.id()
	if byPoolform { // the pause is not the user's, so it is neither drift nor a value to restore
		current = false
	}
	want := digest(declared.value)
	value := keepPlaceholders(declared.value, current)
	same := jsonobj.Equal(current, value) || current == nil && value == false && declared.id() == pausedKey.id()
	if !ours {
		if owner := r.keyManager(e, declared.key, current != nil && !same); owner.Name != "" {
			r.refuseManaged(fmt.Sprintf("%s of %s", declared.key, e.ref), owner, declared.origin.Source)
			return
		}
		e.adopts = true
		owned = claim{key: declared.key, Keep: current != nil && (holdsSecrets(e.kind) || same && isInstalledKey(e.ref, declared.key))}
		if !same && !owned.Keep {
			owned.Previous = current
		}
	} else if !same && !byPoolform && owned.Digest != digest(current) && !scrubbed(current) {
		e.change.Drift = true
	}
	owned.Address, owned.Digest, owned.Protect = declared.origin.Address, want, declared.protected
	e.claims[declared.id()] = owned
	if !same {
		declared.set(e.result, value)
	}
}

// keyManager says who else manages a key. Argo CD only restores the values that are in its manifests, so it counts
// only if an existing value would be overwritten.
func (r *resolver) keyManager(e *sharedEdit, k key, overwrites bool) Manager {
	if e.live == nil {
		return Manager{}
	}
	for _, other := range Sharers(e.live, r.desired.Name) {
		if owned, taken := readClaims(e.live, other)[k.id()]; taken {
			return Manager{
				Name: fmt.Sprintf("the configuration %q", other),
				Fix:  fmt.Sprintf("Remove it from one of the two, or run `poolform forget %s` in that one.", owned.Address),
			}
		}
	}
	if owner := ManagerOf(e.live, r.desired.Name); overwrites && !owner.Operator {
		return owner
	}
	return Manager{}
}

// Sharers names the configurations, other than the given one, that own keys of an object.
func Sharers(o *kube.Object, configuration string) []string {
	var others []string
	for name := range o.Meta.GetAnnotations() {
		if other, ok := strings.CutPrefix(name, claimsPrefix); ok && other != configuration {
			others = append(others, other)
		}
	}
	slices.Sort(others)
	return others
}

// holdsSecrets reports whether a kind's values must not be copied into an annotation.
func holdsSecrets(kind *kube.KindInfo) bool {
	return kind == kube.Secrets.KindInfo || kind == kube.Proxies.KindInfo
}

// isInstalledKey reports whether the cluster was installed with a key and needs it. Such a key stays when a block that
// repeated its value is removed.
func isInstalledKey(ref plan.Ref, k key) bool {
	name := k.Path[len(k.Path)-1]
	switch {
	case kube.Nodes.Is(ref):
		role, isRole := strings.CutPrefix(name, kube.NodeRolePrefix)
		if isRole {
			return role == kube.WorkerPool || role == kube.MasterPool || role == "control-plane"
		}
		return strings.Contains(name, "kubernetes.io/") || strings.Contains(name, "openshift.io/")
	case kube.Pools.Is(ref):
		return strings.HasSuffix(name, "Selector") || strings.Contains(name, "machineconfiguration.openshift.io/")
	}
	return name == "managementState"
}

// releaseKey ends a claim whose key is no longer declared.
func (r *resolver) releaseKey(e *sharedEdit, owned claim) {
	if e.change.Origin.Address == "" {
		e.change.Origin.Address = owned.Address
	}
	switch {
	case owned.Protect:
		r.refuseDestroy(fmt.Sprintf("%s of %s", owned.key, e.ref), e.ref)
		e.claims[owned.id()] = owned
	case owned.Keep:
	case owned.Digest != digest(owned.get(e.before)) && owned.Previous != nil && owned.id() != pausedKey.id():
		// Someone has set it since. Their value is newer than the one to restore.
	default:
		owned.set(e.result, owned.Previous)
		e.released = append(e.released, owned)
	}
}

// widestPolicy returns the disruption policy to use while nodes roll out: the new policy plus the entries that are
// being removed. It returns nil if no entry is removed. Those entries stay claimed, so that the next run removes
// them if this one stops early.
func (r *resolver) widestPolicy(e *sharedEdit) []byte {
	if e.kind != kube.MachineConfigurations.KindInfo {
		return nil
	}
	interim, claims := jsonobj.Clone(e.result), maps.Clone(e.claims)
	for _, owned := range e.released {
		if strings.HasPrefix(owned.field(), "spec.nodeDisruptionPolicy.") {
			owned.set(interim, owned.get(e.before))
			claims[owned.id()] = owned
		}
	}
	if len(claims) == len(e.claims) {
		return nil
	}
	writeClaims(interim, r.desired.Name, claims)
	return jsonobj.Encode(interim)
}
