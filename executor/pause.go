package executor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/client"
	"github.com/poolform/poolform/internal/edit"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
)

const (
	// pauseManager is apart from fieldManager so that no other write of ours can drop a pause.
	pauseManager = "poolform-pause"

	pausedByAnnotation = kube.PauseAnnotation + "-by"
	pausedAtAnnotation = kube.PauseAnnotation + "-at"
)

var pauseAnnotations = []string{kube.PauseAnnotation, pausedByAnnotation, pausedAtAnnotation}

// pauseOf says whose a pool's pause is, or nothing if it has none.
func pauseOf(pool *mcfgv1.MachineConfigPool) PauseKind {
	if pool == nil || !pool.Spec.Paused {
		return ""
	}
	if mark := PauseKind(pool.Annotations[kube.PauseAnnotation]); mark == PausedByHold || mark == PausedByApply {
		return mark
	}
	return PausedByOther
}

func (k PauseKind) ours() bool { return k == PausedByHold || k == PausedByApply }

// markedPools lists the pools that poolform has paused.
func markedPools(state *kube.State) []string {
	var names []string
	for _, pool := range kube.Pools.List(state) {
		if pauseOf(pool).ours() {
			names = append(names, pool.Name)
		}
	}
	return names
}

// mark is what the journal says a pool's pause is for.
func (r *run) mark(pool string) PauseKind {
	if r.journal.Pools[pool].Held {
		return PausedByHold
	}
	return PausedByApply
}

// pausing adds our pause to a patch, or to a new pool. The time makes each pause
// a real write, so that an unpause still on its way fails its precondition.
func (r *run) pausing(o edit.Object, pool string) edit.Object {
	o.Set(true, "spec", "paused")
	o.Set(string(r.mark(pool)), "metadata", "annotations", kube.PauseAnnotation)
	o.Set(r.options.Identity, "metadata", "annotations", pausedByAnnotation)
	o.Set(time.Now().UTC().Format(time.RFC3339Nano), "metadata", "annotations", pausedAtAnnotation)
	return o
}

// unmarking is the patch that takes our mark off a pool, and leaves it paused or not.
func unmarking(paused bool) edit.Object {
	patch := edit.Object{}
	patch.Set(paused, "spec", "paused")
	for _, key := range pauseAnnotations {
		patch.Set(nil, "metadata", "annotations", key)
	}
	return patch
}

func (r *run) patchPool(ctx context.Context, name string, patch edit.Object) (*kube.Object, error) {
	if err := r.lock.Check(ctx); err != nil {
		return nil, err
	}
	return r.patient.Patch(ctx, kube.Pools.Ref("", name), types.MergePatchType, patch.JSON(), client.WriteOptions{FieldManager: pauseManager})
}

// editPool patches a pool as decide says, provided that it is still as decide
// saw it. A nil patch writes nothing. The result is nil if there is no such pool.
func (r *run) editPool(ctx context.Context, name string, decide func(*mcfgv1.MachineConfigPool) (edit.Object, error)) (*kube.Object, error) {
	for attempt := 1; ; attempt++ {
		live, err := r.get(ctx, kube.Pools.Ref("", name))
		if live == nil {
			return nil, err
		}
		patch, err := decide(kube.Pools.Of(live))
		if patch == nil || err != nil {
			return live, err
		}
		patch.Set(live.Meta.GetResourceVersion(), "metadata", "resourceVersion")
		if live, err = r.patchPool(ctx, name, patch); !apierrors.IsConflict(err) || attempt == mostConflicts {
			return live, err
		}
	}
}

// pause pauses the pools that exist, and guards them from then on. Another's
// pause stays theirs, unless the pool is in takeOver.
func (r *run) pause(ctx context.Context, pools []string, takeOver set) error {
	var last *kube.Object
	for _, name := range pools {
		paused, err := r.editPool(ctx, name, func(pool *mcfgv1.MachineConfigPool) (edit.Object, error) {
			if now := pauseOf(pool); now == r.mark(name) || now == PausedByOther && !takeOver[name] {
				return nil, nil
			}
			return r.pausing(edit.Object{}, name), nil
		})
		if err != nil {
			return fmt.Errorf("pausing pool %s: %w", name, err)
		}
		if paused != nil {
			r.guard(paused)
			if last == nil || laterThan(paused, last) {
				last = paused
			}
		}
	}
	return r.seen(ctx, last)
}

// laterThan compares the resourceVersions of two objects of one kind, which are decimal numbers.
func laterThan(a, b *kube.Object) bool {
	x, y := a.Meta.GetResourceVersion(), b.Meta.GetResourceVersion()
	return len(x) > len(y) || len(x) == len(y) && x > y
}

func (r *run) guard(paused *kube.Object) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.guarded[paused.Meta.GetName()] = paused.Meta.GetGeneration()
	delete(r.open, paused.Meta.GetName())
}

func (r *run) unguard(pool string, forWave bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.guarded, pool)
	if forWave {
		r.open[pool] = true
	}
}

func (r *run) guardedAt(pool string) int64 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.guarded[pool]
}

var errPauseVanished = errors.New("someone else unpaused it")

// pausesHold fails if a pool that must stay paused was unpaused.
func (r *run) pausesHold(state *kube.State) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, name := range sortedKeys(r.guarded) {
		if pool := kube.Pools.Get(state, name); pool != nil && !pool.Spec.Paused && pool.Generation > r.guarded[name] {
			return fmt.Errorf("the pause on pool %s vanished: %w%s", name, errPauseVanished, byManager(pool))
		}
	}
	return nil
}

func byManager(pool *mcfgv1.MachineConfigPool) string {
	if manager, _ := pauseWriter(pool); manager != "" {
		return " (field manager " + manager + ")"
	}
	return ""
}

// pauseWriter says which field manager last set spec.paused, and when it last wrote.
func pauseWriter(pool *mcfgv1.MachineConfigPool) (manager string, at time.Time) {
	for _, entry := range pool.ManagedFields {
		if entry.FieldsV1 == nil || entry.Time == nil || entry.Time.Time.Before(at) {
			continue
		}
		if fields, _ := edit.Decode(entry.FieldsV1.GetRawBytes()); fields.Get("f:spec", "f:paused") != nil {
			manager, at = entry.Manager, entry.Time.Time
		}
	}
	return manager, at
}

// observed reports whether the node controller has seen a guarded pool's pause.
// Until then a sync that was under way can still pick a node. It does not look
// at a pool that has never rendered, and picks no node there either.
func (r *run) observed(pool *mcfgv1.MachineConfigPool) bool {
	return pool == nil || pool.Spec.Configuration.Name == "" || pool.Status.ObservedGeneration >= r.guardedAt(pool.Name)
}

func (r *run) awaitObserved(ctx context.Context, pools []string) error {
	_, err := r.wait(ctx, "", r.forOperators(), func(state *kube.State) (string, error) {
		for _, name := range pools {
			if !r.observed(kube.Pools.Get(state, name)) {
				return "the Machine Config Operator to see that pool " + name + " is paused", nil
			}
		}
		return "", nil
	})
	return err
}

// awaitLanded waits for the nodes that were picked before the pause. One that has failed is not waited for: the apply may be its cure.
func (r *run) awaitLanded(ctx context.Context, pools []string) error {
	var flying []string
	_, err := r.wait(ctx, "", r.forNodes(), func(state *kube.State) (string, error) {
		members := nodesByPool(state)
		flying = nil
		for _, name := range pools {
			for _, node := range members[name] {
				if mco.InFlight(node) {
					flying = append(flying, node.Name)
				}
			}
		}
		if len(flying) == 0 {
			return "", nil
		}
		return "an update that began earlier to end on " + strings.Join(flying, ", "), nil
	})
	return r.diagnosed(ctx, err, flying)
}
