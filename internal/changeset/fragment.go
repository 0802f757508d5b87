package changeset

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// mergeFragments makes one KubeletConfig for each pool that has kubelet blocks,
// since the operator lets only the last object count. A declared custom pool
// gets one for the worker blocks too: what it inherits from the worker's object
// is lost when the controller next starts. A pool with a performance profile gets its settings through that.
func (r *resolver) mergeFragments(fragments, declarations []declaration) {
	byPool := map[string][]declaration{}
	for _, d := range fragments {
		for _, pool := range sets.List(sets.New(d.Pools...)) {
			byPool[pool] = append(byPool[pool], d)
		}
	}
	r.fragments = byPool
	worker := byPool[kube.WorkerPool]
	for ref, w := range r.wanted {
		if _, has := byPool[ref.Name]; !has && len(worker) > 0 && kube.Pools.Is(ref) && w.form == plan.Whole && r.inheritsWorker(ref.Name) {
			byPool[ref.Name] = nil
		}
	}
	profiles := r.profilesByPool(declarations)
	for _, pool := range lists.Keys(byPool) {
		if profiles[pool] == nil {
			r.addKubeletConfig(pool, r.inherited(pool, worker), byPool[pool])
		}
	}
	for _, pool := range lists.Keys(profiles) {
		r.addToProfile(profiles[pool], pool, r.inherited(pool, worker), byPool[pool])
	}
}

// inherited returns the worker's fragments if a pool inherits them.
func (r *resolver) inherited(pool string, worker []declaration) []declaration {
	if r.inheritsWorker(pool) {
		return worker
	}
	return nil
}

func (r *resolver) inheritsWorker(name string) bool {
	if kube.BuiltInPool(name) {
		return false
	}
	pool := r.plannedPool(name)
	return pool == nil || mco.Selects(pool.Spec.MachineConfigSelector, map[string]string{kube.RoleLabel: kube.WorkerPool})
}

func (r *resolver) addKubeletConfig(pool string, fromWorker, own []declaration) {
	w := &wanted{ref: r.mergedRef(pool), kind: kube.KubeletConfigs.KindInfo, form: plan.Whole}
	for _, d := range slices.Concat(fromWorker, own) {
		w.addOrigin(d)
	}
	if len(own) > 0 {
		w.origin = own[0].Origin
	}
	if other := r.wanted[w.ref]; other != nil {
		r.addDiagnostic(other.origin.Source, fmt.Sprintf("%s is declared twice", w.ref),
			fmt.Sprintf("That is the name of the object for the kubelet blocks of the pool %q. Give %s another name.", pool, other.origin.Address))
		return
	}

	w.object = skeleton(w)
	setLeaves(w.object, r.layer(pool, fromWorker, own))
	w.settings = ownersOfSettings(w.object, fromWorker, own)
	jsonobj.Set(w.object, jsonobj.Map{"matchLabels": jsonobj.Map{kube.PoolLabelPrefix + pool: ""}}, "spec", "machineConfigPoolSelector")
	r.wanted[w.ref] = w
}

// mergedRef names the KubeletConfig for a pool's kubelet blocks.
func (r *resolver) mergedRef(pool string) plan.Ref {
	return kube.KubeletConfigs.Ref("", strings.ToLower(strings.ReplaceAll(r.desired.Name, "_", "-"))+"-"+pool)
}

// settingOwners has the addresses of the blocks that set each field of a merged object, by its dotted path.
type settingOwners map[string][]string

// ownersOfSettings says whose each setting of a merged object is. A pool's own block displaces an inherited one.
func ownersOfSettings(merged jsonobj.Map, fromWorker, own []declaration) settingOwners {
	owners := settingOwners{}
	for _, layer := range [][]declaration{fromWorker, own} {
		inLayer := settingOwners{}
		for _, d := range layer {
			for name, setting := range settingsOf(d.object) {
				if jsonobj.Get(merged, setting.path...) != nil {
					inLayer[name] = append(inLayer[name], d.Origin.Address)
				}
			}
		}
		for name, addresses := range inLayer {
			owners[name] = sets.List(sets.New(addresses...))
		}
	}
	return owners
}

// setting is one field of a KubeletConfig.
type setting struct {
	path  []string
	value jsonobj.Value
}

// settingsOf returns the fields that kubelet blocks can set in a KubeletConfig, by their dotted paths.
func settingsOf(object jsonobj.Map) map[string]setting {
	settings := map[string]setting{}
	jsonobj.Leaves(jsonobj.Map{"spec": jsonobj.MapAt(object, "spec")}, isTLSProfile, func(path []string, value jsonobj.Value) {
		if !isEmptyMap(value) && len(path) > 1 && path[1] != "machineConfigPoolSelector" {
			settings[strings.Join(path, ".")] = setting{slices.Clone(path), value}
		}
	})
	return settings
}

// layer lays a pool's own fragments over those that it inherits.
func (r *resolver) layer(pool string, fromWorker, own []declaration) jsonobj.Map {
	inherited, settings := r.combine(kube.WorkerPool, fromWorker), r.combine(pool, own)
	// The operator refuses automatic and fixed reservations together, so the pool's own choice displaces the other.
	if jsonobj.Get(settings, "spec", "autoSizingReserved") == true {
		jsonobj.Remove(inherited, "spec", "kubeletConfig", "systemReserved")
	} else if jsonobj.Get(settings, "spec", "kubeletConfig", "systemReserved") != nil {
		jsonobj.Remove(inherited, "spec", "autoSizingReserved")
	}
	setLeaves(inherited, settings)
	return inherited
}

// setLeaves sets each leaf of layer in object.
func setLeaves(object, layer jsonobj.Map) {
	jsonobj.Leaves(layer, isTLSProfile, func(path []string, value jsonobj.Value) {
		if !isEmptyMap(value) || jsonobj.Get(object, path...) == nil {
			jsonobj.Set(object, value, path...)
		}
	})
}

// combine joins the fragments of one pool. Two values for one field are a mistake.
func (r *resolver) combine(pool string, fragments []declaration) jsonobj.Map {
	combined, setBy := jsonobj.Map{}, map[string]declaration{}
	for _, d := range fragments {
		jsonobj.Leaves(jsonobj.Clone(settableFields(d.object)), isTLSProfile, func(path []string, value jsonobj.Value) {
			k, earlier := key{Path: path}, jsonobj.Get(combined, path...)
			switch first, taken := setBy[k.id()]; {
			case earlier == nil:
				jsonobj.Set(combined, value, path...)
				setBy[k.id()] = d
			case taken && !isEmptyMap(value) && !jsonobj.Equal(earlier, value):
				r.addDiagnostic(d.originOf(path).Source, fmt.Sprintf("The kubelet setting %s has two values for the pool %q", settingName(path), pool),
					fmt.Sprintf("%s and %s both set it. Keep one.", where(first.originOf(path)), where(d.originOf(path))))
			}
		})
	}
	return combined
}

func settingName(path []string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.Join(path, "."), "spec."), "kubeletConfig.")
}

func isTLSProfile(path []string) bool { return path[len(path)-1] == "tlsSecurityProfile" }
