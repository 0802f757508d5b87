package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lists"
)

const (
	// pauseManager differs from kube.FieldManager, so that none of poolform's other writes can remove a pause.
	pauseManager = "poolform-pause"

	pausedByAnnotation = kube.PauseAnnotation + "-by"
	pausedAtAnnotation = kube.PauseAnnotation + "-at"
)

var pauseAnnotations = []string{kube.PauseAnnotation, pausedByAnnotation, pausedAtAnnotation, kube.PausedForAnnotation}

// pauseOf says whose a pool's pause is, or nothing if it has none.
func pauseOf(pool *mcfgv1.MachineConfigPool) PauseKind {
	if pool == nil || !pool.Spec.Paused {
		return ""
	}
	if mark := PauseKind(pool.Annotations[kube.PauseAnnotation]); mark.ours() {
		return mark
	}
	return PausedByOther
}

func (k PauseKind) ours() bool { return k == PausedByHold || k == PausedByApply }

// pausedPools lists the pools whose pause fits.
func pausedPools(state *kube.State, fits func(PauseKind) bool) []string {
	var names []string
	for _, pool := range kube.Pools.List(state) {
		if fits(pauseOf(pool)) {
			names = append(names, pool.Name)
		}
	}
	return names
}

// pauseWriter says which field manager last set spec.paused, and when it last wrote.
func pauseWriter(pool *mcfgv1.MachineConfigPool) (manager string, at time.Time) {
	for _, entry := range pool.ManagedFields {
		if entry.FieldsV1 == nil || entry.Time == nil || entry.Time.Time.Before(at) {
			continue
		}
		if fields, _ := jsonobj.DecodeObject(entry.FieldsV1.GetRawBytes()); fields.Get("f:spec", "f:paused") != nil {
			manager, at = entry.Manager, entry.Time.Time
		}
	}
	return manager, at
}

// pauser pauses and unpauses pools. None of its methods waits for a watch, which could delay a pause.
type pauser struct {
	*session
	// opened has the pools that it has unpaused for a wave, or has tried to, and has not paused since.
	opened sets.Set[string]
	// exposed is locked while isExposed is set: see Executor.WhenSafe.
	exposed   *sync.Mutex
	isExposed bool
}

// pausing adds the pause that the journal has for a pool to a patch, or to a new pool.
func (p *pauser) pausing(o jsonobj.Object, pool string) jsonobj.Object {
	return p.marking(o, p.journal.Pools[pool])
}

// marking adds a pause and its marks to a patch. The timestamp makes each pause change the object, so that an
// earlier unpause that arrives late fails its precondition.
func (p *pauser) marking(o jsonobj.Object, entry journal.Pool) jsonobj.Object {
	o.Set(true, "spec", "paused")
	o.Set(entry.Pause(), "metadata", "annotations", kube.PauseAnnotation)
	o.Set(p.options.Identity, "metadata", "annotations", pausedByAnnotation)
	o.Set(time.Now().UTC().Format(time.RFC3339Nano), "metadata", "annotations", pausedAtAnnotation)
	if inputs := entry.ReservedFor(); len(inputs) > 0 {
		o.Set(strings.Join(inputs, ","), "metadata", "annotations", kube.PausedForAnnotation)
	} else if o.Get("kind") == nil { // in a patch, null removes it
		o.Set(nil, "metadata", "annotations", kube.PausedForAnnotation)
	}
	return o
}

// unmarking is the patch that takes our marks off a pool, and leaves it paused or not.
func unmarking(paused bool) jsonobj.Object {
	patch := jsonobj.Object{}
	patch.Set(paused, "spec", "paused")
	for _, key := range pauseAnnotations {
		patch.Set(nil, "metadata", "annotations", key)
	}
	return patch
}

func (p *pauser) patch(ctx context.Context, name string, patch jsonobj.Object) (*kube.Object, error) {
	if err := p.checkLock(ctx); err != nil {
		return nil, err
	}
	return p.client.Patch(ctx, kube.Pools.Ref("", name), types.MergePatchType, patch.JSON(), kubeclient.WriteOptions{FieldManager: pauseManager})
}

// edit patches a pool as decide says, provided that it is still as decide saw
// it. A nil patch writes nothing. The result is nil if there is no such pool.
func (p *pauser) edit(ctx context.Context, name string, decide func(*mcfgv1.MachineConfigPool) jsonobj.Object) (*kube.Object, error) {
	for attempt := 1; ; attempt++ {
		live, err := p.get(ctx, kube.Pools.Ref("", name))
		if live == nil {
			return nil, err
		}
		if patch := decide(kube.Pools.Of(live)); patch != nil {
			patch.Set(live.Meta.GetResourceVersion(), "metadata", "resourceVersion")
			if live, err = p.patch(ctx, name, patch); apierrors.IsConflict(err) && attempt < maxConflicts {
				continue
			}
		}
		if err == nil {
			p.watch.written[name] = live
		}
		return live, err
	}
}

// pauseError says which pools could not be paused.
type pauseError struct{ causes map[string]error }

func (e pauseError) Error() string { return errors.Join(e.Unwrap()...).Error() }

func (e pauseError) Unwrap() []error {
	var causes []error
	for _, name := range lists.Keys(e.causes) {
		causes = append(causes, fmt.Errorf("pausing pool %s: %w", name, e.causes[name]))
	}
	return causes
}

// pause pauses pools, those that it has opened first, and guards them from then on. Another's pause stays theirs, unless takeOver says otherwise.
func (p *pauser) pause(ctx context.Context, pools []string, takeOver func(pool string) bool) error {
	failed := pauseError{map[string]error{}}
	opened := slices.DeleteFunc(slices.Clone(pools), func(name string) bool { return !p.opened.Has(name) })
	others := slices.DeleteFunc(slices.Clone(pools), func(name string) bool { return p.opened.Has(name) })
	for _, name := range slices.Concat(opened, others) {
		if err := p.pauseOne(ctx, name, takeOver(name)); err != nil {
			failed.causes[name] = err
		}
	}
	if len(failed.causes) > 0 {
		return failed
	}
	return nil
}

func (p *pauser) pauseOne(ctx context.Context, name string, takeOver bool) (err error) {
	var paused *kube.Object
	if p.opened.Has(name) {
		// The pause is urgent, so this write has no precondition that could fail.
		if paused, err = p.patch(ctx, name, p.pausing(jsonobj.Object{}, name)); apierrors.IsNotFound(err) {
			err = nil
		}
	} else {
		paused, err = p.edit(ctx, name, func(pool *mcfgv1.MachineConfigPool) jsonobj.Object {
			if pauseOf(pool) == PausedByOther && !takeOver {
				return nil
			}
			return p.pausing(jsonobj.Object{}, name)
		})
	}
	if err != nil {
		return err
	}
	if p.closed(name); paused != nil {
		p.watch.guard(paused)
	}
	return nil
}

// open unpauses a pool for a wave, unless it has changed. Without the policy, it keeps Executor.WhenSafe waiting until the pool is paused again.
func (p *pauser) open(ctx context.Context, name string, withPolicy bool) error {
	if !withPolicy && !p.isExposed {
		p.exposed.Lock()
		p.isExposed = true
	}
	sent := false
	p.opened.Insert(name)
	live, err := p.edit(ctx, name, func(pool *mcfgv1.MachineConfigPool) jsonobj.Object {
		if !pauseOf(pool).ours() || pool.Spec.Configuration.Name != p.journal.Pools[name].Approved.Rendered {
			return nil
		}
		sent = true
		return unmarking(false)
	})
	if !sent || kubeclient.Refused(err) || err == nil && (live == nil || kube.Pools.Of(live).Spec.Paused) {
		p.closed(name) // it is as it was, and still guarded
	} else {
		p.watch.unguard(name)
	}
	if err != nil {
		return fmt.Errorf("unpausing pool %s: %w", name, err)
	}
	return nil
}

// closed notes that no unpause of ours is in effect on a pool, or on its way to it.
func (p *pauser) closed(name string) {
	if delete(p.opened, name); len(p.opened) == 0 {
		p.giveUp()
	}
}

// giveUp ends the wait of Executor.WhenSafe.
func (p *pauser) giveUp() {
	if p.isExposed {
		p.isExposed = false
		p.exposed.Unlock()
	}
}

// unpause ends our pause on a pool for good. It reports false if the pool has meanwhile rendered something else than was approved.
func (p *pauser) unpause(ctx context.Context, name string) (bool, error) {
	entry, lifted := p.journal.Pools[name], true
	stay := entry.Goal == journal.StayPaused
	_, err := p.edit(ctx, name, func(pool *mcfgv1.MachineConfigPool) jsonobj.Object {
		lifted = stay || !pauseOf(pool).ours() || entry.Approved == nil || pool.Spec.Configuration.Name == entry.Approved.Rendered
		if !lifted || pool.Annotations[kube.PauseAnnotation] == "" {
			return nil
		}
		return unmarking(stay && pool.Spec.Paused)
	})
	if err != nil {
		return false, fmt.Errorf("unpausing pool %s: %w", name, err)
	}
	if lifted {
		p.watch.unguard(name)
		p.closed(name)
	}
	return lifted, nil
}

// sweepMarks removes poolform's marks from the pools that someone has unpaused by hand. If the marks stayed, that
// person's next pause would look like poolform's.
func (p *pauser) sweepMarks(ctx context.Context) error {
	stale := func(pool *mcfgv1.MachineConfigPool) bool {
		_, known := p.journal.Pools[pool.Name]
		return !known && !pool.Spec.Paused && pool.Annotations[kube.PauseAnnotation] != ""
	}
	for _, pool := range slices.DeleteFunc(kube.Pools.List(p.watch.state()), func(pool *mcfgv1.MachineConfigPool) bool { return !stale(pool) }) {
		_, err := p.edit(ctx, pool.Name, func(pool *mcfgv1.MachineConfigPool) jsonobj.Object {
			if !stale(pool) {
				return nil
			}
			return unmarking(false)
		})
		if err != nil {
			return fmt.Errorf("taking poolform's marks off pool %s: %w", pool.Name, err)
		}
	}
	return nil
}
